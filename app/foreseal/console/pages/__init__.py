"""One file for each part of the console. Its templates are in `templates`."""
