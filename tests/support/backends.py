"""Where a test's deployment keeps its state."""

from contextlib import contextmanager

BACKENDS = ["embedded"]


@contextmanager
def backend_settings(name):
    """Fields of `Settings` for an empty deployment on that back end."""
    yield {}
