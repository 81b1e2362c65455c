"""Record linkage: which rows of two files are about the same patient."""
