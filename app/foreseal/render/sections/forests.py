"""Forest plots: of subgroups, of sites, and of a trial's arms."""

import re
from collections.abc import Sequence

from foreseal.render.axis import Axis
from foreseal.render.outline import (
    Banner,
    Block,
    Cell,
    Column,
    Folded,
    Forest,
    ForestGroup,
    ForestRow,
    Paragraph,
    Status,
    Table,
    Tick,
)
from foreseal.render.reading import Reading, is_difference, quoted
from foreseal.render.strips import axis_around, strip
from foreseal.schema.curves import Arm
from foreseal.schema.plans import Bands, Subgroup
from foreseal.schema.results import Interval, IntervalEstimate, PoolingScale, Result, SiteAnalysis
from foreseal.wording import Estimate, counted, known, listed, percent, rounded, with_interval

_HEADLINE = ("risk_difference", "mean_difference", "delta_net_benefit", "auroc", "oe_ratio", "mae", "mean_error")
_MOST_PLOTS = 4
_MOST_ROWS = 100
"""Over all the plots, which is about three pages. The first plot is drawn however long it is."""
_MOST_UNFOLDED = 40
_MOST_SITE_ROWS = 120


def subgroups(reading: Reading) -> list[Block]:
    report = reading.report
    levels = _in_order(reading)
    blocks: list[Block] = []
    if levels:
        caution = "Some levels will differ by chance alone. Each n counts patients. The signed JSON has more measures."
        forests = [_by_level(reading, overall, levels) for overall in _plotted(reading, len(levels))]
        shown: list[Block] = [*_level_table(reading, levels), *forests]
        folded = [Folded(f"Forest plot of {len(levels)} levels", shown)]
        blocks += [Paragraph(caution), *(folded if len(levels) > _MOST_UNFOLDED else shown)]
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
    return sorted(levels, key=lambda each: (each.column, () if each.column in banded else _natural_key(each.level)))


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


def _natural_key(level: str) -> tuple[str, str]:
    """Ward 2 comes before Ward 10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), level.casefold()), level


def _plotted(reading: Reading, levels: int) -> list[Result]:
    """What the plan judges comes first."""
    judged = [reading.result(one.metric, threshold=one.threshold) for one in reading.report.criteria]
    # For values, the bias in each level is the plot of errors against that covariate, so it always has a place.
    bias = reading.overall("mean_error")
    wanted = dict.fromkeys(
        result for result in [*judged[: _MOST_PLOTS - 1], *bias, *judged, *reading.overall(*_HEADLINE)] if result
    )
    return list(wanted)[: min(max(_MOST_ROWS // levels, 1), _MOST_PLOTS)]


def _by_level(reading: Reading, overall: Result, levels: Sequence[Subgroup]) -> Forest:
    found = {level: result for level in levels if (result := reading.result(overall.metric, level, overall.threshold))}
    rules = _landmarks(reading, overall.metric)
    axis = axis_around([overall, *found.values()], rules)

    def row(label: str, patients: int | None, result: Result) -> ForestRow:
        drawn = strip(axis, result, rules, guides=known([overall.estimate]))
        return ForestRow(sized(label, patients), reading.cell(result), drawn, summary=result is overall)

    sizes = {level.subgroup: level.patients for level in reading.report.sample.levels}
    groups: dict[str, list[ForestRow]] = {"": [row("Overall", reading.report.sample.patients, overall)]}
    for level, result in found.items():
        groups.setdefault(level.column, []).append(row(level.level, sizes.get(level), result))
    titled = [ForestGroup(title and reading.column(title), rows) for title, rows in groups.items()]
    return _against_overall(reading, overall.metric, overall.threshold, "level", titled, axis)


def sites(reading: Reading) -> list[Block]:
    """Each site's results and their pooling, after any criterion that a site fails."""
    analyses = reading.report.sites
    if not analyses:
        return []
    failures = [
        f"{quoted(failure.criterion)} is not met at {len(failure.failed)} of {counted(failure.sites, 'site')}: "
        f"{listed(failure.failed)}."
        for failure in reading.report.site_failures or []
    ]
    levels = len(analyses[0].levels)
    forests = [_by_site(reading, analysis) for analysis in analyses[: max(_MOST_SITE_ROWS // levels, 1)]]
    pooling = (
        "The pooled value is the mean of a random-effects meta-analysis, and tau is the standard deviation between "
        "sites. The prediction interval is where the true value at one more site is expected to lie."
        if any(analysis.pooled for analysis in analyses)
        else "Pooling needs an estimate from four sites or more."
    )
    return [
        *([Banner(Status("Some sites fail a criterion", "unsure"), failures)] if failures else []),
        Paragraph(f"Each site is analysed as a cohort of its own. {pooling}"),
        *([Folded(f"Forest plots of {levels} sites", forests)] if levels > _MOST_UNFOLDED else forests),
    ]


def _by_site(reading: Reading, analysis: SiteAnalysis) -> Forest:
    overall, bounds = reading.result(analysis.metric, threshold=analysis.threshold), reading.bounds(analysis.metric)
    rules, guides = _landmarks(reading, analysis.metric), known([overall.estimate if overall else None])
    axis = axis_around(analysis.levels, [*rules, *guides, *known(dict(analysis.prediction or {}).values())])

    def row(label: Cell, value: Cell, found: Estimate, *, summary: bool) -> ForestRow:
        return ForestRow(label, value, strip(axis, found, rules, guides), summary)

    each = [
        row(sized(one.level, one.patients), Cell(with_interval(one, bounds), one.reason or ""), one, summary=False)
        for one in sorted(analysis.levels, key=lambda one: _natural_key(one.level))
    ]
    together = [row(Cell("All patients"), reading.cell(overall), overall, summary=True)] if overall else []
    if (pooled := analysis.pooled) and (new := analysis.prediction):
        rows = pooled_rows(pooled, new, analysis.tau, analysis.scale, bounds)
        together += [row(*each, summary=True) for each in rows]
    groups = [ForestGroup("", each), ForestGroup("Over all sites", together)]
    return _against_overall(reading, analysis.metric, analysis.threshold, "site", groups, axis)


def pooled_rows(
    pooled: IntervalEstimate, new: Interval, tau: float | None, scale: PoolingScale, bounds: Sequence[float] = ()
) -> list[tuple[Cell, Cell, Estimate]]:
    """The label, the value and the interval of each of the two rows that end a meta-analysis."""
    spread = f"tau {rounded([tau])[0]}" + ("" if scale == "identity" else f" on the {scale} scale")
    span = IntervalEstimate(estimate=None, lower=new.lower, upper=new.upper)
    return [
        (Cell("Pooled", spread), Cell(with_interval(pooled, bounds)), pooled),
        (Cell("Prediction interval"), Cell(" to ".join(rounded([new.lower, new.upper]))), span),
    ]


def _landmarks(reading: Reading, metric: str) -> list[float]:
    """No difference, or the ideal value, where the metric has one."""
    ideal = reading.metrics[metric].ideal
    return [0.0] if is_difference(metric) else [ideal] if isinstance(ideal, float) else []


def _against_overall(
    reading: Reading, metric: str, threshold: float | None, what: str, groups: list[ForestGroup], axis: Axis
) -> Forest:
    at = "" if threshold is None else f", at a threshold of {percent(threshold)}"
    solid = "no difference" if is_difference(metric) else "the ideal"
    return Forest(
        reading.titled(metric) + at,
        f"Look for a {what} whose {reading.interval} misses the dashed line, the overall estimate"
        + (f"; the solid line is {solid}." if _landmarks(reading, metric) else "."),
        groups,
        ticks(axis),
    )


def ticks(axis: Axis) -> list[Tick]:
    return axis.ticks(most=4, characters=22)  # what a phone has room for


def sized(label: str, patients: int | None) -> Cell:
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
            sized(f"{arm.role.capitalize()} arm: {arm.level}", arm.patients),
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
        ticks(axis),
    )


def _difference(reading: Reading, result: Result, better: str) -> Forest:
    axis = axis_around([result], [0])
    side = "left" if better == "lower" else "right"
    row = ForestRow(Cell("Model less comparator"), reading.cell(result), strip(axis, result, [0]), summary=True)
    return Forest(
        reading.titled(result.metric),
        f"The model's arm did better if the whole {reading.interval} is {side} of zero.",
        [ForestGroup("", [row])],
        ticks(axis),
    )
