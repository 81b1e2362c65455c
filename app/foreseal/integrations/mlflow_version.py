"""One version of a model in MLflow's registry: its files, tags and aliases.

Databricks has rules of its own. An experiment's name is an absolute path, and a version's files are fetched through
`models:/`, which brings the credentials for them. Unity Catalog allows no point in the name of a version's tag, and
keeps aliases in lower case.
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from foreseal.client.onnx_file import joined_onnx
from foreseal.client.sources import artifact_sha256
from foreseal.schema.errors import ForesealError, Invalid, MissingExtra

# MLflow reads this as it is imported. A validation tool reports to nobody unless its user says so.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
try:
    from mlflow import MlflowClient
    from mlflow.artifacts import download_artifacts
    from mlflow.entities import Metric
    from mlflow.exceptions import MlflowException
except ImportError:
    raise MissingExtra("the MLflow gate needs the extra `mlflow`: pip install mlflow-skinny") from None


class Version:
    """MLflow's own settings, such as MLFLOW_TRACKING_URI, say where it is. Tags are named without their prefix."""

    def __init__(self, name: str, number: str, tracking_uri: str | None) -> None:
        self.name, self.number, self._tracking_uri = name, number, tracking_uri
        with _calling_mlflow():
            self._mlflow = MlflowClient(tracking_uri)
        self._registry_uri = str(self._mlflow._registry_uri)  # MLflow has no public way to ask a client for it
        self._in_unity_catalog = _scheme(self._registry_uri) == "databricks-uc"
        self._prefix = "foreseal_" if self._in_unity_catalog else "foreseal."

    def require_writable(self, experiment: str) -> None:
        if _scheme(self._registry_uri) == "uc":
            raise Invalid("MLflow cannot set aliases or tags in open-source Unity Catalog, so the gate cannot use it")
        if _scheme(self._mlflow.tracking_uri) == "databricks" and not experiment.startswith("/"):
            raise Invalid(
                "on Databricks an experiment is an absolute path. Give one with --experiment, such as "
                "/Users/NAME/foreseal. Whoever may read it can read the reports"
            )

    def spelt(self, alias: str) -> str:
        return alias.lower() if self._in_unity_catalog else alias

    def tags(self) -> dict[str, str]:
        with _calling_mlflow():
            tags = self._mlflow.get_model_version(self.name, self.number).tags
        return {name.removeprefix(self._prefix): value for name, value in tags.items() if name.startswith(self._prefix)}

    def created(self) -> str:
        """It stays the same if the model is renamed."""
        with _calling_mlflow():
            return str(self._mlflow.get_model_version(self.name, self.number).creation_timestamp)

    def tag_name(self, name: str) -> str:
        return self._prefix + name

    def tag(self, tags: Mapping[str, str]) -> None:
        with _calling_mlflow():
            for name, value in tags.items():
                self._mlflow.set_model_version_tag(self.name, self.number, self.tag_name(name), value)

    def has_alias(self, alias: str) -> bool:
        with _calling_mlflow():
            return self.spelt(alias) in self._mlflow.get_model_version(self.name, self.number).aliases

    def take_alias(self, alias: str) -> None:
        with _calling_mlflow():
            self._mlflow.set_registered_model_alias(self.name, self.spelt(alias), self.number)

    def remove_alias(self, alias: str) -> bool:
        """Takes the alias from this version, and never from another. Returns whether this version had it."""
        if held := self.has_alias(alias):
            with _calling_mlflow():
                self._mlflow.delete_registered_model_alias(self.name, self.spelt(alias))
        return held

    def other_holder(self, alias: str) -> "Version | None":
        with _calling_mlflow():
            holder = self._mlflow.get_registered_model(self.name).aliases.get(self.spelt(alias))
        return (
            None
            if holder is None or str(holder) == self.number
            else Version(self.name, str(holder), self._tracking_uri)
        )

    def digest(self, kind: str) -> str:
        """What a report on the version's files, as they are now, names as its artifact."""
        with self.downloaded(kind) as artifact:
            return artifact_sha256(artifact)

    @contextmanager
    def downloaded(self, kind: str) -> Iterator[Path]:
        """The artifact that a report of this kind is about."""
        with tempfile.TemporaryDirectory() as scratch:
            with _calling_mlflow():
                if _scheme(self._registry_uri) in ("databricks", "databricks-uc"):
                    uri = f"models:/{self.name}/{self.number}"
                else:  # for these, MLflow would look `models:/` up in the process's registry, not in this client's
                    uri = self._mlflow.get_model_version_download_uri(self.name, self.number)
                places = {"tracking_uri": self._tracking_uri, "registry_uri": self._registry_uri}
                folder = Path(download_artifacts(uri, dst_path=f"{scratch}/model", **places))
            if kind == "onnx":
                Path(scratch, "model.onnx").write_bytes(joined_onnx(folder))
            yield Path(scratch, "model.onnx") if kind == "onnx" else folder

    def log_run(self, experiment: str, tags: Mapping[str, str], files: Path, metrics: Mapping[str, float]) -> str:
        """A run of its own, since a file added to the model's folder would change the model's digest."""
        with _calling_mlflow():
            found = self._mlflow.get_experiment_by_name(experiment)
            if found and found.lifecycle_stage == "deleted":  # MLflow keeps its name taken, and refuses new runs in it
                self._mlflow.restore_experiment(found.experiment_id)
            experiment_id = found.experiment_id if found else self._mlflow.create_experiment(experiment)
            run_tags = {self._prefix + name: value for name, value in tags.items()}
            run = self._mlflow.create_run(experiment_id, tags=run_tags, run_name=f"{self.name} {self.number}")
            run_id, now = str(run.info.run_id), round(time.time() * 1000)
            self._mlflow.log_artifacts(run_id, str(files))
            self._mlflow.log_batch(run_id, [Metric(*pair, now, 0) for pair in metrics.items()])
            self._mlflow.set_terminated(run_id)
        return run_id


def _scheme(uri: str) -> str:
    return uri.partition(":")[0]


@contextmanager
def _calling_mlflow() -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):  # MLflow prints links, which would spoil a caller's JSON
            yield
    except MlflowException as error:
        raise ForesealError(f"MLflow: {error.message}") from None
