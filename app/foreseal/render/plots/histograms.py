"""How predictions and errors are spread."""

from itertools import cycle

from foreseal.render.numbers import exact, known, percent
from foreseal.render.outline import Plot, Spec
from foreseal.render.plots import canvas
from foreseal.render.plots.canvas import DOTTED, MAIN, RIVAL, Scale
from foreseal.render.reading import Reading
from foreseal.schema.curves import Histogram


def distribution_plot(reading: Reading, histogram: Histogram) -> Plot:
    plan = reading.report.plan
    cutoff = plan.decision.cutoff if plan.decision else None
    is_risk = plan.predictions is None or plan.predictions.scale in ("probability", "percent")
    starts = known([reading.threshold if cutoff is None and is_risk else cutoff])
    reach = [*histogram.edges, *starts]
    x = Scale("Predicted risk" if is_risk else "Score", min(reach), max(reach), "~%" if is_risk else ",~g")
    written = percent if is_risk else exact
    rules = [layer for start in starts for layer in canvas.upright(start, f"Acts from {written(start)}", x)]
    return Plot(
        f"{'Risk' if is_risk else 'Score'} distributions by outcome",
        "The less the outlines overlap, the better the model tells the outcomes apart; each adds up to 100%.",
        _chart(histogram, x, "Share of those with that outcome", rules),
    )


def errors_plot(reading: Reading, histogram: Histogram) -> Plot:
    x = Scale("Predicted less observed", min(histogram.edges[0], 0), max(histogram.edges[-1], 0))
    return Plot(
        f"Errors ({reading.outcome_unit})",
        "A good model's errors gather tightly around zero; those to the right are predictions that were too high.",
        _chart(histogram, x, "Share of rows", canvas.upright(0, "No error", x)),
    )


def _chart(histogram: Histogram, x: Scale, share_of: str, rules: list[Spec]) -> Spec:
    drawn = list(zip(histogram.series, cycle([MAIN, RIVAL, DOTTED])))
    layers = [layer for series, pen in drawn for layer in canvas.steps(histogram.edges, series.shares, pen)]
    top = max((share for series in histogram.series for share in series.shares), default=1)
    key = {series.label: pen for series, pen in drawn} if len(drawn) > 1 else {}
    return canvas.chart(x, Scale(share_of, 0, 1.05 * top, "~%"), [*layers, *rules], key)
