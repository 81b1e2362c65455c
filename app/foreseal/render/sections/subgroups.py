"""Results by subgroup, as a table and as forest plots."""

from collections.abc import Sequence

from foreseal.render.forests import MOST_UNFOLDED, against_overall, landmarks, natural_key, sized
from foreseal.render.outline import Block, Cell, Column, Folded, Forest, ForestGroup, ForestRow, Paragraph, Table
from foreseal.render.reading import Reading
from foreseal.render.strips import axis_around, strip
from foreseal.schema.criteria import Subgroup
from foreseal.schema.plans import Bands
from foreseal.schema.results import Result
from foreseal.wording import counted, known

_HEADLINE = ("risk_difference", "mean_difference", "delta_net_benefit", "auroc", "oe_ratio", "mae", "mean_error")
_MOST_PLOTS = 4
_MOST_ROWS = 100
"""The most rows in all the plots together, about three pages. The first plot is drawn however long it is."""


def subgroups(reading: Reading) -> list[Block]:
    report = reading.report
    levels = _in_order(reading)
    blocks: list[Block] = []
    if levels:
        caution = "Some levels will differ by chance alone. Each n counts patients. The signed JSON has more measures."
        forests = [_by_level(reading, overall, levels) for overall in _plotted(reading, len(levels))]
        shown: list[Block] = [*_level_table(reading, levels), *forests]
        folded = [Folded(f"Forest plot of {len(levels)} levels", shown)]
        blocks += [Paragraph(caution), *(folded if len(levels) > MOST_UNFOLDED else shown)]
    return blocks + [
        Paragraph(
            f"Too small to name or analyse, with fewer than {report.data.min_group_size:,} patients: "
            f"{counted(hidden.levels, 'level')} of {hidden.column}, holding {counted(hidden.rows, 'row')}.",
            quiet=True,
        )
        for hidden in report.sample.hidden_levels
    ]


def _in_order(reading: Reading) -> list[Subgroup]:
    """Bands keep the order of their cuts, which is the results' own."""
    banded = {each.column for each in reading.report.plan.design.subgroups if isinstance(each, Bands)}
    levels = dict.fromkeys(result.subgroup for result in reading.report.results if result.subgroup)
    return sorted(levels, key=lambda each: (each.column, () if each.column in banded else natural_key(each.level)))


def _level_table(reading: Reading, levels: Sequence[Subgroup]) -> list[Block]:
    metrics = [result.metric for result in reading.overall("sensitivity", "specificity")]
    if not metrics or len(levels) > _MOST_ROWS:
        return []
    sizes = {size.subgroup: size for size in reading.report.sample.levels}
    counts = {"Patients": "patients"} | ({} if reading.outcome_unit else {"With the event": "events"})
    columns = [Column("Level", 26), *(Column(title, 12, numeric=True) for title in counts)]
    columns += [Column(reading.label(name), 25, numeric=True) for name in metrics]

    def count(level: Subgroup, name: str) -> Cell:
        number = getattr(sizes.get(level), name, None)
        return Cell("\N{EN DASH}" if number is None else f"{number:,}")

    rows = [
        [
            Cell(level.level, reading.column(level.column)),
            *(count(level, name) for name in counts.values()),
            *(reading.cell(reading.result(name, level)) for name in metrics),
        ]
        for level in levels
    ]
    return [Table(columns, rows)]


def _plotted(reading: Reading, levels: int) -> list[Result]:
    """The results that get a forest plot. Those that the plan judges come first."""
    judged = [reading.result(one.metric, threshold=one.threshold) for one in reading.report.criteria]
    # For values, the bias in each level is the plot of errors against that covariate, so it always has a place.
    bias = reading.overall("mean_error")
    wanted = dict.fromkeys(
        result for result in [*judged[: _MOST_PLOTS - 1], *bias, *judged, *reading.overall(*_HEADLINE)] if result
    )
    return list(wanted)[: min(max(_MOST_ROWS // levels, 1), _MOST_PLOTS)]


def _by_level(reading: Reading, overall: Result, levels: Sequence[Subgroup]) -> Forest:
    found = {level: result for level in levels if (result := reading.result(overall.metric, level, overall.threshold))}
    rules = landmarks(reading, overall.metric)
    axis = axis_around([overall, *found.values()], rules)

    def row(label: str, patients: int | None, result: Result) -> ForestRow:
        drawn = strip(axis, result, rules, guides=known([overall.estimate]))
        return ForestRow(sized(label, patients), reading.cell(result), drawn, summary=result is overall)

    sizes = {level.subgroup: level.patients for level in reading.report.sample.levels}
    groups: dict[str, list[ForestRow]] = {"": [row("Overall", reading.report.sample.patients, overall)]}
    for level, result in found.items():
        groups.setdefault(level.column, []).append(row(level.level, sizes.get(level), result))
    titled = [ForestGroup(title and reading.column(title), rows) for title, rows in groups.items()]
    return against_overall(reading, overall.metric, overall.threshold, "level", titled, axis)
