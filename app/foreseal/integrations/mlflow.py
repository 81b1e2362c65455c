"""The MLflow gate: a registered model version has its alias only while a verified report approves it.

The model is never loaded or run here. An ONNX model is sent to the service, which scores it; any other is hashed.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foreseal.attest.verification import VerifiedReport
from foreseal.client.sources import artifact_sha256
from foreseal.client.study import Study, parse
from foreseal.client.study_file import read_yaml
from foreseal.integrations.evidence import save_evidence
from foreseal.integrations.mlflow_contest import (
    Contest,
    Models,
    has_won,
    require_comparison,
    tags_of_comparison,
    tags_of_winner,
)
from foreseal.integrations.mlflow_metrics import run_metrics
from foreseal.integrations.mlflow_version import Version
from foreseal.schema.errors import ForesealError, Invalid, NotAuthentic
from foreseal.schema.plans import ModelComparator

EXPERIMENT = "foreseal"

ReportsOn = Callable[[str], list[VerifiedReport]]


@dataclass(frozen=True)
class Gated:
    verified: VerifiedReport
    run_id: str
    """The MLflow run that holds the bundle and the report."""
    alias_moved: bool
    alias_removed: bool = False
    """True if the version had the alias, and lost it because its report is not approved."""


class Gate:
    """One version of a registered model. MLflow's own settings, such as MLFLOW_TRACKING_URI, say where it is."""

    def __init__(self, name: str, version: str, tracking_uri: str | None = None, experiment: str = EXPERIMENT) -> None:
        self._version, self._experiment = Version(name, version, tracking_uri), experiment
        self._contest: Contest | None = None

    def compare_with(self, alias: str, models: Models) -> None:
        """Makes the version that has this alias the study's comparator. Give `Client.models`.

        While no other version has the alias, or a staged study goes on, the comparator stays that of this version's
        last gate, or else the study's own.
        """
        if not alias:
            raise Invalid("the alias to compare with is empty. Give one, or leave --against out")
        self._contest = Contest(self._version, alias, models)

    def run(
        self, study: Path, alias: str, validate: Callable[[Study], VerifiedReport], reports_on: ReportsOn | None = None
    ) -> Gated:
        """Validates the version with the study, through `Client.run` or the like, and records the outcome.

        If that gives no report, `Client.reports_on` tells whether the version may keep an alias that it has already.
        """
        self._version.require_writable(self._experiment)  # before anything is unblinded
        try:
            with self.study(study) as document:
                if self._contest:
                    self._contest.require_fair(alias, document)
                verified = validate(document)
            # A second download, since anyone with write access could have changed the files meanwhile.
            if self.digest(verified.statement.model.predictor.kind) != verified.digests.get("artifact"):
                raise NotAuthentic("the report is not about the version's files as they are now: they may have changed")
        except ForesealError:
            if reports_on:
                self._withdraw_unless_approved(alias, reports_on, _predictor_kind(read_yaml(study)))
            raise
        # The alias goes first, so that a failure to attach the evidence cannot leave it in place.
        # A withheld look says nothing against an approval that the version has from another report.
        others = reports_on(verified.digests["artifact"]) if verified.withheld and reports_on else []
        standing = verified.approved or any(each.approved for each in others)
        removed = not standing and self._version.remove_alias(alias)
        run_id = self._attach(verified, approved=standing)
        if verified.approved and self._contest:
            self._contest.require_compared(verified.report)
        if moved := verified.approved and not self._was_replaced(alias, verified.statement.plan.model):
            self._version.tag(tags_of_winner(self._version, alias, verified.statement.plan))
            self._version.take_alias(alias)
        return Gated(verified, run_id, alias_moved=moved, alias_removed=removed)

    def _was_replaced(self, alias: str, model: str) -> bool:
        """Whether another version has the alias, which this one won or lost to it. Only a comparison wins it back."""
        if (self._contest and self._contest.alias == alias) or not (holder := self._version.other_holder(alias)):
            return False
        return has_won(self._version, alias) or holder.tags().get("comparator") == model

    def _withdraw_unless_approved(self, alias: str, reports_on: ReportsOn, kind: str) -> None:
        claimed = self._version.has_alias(alias) or self._version.tags().get("approved") == "true"
        if claimed and not self._is_approved(reports_on, kind):
            self._version.remove_alias(alias)
            self._version.tag({"approved": "false"})

    def _is_approved(self, reports_on: ReportsOn, kind: str) -> bool:
        try:
            sha256 = self.digest(kind)
        except Invalid:  # no report can be about files that the gate refuses, such as a wrapper
            return False
        return any(each.approved for each in reports_on(sha256))

    @contextmanager
    def study(self, path: Path) -> Iterator[Study]:
        """The study about this version, whose files are on disk until the block ends."""
        document = read_yaml(path)
        staged = isinstance(analysis := document.get("analysis"), dict) and bool(analysis.get("stages"))
        comparator = self._contest.comparator(staged=staged) if self._contest else None
        with self._version.downloaded(_predictor_kind(document)) as artifact:
            study = parse(Study, self._about(document, artifact, path.parent, comparator), path.parent)
            if comparator or (self._contest and self._contest.champion()):
                require_comparison(study)
            if self._contest:
                self._contest.require_same_use(study)
            yield study

    def digest(self, kind: str) -> str:
        return self._version.digest(kind)

    def _about(
        self, document: dict[str, Any], artifact: Path, folder: Path, comparator: ModelComparator | None
    ) -> dict[str, Any]:
        """The study, with this version in place of its model's name. A model that it states must be this very one."""
        predictor = dict(document["model"]["predictor"])
        own, path = artifact_sha256(artifact), predictor.pop("artifact", None)
        for stated in filter(None, (predictor.pop("sha256", None), path and artifact_sha256(folder / str(path)))):
            if str(stated).lower() != own:
                raise Invalid(
                    f"model.predictor: the study is about the artifact {stated}, but version "
                    f"{self._version.number} of {self._version.name} is {own}. "
                    "Gate the version that made the predictions"
                )
        predictor["file" if predictor["kind"] == "onnx" else "artifact"] = artifact
        identity = {"name": self._version.name, "version": self._version.number, "predictor": predictor}
        if comparator:
            if not isinstance(document.get("decision"), dict):
                raise Invalid("decision: a comparison with another version needs one")
            document = document | {"decision": document["decision"] | {"comparator": comparator.model_dump()}}
        return document | {"model": document["model"] | identity}

    def _attach(self, verified: VerifiedReport, *, approved: bool) -> str:
        tags = tags_of_comparison(verified.statement.plan) | {
            "evaluation": verified.statement.evaluation,
            "verdict": verified.verdict,
            "approved": str(approved).lower(),
            "model_sha256": verified.digests["artifact"],
        }
        metrics = {} if verified.withheld else run_metrics(verified.report)
        with tempfile.TemporaryDirectory() as folder:
            save_evidence(verified, Path(folder))
            run_id = self._version.log_run(self._experiment, tags, Path(folder), metrics)
        self._version.tag(tags | {"run_id": run_id})
        return run_id


def _predictor_kind(document: dict[str, Any]) -> str:
    match document:
        case {"model": {"predictor": {"kind": "onnx" | "external" as kind}}}:
            return str(kind)
    raise Invalid("model.predictor.kind: the gate needs `onnx` or `external`, which tie a report to the model's files")
