"""How predictions and errors are spread."""

from itertools import cycle, pairwise
from math import log2

from foreseal.render.axis import padded
from foreseal.render.outline import Plot
from foreseal.render.plots import canvas
from foreseal.render.plots.canvas import Mark, Scale
from foreseal.render.plots.line_styles import DOTTED, MAIN, RIVAL
from foreseal.render.reading import Reading
from foreseal.schema.curves import Histogram
from foreseal.wording import exact, known, percent

_STYLES = (MAIN, RIVAL, DOTTED)


def distribution_plot(reading: Reading, histogram: Histogram) -> Plot:
    plan = reading.report.plan
    cutoff = plan.decision.cutoff if plan.decision else None
    is_risk = plan.predictions is None or plan.predictions.scale in ("probability", "percent")
    starts = known([reading.threshold if cutoff is None and is_risk else cutoff])
    written = percent if is_risk else exact
    x = Scale(*padded([*histogram.edges, *starts], 0.01), "Predicted risk" if is_risk else "Score", written=written)
    rules = [canvas.upright(start, f"Acts from {written(start)}") for start in starts]
    return Plot(
        f"{'Risk' if is_risk else 'Score'} distributions by outcome",
        "The less the outlines overlap, the better the model tells the outcomes apart; each encloses the same area.",
        _chart(histogram, x, rules),
        {series.label: style.swatch for series, style in zip(histogram.series, cycle(_STYLES))},
    )


def errors_plot(reading: Reading, histogram: Histogram) -> Plot:
    x = Scale(*padded([*histogram.edges, 0], 0.01), "Error")
    return Plot(
        f"Errors ({reading.outcome_unit})",
        "A good model's errors gather tightly around zero; those to the right are predictions that were too high.",
        _chart(histogram, x, [canvas.upright(0, "No error")]),
        {"Predicted less observed": MAIN.swatch},
    )


def log_errors_plot(reading: Reading, histogram: Histogram) -> Plot:
    fold = reading.report.plan.analysis.fold_limit
    limits = {
        f"\N{DIVISION SIGN}{exact(fold)}": -log2(fold),
        "Exact": 0.0,
        f"\N{MULTIPLICATION SIGN}{exact(fold)}": log2(fold),
    }
    x = Scale(*padded([*histogram.edges, *limits.values()], 0.03), "Doublings from observed to predicted")
    return Plot(
        "Errors on a log scale",
        f"A prediction between the outer lines is within a factor of {exact(fold)} of what was observed.",
        _chart(histogram, x, [canvas.upright(at, label) for label, at in limits.items()]),
        {"Predicted over observed": MAIN.swatch},
    )


def _chart(histogram: Histogram, x: Scale, rules: list[Mark]) -> str:
    """Sparse bins come joined, so a share is drawn as an area. As a height it would swell the tails."""
    widths = [right - left for left, right in pairwise(histogram.edges)]
    heights = [
        [share * min(widths) / width for share, width in zip(series.shares, widths, strict=True)]
        for series in histogram.series
    ]
    outlines = [canvas.steps(histogram.edges, each, style) for each, style in zip(heights, cycle(_STYLES))]
    y = Scale(
        0,
        1.05 * max(known(*heights), default=1),
        f"Share per step of {x.written(float(f'{min(widths):.3g}'))}",
        written=percent,
    )
    return canvas.chart(x, y, [*outlines, *rules])
