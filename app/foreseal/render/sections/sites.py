"""Results by site, and their meta-analysis, as forest plots."""

from foreseal.render.forests import MOST_UNFOLDED, against_overall, landmarks, natural_key, pooled_rows, sized
from foreseal.render.outline import Banner, Block, Cell, Folded, Forest, ForestGroup, ForestRow, Paragraph, Status
from foreseal.render.reading import Reading, quoted
from foreseal.render.strips import axis_around, strip
from foreseal.schema.results import SiteAnalysis
from foreseal.wording import Estimate, counted, known, listed, with_interval

_MOST_ROWS = 120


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
    forests = [_by_site(reading, analysis) for analysis in analyses[: max(_MOST_ROWS // levels, 1)]]
    pooling = (
        "The pooled value is the mean of a random-effects meta-analysis, and tau is the standard deviation between "
        "sites. The prediction interval is where the true value at one more site is expected to lie."
        if any(analysis.pooled for analysis in analyses)
        else "Pooling needs an estimate from four sites or more."
    )
    return [
        *([Banner(Status("Some sites fail a criterion", "unsure"), failures)] if failures else []),
        Paragraph(f"Each site is analysed as a cohort of its own. {pooling}"),
        *([Folded(f"Forest plots of {levels} sites", forests)] if levels > MOST_UNFOLDED else forests),
    ]


def _by_site(reading: Reading, analysis: SiteAnalysis) -> Forest:
    overall, bounds = reading.result(analysis.metric, threshold=analysis.threshold), reading.bounds(analysis.metric)
    rules, guides = landmarks(reading, analysis.metric), known([overall.estimate if overall else None])
    marks = [*rules, *guides, *known(dict(analysis.prediction or {}).values())]
    axis = axis_around([*analysis.levels, *filter(None, [overall])], marks)

    def row(label: Cell, value: Cell, found: Estimate, *, summary: bool) -> ForestRow:
        return ForestRow(label, value, strip(axis, found, rules, guides), summary)

    each = [
        row(sized(one.level, one.patients), Cell(with_interval(one, bounds), one.reason or ""), one, summary=False)
        for one in sorted(analysis.levels, key=lambda one: natural_key(one.level))
    ]
    together = [row(Cell("All patients"), reading.cell(overall), overall, summary=True)] if overall else []
    if (pooled := analysis.pooled) and (new := analysis.prediction):
        rows = pooled_rows(pooled, new, analysis.tau, analysis.scale, bounds)
        together += [row(*each, summary=True) for each in rows]
    groups = [ForestGroup("", each), ForestGroup("Over all sites", together)]
    return against_overall(reading, analysis.metric, analysis.threshold, "site", groups, axis)
