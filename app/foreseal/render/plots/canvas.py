"""The frame and the marks that plots share.

Every plot has one size, that of a phone's screen or half a page, so its text is legible on both.

The marks go straight into SVG. vl-convert would draw them too, but it holds the GIL as it works, which stalls every
other request, and its JavaScript engine aborts the process under a cap on address space.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from foreseal.render.axis import Axis
from foreseal.render.plots.line_styles import DIAMOND_SHAPE, HAIRLINE, ORANGE, LineStyle, SvgAttributes
from foreseal.render.templating import template
from foreseal.schema.curves import Band

Point = tuple[float, float]
Values = Sequence[float | None]

_WIDTH, _HEIGHT = 288, 214
_OVERSHOOT = 20
"""How many frames away a point may be drawn. Further ones, infinite ones too, are brought in to there."""


@dataclass(frozen=True)
class Scale(Axis):
    title: str


@dataclass(frozen=True)
class Mark:
    """Paths through points in the data's units. With a `symbol`, that shape is put on each point instead."""

    paths: Sequence[Sequence[Point]]
    look: SvgAttributes
    symbol: str = ""
    label: str = ""
    """Written above the frame, over the first point."""


def chart(x: Scale, y: Scale, marks: Sequence[Mark]) -> str:
    """SVG of the marks, back to front."""

    def pixels(point: Point) -> str:
        across, up = (min(max(share, -_OVERSHOOT), _OVERSHOOT) for share in (x.share(point[0]), y.share(point[1])))
        return f"{across * _WIDTH:.1f} {(1 - up) * _HEIGHT:.1f}"

    def outline(mark: Mark) -> str:
        if mark.symbol:
            return "".join(f"M{pixels(point)}{mark.symbol}" for path in mark.paths for point in path)
        return "".join("M" + "L".join(map(pixels, path)) for path in mark.paths)

    return template("plot.svg").render(
        width=_WIDTH,
        height=_HEIGHT,
        x=x,
        y=y,
        paths=[(drawn, mark.look) for mark in marks if (drawn := outline(mark))],
        labels=[(x.place(mark.paths[0][0][0]), mark.label) for mark in marks if mark.label],
    )


def line(xs: Values, ys: Values, style: LineStyle) -> Mark:
    return Mark([[(x, y) for x, y in run] for run in _runs(xs, ys)], style.stroke)


def band(xs: Values, values: Band, style: LineStyle) -> Mark:
    runs = _runs(xs, values.lower, values.upper)
    outlines = [[(x, low) for x, low, _ in run] + [(x, high) for x, _, high in reversed(run)] for run in runs]
    return Mark(outlines, {"fill": style.colour, "fill-opacity": 0.16})


def steps(edges: Sequence[float], heights: Sequence[float], style: LineStyle) -> Mark:
    xs = [edge for edge in edges for _ in range(2)]
    ys = [0, *(height for height in heights for _ in range(2)), 0]
    look = {**style.stroke, "stroke-width": 1.6, "fill": style.colour, "fill-opacity": 0.12}
    return Mark([list(zip(xs, ys, strict=True))], look)


def whiskers(xs: Values, values: Band, style: LineStyle = HAIRLINE) -> list[Mark]:
    bars = [[(x, low), (x, high)] for run in _runs(xs, values.lower, values.upper) for x, low, high in run]
    dots = {**style.stroke, "stroke-width": 3 + 2 * style.width, "stroke-linecap": "round"}
    return [Mark(bars, style.stroke), Mark(line(xs, values.estimate, style).paths, dots, symbol="h.01")]


def diamonds(xs: Sequence[float], y: float) -> Mark:
    return Mark([[(x, y) for x in xs]], {"fill": "white", "stroke": ORANGE, "stroke-width": 2}, DIAMOND_SHAPE)


def zones(spans: Sequence[tuple[float, float]]) -> Mark:
    outlines = [[(start, -math.inf), (start, math.inf), (end, math.inf), (end, -math.inf)] for start, end in spans]
    return Mark(outlines, {"fill": ORANGE, "fill-opacity": 0.2})


def upright(at: float, label: str) -> Mark:
    return Mark([[(at, -math.inf), (at, math.inf)]], {**HAIRLINE.stroke, "stroke-width": 0.8}, label=label)


def level(at: float, style: LineStyle) -> Mark:
    return line([-math.inf, math.inf], [at, at], style)


def _runs(*columns: Values) -> list[list[list[float]]]:
    """The stretches of rows that have no null. A null is a gap: nothing is drawn across it."""
    rows = ([value for value in row if value is not None] for row in zip(*columns, strict=True))
    return [list(run) for length, run in groupby(rows, len) if length == len(columns)]
