"""The web console: pages and plain forms over the same use cases as the API."""
