"""Making a new model by moving a model's risks along the calibration line that one of its reports fitted."""

from foreseal.schema.access import Caller
from foreseal.schema.base import digest
from foreseal.schema.errors import Conflict, Invalid
from foreseal.schema.model_keys import scoring_key
from foreseal.schema.models import Lineage, RecalibrationRequest
from foreseal.schema.predictors import Recalibrated, Recalibration
from foreseal.schema.registration import RegisteredModel
from foreseal.schema.report import Report
from foreseal.service.deployment import Deployment
from foreseal.service.protocol.evaluations import get_full_report
from foreseal.service.protocol.models import get_model
from foreseal.service.retests import judges_means
from foreseal.store.histories import ModelHistory
from foreseal.store.ids import new_id
from foreseal.store.tables import ModelRow

_BY_HAND = "Mend the model yourself, register it, and repeat the plan on new patients."


def recalibrate(
    deployment: Deployment, caller: Caller, id: str, request: RecalibrationRequest
) -> tuple[RegisteredModel, bool]:
    """The model, and whether it is new."""
    facts = deployment.facts(caller)
    evaluation = facts.evaluations.get(id)
    caller.require_own("analyst", evaluation.plan.current)
    report = get_full_report(deployment, caller, id)
    parent = _with_a_list(deployment, facts.models.get(evaluation.row.model), report)
    row = _child(parent, report, request)
    if evaluation.verdict in ("retracted", "superseded") and not _is_registered(deployment, row):
        raise Conflict(f"The report is {evaluation.verdict}, so no new model can be fitted to it.")
    with deployment.log.writing(caller) as writing:
        facts.files.refuse_erased(parent.id)
        if holder := facts.models.named(row.name, row.version, row.project):
            if holder.row.digest != row.digest:
                raise Conflict(f"Version '{row.version}' of '{row.name}' is {holder.row.id}. Give a new version.")
            return get_model(deployment, caller, holder.row.id), False
        writing.record(row, "model_registered", row.id, row.digest, parent=parent.id, evaluation=id)
    return get_model(deployment, caller, row.id), True


def _is_registered(deployment: Deployment, row: ModelRow) -> bool:
    """A model that was fitted while the report stood may need registering again, with another development list."""
    return any(each.row.key == row.key for each in deployment.exposure.registrations(row.family))


def _with_a_list(deployment: Deployment, evaluated: ModelHistory, report: Report) -> ModelRow:
    """Once its development list is erased, the same model as it was registered again stands in for it."""
    row = evaluated.row
    for each in reversed(deployment.exposure.registrations(row.family)) if evaluated.list_erased else ():
        same = (each.row.key, scoring_key(each.row.frozen)) == (row.key, scoring_key(row.frozen))
        if same and not (each.list_erased or each.withdrawn) and each.row.project in (None, report.data.project):
            return each.row
    return row


def _child(parent: ModelRow, report: Report, request: RecalibrationRequest) -> ModelRow:
    """It has no artifact, so that its approval can never pass for that of the original's file."""
    line, earlier = _fitted_line(report, request), parent.frozen.lineage
    before = earlier.overall if earlier else Recalibration(intercept=0.0, slope=1.0)
    lineage = Lineage(
        evaluation=report.evaluation,
        datasets=[*(earlier.datasets if earlier else []), report.data.id],
        original=parent.frozen.original,
        original_sha256=earlier.original_sha256 if earlier else parent.frozen.artifact_sha256,
        overall=Recalibration(
            intercept=line.intercept + line.slope * before.intercept, slope=line.slope * before.slope
        ),
    )
    predictor = Recalibrated(kind="recalibrated", model=parent.id, **dict(line))
    named = {"name": request.name, "version": request.version}
    frozen = parent.frozen.model_copy(
        update=named | {"predictor": predictor, "artifact_sha256": None, "lineage": lineage}
    )
    return ModelRow(
        id=new_id("model"),
        name=request.name,
        version=request.version,
        document=parent.document.model_copy(update=named | {"project": report.data.project}),
        frozen=frozen,
        digest=digest(frozen),
        identity=digest(predictor),
        development_file=parent.development_file,
        development_blob=parent.development_blob,
        project=report.data.project,
    )


def _fitted_line(report: Report, request: RecalibrationRequest) -> Recalibration:
    fitted = {each.metric: each.estimate for each in report.results if each.subgroup is None}
    logistic = request.method == "logistic"
    intercept = fitted.get("recalibration_intercept" if logistic else "calibration_intercept")
    slope = fitted.get("calibration_slope") if logistic else 1.0
    if report.plan.design.lead_time:
        raise Invalid(f"A plan with design.lead_time does not judge calibration, so it gives no line. {_BY_HAND}")
    if judges_means(report):
        raise Invalid(f"Under 'records: mean' the line is that of the means, and would not fit each risk. {_BY_HAND}")
    if "calibration_intercept" not in fitted or report.data.outcome.kind == "continuous":
        raise Invalid(f"Only risks can be recalibrated, and this report judges the calibration of none. {_BY_HAND}")
    if intercept is None or slope is None:
        raise Invalid(f"method: the report has no fitted line for '{request.method}'.")
    if slope <= 0:
        raise Invalid("method: the calibration slope is not above 0, so the line would turn the model's ranking round.")
    return Recalibration(intercept=intercept, slope=slope)
