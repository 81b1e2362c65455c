"""The ONNX file that MLflow would serve for a model version, as one file, so that its digest covers its weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from foreseal.client.study_file import read_yaml
from foreseal.schema.errors import BadModel, MissingExtra
from foreseal.schema.onnx_digest import graph_sha256

_ONNX_LOADER = "mlflow.onnx"


def served_onnx(version: Path) -> Path:
    """The file that the version's MLmodel names. A version without an MLmodel must hold one ONNX file."""
    if version.is_file():
        return version
    if not (version / "MLmodel").is_file():
        found = [*version.rglob("*.onnx"), *version.rglob("MLmodel")]
        if len(found) != 1 or found[0].suffix != ".onnx":
            raise BadModel(
                "the model version has no MLmodel at its top, and does not hold exactly one .onnx file alone"
            )
        return found[0]
    match read_yaml(version / "MLmodel").get("flavors"):
        case {"onnx": {"data": str(name)}, **others} if _serves(others.get("python_function"), name):
            file = (version / name).resolve()
            if file.is_relative_to(version.resolve()) and file.is_file():
                return file
            raise BadModel("the model version lacks the ONNX file that its MLmodel names")
    raise BadModel(
        "MLflow would serve this version through Python code, and not as a plain ONNX file, so a report on the file "
        "would not be about what is served. Log it with mlflow.onnx.log_model, or gate it with `kind: external`"
    )


def _serves(python_function: object, name: str) -> bool:
    """Whether MLflow's generic flavour loads that very file, with no code of the model's own."""
    if python_function is None:
        return True
    flavour = python_function if isinstance(python_function, dict) else {}
    return (flavour.get("loader_module"), flavour.get("data")) == (_ONNX_LOADER, name) and not flavour.get("code")


def joined_onnx(version: Path) -> bytes:
    """One file, with any weights that the model keeps in others."""
    source = served_onnx(version)
    with _reading() as onnx:
        whole = onnx.load(source, format="protobuf")
        if whole == onnx.load(source, format="protobuf", load_external_data=False):
            return source.read_bytes()
        return bytes(whole.SerializeToString(deterministic=True))


def served_graph_sha256(version: Path) -> str:
    with _reading() as onnx:
        return graph_sha256(onnx.load(served_onnx(version), format="protobuf"))


@contextmanager
def _reading() -> Iterator[Any]:
    try:
        import onnx
        from google.protobuf.message import Error
    except ImportError:
        raise MissingExtra("gating an ONNX model needs the extra `onnx`: pip install onnx") from None
    try:
        yield onnx
    except (Error, ValueError, onnx.checker.ValidationError) as error:
        raise BadModel(f"the file cannot be read as one ONNX model of under 2 GiB: {error}") from None
