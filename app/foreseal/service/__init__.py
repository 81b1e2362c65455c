"""Use cases, their transactions and their jobs."""
