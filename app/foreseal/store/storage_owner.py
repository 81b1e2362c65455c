"""The object that says whose storage this is."""

from foreseal.schema.errors import Damaged
from foreseal.store.objects import Objects

MARKER = "deployment"


def storage_owner(objects: Objects) -> str | None:
    try:
        return objects.read_whole(MARKER).decode(errors="replace").strip()
    except Damaged:
        return None


def mark_storage(objects: Objects, deployment: str) -> None:
    objects.create(MARKER, f"{deployment}\n".encode())
