"""The frame and the marks that plots share.

Every plot has one size, that of a phone's screen or half a page, so its text is legible on both.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from foreseal.render.outline import Spec
from foreseal.schema.curves import Band

BLUE, ORANGE, GREY, INK = "#17568f", "#b4530a", "#6b7480", "#1c2430"
_WIDTH, _HEIGHT = 296, 214
_PADDING = {"left": 52, "right": 14, "top": 44, "bottom": 38}


@dataclass(frozen=True)
class Pen:
    """Pens differ in dash or width as well as in colour."""

    colour: str
    width: float
    dash: tuple[float, float] = (1, 0)

    @property
    def stroke(self) -> Spec:
        return {"stroke": self.colour, "strokeWidth": self.width, "strokeDash": list(self.dash)}


MAIN = Pen(BLUE, 2.2)
RIVAL = Pen(ORANGE, 1.8, (6, 3))
DOTTED = Pen(GREY, 1.5, (1.5, 2.5))
THIN = Pen(GREY, 1)


@dataclass(frozen=True)
class Scale:
    title: str
    low: float
    high: float
    format: str = ",~g"

    def channel(self, field: str) -> Spec:
        room = 0 if self.high > self.low else abs(self.high) / 10 or 0.01
        return {
            "field": field,
            "type": "quantitative",
            "scale": {"domain": [self.low - room, self.high + room], "nice": False, "zero": False},
            "axis": {"title": self.title, "format": self.format},
        }


def padded(values: Sequence[float]) -> tuple[float, float]:
    margin = (max(values) - min(values)) / 20
    return min(values) - margin, max(values) + margin


def chart(x: Scale, y: Scale, layers: Sequence[Spec], key: dict[str, Pen]) -> Spec:
    """The layers, back to front, under a key to their pens."""
    scales = {"x": x.channel("x"), "y": y.channel("y")}
    drawn = [
        {**layer, "encoding": {name: scales.get(name, {"field": name}) for name in layer["data"]["values"][0]}}
        for layer in layers
        if layer["data"]["values"]
    ]
    return {"layer": [*drawn, _key(key)] if key else drawn}


def line(xs: Sequence[float], ys: Sequence[float | None], pen: Pen) -> Spec:
    return _layer("line", pen.stroke, x=xs, y=ys)


def band(xs: Sequence[float], values: Band, pen: Pen) -> Spec:
    lower = [None if upper is None else lower for lower, upper in zip(values.lower, values.upper, strict=True)]
    return _layer("area", {"fill": pen.colour, "opacity": 0.16}, x=xs, y=lower, y2=values.upper)


def steps(edges: Sequence[float], heights: Sequence[float], pen: Pen) -> list[Spec]:
    xs = [edge for edge in edges for _ in range(2)]
    ys = [0, *(height for height in heights for _ in range(2)), 0]
    return [
        _layer(
            "rect", {"fill": pen.colour, "opacity": 0.12}, x=edges[:-1], x2=edges[1:], y=heights, y2=[0] * len(heights)
        ),
        _layer("line", {**pen.stroke, "strokeWidth": 1.6, "order": False}, x=xs, y=ys),
    ]


def whiskers(xs: Sequence[float], values: Band) -> list[Spec]:
    return [
        _layer("rule", {"stroke": INK, "strokeWidth": 1}, x=xs, y=values.lower, y2=values.upper),
        _layer("circle", {"fill": INK, "size": 26, "opacity": 1}, x=xs, y=values.estimate),
    ]


def diamonds(xs: Sequence[float], y: float) -> Spec:
    look = {"shape": "diamond", "size": 110, "fill": "white", "stroke": ORANGE, "strokeWidth": 2, "opacity": 1}
    return _layer("point", look, x=xs, y=[y] * len(xs))


def zones(spans: Sequence[tuple[float, float]]) -> Spec:
    starts, ends = [start for start, _ in spans], [end for _, end in spans]
    return _layer("rect", {"fill": ORANGE, "opacity": 0.2}, x=starts, x2=ends)


def upright(at: float, label: str, x: Scale) -> list[Spec]:
    """A vertical rule, named above the frame."""
    if not x.low <= at <= x.high:
        return []
    align = "right" if at > x.low + 0.65 * (x.high - x.low) else "left"
    look = {"text": label, "y": -5, "baseline": "bottom", "align": align, "clip": False}
    return [
        _layer("rule", {"stroke": INK, "strokeWidth": 0.8, "y": -3, "y2": _HEIGHT, "clip": False}, x=[at]),
        _layer("text", look, x=[at]),
    ]


def level(at: float, pen: Pen) -> Spec:
    return _layer("rule", pen.stroke, y=[at])


def draw(spec: Spec, font: str) -> str:
    import vl_convert  # a JavaScript engine, so it is loaded only when there is something to draw

    frame = {"width": _WIDTH, "height": _HEIGHT, "padding": _PADDING, "autosize": "none", "config": _config(font)}
    svg = vl_convert.vegalite_to_svg({**spec, **frame}, allowed_base_urls=[])
    return _with_own_ids(svg)


def _with_own_ids(svg: str) -> str:
    """Vega numbers clip paths by what it drew before. Inline plots need ids that neither clash nor vary."""
    ids = re.compile(r'(?:(?<=id=")|(?<=url\(#))clip\d+')
    prefix = hashlib.sha256(ids.sub("", svg).encode()).hexdigest()[:8]
    order = list(dict.fromkeys(ids.findall(svg)))
    return ids.sub(lambda found: f"clip-{prefix}-{order.index(found[0])}", svg)


def _layer(mark: str, look: Spec, **columns: Sequence[float | None]) -> Spec:
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if mark not in ("line", "area"):  # these show a null as a gap
        rows = [row for row in rows if None not in row.values()]
    return {"data": {"values": rows}, "mark": {"type": mark, "clip": True, **look}}


def _key(pens: dict[str, Pen]) -> Spec:
    def channel(values: list[object]) -> Spec:
        return {"field": "name", "type": "nominal", "scale": {"domain": list(pens), "range": values}}

    return {
        "data": {"values": []},
        "mark": "line",
        "encoding": {
            "stroke": channel([pen.colour for pen in pens.values()]),
            "strokeDash": channel([list(pen.dash) for pen in pens.values()]),
        },
    }


def _config(font: str) -> Spec:
    size = 12
    return {
        "font": font,
        "aria": False,
        "background": None,
        "view": {"stroke": None},
        "text": {"fontSize": size, "fill": INK},
        "axis": {
            "labelFontSize": size,
            "labelColor": "#4a5361",
            "labelFlush": False,
            "tickCount": 5,
            "titleFontSize": size,
            "titleColor": INK,
            "titleFontWeight": "normal",
            "gridColor": "#e9ecef",
            "domainColor": GREY,
            "tickColor": GREY,
        },
        "axisX": {"grid": False, "titlePadding": 6},
        "axisY": {"titleX": -41, "domain": False, "tickSize": 0, "labelPadding": 4},
        "legend": {
            "title": None,
            "orient": "none",
            "direction": "horizontal",
            "legendX": -50,
            "legendY": -42,
            "labelFontSize": size,
            "labelColor": INK,
            "columnPadding": 9,
            "labelOffset": 3,
            "symbolType": "stroke",
            "symbolSize": 280,
            "symbolStrokeWidth": 1.8,
        },
    }
