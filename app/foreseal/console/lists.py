"""Lists that can be searched by name."""

from collections.abc import Callable
from typing import Any, TypeVar

from foreseal.console.forms import checked
from foreseal.console.visit import Visit
from foreseal.schema.pages import Page
from foreseal.store.queries import Cursor, Slice, sifted

Asked = TypeVar("Asked", bound=Cursor)
Item = TypeVar("Item")


def searched(
    visit: Visit, shape: type[Asked], listed: Callable[[Asked], Slice[Item]], name: Callable[[Item], str]
) -> Page[Any]:
    """The page of the items whose names hold every word that was typed."""
    words = visit.query.text("text").casefold().split()

    def fetch(step: Asked) -> Slice[Item]:
        found = listed(step)
        kept = [at for at, item in enumerate(found.items) if all(word in name(item).casefold() for word in words)]
        return Slice([found.items[at] for at in kept], [found.places[at] for at in kept], found.next)

    return sifted(fetch, checked(shape, visit.paging))
