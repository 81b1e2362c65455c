"""The use cases behind the routes, each with its transaction."""
