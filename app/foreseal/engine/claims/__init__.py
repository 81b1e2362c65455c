"""The verdict, and what a report may claim from the results."""
