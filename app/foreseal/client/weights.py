"""A digest of a model that is the same however it is packaged, so that its record follows it."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile, is_zipfile

from foreseal.client.onnx_file import served_graph_sha256
from foreseal.client.sources import artifact_sha256, file_digests, listing_sha256
from foreseal.client.study import LocalExternal
from foreseal.client.study_file import read_yaml
from foreseal.schema.base import digest
from foreseal.schema.errors import BadModel, Invalid, MissingExtra
from foreseal.schema.predictors import External

_MLFLOWS_OWN = (
    *("MLmodel", "metadata", "registered_model_meta", "input_example.json", "serving_input_example.json"),
    *("conda.yaml", "python_env.yaml", "requirements.txt", "constraints.txt", "environment_variables.txt"),
)
"""What MLflow writes beside a model. Some of it differs each time that the same model is logged."""
_MOST_READ = 2**30
"""Bytes. Joining an ONNX model takes a few times its size in memory, and cannot be done past 2 GiB."""
_CLASS_ID = re.compile(rb"\x8c\x20[0-9a-f]{32}")
_ADDRESS = re.compile(rb'"__id__": \d+|"file": "[^"]*"')


def frozen_external(model: LocalExternal) -> External:
    if (path := model.artifact) is None:
        return External(kind="external", sha256=str(model.sha256), weights_sha256=model.weights_sha256)
    if not path.is_dir():
        content = _of_file(path, sha256 := artifact_sha256(path))
        return External(
            kind="external",
            sha256=sha256,
            weights_sha256=model.weights_sha256 or (content if content != sha256 else None),
        )
    digests = file_digests(path)
    weights = model.weights_sha256 or _of_folder(path, digests)
    return External(kind="external", sha256=listing_sha256(digests), weights_sha256=weights)


def _of_file(path: Path, sha256: str) -> str:
    """Without the names that ONNX exporters, cloudpickle and skops make up each time that they save a model."""
    if path.suffix == ".onnx" and path.stat().st_size <= _MOST_READ:
        with suppress(BadModel, MissingExtra):
            return served_graph_sha256(path)
    if path.suffix == ".pkl" and path.stat().st_size <= _MOST_READ:
        return hashlib.sha256(_CLASS_ID.sub(b"", path.read_bytes())).hexdigest()
    if path.suffix != ".skops" or not is_zipfile(path):
        return sha256
    with ZipFile(path) as archive:
        members = (
            _ADDRESS.sub(b"", archive.read(name)) if name.endswith(".json") else archive.read(name)
            for name in archive.namelist()
        )
        return digest(sorted(hashlib.sha256(each).hexdigest() for each in members))


def _of_folder(folder: Path, digests: dict[Path, str]) -> str | None:
    """Of the ONNX model that MLflow would serve from it, or else of its files but for MLflow's own."""
    own = {name: sha256 for name, sha256 in digests.items() if name.parts[0] not in _MLFLOWS_OWN}
    if not own:
        return None
    with suppress(BadModel, Invalid, MissingExtra):
        if (folder / "MLmodel").is_file() and sum((folder / each).stat().st_size for each in own) <= _MOST_READ:
            return served_graph_sha256(folder)
    found = {name: _of_file(folder / name, sha256) for name, sha256 in own.items()}
    files = next(iter(found.values())) if len(found) == 1 else listing_sha256(found)
    return hashlib.sha256(f"{files} {config}".encode()).hexdigest() if (config := _config(folder)) else files


def _config(folder: Path) -> object:
    """A Python model can keep its parameters in its MLmodel."""
    with suppress(Invalid, FileNotFoundError):
        match read_yaml(folder / "MLmodel"):
            case {"flavors": {"python_function": {"config": config}}}:
                return config
    return None
