"""Forest plots: of subgroups, and of a trial's arms."""

import re
from collections.abc import Sequence

from foreseal.render.axis import Axis
from foreseal.render.outline import Block, Cell, Folded, Forest, ForestGroup, ForestRow, Paragraph, Tick
from foreseal.render.reading import Reading, is_difference
from foreseal.render.strips import axis_around, strip
from foreseal.schema.curves import Arm
from foreseal.schema.plans import Subgroup
from foreseal.schema.results import Result
from foreseal.wording import counted, known, percent, with_interval

_HEADLINE = ("risk_difference", "mean_difference", "delta_net_benefit", "auroc", "oe_ratio", "mae", "mean_error")
_MOST_PLOTS = 4
_MOST_ROWS = 100
"""Over all the plots, which is about three pages. The first plot is drawn however long it is."""
_MOST_UNFOLDED = 40


def subgroups(reading: Reading) -> list[Block]:
    report = reading.report
    levels = sorted({result.subgroup for result in report.results if result.subgroup}, key=_natural_order)
    blocks: list[Block] = []
    if levels:
        caution = "Some levels will differ by chance alone. Each n counts patients. The signed JSON has more measures."
        forests = [_by_level(reading, overall, levels) for overall in _plotted(reading, len(levels))]
        folded = [Folded(f"Forest plot of {len(levels)} levels", forests)]
        blocks += [Paragraph(caution), *(folded if len(levels) > _MOST_UNFOLDED else forests)]
    return blocks + [
        Paragraph(
            f"Too small to name or analyse, with fewer than {report.data.min_group_size:,} patients: "
            f"{counted(hidden.levels, 'level')} of {hidden.column}, holding {counted(hidden.rows, 'row')}.",
            quiet=True,
        )
        for hidden in report.sample.hidden_levels
    ]


def _natural_order(subgroup: Subgroup) -> tuple[str, str, str]:
    """Ward 2 comes before Ward 10."""
    padded = re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), subgroup.level.casefold())
    return subgroup.column, padded, subgroup.level


def _plotted(reading: Reading, levels: int) -> list[Result]:
    """What the plan judges comes first."""
    judged = [reading.result(one.metric, threshold=one.threshold) for one in reading.report.criteria]
    wanted = dict.fromkeys(result for result in [*judged, *reading.overall(*_HEADLINE)] if result)
    return list(wanted)[: min(max(_MOST_ROWS // levels, 1), _MOST_PLOTS)]


def _by_level(reading: Reading, overall: Result, levels: Sequence[Subgroup]) -> Forest:
    found = {level: result for level in levels if (result := reading.result(overall.metric, level, overall.threshold))}
    ideal = reading.metrics[overall.metric].ideal
    rules = [0.0] if is_difference(overall.metric) else [ideal] if isinstance(ideal, float) else []
    axis = axis_around([overall, *found.values()], rules)

    def row(label: str, patients: int | None, result: Result) -> ForestRow:
        drawn = strip(axis, result, rules, guides=known([overall.estimate]))
        return ForestRow(_sized(label, patients), reading.cell(result), drawn, summary=result is overall)

    sizes = {level.subgroup: level.patients for level in reading.report.sample.levels}
    groups: dict[str, list[ForestRow]] = {"": [row("Overall", reading.report.sample.patients, overall)]}
    for level, result in found.items():
        groups.setdefault(level.column, []).append(row(level.level, sizes.get(level), result))
    at = "" if overall.threshold is None else f", at a threshold of {percent(overall.threshold)}"
    solid = "no difference" if is_difference(overall.metric) else "the ideal"
    return Forest(
        reading.titled(overall.metric) + at,
        f"Look for a level whose {reading.interval} misses the dashed line, the overall estimate"
        + (f"; the solid line is {solid}." if rules else "."),
        [ForestGroup(title, rows) for title, rows in groups.items()],
        _ticks(axis),
    )


def _ticks(axis: Axis) -> list[Tick]:
    return axis.ticks(most=4, characters=22)  # what a phone has room for


def _sized(label: str, patients: int | None) -> Cell:
    return Cell(label, "" if patients is None else f"n\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{patients:,}")


def trial(reading: Reading) -> list[Block]:
    design, arms = reading.report.plan.design.trial, reading.report.curves.arms
    if design is None:
        return []
    assigned = (
        "Randomised, and analysed as assigned."
        if design.randomised
        else "Not randomised: the arms may differ for other reasons than the model."
    )
    differences = reading.overall("risk_difference", "mean_difference")
    return [
        Paragraph(assigned),
        *([_arms(reading, arms, design.better)] if arms else []),
        *(_difference(reading, result, design.better) for result in differences),
    ]


def _arms(reading: Reading, arms: Sequence[Arm], better: str) -> Forest:
    axis = axis_around(arms)
    rows = [
        ForestRow(
            _sized(f"{arm.role.capitalize()} arm: {arm.level}", arm.patients),
            Cell(with_interval(arm)),
            strip(axis, arm),
            summary=False,
        )
        for arm in arms
    ]
    return Forest(
        f"Mean outcome in each arm ({reading.outcome_unit})" if reading.outcome_unit else "Risk in each arm",
        f"Lines are {reading.interval}s, and {better} is better; judge by the difference, not by their overlap.",
        [ForestGroup("", rows)],
        _ticks(axis),
    )


def _difference(reading: Reading, result: Result, better: str) -> Forest:
    axis = axis_around([result], [0])
    side = "left" if better == "lower" else "right"
    row = ForestRow(Cell("Model less comparator"), reading.cell(result), strip(axis, result, [0]), summary=True)
    return Forest(
        reading.titled(result.metric),
        f"The model's arm did better if the whole {reading.interval} is {side} of zero.",
        [ForestGroup("", [row])],
        _ticks(axis),
    )
