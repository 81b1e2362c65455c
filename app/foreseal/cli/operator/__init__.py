"""The commands of whoever runs a deployment. They open its database and keys, and need no token."""
