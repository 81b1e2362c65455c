"""Writing to a terminal. Results go to standard output; progress, questions and errors go to standard error."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from pydantic_core import to_jsonable_python
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

out = Console(highlight=False)
listing = out if out.is_terminal else Console(highlight=False, width=10_000)
"""For lists, which keep each item on one line when they are piped."""
aside = Console(highlight=False, stderr=True)

_LONGEST_ID = 64
_SHORT_CELL = 32  # characters; a column of these keeps each on one line
_STEERING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_STYLES = {
    **dict.fromkeys(["met", "approved", "passed", "supported"], "bold green"),
    **dict.fromkeys(
        ["not_met", "not_passed", "failed", "not_independent", "retracted", "superseded", "not_approved"], "bold red"
    ),
    **dict.fromkeys(
        ["continue", "inconclusive", "not_evaluable", "noted", "needs_newer", "not_demonstrated"], "bold yellow"
    ),
}


def plain(value: object, style: str = "") -> Text:
    """Anyone's text as text: no markup, and nothing that moves the cursor or reorders a line."""
    return Text(_STEERING.sub("\ufffd", str(value)), style)


def status(word: str) -> Text:
    return plain(word.replace("_", " "), _STYLES.get(word, "dim"))


def line(console: Console, *parts: object) -> None:
    """Never wrapped, so that a path or a command can be copied."""
    console.print(Text.assemble(*(part if isinstance(part, Text) else plain(part) for part in parts)), soft_wrap=True)


def print_table(console: Console, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Cells wrap between words only. The table overruns the window rather than break an id or a digest."""
    cells = [[cell if isinstance(cell, Text) else plain(cell) for cell in row] for row in rows]
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for at, header in enumerate(headers):
        texts, short = [row[at].plain for row in cells], _is_short(cells, at)
        unbroken = [*header.split(), *(texts if short else (word for text in texts for word in text.split()))]
        longest = max(map(len, unbroken), default=0)
        grid.add_column(header, overflow="fold", min_width=min(longest, _LONGEST_ID), no_wrap=short)
    for row in cells:
        grid.add_row(*row)
    console.print(grid, crop=False)


def _is_short(cells: Sequence[Sequence[Text]], column: int) -> bool:
    return all(len(row[column]) <= _SHORT_CELL for row in cells)


def print_json(value: object) -> None:
    sys.stdout.write(json.dumps(to_jsonable_python(value), indent=2) + "\n")


def answer(message: str, result: object, *, as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        line(out, message)


class Bars:
    """Progress bars that show while something is under way, on a terminal only, and then vanish."""

    def __init__(self) -> None:
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
        self._progress = Progress(*columns, console=aside, transient=True, disable=not aside.is_terminal)
        self._tasks: dict[str, TaskID] = {}

    @contextmanager
    def working(self, what: str) -> Iterator[None]:
        task = self._progress.add_task(what, total=None)
        try:
            with self._progress:
                yield
        finally:
            for finished in (task, *self._tasks.values()):
                self._progress.remove_task(finished)
            self._tasks.clear()

    def advance(self, what: str, done: int, total: int) -> None:
        if what not in self._tasks:
            self._tasks[what] = self._progress.add_task(plain(what).plain)
        self._progress.update(self._tasks[what], completed=done, total=total)
