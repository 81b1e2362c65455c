"""Predictions against what was observed."""

from collections.abc import Sequence

from foreseal.render.axis import padded
from foreseal.render.outline import Plot
from foreseal.render.plots import canvas
from foreseal.render.plots.canvas import Scale
from foreseal.render.plots.line_styles import DIAMOND, DOTTED, MAIN, RIVAL, WHISKER, ZONE
from foreseal.render.reading import Reading
from foreseal.schema.curves import AgreementGroup, Band, CalibrationCurve
from foreseal.wording import exact, known, percent


def calibration_plot(reading: Reading, curve: CalibrationCurve) -> Plot:
    xs, groups = curve.predicted, curve.groups
    grouped = Band(
        estimate=[g.observed for g in groups], lower=[g.lower for g in groups], upper=[g.upper for g in groups]
    )
    x, y = _scales(reading, curve)
    key = {"Smoothed": MAIN.swatch, "Groups": WHISKER} if xs else {"Groups": WHISKER}
    layers = [canvas.zones(curve.disagreement), canvas.band(xs, curve.observed, MAIN)]
    if curve.scale == "probability":
        key["Perfect"] = DOTTED.swatch
        layers.append(canvas.line([0, 1], [0, 1], DOTTED))
    if reading.threshold is not None:
        key["Threshold"] = RIVAL.swatch
        layers.append(canvas.level(reading.threshold, RIVAL))
    if curve.acts_at is not None:
        start = percent(curve.acts_at) if curve.scale == "probability" else exact(curve.acts_at)
        layers.append(canvas.upright(curve.acts_at, f"Acts from {start}"))
    layers += [canvas.line(xs, curve.observed.estimate, MAIN), *canvas.whiskers([g.predicted for g in groups], grouped)]
    if reading.threshold is not None and curve.crossings:
        key["Boundary"] = DIAMOND
        layers.append(canvas.diamonds(curve.crossings, reading.threshold))
    if curve.disagreement:
        key["Disagreement"] = ZONE
    return Plot("Calibration curve", _how_to_read(curve), canvas.chart(x, y, layers), key)


def _scales(reading: Reading, curve: CalibrationCurve) -> tuple[Scale, Scale]:
    landmarks = known([curve.acts_at], curve.crossings, (group.predicted for group in curve.groups))
    if curve.scale == "score":
        x = Scale(*padded([*curve.predicted, *landmarks]), "Score")
    else:
        # A few very high risks must not push the threshold and most patients into a corner.
        end = min(1.6 * max(landmarks, default=1), 1.05 * max([*curve.predicted, *landmarks]), 1) or 1
        x = Scale(0, end, "Predicted risk", written=percent)
    shown = sum(predicted <= x.high for predicted in curve.predicted)
    risks = known(curve.observed.estimate[:shown], (group.upper for group in curve.groups), [reading.threshold])
    top = max([*risks, x.high if curve.scale == "probability" else 0])
    return x, Scale(0, min(1.05 * top, 1) or 1, "Observed risk", written=percent)


def _how_to_read(curve: CalibrationCurve) -> str:
    line = "Predicted risks are right where observed risks follow the diagonal"
    if curve.scale == "score":
        line = "The higher the score, the higher the observed risk should be"
    if not curve.predicted:
        return f"{line}; these data allow no smooth curve."
    zone = "; in a zone of disagreement, the observed risk calls for the other action"
    return f"{line}{zone if curve.disagreement else ''}."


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
    x, key = Scale(*ends, "Predicted"), {"Groups": WHISKER, "Perfect": DOTTED.swatch}
    layers = [canvas.line(ends, ends, DOTTED)]
    for limit in limits:
        key["Limit, as observed"] = RIVAL.swatch
        layers += [canvas.level(limit, RIVAL), canvas.upright(limit, f"Limit {exact(limit)}")]
    return Plot(
        f"Observed against predicted ({reading.outcome_unit})",
        "Each dot is the mean of a group with similar predictions, and belongs on the diagonal; "
        "its bar spans the middle 80% of the group's observed values.",
        canvas.chart(x, Scale(*ends, "Observed"), [*layers, *canvas.whiskers(xs, spread)]),
        key,
    )
