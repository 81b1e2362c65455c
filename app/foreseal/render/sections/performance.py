"""The plots of a model's performance, each with the numbers that belong beside it."""

from foreseal.render.outline import Block, Cell, Column, Heading, Paragraph, Plot, Plots, Table
from foreseal.render.plots.calibration import agreement_plot, calibration_plot
from foreseal.render.plots.decision import decision_plots
from foreseal.render.plots.histograms import distribution_plot, errors_plot, log_errors_plot
from foreseal.render.plots.roc import roc_plot
from foreseal.render.reading import Reading
from foreseal.render.sections import estimates
from foreseal.schema.curves import CalibrationCurve
from foreseal.schema.results import Figure
from foreseal.wording import counted, exact, in_words, percent, rounded, with_interval

_NET_BENEFIT = ("net_benefit", "net_benefit_comparator", "delta_net_benefit", "delta_net_benefit_best")
_UTILITY = ("expected_utility", "delta_expected_utility")
_CLASSIFICATION = ("sensitivity", "specificity", "ppv", "npv")
_CALIBRATION = ("auroc", "oe_ratio", "calibration_slope", "recalibration_intercept")
_COMPARED = (*_CLASSIFICATION, "action_rate", "auroc", "brier")
_BOUNDARY = (
    "risk_at_threshold",
    "risk_near_threshold",
    "calibration_boundary",
    "boundary_disagreement",
    "net_benefit_lost",
)
_ERROR = ("mean_error", "mae", "rmse", "calibration_slope", "geometric_mean_ratio", "within_fold")


def decision(reading: Reading) -> list[Block]:
    utility = reading.overall(*_NET_BENEFIT) or reading.overall(*_UTILITY)
    curve = reading.report.curves.decision
    if not utility:
        return []
    return [
        Paragraph(_trade_off(reading.threshold)),
        *_plots(decision_plots(reading, curve) if curve else []),
        *estimates.table(
            reading, utility + reading.overall("net_benefit_at_capacity", "decisions_changed", *_CLASSIFICATION)
        ),
        *_against_comparator(reading),
        *_counts(reading),
        *_other_thresholds(reading),
    ]


def _against_comparator(reading: Reading) -> list[Block]:
    rows = [
        [
            Cell(reading.label(name)),
            *map(reading.cell, map(reading.result, (name, f"{name}_comparator", f"delta_{name}"))),
        ]
        for name in _COMPARED
        if reading.result(name) and reading.result(f"{name}_comparator")
    ]
    columns = [Column("Measure", 19), *(Column(who, 27, numeric=True) for who in ("Model", "Comparator", "Difference"))]
    return [Heading(f"Against the comparator, with {reading.interval}s"), Table(columns, rows)] if rows else []


def _counts(reading: Reading) -> list[Block]:
    tables = [(who, table) for who, table in reading.report.counts or () if table]
    titles = ("True positives", "False positives", "False negatives", "True negatives")
    rows = [[Cell(in_words(who)), *(Cell(f"{count:,}") for _, count in table)] for who, table in tables]
    columns = [Column("", 20), *(Column(title, 20, numeric=True) for title in titles)]
    return [Heading("Rows as counted, without weights"), Table(columns, rows)] if rows else []


def _trade_off(threshold: float | None) -> str:
    if threshold is None:
        return "Each patient has their own benefit, harm and threshold, so there is no common decision curve."
    odds = exact(float(f"{(1 - threshold) / threshold:.3g}"))
    actions = "1 needless action" if odds == "1" else f"{odds} needless actions"
    return (
        f"A threshold of {percent(threshold)} accepts up to {actions} for each event found. Net benefit is events "
        "found less needless actions at that rate, per patient, after costs. Only a trial can show real benefit."
    )


def _other_thresholds(reading: Reading) -> list[Block]:
    if len(reading.thresholds) < 2:
        return []
    metrics = [result.metric for result in reading.overall("net_benefit", "delta_net_benefit")]
    columns = [Column("Threshold", 22), *(Column(reading.metrics[name].label, 39, numeric=True) for name in metrics)]
    rows = [
        [
            Cell(percent(t)),
            *(reading.cell(reading.result(name, threshold=t)) for name in metrics),
        ]
        for t in reading.thresholds
    ]
    return [Heading("At each threshold in the plan"), Table(columns, rows)]


def calibration(reading: Reading) -> list[Block]:
    if reading.outcome_unit:
        return []
    curves = reading.report.curves
    blocks = [*_plots(_of_predictions(reading)), *estimates.table(reading, reading.overall(*_CALIBRATION, *_BOUNDARY))]
    return [*blocks, *_boundary(curves.calibration)] if curves.calibration else blocks


def _boundary(curve: CalibrationCurve) -> list[Block]:
    sentences = []
    for side, group in (("does not act", curve.below), ("acts", curve.above)):
        if group and group.observed is not None:
            risk = with_interval(Figure(label=side, estimate=group.observed, lower=group.lower, upper=group.upper))
            sentences.append(
                f"In the {counted(group.rows, 'row')} where the model {side}, the observed risk is {risk}."
            )
    if len(curve.crossings) > 1:
        sentences.append(f"The curve crosses the threshold at {', '.join(rounded(curve.crossings))}.")
    if curve.crossings:
        sentences.append(
            "The boundary describes these data: using it as a cutoff makes a new model, which needs new patients."
        )
    return [Paragraph(" ".join(sentences))] if sentences else []


def agreement(reading: Reading) -> list[Block]:
    if not reading.outcome_unit:
        return []
    return [
        *_plots(_of_predictions(reading)),
        *estimates.table(reading, reading.overall(*_ERROR, *_CLASSIFICATION)),
        *_window(reading),
        *_counts(reading),
    ]


def _window(reading: Reading) -> list[Block]:
    decision = reading.report.plan.decision
    if decision is None or decision.window is None:
        return []
    low, high = (f"{exact(limit)} {reading.outcome_unit}" for limit in decision.window)
    columns = [
        Column("Measure", 34),
        Column(f"Below {low}", 33, numeric=True),
        Column(f"{high} or more", 33, numeric=True),
    ]
    rows = [
        [Cell(reading.label(name)), *(reading.cell(reading.result(f"{name}_{side}")) for side in ("below", "above"))]
        for name in _CLASSIFICATION
    ]
    return [Heading("Each side of the window"), Table(columns, rows)]


def all_plots(reading: Reading) -> list[Block]:
    curve = reading.report.curves.decision
    return _plots([*(decision_plots(reading, curve) if curve else []), *_of_predictions(reading)])


def _of_predictions(reading: Reading) -> list[Plot]:
    curves, plots = reading.report.curves, []
    if curves.calibration and (curves.calibration.predicted or curves.calibration.groups):
        plots.append(calibration_plot(reading, curves.calibration))
    if curves.distribution:
        plots.append(distribution_plot(reading, curves.distribution))
    if curves.distribution and len(curves.distribution.series) == 2 and len(curves.distribution.edges) > 2:
        plots.append(roc_plot(reading, curves.distribution))
    if curves.agreement:
        plots.append(agreement_plot(reading, curves.agreement))
    if curves.errors:
        plots.append(errors_plot(reading, curves.errors))
    if curves.log_errors:
        plots.append(log_errors_plot(reading, curves.log_errors))
    return plots


def _plots(plots: list[Plot]) -> list[Block]:
    """Two abreast, so that a page can break between the pairs."""
    return [Plots(plots[start : start + 2]) for start in range(0, len(plots), 2)]
