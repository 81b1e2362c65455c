"""How long a retraction stands.

New outcomes do not take one back, since the report may have been retracted for its predictions or its arms. Only a
correction that leaves the outcomes as they are does.
"""

from foreseal.store.histories import EvaluationHistory
from foreseal.store.queries import Facts


def retraction_stands(facts: Facts, report: EvaluationHistory) -> bool:
    """Of the report, of one that it corrects or, until it is corrected, of an earlier stage of its study."""
    stages = [] if report.row.corrects else [facts.evaluations.get(each.id) for each in report.plan.looks[:-1]]
    return any(each.retractions for each in (report, *stages)) or inherits_retraction(facts, report)


def inherits_retraction(facts: Facts, report: EvaluationHistory) -> bool:
    if report.row.corrects is None or (own := report.dataset.correction_for(report.row)) is None:
        return False
    replaced = facts.evaluations.get(report.row.corrects)
    before = replaced.dataset.correction_for(replaced.row)
    return own.version != (before and before.version) and retraction_stands(facts, replaced)
