"""What can be said about a plan while it is blind. Registration records this, and a preview only shows it.

Without a grant, the documents alone are checked, so no reply depends on a row of the cohort.
"""

from dataclasses import dataclass

from foreseal.approval import Dossier, judge
from foreseal.engine.analysis_set.final_rows import blind_rows, blind_sample
from foreseal.engine.planning.assurance import assure, check_anticipated
from foreseal.engine.planning.design_warnings import design_warnings, plan_warnings
from foreseal.engine.planning.missing_outcomes import preview_missing_outcomes
from foreseal.engine.planning.site_warnings import site_warnings
from foreseal.engine.planning.size_warnings import size_warnings
from foreseal.engine.planning.validation import check_plan
from foreseal.integrity.checks import checks_without_rows
from foreseal.schema.access import Caller
from foreseal.schema.base import digest
from foreseal.schema.errors import Conflict, Invalid, UnsoundPlan
from foreseal.schema.faults import in_analysis, named_by
from foreseal.schema.planning import Assurance
from foreseal.schema.plans import Plan
from foreseal.schema.registration import Preview, PreviewRequest
from foreseal.service.deployment import Deployment
from foreseal.service.model_records import result_of
from foreseal.service.protocol.files import named_file
from foreseal.service.protocol.grants import has_grant
from foreseal.service.protocol.models import read_model
from foreseal.service.review.blind_dossier import blind_dossier
from foreseal.service.review.development_data import comparator_warnings, has_own_list, listed_predecessors
from foreseal.service.review.overlapping_cohorts import retry_on_conflict
from foreseal.service.review.plan_content import of_same_model
from foreseal.service.review.plan_review import PlanUnderReview, review_plan
from foreseal.service.review.references import DraftModel, PlanReferences, references_of
from foreseal.service.review.reruns import first_run
from foreseal.service.review.scored_cohort import load_predictions, open_cohort
from foreseal.store.histories import PlanHistory
from foreseal.store.queries import Facts
from foreseal.wording import listed


@dataclass(frozen=True)
class BlindFindings:
    dossier: Dossier
    review: PlanUnderReview | None
    unread_because: str | None = None
    """Why there is no review of the cohort's rows."""


def preview_plan(deployment: Deployment, caller: Caller, request: PreviewRequest) -> Preview:
    """What unblinding would find now. A plan that is registered already keeps the time at which it was frozen."""
    caller.require("analyst")
    facts = deployment.facts(caller)
    model, draft = _model_of(deployment, facts, request)
    plan = request.plan(model)
    registered = facts.plans.own_with_digest(digest(plan))
    if request.amends:
        with named_by("amends"):
            registered = facts.plans.get(request.amends)
        require_amendable(caller, registered, plan)
    references = valid_references(deployment, facts, plan, registered, draft)
    check_anticipated(references.study, request.anticipated)

    found = retry_on_conflict(lambda: blind_findings(deployment, facts, references, registered))
    review = found.review
    evaluated = review.nearby.evaluated() if review else facts.plans.on_datasets([plan.dataset])
    with references.memory():
        same_as = first_run(deployment, facts, references, evaluated)
    study = references.study.model_copy(update={"share": review.look}) if review else references.study
    assurance: Assurance | str | None = found.unread_because
    sample, warnings = None, [*plan_warnings(study)]
    if review:
        rows = blind_rows(study, review.blind_set)
        further = {id: blind_rows(each, review.blind_set.further[id]) for id, each in study.further.items()}
        assurance, sample = assure(study, rows, request.anticipated, further), blind_sample(review.blind_set, rows)
        warnings += [*design_warnings(study, review.blind_set, rows), *size_warnings(study, rows)]
        warnings += site_warnings(study, rows)
        if references.comparator:
            comparator, records = facts.models.get(references.comparator.id), review.cohort.records
            warnings += comparator_warnings(deployment, study.dataset, comparator, records, review.analysed)
        for id, each in study.further.items():
            warnings += design_warnings(each, review.blind_set.further[id], further[id])
            warnings += size_warnings(each, further[id])
    if plan.analysis.stages and plan.design.missing == "refuse" and not (registered and registered.evaluations):
        warnings.append("The first look locks the plan. Set design.missing to 'exclude' if a batch may have gaps.")
    told = [
        each.id
        for each in evaluated
        if each.current.dataset == plan.dataset and each.evaluation and not each.is_withheld
    ]
    if plan.analysis.stages and told and not (registered and registered.id in told):
        warnings.append(
            "This dataset has had a full report, so it takes no more batches. For further looks, use a new one."
        )
    if plan.analysis.stages and request.standard and request.standard.least_events:
        warnings.append(
            "The study may end before it has the events that your standard asks for. It waits for them only if the "
            "standard of its dataset or project asks for them too."
        )
    return Preview(
        integrity=list(found.dossier.checks),
        shortfalls=judge(found.dossier, request.standard).shortfalls,
        look=review and review.look,
        other_plans=review.other_plans if review else [],
        same_as=same_as,
        sample=sample,
        warnings=list(dict.fromkeys(warnings)),
        missing_outcomes=review and preview_missing_outcomes(study, review.blind_set),
        assurance=None if isinstance(assurance, str) else assurance,
        assurance_reason=assurance if isinstance(assurance, str) else None,
    )


def valid_references(
    deployment: Deployment, facts: Facts, plan: Plan, registered: PlanHistory | None, draft: DraftModel | None = None
) -> PlanReferences:
    """Raises unless the documents make a plan that the caller may register. It may keep a colleague's predictions."""
    facts.caller.require("analyst")
    references = references_of(facts, plan, draft)
    if references.predictions_file and references.predictions_file != (
        registered and registered.current.predictions_file
    ):
        named_file(deployment, facts.caller, "predictions.file", references.predictions_file)
    for field, model in (("model", references.model), ("decision.comparator.model", references.comparator)):
        if model and model.project not in (None, references.dataset.project):
            raise Invalid(
                f"{field}: it belongs to another project than the dataset, and the report would show it there."
            )
    require_usable(facts, references)
    check_plan(references.study, deployment.limits)
    _require_a_list_to_exclude(deployment, references)
    return references


def _require_a_list_to_exclude(deployment: Deployment, references: PlanReferences) -> None:
    study = references.study
    if study.model.development or study.recalibration:
        return
    if study.excludes_development:
        registrations = deployment.exposure.registrations(references.model.family)
        if not (has_own_list(references, registrations) or listed_predecessors(deployment, references, registrations)):
            raise UnsoundPlan("design.exclude: 'development' needs the model's development list")


def require_usable(facts: Facts, references: PlanReferences) -> None:
    facts.files.refuse_erased(*references.erasable)
    for model in references.models:
        if facts.models.get(model).withdrawn:
            raise Conflict(f"{model} was withdrawn. Register the model again.")


def require_amendable(caller: Caller, registered: PlanHistory, plan: Plan) -> None:
    caller.require_own("analyst", registered.current)
    if (plan.model, plan.dataset) != (registered.current.model, registered.current.dataset):
        raise Invalid("plan: an amendment keeps the plan's model and dataset. Register a new plan for others.")


def blind_findings(
    deployment: Deployment, facts: Facts, references: PlanReferences, registered: PlanHistory | None
) -> BlindFindings:
    """`registered` is the plan of which this is a version, or would be the next."""
    id, authors = (registered.id, registered.authors) if registered else (None, set())
    authors = {facts.caller.id, *authors}
    dataset = references.dataset
    granted = has_grant(facts, dataset.row, digest(references.plan))
    why = "The cohort has not arrived." if granted else "Without the custodian's grant, the cohort is not read."
    checks = checks_without_rows(references.study, why)
    if dataset.row.document.standard or references.project_standard:
        _refuse_hopeless(blind_dossier(deployment, references, id, authors, checks, None))

    with references.memory():
        if granted and (cohort := open_cohort(deployment, references)):
            review = review_plan(cohort, registered, authors)
            return BlindFindings(
                blind_dossier(deployment, references, id, authors, review.foreseen_checks, review), review
            )

    load_predictions(deployment, references.study)  # the analyst's own file is refused now if it is bad
    for analysis, further in references.study.further.items():
        if further.plan.predictions != references.plan.predictions:
            with in_analysis(analysis):
                load_predictions(deployment, further)
    if not dataset.row.document.attempts and (earlier := _earlier_plans(deployment, references, registered)):
        order = f" This model's plans on this dataset go in order, so {listed(earlier)} must be met first."
        checks = [
            each.model_copy(update={"detail": each.detail + order}) if each.check == "prior_exposure" else each
            for each in checks
        ]
    return BlindFindings(blind_dossier(deployment, references, id, authors, checks, None), None, why)


def _model_of(deployment: Deployment, facts: Facts, request: PreviewRequest) -> tuple[str, DraftModel | None]:
    """The id of the plan's model. One that is written out has a draft too, unless it is registered just so."""
    if isinstance(request.model, str):
        return request.model, None
    holder = facts.models.named(request.model.name, request.model.version, request.model.project)
    if holder and holder.row.is_as_written(request.model):
        return holder.row.id, None
    draft = read_model(deployment, facts.caller, request.model)
    return draft.row.id, draft


def _refuse_hopeless(documents: Dossier) -> None:
    """A plan that could never satisfy the standard of its dataset or its project is refused."""
    for shortfall in judge(documents).shortfalls:
        if shortfall.code in ("standard", "weak_criteria"):
            raise UnsoundPlan(
                f"The plan cannot satisfy the standard of its dataset or project. {shortfall.detail} {shortfall.remedy}"
            )


def _earlier_plans(deployment: Deployment, references: PlanReferences, registered: PlanHistory | None) -> list[str]:
    """The same model's earlier plans on the same dataset that have not been met, which the documents show."""
    plans = deployment.exposure.plans_on([references.plan.dataset])
    if registered:
        plans = [plan for plan in plans if plan.versions[0].entry < registered.versions[0].entry]
    own = of_same_model(deployment.exposure, references.plan, references.model, plans)
    return [
        plan.id for plan, is_copy in own if not (is_copy or plan.withdrawal or result_of(deployment, plan) == "met")
    ]
