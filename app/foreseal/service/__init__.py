"""Use cases, their transactions and their jobs. The modules here are what the four packages share."""
