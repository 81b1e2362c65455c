"""A report's numbers under names that MLflow accepts, so that its tables can compare versions."""

from foreseal.schema.report import Report


def run_metrics(report: Report) -> dict[str, float]:
    """Each result for all patients, with its limits. A name holds its threshold unless that is the plan's own."""
    own = report.plan.decision and report.plan.decision.risk_threshold
    numbers: dict[str, float | None] = {}
    for result in report.results:
        if result.subgroup is None:
            name = result.metric if result.threshold in (None, own) else f"{result.metric}_at_{result.threshold}"
            numbers |= {name: result.estimate, f"{name}_lower": result.lower, f"{name}_upper": result.upper}
    return {name.replace("+", ""): number for name, number in numbers.items() if number is not None}
