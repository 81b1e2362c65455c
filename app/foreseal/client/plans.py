"""The client's calls for a plan while it is blind."""

from collections.abc import Iterator

from foreseal.client.pinning import check_receipt
from foreseal.client.registry import RegistryCalls
from foreseal.client.study import Fields, LocalComparator, LocalModel, Study, parse
from foreseal.client.transport import Filter, segment
from foreseal.schema.base import digest
from foreseal.schema.datasets import Reason
from foreseal.schema.errors import NotAuthentic, PlanChanged
from foreseal.schema.models import Model
from foreseal.schema.planning import Anticipated, SampleSize, SampleSizeRequest
from foreseal.schema.plans import Amendment, Plan
from foreseal.schema.registration import PlanView, Preview, PreviewRequest
from foreseal.schema.results import MetricInfo


class PlanCalls(RegistryCalls):
    def prepare(self, study: Plan | Fields) -> Plan:
        """Sends a study's files, model and dataset, and returns the plan that names them by id, not yet registered."""
        if isinstance(study, Plan) and not isinstance(study, Study):
            return study
        return self._with_ids(self._in_one_project(parse(Study, study)), Study, Plan)

    def draft(self, study: Plan | Fields) -> PreviewRequest:
        """Sends a study's files and dataset. A model that is written out stays so, and is not frozen."""
        if isinstance(study, Plan) and not isinstance(study, Study):
            return parse(PreviewRequest, dict(study))
        parts = dict(self._in_one_project(parse(Study, study)))
        model = parts.pop("model")
        model = self._with_ids(model, LocalModel, Model) if isinstance(model, LocalModel) else model
        return parse(PreviewRequest, {name: self._send_part(part) for name, part in parts.items()} | {"model": model})

    def preview(
        self, study: Plan | Fields, *, amends: str | None = None, anticipated: Anticipated | Fields | None = None
    ) -> Preview:
        """The blind checks, the certain shortfalls and the chance of meeting each criterion. No plan or model is
        recorded. With `amends`, the study is taken as the next version of that plan. `anticipated` gives the
        errors or the censoring that the chances should assume.
        """
        assumed = None if anticipated is None else parse(Anticipated, anticipated)
        request = self.draft(study).model_copy(
            update={"standard": self.standard, "amends": amends, "anticipated": assumed}
        )
        return self._transport.post(Preview, "/v1/plans/preview", request)

    def register_plan(self, study: Plan | Fields) -> PlanView:
        plan = self.prepare(study)
        return self._as_sent(self._transport.post(PlanView, "/v1/plans", plan), plan)

    def amend(self, plan: str, study: Plan | Fields, reason: str) -> PlanView:
        path, why = f"/v1/plans/{segment(plan)}/amendments", parse(Reason, {"reason": reason})
        amendment = Amendment(reason=why.reason, plan=self.prepare(study))
        return self._as_sent(self._transport.post(PlanView, path, amendment), amendment.plan)

    def withdraw(self, plan: str, reason: str) -> PlanView:
        body = parse(Reason, {"reason": reason})
        return self._transport.post(PlanView, f"/v1/plans/{segment(plan)}/withdrawal", body)

    def plan(self, plan: str) -> PlanView:
        view = self._transport.get(PlanView, f"/v1/plans/{segment(plan)}")
        if view.id != plan:
            raise NotAuthentic(f"the service answered with plan {view.id}; expected {plan}")
        return view

    def plans(self, **filters: Filter) -> Iterator[PlanView]:
        """The filters are `state`, `model`, `dataset`, `sha256`, `project`, `owner` and `order`."""
        return self._transport.each(PlanView, "/v1/plans", **filters)

    def metrics(self) -> Iterator[MetricInfo]:
        return self._transport.each(MetricInfo, "/v1/metrics")

    def sample_size(self, request: SampleSizeRequest | Fields) -> SampleSize:
        return self._transport.post(SampleSize, "/v1/planning/sample-size", parse(SampleSizeRequest, request))

    def _in_one_project(self, study: Study) -> Study:
        """A model that is written out joins its dataset's project, so that forgetting to say so does not publish it."""
        comparator = study.decision and study.decision.comparator
        if isinstance(study.model, str) and not isinstance(comparator, LocalComparator):
            return study
        project = (self.dataset(study.dataset) if isinstance(study.dataset, str) else study.dataset).project

        def placed(model: LocalModel | str) -> LocalModel | str:
            return model if isinstance(model, str) else model.model_copy(update={"project": model.project or project})

        if study.decision and isinstance(comparator, LocalComparator):
            comparator = comparator.model_copy(update={"model": placed(comparator.model)})
            study = study.model_copy(update={"decision": study.decision.model_copy(update={"comparator": comparator})})
        return study.model_copy(update={"model": placed(study.model)})

    def _as_sent(self, view: PlanView, sent: Plan) -> PlanView:
        """Raises unless the service's reply is the plan that was sent.

        The service answers an old version with the current one, whose criteria the caller has not seen.
        """
        if view.digest != digest(sent):
            raise PlanChanged(
                f"this is an earlier version of plan {view.id}, which has been amended to version {view.version}. "
                "Use the current text, or evaluate that plan by its id"
            )
        if self._keys:
            check_receipt(view, self._keys)
        return view
