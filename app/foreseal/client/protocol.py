"""The client: from a plan to a verified report."""

import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Literal, Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from foreseal.attest.audit import Replay, replay_log
from foreseal.attest.checkpoint import Checkpoint, open_checkpoint
from foreseal.attest.encoding import from_base64
from foreseal.attest.keys import load_public_key
from foreseal.attest.model_record import open_record
from foreseal.attest.verification import VerifiedReport
from foreseal.client.pinning import Key, check_receipt, load_keys, open_report
from foreseal.client.registry import Fields, Registry
from foreseal.client.sources import Table
from foreseal.client.study import LocalComparator, LocalModel, Study, parse
from foreseal.client.transport import Auth, Filter, TokenFile, Transport, segment
from foreseal.client.uploads import Progress
from foreseal.client.webhooks import WebhookCalls
from foreseal.schema.base import digest
from foreseal.schema.datasets import Outcome, Reason
from foreseal.schema.errors import Conflict, Erased, ForesealError, Invalid, NotAuthentic, PlanChanged, ReportPending
from foreseal.schema.evaluations import Bundle, Correction, EvaluationView, Meaning, Note, NoteView, Signoff, Unblinding
from foreseal.schema.listing import DEFAULT_PROJECT
from foreseal.schema.log import Envelope, Leaf, PublicKeys
from foreseal.schema.model_records import ModelRecord
from foreseal.schema.models import Model, RecalibrationRequest
from foreseal.schema.planning import Anticipated, SampleSize, SampleSizeRequest
from foreseal.schema.plans import Amendment, Plan
from foreseal.schema.registration import PlanView, Preview, PreviewRequest, RegisteredModel
from foreseal.schema.results import MetricInfo
from foreseal.schema.standards import Standard

DEFAULT_URL = "http://127.0.0.1:8000"
_RECORD_AGE = timedelta(hours=1)  # of one that was just asked for, with room for two clocks that differ
_LONG_POLL_SECONDS = 20  # below the idle limit of common proxies


@dataclass(frozen=True)
class Audit:
    checkpoint: str
    """The signed head that was replayed. Keep it for the next audit."""
    head: Checkpoint
    replay: Replay


class Client(Registry, WebhookCalls):
    """A connection to one deployment, as one principal.

    `url`, `token` and `keys` default to FORESEAL_URL, FORESEAL_TOKEN (or the file FORESEAL_TOKEN_FILE) and
    FORESEAL_KEY. No report is returned unless one of `keys` signed it. `timeout` is in seconds, for each reply.
    `standard` is the caller's own, by which every report and preview is judged besides the baseline.
    `auth` is any httpx auth, such as one that fetches OIDC tokens. With it, no token is taken from the environment.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        auth: Auth | None = None,
        keys: Key | Iterable[Key] | None = None,
        standard: Standard | Fields | None = None,
        timeout: float = 900,
        retries: int = 6,
        progress: Progress = lambda _what, _done, _total: None,
    ) -> None:
        self._keys = load_keys(filter(None, os.getenv("FORESEAL_KEY", "").split(os.pathsep)) if keys is None else keys)
        self.standard = None if standard is None else parse(Standard, standard)
        if not token and auth is None:
            token, file = os.getenv("FORESEAL_TOKEN"), os.getenv("FORESEAL_TOKEN_FILE")
            auth = TokenFile(Path(file)) if file and not token else None
        transport = Transport(
            url or os.getenv("FORESEAL_URL") or DEFAULT_URL,
            token,
            auth,
            timeout=timeout,
            retries=retries,
            allow_http=os.getenv("FORESEAL_ALLOW_HTTP") == "1",
        )
        super().__init__(transport, progress)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    @property
    def pinned_keys(self) -> list[Ed25519PublicKey]:
        if not self._keys:
            raise Invalid(
                "no public key is pinned, so nothing can be verified. Save the deployment's with `foreseal pin FILE`, "
                "then name that file in FORESEAL_KEY, --key or Client(keys=...)"
            )
        return list(self._keys)

    def offered_keys(self) -> list[Ed25519PublicKey]:
        """The keys that the server says are its own, newest first. Confirm their ids with its operator."""
        return [load_public_key(key.pem.encode()) for key in self._transport.get(PublicKeys, "/v1/keys").keys]

    def run(self, study: Plan | Fields, *, accept_not_independent: bool = False, final: bool = False) -> VerifiedReport:
        """The whole protocol, which unblinds without asking. Run twice, it returns the first report.

        A staged study takes its next look if patients have come since the last. `final` ends it.
        """
        self.checkpoint()
        options = {"accept_not_independent": accept_not_independent, "final": final}
        try:
            plan = self.register_plan(study)
            # Otherwise a study that was run before is refused, and is looked for then.
            at_risk = accept_not_independent and any(check.status == "failed" for check in plan.integrity)
            if not (first := at_risk and not plan.evaluation and self.first_run(study)):
                return self.evaluate(plan, **options)
        except Conflict as refusal:
            if isinstance(refusal, PlanChanged | Erased) or not (first := self.first_run(study)):
                raise
        return self.rerun(first, final=final)

    def first_run(self, study: Plan | Fields) -> str | None:
        """The evaluation of this very study, if it was run under other ids or with its rows in another order."""
        return self.preview(study).same_as

    def rerun(self, evaluation: str, *, final: bool = False) -> VerifiedReport:
        """An evaluation's report or, if its study goes on, that of the look which is due."""
        plan = self.plan(self.evaluation(evaluation).plan)
        return self.evaluate(plan, final=final) if plan.state == "continuing" else self.report(evaluation)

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

    def unblind(self, plan: PlanView, *, accept_not_independent: bool = False, final: bool = False) -> EvaluationView:
        """Spends the one look at these outcomes, on exactly this version of the plan. It does not wait."""
        check_receipt(plan, self.pinned_keys)
        body = Unblinding(
            plan=plan.id, plan_digest=plan.digest, accept_not_independent=accept_not_independent, final=final
        )
        return self._transport.post(EvaluationView, "/v1/evaluations", body)

    def evaluate(self, plan: PlanView, *, accept_not_independent: bool = False, final: bool = False) -> VerifiedReport:
        """Unblinds, waits, and returns the report once it is verified to be of this version of this plan."""
        evaluation = self.unblind(plan, accept_not_independent=accept_not_independent, final=final)
        return self._verified(self.wait(evaluation.id), plan)

    def evaluation(self, evaluation: str) -> EvaluationView:
        return self._transport.get(EvaluationView, f"/v1/evaluations/{segment(evaluation)}")

    def evaluations(self, **filters: Filter) -> Iterator[EvaluationView]:
        """The filters are those of `plans`, and `plan`, `verdict` and `approved`."""
        return self._transport.each(EvaluationView, "/v1/evaluations", **filters)

    def wait(self, evaluation: str, *, timeout: float = 7200) -> EvaluationView:
        """Returns once the evaluation is done. Giving up after `timeout` seconds does not stop it."""
        deadline, path = time.monotonic() + timeout, f"/v1/evaluations/{segment(evaluation)}"
        while True:
            patience = round(min(_LONG_POLL_SECONDS, max(deadline - time.monotonic(), 0)))
            view = self._transport.get(EvaluationView, path, headers={"Prefer": f"wait={patience}"})
            if view.state == "done":
                return view
            if view.state == "failed":
                raise ForesealError(
                    f"evaluation {evaluation} failed: {view.error}. Evaluating its plan again reruns it"
                )
            if time.monotonic() >= deadline:
                raise ReportPending(f"evaluation {evaluation} is still {view.state} after {timeout:g} s")
            time.sleep(0.1)

    def report(self, evaluation: str) -> VerifiedReport:
        """An evaluation's report with its notes as of now, verified. It waits if the evaluation is still running."""
        view = self.wait(evaluation)
        if view.id != evaluation:
            raise NotAuthentic(f"the service answered with evaluation {view.id}; expected {evaluation}")
        return self._verified(view, self.plan(view.plan))

    def add_note(self, evaluation: str, kind: Literal["departure", "retraction"], text: str) -> NoteView:
        body = parse(Note, {"kind": kind, "text": text})
        return self._transport.post(NoteView, f"/v1/evaluations/{segment(evaluation)}/notes", body)

    def sign_off(self, evaluation: str, meaning: Meaning, text: str) -> NoteView:
        """For a reviewer. Their latest decision on a report is the one that stands."""
        body = parse(Signoff, {"meaning": meaning, "text": text})
        return self._transport.post(NoteView, f"/v1/evaluations/{segment(evaluation)}/signoffs", body)

    def correct(
        self, evaluation: str, reason: str, *, file: Table | None = None, outcome: Outcome | Fields | None = None
    ) -> VerifiedReport:
        """For the custodian: evaluates the same plan, patients and predictions again, with corrected outcomes."""
        body = parse(Correction, {"reason": reason, "outcome": outcome})
        self.checkpoint()  # a wrong or missing key shows now, before anything is logged
        body = body if file is None else body.model_copy(update={"file": self.upload(file).id})
        path = f"/v1/evaluations/{segment(evaluation)}/corrections"
        return self.report(self._transport.post(EvaluationView, path, body).id)

    def recalibrate(
        self, evaluation: str, name: str, version: str, method: Literal["logistic", "intercept"] = "logistic"
    ) -> RegisteredModel:
        """A new model, whose risks follow that report's calibration line. Name it by its id in a plan."""
        body = parse(RecalibrationRequest, {"name": name, "version": version, "method": method})
        return self._transport.post(RegisteredModel, f"/v1/evaluations/{segment(evaluation)}/recalibration", body)

    def record(self, sha256: str) -> ModelRecord | None:
        """Every evaluation of the model with this identity, as it stands now. None if no such model is registered."""
        keys, model = self.pinned_keys, next(self.models(sha256=sha256), None)
        if model is None:
            return None
        envelope = self._transport.get(Envelope, f"/v1/models/{segment(model.id)}/record")
        return open_record(envelope, keys, sha256.lower(), _RECORD_AGE)

    def reports_on(self, sha256: str, project: str | None = None) -> list[VerifiedReport]:
        """Every report on the model with this identity, newest first. The model is approved if any of them is.

        `project` is a project's id or `default`. Without it, the reports are those of all the caller's projects.
        """
        record = self.record(sha256)
        listed = record.evaluations if record else []
        own = [each for each in listed if each.verdict and each.dataset and not each.related]
        reports = [self.report(each.evaluation) for each in reversed(own)]
        # The record also lists the same coefficients as others wrote them. Those may count against it, never for it.
        reports = [each for each in reports if not each.record or each.record.identity == sha256.lower()]
        for verified in reports:
            if not (record and verified.record and verified.record.log_size >= record.log_size):
                raise NotAuthentic(
                    f"the bundle of {verified.statement.evaluation} is not the current one for this model"
                )
        if project is None:
            return reports
        whole = (each for each in reports if not each.withheld)
        return [each for each in whole if (each.report.data.project or DEFAULT_PROJECT) == project]

    def checkpoint(self) -> str:
        """The log's signed head, verified."""
        keys = self.pinned_keys
        note = self._transport.send("GET", "/v1/log/checkpoint").text
        open_checkpoint(note, keys)
        return note

    def audit(self, since: str | None = None) -> Audit:
        """Replays the whole log, which must extend the checkpoint `since`."""
        earlier = None if since is None else open_checkpoint(since, self.pinned_keys)
        note = self.checkpoint()
        head = open_checkpoint(note, self.pinned_keys)
        return Audit(note, head, replay_log(self._leaves(head.size), head, earlier))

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
        """The service answers an old version with the current one, whose criteria the caller has not seen."""
        if view.digest != digest(sent):
            raise PlanChanged(
                f"this is an earlier version of plan {view.id}, which has been amended to version {view.version}. "
                "Use the current text, or evaluate that plan by its id"
            )
        if self._keys:
            check_receipt(view, self._keys)
        return view

    def _verified(self, evaluation: EvaluationView, plan: PlanView) -> VerifiedReport:
        bundle = self._transport.get(Bundle, f"/v1/evaluations/{segment(evaluation.id)}/bundle")
        verified = open_report(bundle, plan, self.pinned_keys)
        if verified.statement.evaluation != evaluation.id or len(verified.notes) < len(evaluation.notes):
            raise NotAuthentic(f"the bundle is not the current one of evaluation {evaluation.id}")
        return verified.under(self.standard)

    def _leaves(self, size: int) -> Iterator[bytes]:
        for done, leaf in enumerate(islice(self._transport.each(Leaf, "/v1/log/entries"), size), start=1):
            self._progress("Replaying the log", done, size)
            yield from_base64(leaf.leaf, f"entry {leaf.index}")
