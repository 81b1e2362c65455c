"""Reports pooled over hospitals, as a page with a forest plot."""

from foreseal.render.forests import pooled_rows, sized, ticks
from foreseal.render.outline import Banner, Cell, Facts, Forest, ForestGroup, ForestRow, Outline, Section, Status
from foreseal.render.reading import at_threshold
from foreseal.render.strips import axis_around, strip
from foreseal.render.templating import template
from foreseal.schema.pooling import PooledReports
from foreseal.wording import counted, known, with_interval


def render_pool(found: PooledReports) -> str:
    ideal = found.metric.ideal
    rules, guides = [ideal] if isinstance(ideal, float) else [], known([found.pooled.estimate])
    axis = axis_around(found.studies, [*rules, *known([found.prediction.lower, found.prediction.upper])])
    studies = [
        ForestRow(
            sized(each.dataset, each.patients),
            Cell(with_interval(each), "stopped early" if each.stopped_early else ""),
            strip(axis, each, rules, guides),
            summary=False,
        )
        for each in found.studies
    ]
    together = [
        ForestRow(label, value, strip(axis, span, rules, guides), summary=True)
        for label, value, span in pooled_rows(found.pooled, found.prediction, found.tau, found.scale)
    ]
    forest = Forest(
        found.metric.label + at_threshold(found.threshold),
        "The dashed line is the pooled estimate. The prediction interval is where the true value at one more hospital "
        "is expected to lie.",
        [ForestGroup("", studies), ForestGroup("Over all studies", together)],
        ticks(axis),
    )
    standing = Status("Pooled estimate", "plain")
    sources = Facts([(each.dataset, f"{each.evaluation} in {each.origin}: {each.verdict}") for each in found.studies])
    outline = Outline(
        kicker="Foreseal pooled reports",
        title=f"{counted(len(found.studies), 'report')} on {found.model}",
        standing=standing,
        void=False,
        opening=[Banner(standing, found.cautions), forest],
        sections=[Section("Reports", [sources])],
        footer=f"The model's identity is {found.identity}",
    )
    return template("report.html").render(outline=outline, top="Result")
