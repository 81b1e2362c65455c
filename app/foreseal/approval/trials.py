"""Whether a trial's arms can be taken as the plan gives them.

Any prognostic column would otherwise show a benefit, and so would a harmful model with its arms changed round. And any
model could claim the benefit of the one that was tried.
"""

from collections.abc import Iterator

from foreseal.approval.metric_kinds import TRIAL
from foreseal.approval.row_counts import RowCounts
from foreseal.schema.datasets import Columns
from foreseal.schema.findings import Findings
from foreseal.schema.matching import column_key, level_key
from foreseal.schema.plans import Design, Trial
from foreseal.schema.report import Blinding, Report
from foreseal.schema.results import Figure, Imbalance, JudgedCriterion, Result

_UNLIKE: dict[Imbalance, str] = {
    "rows": "combines or chooses among each patient's rows, whose number differs between the arms",
    "sites": "pools sites or wards that were not assigned alike (name any assigned whole in design.trial.cluster)",
    "batches": "pools batches in which the arms have other shares",
    "dates": "compares arms that were not assigned side by side in time, as in a stepped wedge or a crossover",
    "predictions": "compares arms whose first predictions differ, as they do if the column is of care as it was given",
    "competing_events": "counts competing events as no event, and the model's arm has clearly more of them",
}


def is_declared(trial: Trial, columns: Columns, identity: str, *, by_author: bool) -> bool:
    """Only whoever registered the dataset can know. Unless that is an author of the plan, the dataset has to say it."""
    return (
        by_author
        if columns.trial is None
        else has_declared_arms(trial, columns) and columns.trial.model_sha256 == identity
    )


def has_declared_arms(trial: Trial, columns: Columns) -> bool:
    """Where the dataset names no cluster, a plan may still take the sites for clusters, which claims less."""
    if (declared := columns.trial) is None:
        return False
    clusters = [declared.cluster] if declared.cluster else ["", columns.site or ""]
    return column_key(trial.cluster or "") in map(column_key, clusters) and _meaning(declared) == _meaning(trial)


def is_randomised(trial: Trial | None, blinding: Blinding) -> bool:
    """A report of release 0.1.0 does not say whether its trial was declared, and no dataset could then declare one."""
    declared = not blinding.separate_custodian if blinding.trial_declared is None else blinding.trial_declared
    return trial is not None and trial.randomised and declared


def departures_from_assignment(design: Design, rows: RowCounts | None) -> list[str]:
    """What a plan does that can undo the randomisation. `rows` is None where the cohort was not reviewed.

    Unequal losses are no part of the plan, and the rule on missing outcomes judges them.
    """
    departures = {
        "leaves out rows that have an outcome": (rows and rows.leaves_out_outcomes)
        or "after_outcome" in design.exclude
        or design.below_limit == "exclude",
        "weights the rows": design.weights or design.target_population,
        "counts a patient once for each row or unit": rows
        and rows.repeats
        and (design.records == "all" or design.unit),
    }
    unlike = [_UNLIKE[each] for each in rows.unlike_arms if each != "losses"] if rows else []
    return [*(words for words, made in departures.items() if made), *unlike]


def favours_model(trial: Trial, interval: JudgedCriterion | Result | Figure) -> bool:
    """Whether the interval for a difference between the arms lies wholly on the better side of 0."""
    limit = interval.upper if trial.better == "lower" else interval.lower
    return limit is not None and (limit < 0 if trial.better == "lower" else limit > 0)


def can_check_a_swap(report: Report) -> bool:
    """Only predictions can show a swap of the event level to be wrong. Without any, it turns harm into benefit."""
    return any(each.id == "better_than_chance" for each in report.baseline or [])


def shows_harm(report: Report) -> bool:
    """In the model's own trial as a whole, or at half of its sites."""
    return any(harmful_differences(report)) or any(findings.harm_at_sites for _, findings in _own_trials(report))


def harmful_differences(report: Report) -> Iterator[Result]:
    """The differences between the arms of the model's own trial that lie wholly on the worse side."""
    for trial, findings in _own_trials(report):
        reverse = trial.model_copy(update={"better": "higher" if trial.better == "lower" else "lower"})
        for each in filter(None, (findings.between_arms, *findings.results)):
            if each.metric in TRIAL and not each.subgroup and favours_model(reverse, each):
                yield each


def _own_trials(report: Report) -> Iterator[tuple[Trial, Findings]]:
    """In any analysis. The plan's word that the trial is this model's, or randomised, is enough to count harm."""
    columns = report.data.columns
    if columns.trial:
        columns = columns.model_copy(update={"trial": columns.trial.model_copy(update={"randomised": True})})
    for _, plan, findings in report.all_analyses:
        trial = plan.design.trial
        if trial and trial.randomised and (columns.trial is None or has_declared_arms(trial, columns)):
            yield trial, findings


def _meaning(trial: Trial) -> tuple[object, ...]:
    arms = level_key(trial.model_arm), level_key(trial.comparator_arm)
    return column_key(trial.column), arms, trial.randomised, trial.better
