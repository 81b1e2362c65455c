"""The plan's further analyses, each with what it changes and what it finds."""

from foreseal.render.outline import Block, Folded, Heading, Paragraph
from foreseal.render.reading import Reading
from foreseal.render.sections import estimates, performance, sample
from foreseal.render.sections.plan import Planned, changes

_HEADLINE = (
    *("prevalence", "sensitivity", "specificity", "delta_sensitivity", "delta_specificity", "delta_net_benefit"),
    *("auroc", "oe_ratio", "mean_error", "mae", "within_fold", "risk_difference", "mean_difference"),
)


def analyses(reading: Reading) -> list[Block]:
    report, blocks = reading.report, list[Block]()
    for planned, found in zip(report.plan.analyses or [], report.analyses or [], strict=True):
        own = reading.of_analysis(found)
        shown = dict.fromkeys([*(criterion.metric for criterion in found.criteria), *_HEADLINE])
        blocks += [Heading(found.title or found.id), changes(Planned.of(report), planned), *sample.flow(own)]
        blocks += estimates.table(own, own.overall(*shown))
        if any(each.verdict_could_change for each in found.sensitivity_analyses):
            blocks.append(Paragraph("The missing outcomes could change whether this analysis's criteria are met."))
        if plots := performance.all_plots(own):
            blocks.append(Folded(f"Plots: {found.title or found.id}", plots))
    why = "These were planned with the primary analysis, and opened by the same unblinding. The claims do not use them."
    return [Paragraph(why, quiet=True), *blocks] if blocks else []
