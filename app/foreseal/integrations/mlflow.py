"""The MLflow gate: a registered model version has its alias only while a verified report approves it.

The model is never loaded or run here. An ONNX model is sent to the service, which scores it; any other is hashed.

Databricks has rules of its own. An experiment's name is an absolute path, and a version's files are fetched through
`models:/`, which brings the credentials for them. Unity Catalog allows no point in the name of a version's tag, and
keeps aliases in lower case.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foreseal.approval.dossier import is_firm
from foreseal.approval.metric_kinds import OVER_COMPARATOR
from foreseal.attest.verification import VerifiedReport
from foreseal.client.onnx_file import joined_onnx
from foreseal.client.sources import artifact_sha256
from foreseal.client.study import Study, parse
from foreseal.client.study_file import read_yaml
from foreseal.integrations.evidence import save_evidence
from foreseal.integrations.mlflow_metrics import run_metrics
from foreseal.schema.base import digest
from foreseal.schema.errors import Conflict, ForesealError, Invalid, MissingExtra, NotAuthentic
from foreseal.schema.plans import ModelComparator
from foreseal.schema.registration import RegisteredModel

# MLflow reads this as it is imported. A validation tool reports to nobody unless its user says so.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
try:
    from mlflow import MlflowClient
    from mlflow.artifacts import download_artifacts
    from mlflow.entities import Metric
    from mlflow.exceptions import MlflowException
except ImportError:
    raise MissingExtra("the MLflow gate needs the extra `mlflow`: pip install mlflow-skinny") from None

EXPERIMENT = "foreseal"
_NOT_WIRING = {"file", "weights_sha256", "reference_rows"}
_TRADED = {"delta_sensitivity", "delta_specificity"}
_NONE = "none"

Models = Callable[..., Iterable[RegisteredModel]]
ReportsOn = Callable[[str], list[VerifiedReport]]


@dataclass(frozen=True)
class Gated:
    verified: VerifiedReport
    run_id: str
    """The MLflow run that holds the bundle and the report."""
    alias_moved: bool
    alias_removed: bool = False
    """True if the version had the alias, and lost it because its report is not approved."""


def _compares(study: Study) -> bool:
    """Any version can gain sensitivity by giving up specificity, or tie where neither acts, at a far threshold."""
    own = (None, study.decision and study.decision.risk_threshold)
    held = {
        each.metric
        for each in study.criteria
        if (each.at_most if each.metric == "delta_brier" else each.at_least) is not None
        and is_firm(study.analysis, each)
        and each.threshold in own
    }
    return held >= _TRADED or bool(held & OVER_COMPARATOR - _TRADED)


class Gate:
    """One version of a registered model. MLflow's own settings, such as MLFLOW_TRACKING_URI, say where it is."""

    def __init__(self, name: str, version: str, tracking_uri: str | None = None, experiment: str = EXPERIMENT) -> None:
        self._against: tuple[str, Models] | None = None
        self._experiment = experiment
        self._name, self._version, self._tracking_uri = name, version, tracking_uri
        with _calling_mlflow():
            self._mlflow = MlflowClient(tracking_uri)
        self._registry_uri = str(self._mlflow._registry_uri)  # MLflow has no public way to ask a client for it
        self._in_unity_catalog = _scheme(self._registry_uri) == "databricks-uc"

    def compare_with(self, alias: str, models: Models) -> None:
        """Makes the version that has this alias the study's comparator. Give `Client.models`.

        While no other version has the alias, or a staged study goes on, the comparator stays that of this version's
        last gate, or else the study's own.
        """
        if not alias:
            raise Invalid("the alias to compare with is empty. Give one, or leave --against out")
        self._against = alias, models

    def _champion(self) -> str | None:
        """The other version that has the alias of `compare_with`."""
        return self._against and self._other_holder(self._against[0])

    def _other_holder(self, alias: str) -> str | None:
        with _calling_mlflow():
            holder = self._mlflow.get_registered_model(self._name).aliases.get(self._alias(alias))
        return None if holder is None or str(holder) == self._version else str(holder)

    def _choose_comparator(self, alias: str, models: Models) -> ModelComparator | None:
        with _calling_mlflow():
            tags = self._mlflow.get_model_version(self._name, self._version).tags
        if (champion := self._champion()) is None or tags.get(self._tag("verdict")) == "continue":
            chosen: str = tags.get(self._tag("comparator"), _NONE)
            return None if chosen == _NONE else self._at_cutoff(chosen, tags, "comparator_cutoff")
        sha256 = Gate(self._name, champion, self._tracking_uri).digest("onnx")
        known = [each for each in models(sha256=sha256) if each.predictor.kind == "onnx" and not each.withdrawn]
        with _calling_mlflow():
            gated = self._mlflow.get_model_version(self._name, champion).tags
        own = [each for each in known if each.id == gated.get(self._tag(f"model_{self._alias(alias)}"))]
        own = own or [each for each in known if (each.name, each.version) == (self._name, champion)]
        if not own and len({digest(each.predictor.model_dump(mode="json", exclude=_NOT_WIRING)) for each in known}) > 1:
            raise Invalid(
                f"the file of version {champion}, which has the alias '{alias}', is registered with different inputs "
                "or settings. Gate that version first, so that it is known which to compare with"
            )
        if not (own or known):
            raise Invalid(
                f"version {champion}, which has the alias '{alias}', is not registered with the service as an ONNX "
                "model, so it cannot be scored. Gate it first, or give its output as a column"
            )
        return self._at_cutoff((own or known)[-1].id, gated, f"cutoff_{self._alias(alias)}")

    def _at_cutoff(self, model: str, tags: dict[str, str], name: str) -> ModelComparator:
        cutoff = tags.get(self._tag(name), _NONE)
        return ModelComparator(model=model, cutoff=None if cutoff == _NONE else float(cutoff))

    def _require_fair_contest(self, alias: str, study: Study) -> None:
        """Whoever compares with an alias does not mean a version to take another's place uncompared."""
        if self._against is None or (holder := self._other_holder(alias)) is None:
            return
        if (champion := self._champion()) is None:
            raise Invalid(
                f"no other version has the alias '{self._against[0]}', so this one would take '{alias}' from version "
                f"{holder} without being compared with any. Give the right alias, or leave --against out"
            )
        if champion == holder and study.decision and study.decision.combine:
            raise Invalid(
                f"decision.combine: the study judges this version together with version {holder}, but it would take "
                f"'{alias}' from that one and act alone. Remove combine, or give another alias"
            )

    def _require_compared(self, verified: VerifiedReport) -> None:
        """The alias may have moved during the study."""
        if champion := self._champion():
            compared = verified.report.comparator_model
            if Gate(self._name, champion, self._tracking_uri).digest("onnx") != (compared and compared.artifact_sha256):
                raise Conflict(
                    f"the report is approved, but it does not compare this version with version {champion}, which has "
                    "the alias now. Gate this version again on new patients"
                )

    def run(
        self, study: Path, alias: str, validate: Callable[[Study], VerifiedReport], reports_on: ReportsOn | None = None
    ) -> Gated:
        """Validates the version with the study, through `Client.run` or the like, and records the outcome.

        If that gives no report, `Client.reports_on` tells whether the version may keep an alias that it has already.
        """
        self._require_usable()
        alias = self._alias(alias)
        try:
            with self.study(study) as document:
                self._require_fair_contest(alias, document)
                verified = validate(document)
            # A second download, since anyone with write access could have changed the files meanwhile.
            if self.digest(verified.statement.model.predictor.kind) != verified.digests.get("artifact"):
                raise NotAuthentic("the report is not about the version's files as they are now: they may have changed")
        except ForesealError:
            if reports_on:
                self._withdraw_unless_approved(alias, reports_on, _predictor_kind(read_yaml(study)))
            raise
        with _calling_mlflow():
            # The alias goes first, so that a failure to attach the evidence cannot leave it in place.
            # A withheld look says nothing against an approval that the version has from another report.
            others = reports_on(verified.digests["artifact"]) if verified.withheld and reports_on else []
            standing = verified.approved or any(each.approved for each in others)
            removed = not standing and self.remove_alias(alias)
            run_id = self._attach(verified, approved=standing)
            if verified.approved:
                self._require_compared(verified)
                plan = verified.statement.plan
                for name, value in (
                    ("model", plan.model),
                    ("cutoff", (plan.decision and plan.decision.cutoff) or _NONE),
                ):
                    self._mlflow.set_model_version_tag(
                        self._name, self._version, self._tag(f"{name}_{alias}"), str(value)
                    )
                self._mlflow.set_registered_model_alias(self._name, alias, self._version)
        return Gated(verified, run_id, alias_moved=verified.approved, alias_removed=removed)

    def _require_usable(self) -> None:
        """Refuses, before anything is unblinded, where the outcome could not be recorded."""
        if _scheme(self._registry_uri) == "uc":
            raise Invalid("MLflow cannot set aliases or tags in open-source Unity Catalog, so the gate cannot use it")
        if _scheme(self._mlflow.tracking_uri) == "databricks" and not self._experiment.startswith("/"):
            raise Invalid(
                "on Databricks an experiment is an absolute path. Give one with --experiment, such as "
                "/Users/NAME/foreseal. Whoever may read it can read the reports"
            )

    def _alias(self, alias: str) -> str:
        return alias.lower() if self._in_unity_catalog else alias

    def _tag(self, name: str) -> str:
        return f"foreseal{'_' if self._in_unity_catalog else '.'}{name}"

    def _withdraw_unless_approved(self, alias: str, reports_on: ReportsOn, kind: str) -> None:
        with _calling_mlflow():
            version = self._mlflow.get_model_version(self._name, self._version)
        claimed = alias in version.aliases or version.tags.get(self._tag("approved")) == "true"
        if claimed and not self._is_approved(reports_on, kind):
            self.remove_alias(alias)
            with _calling_mlflow():
                self._mlflow.set_model_version_tag(self._name, self._version, self._tag("approved"), "false")

    def _is_approved(self, reports_on: ReportsOn, kind: str) -> bool:
        try:
            sha256 = self.digest(kind)
        except Invalid:  # no report can be about files that the gate refuses, such as a wrapper
            return False
        return any(each.approved for each in reports_on(sha256))

    def remove_alias(self, alias: str) -> bool:
        """Takes the alias from this version, and never from another. Returns whether this version had it."""
        alias = self._alias(alias)
        with _calling_mlflow():
            if held := alias in self._mlflow.get_model_version(self._name, self._version).aliases:
                self._mlflow.delete_registered_model_alias(self._name, alias)
        return held

    @contextmanager
    def study(self, path: Path) -> Iterator[Study]:
        """The study about this version, whose files are on disk until the block ends."""
        document, comparator = read_yaml(path), self._against and self._choose_comparator(*self._against)
        with self._downloaded(_predictor_kind(document)) as artifact:
            about = self._about(document, artifact, path.parent, comparator)
            study = parse(Study, about, path.parent)
            if (comparator or self._champion()) and not _compares(study):
                raise Invalid(
                    "criteria: none compares the two versions, so a worse one could take the alias. Add one on the "
                    "whole cohort, at the plan's threshold and with an interval of 95% or more, on a metric such as "
                    "delta_net_benefit or delta_auroc. delta_sensitivity and delta_specificity count only together"
                )
            yield study

    def digest(self, kind: str) -> str:
        """What a report on the version's files, as they are now, names as its artifact."""
        with self._downloaded(kind) as artifact:
            return artifact_sha256(artifact)

    @contextmanager
    def _downloaded(self, kind: str) -> Iterator[Path]:
        """The artifact that a report of this kind is about."""
        with tempfile.TemporaryDirectory() as scratch:
            with _calling_mlflow():
                if _scheme(self._registry_uri) in ("databricks", "databricks-uc"):
                    uri = f"models:/{self._name}/{self._version}"
                else:  # for these, MLflow would look `models:/` up in the process's registry, not in this client's
                    uri = self._mlflow.get_model_version_download_uri(self._name, self._version)
                places = {"tracking_uri": self._tracking_uri, "registry_uri": self._registry_uri}
                folder = Path(download_artifacts(uri, dst_path=f"{scratch}/model", **places))
            if kind == "onnx":
                Path(scratch, "model.onnx").write_bytes(joined_onnx(folder))
            yield Path(scratch, "model.onnx") if kind == "onnx" else folder

    def _about(
        self, document: dict[str, Any], artifact: Path, folder: Path, comparator: ModelComparator | None
    ) -> dict[str, Any]:
        """The study, with this version in place of its model's name. A model that it states must be this very one."""
        predictor = dict(document["model"]["predictor"])
        own, path = artifact_sha256(artifact), predictor.pop("artifact", None)
        for stated in filter(None, (predictor.pop("sha256", None), path and artifact_sha256(folder / str(path)))):
            if str(stated).lower() != own:
                raise Invalid(
                    f"model.predictor: the study is about the artifact {stated}, but version {self._version} of "
                    f"{self._name} is {own}. Gate the version that made the predictions"
                )
        predictor["file" if predictor["kind"] == "onnx" else "artifact"] = artifact
        identity = {"name": self._name, "version": self._version, "predictor": predictor}
        if comparator:
            if not isinstance(document.get("decision"), dict):
                raise Invalid("decision: a comparison with another version needs one")
            document = document | {"decision": document["decision"] | {"comparator": comparator.model_dump()}}
        return document | {"model": document["model"] | identity}

    def _attach(self, verified: VerifiedReport, *, approved: bool) -> str:
        """To a run of its own: a file added to the model's folder would change the model's digest."""
        decision = verified.statement.plan.decision
        comparator = decision and decision.comparator
        tags = {
            "comparator": comparator.model if isinstance(comparator, ModelComparator) else _NONE,
            "comparator_cutoff": str((isinstance(comparator, ModelComparator) and comparator.cutoff) or _NONE),
            "evaluation": verified.statement.evaluation,
            "verdict": verified.verdict,
            "approved": str(approved).lower(),
            "model_sha256": verified.digests["artifact"],
        }
        found = self._mlflow.get_experiment_by_name(self._experiment)
        if found and found.lifecycle_stage == "deleted":  # MLflow keeps its name taken, and refuses new runs in it
            self._mlflow.restore_experiment(found.experiment_id)
        experiment = found.experiment_id if found else self._mlflow.create_experiment(self._experiment)
        run_tags = {self._tag(name): value for name, value in tags.items()}
        run = self._mlflow.create_run(experiment, tags=run_tags, run_name=f"{self._name} {self._version}")
        run_id = str(run.info.run_id)
        with tempfile.TemporaryDirectory() as folder:
            save_evidence(verified, Path(folder))
            self._mlflow.log_artifacts(run_id, folder)
        if not verified.withheld:
            now = round(time.time() * 1000)
            self._mlflow.log_batch(run_id, [Metric(*pair, now, 0) for pair in run_metrics(verified.report).items()])
        self._mlflow.set_terminated(run_id)
        for name, value in (tags | {"run_id": run_id}).items():
            self._mlflow.set_model_version_tag(self._name, self._version, self._tag(name), value)
        return run_id


def _scheme(uri: str) -> str:
    return uri.partition(":")[0]


def _predictor_kind(document: dict[str, Any]) -> str:
    match document:
        case {"model": {"predictor": {"kind": "onnx" | "external" as kind}}}:
            return str(kind)
    raise Invalid("model.predictor.kind: the gate needs `onnx` or `external`, which tie a report to the model's files")


@contextmanager
def _calling_mlflow() -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):  # MLflow prints links, which would spoil a caller's JSON
            yield
    except MlflowException as error:
        raise ForesealError(f"MLflow: {error.message}") from None
