"""Locked-plan validation of clinical prediction models."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foreseal.client import Client, ForesealError, Study, VerifiedReport, load_standard, load_study

__all__ = ["Client", "ForesealError", "Study", "VerifiedReport", "load_standard", "load_study"]


def __getattr__(name: str) -> Any:
    """Loads the client on first use, so that the server and its child processes do not pay for it."""
    if name not in __all__:
        raise AttributeError(f"module 'foreseal' has no attribute {name!r}")
    from foreseal import client

    return getattr(client, name)
