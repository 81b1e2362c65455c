"""Who was analysed, and how much the findings hang on those who were not."""

from collections.abc import Callable

from foreseal.render.outline import Banner, Block, Cell, Column, Facts, Flow, Heading, Paragraph, Status, Table
from foreseal.render.reading import Reading
from foreseal.schema.datasets import TimeToEventOutcome
from foreseal.schema.results import CriterionRange, Figure, Quartiles, SampleSummary, SensitivityAnalysis
from foreseal.wording import counted, rounded, with_interval

_EXCLUDED = {
    "development": "the patient is in the development list",
    "exposed": "the patient's outcome had been unblinded before",
    "missing_value": "a value that the plan uses is missing",
    "missing_outcome": "the outcome is missing",
    "after_outcome": "the prediction is dated after the outcome",
    "below_limit": "the outcome is below the limit of quantification",
    "too_few_patients": "too few patients were left to describe",
}


def flow(reading: Reading) -> list[Block]:
    sample = reading.report.sample
    removed = [
        f"{counted(one.rows, 'row')} excluded: {_EXCLUDED.get(one.reason, one.reason)}" for one in sample.excluded
    ]
    if sample.merged_rows:
        removed.append(f"{counted(sample.merged_rows, 'row')} folded into another row of the same unit")
    details = _outcomes(sample)
    if sample.below_limit and reading.report.plan.design.below_limit == "half":
        details.append(f"{sample.below_limit:,} below the limit of quantification, set to half of it")
    return [
        Flow(
            start=f"In the cohort: {_size(sample.cohort_patients, sample.cohort_rows)}",
            removed=removed or ["None excluded"],
            end=f"Analysed: {_size(sample.patients, sample.rows)}",
            details=details,
        ),
        *([facts] if (facts := _particulars(reading)).pairs else []),
    ]


def _particulars(reading: Reading) -> Facts:
    sample, outcome = reading.report.sample, reading.report.data.outcome

    def rows_by(counts: dict[str, int] | None, name: Callable[[str], str] = reading.column) -> str:
        return "; ".join(f"{name(key)}: {counted(rows, 'row')}" for key, rows in (counts or {}).items())

    late = sample.too_late
    return Facts.of(
        {
            "Missing values": rows_by(sample.excluded_by_column),
            "Left out, by site": rows_by(sample.excluded_by_site, str),
            "No one left from": "; ".join(
                f"{reading.column(each.column)}: {each.level}" for each in sample.emptied or []
            ),
            "Filled in by a model": rows_by(sample.filled_in),
            "Follow-up": _spread(sample.follow_up, outcome.unit) if isinstance(outcome, TimeToEventOutcome) else None,
            "Warning given": _spread(sample.lead_hours, "hours"),
            "Too late to act": None if late is None else counted(late, "row"),
        }
    )


def _spread(found: Quartiles | None, unit: str) -> str | None:
    if found is None:
        return None
    median, lower, upper = rounded([found.median, found.lower, found.upper])
    return f"Median {median} {unit} (quartiles {lower} and {upper}), in {counted(found.patients, 'patient')}"


def _outcomes(sample: SampleSummary) -> list[str]:
    if sample.events is None:
        return []
    ended = {
        "with the event": sample.events,
        "with a competing event": sample.competing_events or None,
        "censored before the horizon": sample.censored,
    }
    rest = "without the event" if sample.censored is None else "event-free at the horizon"
    counts = {**ended, rest: sample.rows - sum(number or 0 for number in ended.values())}
    noun = "patient" if sample.rows == sample.patients else "row"
    return [f"{counted(number, noun)} {what}" for what, number in counts.items() if number is not None]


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
        blocks.append(_figures(reading, analysis.figures))
    return blocks


def _figures(reading: Reading, figures: list[Figure]) -> Table:
    """A figure that is an alternative to a result stands beside that result."""
    bounds = [bound for criterion in reading.report.criteria for bound in reading.bounds(criterion.metric) if bound]
    rows = [
        [
            Cell(one.label),
            *([Cell(with_interval(one.reported, bounds))] if one.reported else []),
            Cell(with_interval(one, bounds), one.reason or ""),
        ]
        for one in figures
    ]
    if figures[0].reported:
        return Table(
            [Column("Measure", 30), *(Column(name, 35, numeric=True) for name in ("Reported", "Textbook"))], rows
        )
    return Table([Column("Quantity", 58), Column("Value", 42, numeric=True)], rows)


def _range(reading: Reading, found: CriterionRange) -> list[Cell]:
    metric = next(criterion.metric for criterion in reading.report.criteria if criterion.id == found.id)
    worst, best = rounded([found.worst_estimate, found.best_estimate], reading.bounds(metric))
    return [
        Cell(reading.label(metric), found.id),
        Cell(reading.status(found.worst).label, f"estimate {worst}"),
        Cell(reading.status(found.best).label, f"estimate {best}"),
    ]
