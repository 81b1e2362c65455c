"""Predictions against what was observed."""

from collections.abc import Sequence

from foreseal.render.numbers import exact, known, percent
from foreseal.render.outline import Plot
from foreseal.render.plots import canvas
from foreseal.render.plots.canvas import DOTTED, MAIN, RIVAL, Scale, padded
from foreseal.render.reading import Reading
from foreseal.schema.curves import AgreementGroup, Band, CalibrationCurve


def calibration_plot(reading: Reading, curve: CalibrationCurve) -> Plot:
    xs, groups = curve.predicted, curve.groups
    grouped = Band(
        estimate=[g.observed for g in groups], lower=[g.lower for g in groups], upper=[g.upper for g in groups]
    )
    x, y = _scales(reading, curve)
    key = {"Observed": MAIN}
    layers = [canvas.zones(curve.disagreement), canvas.band(xs, curve.observed, MAIN)]
    if curve.scale == "probability":
        key["Perfect calibration"] = DOTTED
        layers.append(canvas.line([0, 1], [0, 1], DOTTED))
    if reading.threshold is not None:
        key["Risk threshold"] = RIVAL
        layers.append(canvas.level(reading.threshold, RIVAL))
    if curve.acts_at is not None:
        start = percent(curve.acts_at) if curve.scale == "probability" else exact(curve.acts_at)
        layers += canvas.upright(curve.acts_at, f"Acts from {start}", x)
    layers += [canvas.line(xs, curve.observed.estimate, MAIN), *canvas.whiskers([g.predicted for g in groups], grouped)]
    if reading.threshold is not None:
        layers.append(canvas.diamonds(curve.crossings, reading.threshold))
    return Plot("Calibration curve", _how_to_read(curve), canvas.chart(x, y, layers, key))


def _scales(reading: Reading, curve: CalibrationCurve) -> tuple[Scale, Scale]:
    landmarks = known([curve.acts_at], curve.crossings, (group.predicted for group in curve.groups))
    if curve.scale == "score":
        x = Scale("Score", *padded([*curve.predicted, *landmarks]))
    else:
        # A few very high risks must not push the threshold and most patients into a corner.
        end = min(1.6 * max(landmarks, default=1), 1.05 * max([*curve.predicted, *landmarks]), 1)
        x = Scale("Predicted risk", 0, end, "~%")
    shown = sum(predicted <= x.high for predicted in curve.predicted)
    risks = known(curve.observed.estimate[:shown], (group.upper for group in curve.groups), [reading.threshold])
    top = max([*risks, x.high if curve.scale == "probability" else 0])
    return x, Scale("Observed risk", 0, min(1.05 * top, 1), "~%")


def _how_to_read(curve: CalibrationCurve) -> str:
    parts = [
        "Risks are right where the curve and the dots (groups of patients) follow the diagonal"
        if curve.scale == "probability"
        else "The curve and the dots (groups of patients) give the risk observed at each score"
    ]
    if curve.crossings:
        parts.append("a diamond marks the boundary, where observed risk reaches the threshold")
    if curve.disagreement:
        parts.append("in the upright shaded zone the model's action is not the one that observed risk calls for")
    return "; ".join(parts) + "."


def agreement_plot(reading: Reading, groups: Sequence[AgreementGroup]) -> Plot:
    xs = [group.predicted for group in groups]
    spread = Band(
        estimate=[group.observed for group in groups],
        lower=[group.observed_p10 for group in groups],
        upper=[group.observed_p90 for group in groups],
    )
    decision = reading.report.plan.decision
    limits = known([decision.flag_at_or_above, decision.flag_below]) if decision else []
    ends = padded(known(xs, spread.estimate, spread.lower, spread.upper, limits))
    x, key = Scale("Predicted", *ends), {"Perfect agreement": DOTTED}
    layers = [canvas.line(ends, ends, DOTTED)]
    for limit in limits:
        key["Limit, as observed"] = RIVAL
        layers += [canvas.level(limit, RIVAL), *canvas.upright(limit, f"Limit {exact(limit)}", x)]
    return Plot(
        f"Observed against predicted ({reading.outcome_unit})",
        "Each dot is the mean of a group with similar predictions, and belongs on the diagonal; "
        "its bar spans the middle 80% of the group's observed values.",
        canvas.chart(x, Scale("Observed", *ends), [*layers, *canvas.whiskers(xs, spread)], key),
    )
