"""Starting a deployment, and what its operator does to it."""
