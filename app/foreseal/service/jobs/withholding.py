"""Whether a stage or an attempt is told in full. A report that is withheld is never stored, logged or signed."""

from statistics import NormalDist

from foreseal.approval import awaited_evidence
from foreseal.approval.dossier import LEAST_CONFIDENCE, is_firm
from foreseal.approval.margins import misses
from foreseal.approval.metric_kinds import TRIAL, is_backwards
from foreseal.approval.row_counts import RowCounts
from foreseal.approval.spending import confidence_used
from foreseal.approval.trials import harmful_differences
from foreseal.schema.base import digest
from foreseal.schema.looks import Share
from foreseal.schema.model_records import SignedVerdict
from foreseal.schema.plans import Plan
from foreseal.schema.report import Report, SeriesLook, Statement, WithheldLook
from foreseal.service.deployment import Deployment
from foreseal.store.histories import EvaluationHistory, PlanHistory
from foreseal.store.tables import EvaluationRow


def to_be_told(report: Report, evaluation: EvaluationRow) -> Report | WithheldLook:
    look = evaluation.circumstances.look  # as it was logged, before any outcome was read
    if evaluation.corrects or not look.may_be_withheld or _ends_its_series(report):
        return report
    return WithheldLook(
        **{name: getattr(report, name) for name in Statement.model_fields} | {"look": look},
        verdict="continue" if look.stage else "not_passed",
        confidence=confidence_used(report.plan.analysis.confidence, look),
        dataset=report.data.id,
        data_digest=digest(report.data),
    )


def _ends_its_series(report: Report) -> bool:
    if report.look.attempt:
        return report.verdict == "met" or bool(report.overrides)
    if misses(report, "better_than_chance") or _shows_clear_harm(report):
        return True
    if report.verdict == "met" or report.overrides:
        awaited = awaited_evidence(report, waivers=True)  # to stop then would leave a good model with no way on
        return (
            not (awaited or _could_hide_harm(report.plan) or _is_too_small_to_retest(report))
            or "harmful_decisions" in awaited
        )
    return any(check.bars_approval for check in report.integrity) or report.criteria_verdict != "inconclusive"


def _is_too_small_to_retest(report: Report) -> bool:
    failures = (each for each in report.model_history or () if not each.set_aside)
    needed = max((missed.least_rows or 0 for each in failures for missed in each.missed or ()), default=0)
    return RowCounts.of(report.sample).analysed < needed


def _could_hide_harm(plan: Plan) -> bool:
    """Whether it is a randomised trial in which no criterion bounds how much worse the model's arm may be."""
    trial, on_arms = plan.design.trial, (each for each in plan.criteria if each.metric in TRIAL)
    bounded = any(is_firm(plan.analysis, each) and not is_backwards(each, trial) for each in on_arms)
    return bool(trial and trial.randomised and not bounded)


def _shows_clear_harm(report: Report) -> bool:
    """At the look's own confidence, so that many looks at a harmless model seldom end its study."""
    limit = NormalDist().inv_cdf((1 + confidence_used(LEAST_CONFIDENCE, report.look)) / 2)
    found = harmful_differences(report)
    return any(each.standard_error and abs(each.estimate or 0) > limit * each.standard_error for each in found)


def series_of(
    deployment: Deployment, evaluation: EvaluationHistory, verdict: SignedVerdict, share: Share
) -> list[SeriesLook]:
    """The looks of a staged study or the attempts at a holdout, up to this one, whose verdict and share are given."""
    row, own = evaluation.row, evaluation.plan
    plans = deployment.exposure.plans_on([row.dataset]) if row.circumstances.look.attempt else [own]
    earlier = [(plan, look) for plan in plans for look in plan.looks if look.entry < own.looks[-1].entry]
    return [
        *(
            _described(plan, look, "continue" if look.circumstances.look.stage else plan.verdict)
            for plan, look in sorted(earlier, key=lambda pair: pair[1].entry)
        ),
        _described(own, row, verdict, share),
    ]


def _described(
    plan: PlanHistory, row: EvaluationRow, verdict: SignedVerdict | None, share: Share | None = None
) -> SeriesLook:
    look = share or row.circumstances.look
    return SeriesLook(
        evaluation=row.id,
        plan=row.plan,
        model=row.model,
        patients=look.stage and look.stage.patients[-1],
        confidence=confidence_used(plan.current.document.analysis.confidence, look),
        verdict=verdict,
        unblinded_at=row.time,
    )
