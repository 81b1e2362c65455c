"""What a view is made of. SVG aside, every string is plain text, never markup."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Tone = Literal["good", "bad", "unsure", "plain"]

_SIGNS: dict[Tone, str] = {"good": "\N{CHECK MARK}", "bad": "\N{MULTIPLICATION X}", "unsure": "!", "plain": ""}


@dataclass(frozen=True)
class Status:
    """Told three ways, so that it survives a grey printer: by word, by sign and by colour."""

    label: str
    tone: Tone

    @property
    def sign(self) -> str:
        return _SIGNS[self.tone]


@dataclass(frozen=True)
class Tick:
    at: float
    label: str


@dataclass(frozen=True)
class IntervalBar:
    """An estimate and its interval on a line. Positions run from 0 to 100."""

    point: float | None
    span: tuple[float, float] | None
    runs_off: tuple[bool, bool]
    """Whether the interval goes on past the left and the right end."""
    rules: Sequence[float] = ()
    guides: Sequence[float] = ()
    """Dashed, where `rules` are solid."""
    zone: tuple[float, float] | None = None


@dataclass(frozen=True)
class Banner:
    status: Status
    lines: Sequence[str]


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    quiet: bool = False


@dataclass(frozen=True)
class Command:
    text: str


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[str]


@dataclass(frozen=True)
class Facts:
    pairs: Sequence[tuple[str, str]]

    @classmethod
    def of(cls, pairs: dict[str, str | None]) -> "Facts":
        return cls([(label, value) for label, value in pairs.items() if value])


@dataclass(frozen=True)
class Gauge:
    """A criterion's numbers, beside a picture of them."""

    facts: Facts
    strip: IntervalBar | None
    ticks: Sequence[Tick]


@dataclass(frozen=True)
class Finding:
    status: Status
    title: str
    aside: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Column:
    title: str
    width: int
    """A share of the table's width, in percent."""
    numeric: bool = False


@dataclass(frozen=True)
class Cell:
    text: str
    note: str = ""


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Flow:
    start: str
    removed: Sequence[str]
    end: str
    details: Sequence[str]


@dataclass(frozen=True)
class Plot:
    title: str
    reading: str
    svg: str
    key: dict[str, str]
    """For each label, an SVG sample. Unlike a legend inside the plot, it wraps to fit any font and screen."""


@dataclass(frozen=True)
class Plots:
    """Side by side where there is room."""

    plots: Sequence[Plot]


@dataclass(frozen=True)
class ForestRow:
    label: Cell
    value: Cell
    strip: IntervalBar
    summary: bool


@dataclass(frozen=True)
class ForestGroup:
    title: str
    rows: Sequence[ForestRow]


@dataclass(frozen=True)
class Forest:
    title: str
    reading: str
    groups: Sequence[ForestGroup]
    ticks: Sequence[Tick]


@dataclass(frozen=True)
class Folded:
    """Long matter for look-up. A screen shows it on request; paper shows it always."""

    title: str
    blocks: Sequence["Block"]


Block = (
    Banner | Heading | Paragraph | Command | Bullets | Facts | Gauge | Finding | Table | Flow | Plots | Forest | Folded
)


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Outline:
    kicker: str
    title: str
    standing: Status
    """The verdict, or the retraction, which heads every printed page."""
    void: bool
    """The report is no evidence for the model, whatever its numbers are."""
    opening: Sequence[Block]
    sections: Sequence[Section]
    footer: str
