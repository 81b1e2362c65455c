"""What happens to 1,000 patients under the model and under current care, in plain words."""

from foreseal.render.outline import Block, Cell, Column, Heading, Paragraph, Table
from foreseal.render.reading import Reading
from foreseal.schema.plans import ColumnComparator

_CELLS = ("Events found", "Events missed", "Acted on needlessly", "Rightly left alone")


def per_thousand(reading: Reading) -> list[Block]:
    """The table is worked out from the estimates, so it allows for weights and censoring as they do."""
    plan, sample = reading.report.plan, reading.report.sample

    def estimate(metric: str) -> float | None:
        return result.estimate if (result := reading.result(metric)) else None

    if plan.decision is None or reading.void_because or (prevalence := estimate("prevalence")) is None:
        return []
    comparator = plan.decision.comparator
    rules = {
        "Both together" if plan.decision.combine else "With the model": (
            estimate("sensitivity"),
            estimate("specificity"),
        )
    }
    if isinstance(comparator, str):
        rules["Treating all" if comparator == "treat_all" else "Treating none"] = (
            (1, 0) if comparator == "treat_all" else (0, 1)
        )
    else:
        name = "Current care" if isinstance(comparator, ColumnComparator) else "The other model"
        rules[name] = estimate("sensitivity_comparator"), estimate("specificity_comparator")
    events, counts = round(1000 * prevalence), {}
    for name, (sensitivity, specificity) in rules.items():
        if sensitivity is not None and specificity is not None:
            found, spared = round(events * sensitivity), round((1000 - events) * specificity)
            counts[name] = found, events - found, 1000 - events - spared, spared
    if len(counts) < len(rules):
        return []
    whom = "patients" if sample.rows == sample.patients or plan.design.records == "equal" else "rows"
    columns = [Column("", 20), *(Column(title, 20, numeric=True) for title in _CELLS)]
    return [
        Heading(f"Per 1,000 {whom}, of whom about {events:,} have the event"),
        Table(columns, [[Cell(name), *(Cell(f"{each:,}") for each in numbers)] for name, numbers in counts.items()]),
        Paragraph("These are rounded estimates, if people act as each rule says. Intervals follow below.", quiet=True),
    ]
