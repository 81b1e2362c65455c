"""How the things in a plot look, and their samples for its key."""

from dataclasses import dataclass

SvgAttributes = dict[str, str | float]

BLUE, ORANGE, GREY, INK = "#17568f", "#b4530a", "#6b7480", "#1c2430"


def _swatch(shapes: str) -> str:
    return f'<svg xmlns="http://www.w3.org/2000/svg" width="24" height="12" viewBox="0 0 24 12">{shapes}</svg>'


@dataclass(frozen=True)
class LineStyle:
    """Styles that share a plot differ in dash or width as well as in colour."""

    colour: str
    width: float
    dash: str = "none"

    @property
    def stroke(self) -> SvgAttributes:
        return {"stroke": self.colour, "stroke-width": self.width, "stroke-dasharray": self.dash}

    @property
    def swatch(self) -> str:
        look = f'stroke="{self.colour}" stroke-width="{self.width}" stroke-dasharray="{self.dash}"'
        return _swatch(f'<path d="M0 6h24" {look}/>')


MAIN = LineStyle(BLUE, 2.2)
RIVAL = LineStyle(ORANGE, 1.8, "6 3")
DOTTED = LineStyle(GREY, 1.5, "1.5 2.5")
THIN = LineStyle(GREY, 1)
HAIRLINE = LineStyle(INK, 1)

DIAMOND_SHAPE = "m0 -4.5l4.5 4.5l-4.5 4.5l-4.5 -4.5z"

WHISKER = _swatch(f'<path d="M12 0v12" stroke="{INK}"/><circle cx="12" cy="6" r="2.6" fill="{INK}"/>')
DIAMOND = _swatch(f'<path d="M12 6{DIAMOND_SHAPE}" fill="white" stroke="{ORANGE}" stroke-width="2"/>')
ZONE = _swatch(f'<rect x="6" width="12" height="12" fill="{ORANGE}" opacity="0.2"/>')
