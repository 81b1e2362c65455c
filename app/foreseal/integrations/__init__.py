"""Gates for ML platforms."""
