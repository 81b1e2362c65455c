"""What is known about a plan's approval before its look, as the dossier that `approval.judge` takes."""

from collections.abc import Collection, Iterator, Sequence

from foreseal.approval import Dossier
from foreseal.approval.metric_kinds import OF_RATIOS
from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.engine.analysis_set.repeated_records import reduce_units
from foreseal.engine.analysis_set.sites import Sites
from foreseal.engine.analysis_set.subgroups import size_levels
from foreseal.engine.claims.limits import unchecked_separation
from foreseal.engine.planning.foregone import unreachable_baseline, unreachable_criteria
from foreseal.integrity.exposure import NEVER
from foreseal.schema.criteria import Subgroup
from foreseal.schema.report import Check
from foreseal.schema.study import Study
from foreseal.service.deployment import Deployment
from foreseal.service.model_records import record_of
from foreseal.service.review.other_plans import own_plans
from foreseal.service.review.outcome_facts import StoredCohort
from foreseal.service.review.plan_review import PlanUnderReview
from foreseal.service.review.references import PlanReferences
from foreseal.service.review.snapshot import blinding_of
from foreseal.wording import exact, listed


def blind_dossier(
    deployment: Deployment,
    references: PlanReferences,
    plan_id: str | None,
    authors: Collection[str],
    checks: Sequence[Check],
    review: PlanUnderReview | None,
) -> Dossier:
    """Without a `review`, nothing in it depends on the cohort's rows."""
    plan, dataset, model = references.plan, references.dataset, references.model
    obstacles = [f"The check {check.check} fails. {check.detail}" for check in checks if check.bars_approval]
    if review and (unchecked := unchecked_separation(references.study, review.checks)):
        obstacles.append(
            f"The plan claims separation by {listed(unchecked)}, which cannot be checked. Supply what that check's "
            "finding asks for, or take it out of design.separation."
        )
    if review:
        study = references.study.model_copy(update={"share": review.look})
        obstacles += unreachable_criteria(study, review.blind_set)
        obstacles += dict.fromkeys(_without_estimate(study, review.blind_set, review.cohort.overlapping.own))
    record = record_of(deployment, model, dataset.project)
    if review and plan_id not in {each.plan for each in record}:
        # The look will settle which of the model's later plans are on this one's patients.
        later = own_plans(review.nearby, review.analysed).gone_ahead
        record = [
            each if each.plan in later else each.model_copy(update={"follows": sorted(set(each.follows) - {plan_id})})
            for each in record
        ]
    has_sites, levels = True, None
    if review and any(missed.at_sites or missed.levels for each in record for missed in each.missed or ()):
        levels = _levels(references.study, review.blind_set)
        has_sites = bool(Sites.of(review.blind_set.observed, dataset.row.document.min_group_size).shown)
    return Dossier(
        plan=plan,
        plan_id=plan_id,
        outcome=dataset.row.document.outcome.kind,
        outcome_unit=getattr(dataset.row.document.outcome, "unit", None),
        has_competing=bool(getattr(dataset.row.document.outcome, "competing", None)),
        predictor=model.document.predictor,
        standard=dataset.row.document.standard,
        project_standard=references.project_standard,
        blinding=blinding_of(deployment, references, review, authors, NEVER),
        has_development_list=model.development_file is not None,
        record=record,
        restored=dataset.awaits_confirmation,
        rows=review.blind_set.row_counts if review else None,
        has_sites=has_sites,
        levels=levels,
        checks=checks,
        overrides=review.overrides if review else [],
        mends=review.forerunners if review else (),
        obstacles=obstacles,
        doubted=unreachable_baseline(references.study, review.blind_set) if review else (),
    )


def _levels(study: Study, blind_set: BlindAnalysisSet) -> dict[str | None, list[Subgroup]]:
    analyses = [(None, study, blind_set), *((id, each, blind_set.further[id]) for id, each in study.further.items())]
    return {
        id: [level.subgroup for level in size_levels(each, reduce_units(each, found.observed))[0]]
        for id, each, found in analyses
    }


def _without_estimate(study: Study, blind_set: BlindAnalysisSet, outcomes: StoredCohort) -> Iterator[str]:
    """Why some criterion would have none. More patients cannot mend that, and a withheld look would not tell of it."""
    criteria, horizon = study.plan.criteria, study.plan.design.horizon
    if criteria and horizon is not None and outcomes.follow_up_ends_before(horizon):
        yield (
            f"Hardly anyone is followed to the horizon of {exact(horizon)}, so the risk there is unknown. Check its "
            "unit, or choose a shorter one. If follow-up ends just short of it, as 1,826 days do of five years, the "
            "custodian can round the times."
        )
    if ratios := [each.id for each in criteria if each.metric in OF_RATIOS]:
        cannot = f"A ratio is needed for {listed(ratios)}, and some"
        way_on = "Use a metric such as mae or, if no criterion would see those rows, unblind anyway."
        if (blind_set.observed["prediction"] <= 0).any():
            yield f"{cannot} prediction is 0 or less. {way_on}"
        if outcomes.has_value_of_zero_or_less:
            yield (
                f"{cannot} outcome in this dataset is 0 or less. {way_on} If it means too low to measure, the "
                "custodian writes it as below its limit, such as <0.1."
            )
    for id, further in study.further.items():
        yield from _without_estimate(further, blind_set.further[id], outcomes)
