"""The unblinded stage: outcomes are joined to the analysis set, and every metric and criterion is estimated."""
