"""The client, with its calls from the unblinding on: evaluations, verified reports and audits."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from typing import Literal

from pydantic import TypeAdapter

from foreseal.attest.audit import Replay, replay_log
from foreseal.attest.checkpoint import Checkpoint, open_checkpoint
from foreseal.attest.encoding import from_base64
from foreseal.attest.model_record import open_record
from foreseal.attest.verification import VerifiedReport
from foreseal.client.administration import AdministrationCalls
from foreseal.client.pinning import check_receipt, open_report
from foreseal.client.plans import PlanCalls
from foreseal.client.sources import Table
from foreseal.client.study import Fields, parse
from foreseal.client.transport import Filter, segment
from foreseal.schema.datasets import Outcome
from foreseal.schema.errors import Conflict, Erased, ForesealError, NotAuthentic, PlanChanged, ReportPending
from foreseal.schema.evaluations import Bundle, Correction, EvaluationView, Meaning, Note, NoteView, Signoff, Unblinding
from foreseal.schema.listing import DEFAULT_PROJECT
from foreseal.schema.log import Envelope, Leaf
from foreseal.schema.model_records import ModelRecord
from foreseal.schema.models import RecalibrationRequest
from foreseal.schema.plans import Plan
from foreseal.schema.registration import PlanView, RegisteredModel

_RECORD_AGE = timedelta(hours=1)  # of one that was just asked for, with room for two clocks that differ
_WAIT_SECONDS = 7200
_LONG_POLL_SECONDS = 20  # below the idle limit of common proxies


@dataclass(frozen=True)
class Audit:
    checkpoint: str
    """The signed head that was replayed. Keep it for the next audit."""
    head: Checkpoint
    replay: Replay


class Client(PlanCalls, AdministrationCalls):
    """A connection to one deployment, as one principal.

    `url`, `token` and `keys` default to FORESEAL_URL, FORESEAL_TOKEN (or the file FORESEAL_TOKEN_FILE) and
    FORESEAL_KEY. No report is returned unless one of `keys` signed it. `timeout` is in seconds, for each reply.
    `standard` is the caller's own, by which every report, evaluation and preview is judged besides the baseline.
    `auth` is any httpx auth, such as one that fetches OIDC tokens. With it, no token is taken from the environment.
    """

    def run(self, study: Plan | Fields, *, accept_not_independent: bool = False, final: bool = False) -> VerifiedReport:
        """The whole protocol, which unblinds without asking. Run twice, it returns the first report.

        A staged study takes its next look if patients have come since the last. `final` ends it.
        """
        self.checkpoint()  # a wrong or missing key shows now, before any patient data is sent
        try:
            plan = self.register_plan(study)
            # The service refuses a study that ran before under other ids, and its first run is looked up below.
            # It does not refuse if failed checks are accepted, so in that case the first run is looked up now.
            overriding = accept_not_independent and any(check.status == "failed" for check in plan.integrity)
            first = self.first_run(study) if overriding and not plan.evaluation else None
            if first is None:
                return self.evaluate(plan, accept_not_independent=accept_not_independent, final=final)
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

    def unblind(self, plan: PlanView, *, accept_not_independent: bool = False, final: bool = False) -> EvaluationView:
        """Spends the one look at these outcomes, on exactly this version of the plan. It does not wait."""
        if not isinstance(plan, PlanView):
            raise TypeError("give the plan as `Client.plan(id)` returns it, since an id does not say which version")
        check_receipt(plan, self.pinned_keys)
        body = Unblinding(
            plan=plan.id, plan_digest=plan.digest, accept_not_independent=accept_not_independent, final=final
        )
        return self._judged(self._transport.post(EvaluationView, "/v1/evaluations", body))

    def evaluate(self, plan: PlanView, *, accept_not_independent: bool = False, final: bool = False) -> VerifiedReport:
        """Unblinds, waits, and returns the report once it is verified to be of this version of this plan."""
        evaluation = self.unblind(plan, accept_not_independent=accept_not_independent, final=final)
        return self._verified(self._when_done(evaluation.id), plan)

    def evaluation(self, evaluation: str) -> EvaluationView:
        return self._judged(self._transport.get(EvaluationView, f"/v1/evaluations/{segment(evaluation)}"))

    def evaluations(self, **filters: Filter) -> Iterator[EvaluationView]:
        """The filters are those of `plans`, and `plan`, `verdict` and `approved`."""
        asked = filters.pop("approved", None) if self.standard else None  # the service does not know that standard
        wanted = TypeAdapter(bool | None).validate_python(asked)
        found = map(self._judged, self._transport.each(EvaluationView, "/v1/evaluations", **filters))
        return (each for each in found if wanted in (None, each.approved))

    def wait(self, evaluation: str, *, timeout: float = _WAIT_SECONDS) -> EvaluationView:
        """Returns once the evaluation is done. Giving up after `timeout` seconds does not stop it."""
        return self._judged(self._when_done(evaluation, timeout))

    def report(self, evaluation: str) -> VerifiedReport:
        """An evaluation's report with its notes as of now, verified. It waits if the evaluation is still running."""
        view = self._when_done(evaluation)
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

    def audit(self, since: str | None = None) -> Audit:
        """Replays the whole log, which must extend the checkpoint `since`."""
        earlier = None if since is None else open_checkpoint(since, self.pinned_keys)
        note = self.checkpoint()
        head = open_checkpoint(note, self.pinned_keys)
        return Audit(note, head, replay_log(self._leaves(head.size), head, earlier))

    def _when_done(self, evaluation: str, timeout: float = _WAIT_SECONDS) -> EvaluationView:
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

    def _judged(self, view: EvaluationView) -> EvaluationView:
        """With `approved` and `shortfalls` under the caller's own standard, if there is one."""
        if self.standard is None or view.state != "done":
            return view
        verified = self._verified(view, self.plan(view.plan))
        return view.model_copy(update={"approved": verified.approved, "shortfalls": verified.shortfalls})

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
