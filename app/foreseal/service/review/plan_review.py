"""The blind review of a plan: which rows it would analyse, what the checks find, and how many rivals it has."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.integrity.checks import as_overrides, run_checks, with_early_outcomes
from foreseal.integrity.evidence import Evidence
from foreseal.integrity.exposure import FAILING, Ruling
from foreseal.integrity.linkage.records import Mask
from foreseal.integrity.other_lists import with_other_lists
from foreseal.schema.report import Check, Look, OtherPlan, Override
from foreseal.service.review.lost_unblindings import lost_looks
from foreseal.service.review.nearby_plans import NearbyPlans
from foreseal.service.review.other_plans import other_plans
from foreseal.service.review.plan_content import asked_since, changed_parts
from foreseal.service.review.prior_looks import PriorLooks
from foreseal.service.review.same_file import with_dropped_times
from foreseal.service.review.scored_cohort import ScoredCohort
from foreseal.service.review.series import next_attempt, next_stage
from foreseal.store.histories import PlanHistory
from foreseal.wording import counted, listed


@dataclass(frozen=True)
class PlanUnderReview:
    cohort: ScoredCohort
    nearby: NearbyPlans
    blind_set: BlindAnalysisSet
    analysed: Mask
    """The rows of the cohort whose outcomes unblinding would expose."""
    checks: list[Check]
    overrides: list[Override]
    look: Look
    other_plans: list[OtherPlan]
    rival_counts: dict[str, int]
    frozen: int
    """Apart from its dataset's files."""
    forerunners: list[str]
    beside_stages: list[str]
    """The other plans on its patients, where one of the two is staged. Nothing may then be unblinded."""
    may_analyse_early_outcomes: bool

    @property
    def foreseen_checks(self) -> list[Check]:
        """As they are told before the look. Each report tests its own outcomes' dates, which a correction can mend."""
        return with_early_outcomes(self.checks) if self.may_analyse_early_outcomes else self.checks


def review_plan(
    cohort: ScoredCohort, registered: PlanHistory | None, authors: Collection[str], *, final: bool = False
) -> PlanUnderReview:
    """`registered` is the plan's history, if it has one."""
    study = cohort.study
    frozen = max(asked_since(study.plan, registered), cohort.lists_settled)
    nearby = NearbyPlans.of(cohort, registered, authors)

    def ruled(prior: PriorLooks) -> Ruling:
        return prior.ruling(frozen, list(lost_looks(cohort, frozen, prior.declared)))

    # An author's own declaration lets the study go on, but as an override, and it lowers no count of rivals.
    declared, by_others = nearby.declared(), nearby.declared(excepting=authors)
    ruling = ruled(prior := PriorLooks(nearby, declared))
    strict = ruling if by_others == declared else ruled(PriorLooks(nearby, by_others))

    excluding = [each.plan.design.exclude for each in (study, *study.further.values())]
    left_out = np.zeros(cohort.table.height, bool)
    if any("exposed" in each for each in excluding):
        # A throwaway plan could otherwise expose just the patients on whom the real one would do badly.
        left_out = ruling.to_leave_out(prior.passed_over)
    blind_set = cohort.blind_set(left_out)
    analysed = np.zeros(cohort.table.height, bool)
    analysed[blind_set.positions] = True
    rivals = strict.rivals_of(analysed)

    exposures = ruling.exposures_of(cohort.records.whole_patients(analysed)) if ruling.tried else ruling.exposures
    evidence = Evidence(study, cohort.records, analysed, cohort.development, exposures, rivals, cohort.originals)
    checks, overrides = with_other_lists(run_checks(evidence), evidence, cohort.other_lists)
    checks = [with_dropped_times(each, evidence, cohort.overlapping.own) for each in checks]
    checks = [_with_forerunners(each, nearby, ruling) if each.check == "prior_exposure" else each for each in checks]
    overrides += as_overrides(checks)
    set_aside = (strict.rows_with(FAILING) & ~ruling.rows_with(FAILING) & analysed).any()
    if set_aside or (declared - by_others).intersection(cohort.references.fitted_on):
        detail = "An author of the plan declared that patients who match an earlier look or plan are other patients."
        overrides.append(Override(kind="declaration", detail=detail))

    if (prior.seen_at_earlier_stages & ~analysed).any():
        detail = "Patients whom an earlier look of this study analysed have been left out since."
        overrides.append(Override(kind="dropped_patients", detail=detail))

    others, stage = other_plans(nearby, analysed), next_stage(study, registered, blind_set, final=final)
    look = Look(
        number=_earlier_looks(ruling, analysed) + (len(stage.patients) if stage else 1),
        plans=len(others) + 1,
        rivals=rivals,
        stage=stage,
        attempt=next_attempt(study, nearby.evaluated(), final=final),
    )
    beside = [each.source for each in ruling.exposures if each.cause == "staged" and (each.rows & analysed).any()]
    counts = strict.counts_to_log(analysed)
    return PlanUnderReview(
        cohort,
        nearby,
        blind_set,
        analysed,
        checks,
        overrides,
        look,
        others,
        counts,
        frozen,
        list(ruling.forerunners),
        beside,
        any("after_outcome" not in each for each in excluding) and cohort.overlapping.own.has_early_outcome,
    )


def _earlier_looks(ruling: Ruling, analysed: Mask) -> int:
    causes = (
        "before_plan",
        "completed_late",
        "after_attempts",
        "after_plan",
        "lost",
        "lost_later",
        "attempt",
        "used_up",
    )
    looks = (each for each in ruling.exposures if each.cause in causes)
    return len({each.source for each in looks if (each.rows & analysed).any()})


def _with_forerunners(check: Check, nearby: NearbyPlans, ruling: Ruling) -> Check:
    """Whoever is asked for a waiver needs to know what was chosen after the look, and from how many."""
    if not (check.waivable and ruling.forerunners):
        return check
    entry = min(ruling.forerunners.values())
    plan = next(each for each in reversed(nearby.unspent) if ruling.forerunners.get(each.id) == entry)
    changed = listed(changed_parts(plan.version_at(entry).document, nearby.plan) or ["data"])
    sentences = [f"Since version {plan.version_at(entry).version} of {plan.id}, it has changed in its {changed}."]
    if not nearby.is_of_same_model(plan):
        sentences.append(
            "The model has another file, other columns or other units, and is taken to have the same weights."
        )
    spare = (each.version_at(entry).document for each in nearby.unspent if each.versions[0].entry < entry)
    if others := {*map(nearby.contents.question, spare)} - {nearby.contents.question(nearby.plan)}:
        sentences.append(f"Its author could have chosen {counted(len(others), 'other set')} of criteria in this way.")
    return check.model_copy(update={"detail": " ".join([check.detail, *sentences])})
