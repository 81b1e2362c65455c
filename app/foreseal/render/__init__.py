"""HTML and PDF views of a report."""
