"""The database, encrypted blobs, keys and the log."""
