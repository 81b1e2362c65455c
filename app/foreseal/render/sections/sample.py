"""Who was analysed, and how much the findings hang on those who were not."""

from foreseal.render.numbers import counted, rounded, with_interval
from foreseal.render.outline import Banner, Block, Cell, Column, Flow, Heading, Paragraph, Status, Table
from foreseal.render.reading import Reading, in_words
from foreseal.schema.results import CriterionRange, SensitivityAnalysis


def flow(reading: Reading) -> list[Block]:
    sample = reading.report.sample
    removed = [f"{counted(one.rows, 'row')} excluded: {one.reason.replace('_', ' ')}" for one in sample.excluded]
    if sample.merged_rows:
        removed.append(f"{counted(sample.merged_rows, 'row')} folded into another row of the same unit")
    among = {
        "with the event": sample.events,
        "with a competing event": sample.competing_events,
        "censored before the horizon": sample.censored,
    }
    if sample.events is not None:
        among["without the event"] = sample.rows - sum(number or 0 for number in among.values())
    details = [
        f"{number:,} {what}" for what, number in among.items() if number or (what == "with the event" and number == 0)
    ]
    blocks: list[Block] = [
        Flow(
            start=f"In the cohort: {_size(sample.cohort_patients, sample.cohort_rows)}",
            removed=removed or ["None excluded"],
            end=f"Analysed: {_size(sample.patients, sample.rows)}",
            details=details,
        )
    ]
    if sample.below_limit:
        handled = "left out" if reading.report.plan.design.below_limit == "exclude" else "set to half that limit"
        blocks.append(
            Paragraph(f"Below the limit of quantification, and {handled}: {counted(sample.below_limit, 'outcome')}.")
        )
    return blocks


def _size(patients: int, rows: int) -> str:
    return counted(patients, "patient") + ("" if rows == patients else f", {counted(rows, 'row')}")


def sensitivity(reading: Reading) -> list[Block]:
    return [block for analysis in reading.report.sensitivity_analyses for block in _analysis(reading, analysis)]


def _analysis(reading: Reading, analysis: SensitivityAnalysis) -> list[Block]:
    blocks: list[Block] = [Heading(analysis.title), Paragraph(analysis.description)]
    if analysis.verdict_could_change:
        blocks.append(Banner(Status("The verdict could change", "unsure"), []))
    if analysis.criteria:
        columns = [Column("Criterion", 34), Column("At worst", 33), Column("At best", 33)]
        blocks.append(Table(columns, [_range(reading, one) for one in analysis.criteria]))
    if analysis.figures:
        bounds = [bound for criterion in reading.report.criteria for bound in reading.bounds(criterion.metric) if bound]
        rows = [[Cell(one.label), Cell(with_interval(one, bounds), one.reason or "")] for one in analysis.figures]
        blocks.append(Table([Column("Quantity", 58), Column("Value", 42, numeric=True)], rows))
    return blocks


def _range(reading: Reading, found: CriterionRange) -> list[Cell]:
    metric = next(criterion.metric for criterion in reading.report.criteria if criterion.id == found.id)
    worst, best = rounded([found.worst_estimate, found.best_estimate], reading.bounds(metric))
    return [
        Cell(reading.metrics[metric].label, found.id),
        Cell(in_words(found.worst), f"estimate {worst}"),
        Cell(in_words(found.best), f"estimate {best}"),
    ]
