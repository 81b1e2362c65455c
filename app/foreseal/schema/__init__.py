"""Frozen documents, as they travel over HTTP and into reports, and the error tree."""
