"""The decision curve, and the paired difference beside it."""

from foreseal.render.axis import padded
from foreseal.render.outline import Plot
from foreseal.render.plots import canvas
from foreseal.render.plots.canvas import Mark, Scale
from foreseal.render.plots.line_styles import DOTTED, MAIN, RIVAL, THIN
from foreseal.render.reading import Reading
from foreseal.schema.curves import Band, DecisionCurve
from foreseal.wording import known, percent


def decision_plots(reading: Reading, curve: DecisionCurve) -> list[Plot]:
    curve = _with_low_thresholds(reading, curve)
    x = _thresholds(reading, curve)
    return [_net_benefit(reading, curve, x), _difference(reading, curve, x)]


def _with_low_thresholds(reading: Reading, curve: DecisionCurve) -> DecisionCurve:
    """For a rare outcome the plan's thresholds lie below the curve's first, and the results fill that in."""
    lower = [t for t in reading.thresholds if t < curve.thresholds[0]]

    def extended(band: Band, metric: str) -> Band:
        found = [reading.result(metric, threshold=t) for t in lower]
        return Band(**{part: [getattr(one, part, None) for one in found] + values for part, values in band})

    return DecisionCurve(
        thresholds=lower + curve.thresholds,
        model=extended(curve.model, "net_benefit"),
        comparator=extended(curve.comparator, "net_benefit_comparator"),
        treat_all=extended(curve.treat_all, "net_benefit_all"),
        difference=extended(curve.difference, "delta_net_benefit"),
    )


def _thresholds(reading: Reading, curve: DecisionCurve) -> Scale:
    """Every threshold that the plan names, and on to where the model has little left to give, if that is near."""
    named = max(reading.thresholds, default=0.2)
    peak = max(known(curve.model.estimate), default=0)
    useful = [t for t, value in zip(curve.thresholds, curve.model.estimate, strict=True) if (value or 0) > peak / 20]
    end = max(1.5 * named, 0.02, min(max(useful, default=0), 3 * named, 0.5))
    return Scale(0, min(end, 1), "Risk threshold", written=percent)


def _net_benefit(reading: Reading, curve: DecisionCurve, x: Scale) -> Plot:
    ts, decision = curve.thresholds, reading.report.plan.decision
    lines = {"Model": (curve.model.estimate, MAIN)}
    if decision and not isinstance(decision.comparator, str):
        lines["Comparator"] = (curve.comparator.estimate, RIVAL)
    lines |= {"Treat all": (curve.treat_all.estimate, DOTTED), "Treat none": ([0] * len(ts), THIN)}
    judged = known(*([r.estimate, r.lower, r.upper] for r in reading.overall("net_benefit", "net_benefit_comparator")))
    top = max([0.001, *judged, *known(curve.model.upper, *(values for values, _ in lines.values()))])
    layers = [
        canvas.band(ts, curve.model, MAIN),
        *(canvas.line(ts, values, style) for values, style in reversed(lines.values())),
        *_at_threshold(reading, "net_benefit"),
    ]
    y = Scale(*padded([-top / 8, top, *judged]), "Net benefit")
    return Plot(
        "Decision curve",
        f"At the plan's threshold, the highest line is the best policy; the band is the model's {reading.interval}.",
        canvas.chart(x, y, layers),
        {name: style.swatch for name, (_, style) in lines.items()},
    )


def _difference(reading: Reading, curve: DecisionCurve, x: Scale) -> Plot:
    ts, difference = curve.thresholds, curve.difference
    # Differences grow without limit as the threshold nears 1, which would flatten the part that matters.
    shown = sum(t <= min(x.high, max(0.6, reading.threshold or 0)) for t in ts)
    judged = known(*([r.estimate, r.lower, r.upper] for r in reading.overall("delta_net_benefit")))
    values = known(difference.estimate[:shown], difference.lower[:shown], difference.upper[:shown])
    layers = [
        canvas.band(ts, difference, MAIN),
        canvas.level(0, THIN),
        canvas.line(ts, difference.estimate, MAIN),
        *_at_threshold(reading, "delta_net_benefit"),
    ]
    y = Scale(*padded([0, *judged, *values]), "Difference in net benefit")
    return Plot(
        "Paired difference",
        "Where the whole band is above zero, the model does better than the comparator on the same patients.",
        canvas.chart(x, y, layers),
        {"Model less comparator": MAIN.swatch, "No difference": THIN.swatch},
    )


def _at_threshold(reading: Reading, metric: str) -> list[Mark]:
    result = reading.result(metric)
    if reading.threshold is None or result is None:
        return []
    point = Band(estimate=[result.estimate], lower=[result.lower], upper=[result.upper])
    return [
        canvas.upright(reading.threshold, f"Threshold {percent(reading.threshold)}"),
        *canvas.whiskers([reading.threshold], point, MAIN),
    ]
