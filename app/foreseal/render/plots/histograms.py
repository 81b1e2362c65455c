"""How predictions and errors are spread."""

from itertools import cycle

from foreseal.render.axis import padded
from foreseal.render.numbers import exact, known, percent
from foreseal.render.outline import Plot
from foreseal.render.plots import canvas
from foreseal.render.plots.canvas import Mark, Scale
from foreseal.render.plots.pens import DOTTED, MAIN, RIVAL
from foreseal.render.reading import Reading
from foreseal.schema.curves import Histogram

_PENS = (MAIN, RIVAL, DOTTED)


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
        "The less the outlines overlap, the better the model tells the outcomes apart; each adds up to 100%.",
        _chart(histogram, x, "Share of those with that outcome", rules),
        {series.label: pen.swatch for series, pen in zip(histogram.series, cycle(_PENS))},
    )


def errors_plot(reading: Reading, histogram: Histogram) -> Plot:
    x = Scale(*padded([*histogram.edges, 0], 0.01), "Error")
    return Plot(
        f"Errors ({reading.outcome_unit})",
        "A good model's errors gather tightly around zero; those to the right are predictions that were too high.",
        _chart(histogram, x, "Share of rows", [canvas.upright(0, "No error")]),
        {"Predicted less observed": MAIN.swatch},
    )


def _chart(histogram: Histogram, x: Scale, share_of: str, rules: list[Mark]) -> str:
    drawn = zip(histogram.series, cycle(_PENS))
    layers = [canvas.steps(histogram.edges, series.shares, pen) for series, pen in drawn]
    top = max((share for series in histogram.series for share in series.shares), default=1)
    return canvas.chart(x, Scale(0, 1.05 * top or 1, share_of, written=percent), [*layers, *rules])
