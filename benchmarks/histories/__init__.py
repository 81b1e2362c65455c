"""Random histories of plans and looks, which hold the one-look rules to an independent model and to their purpose."""
