"""The ONNX file that MLflow would serve for a model version, as one file, so that its digest covers its weights."""

from pathlib import Path
from typing import Any

from foreseal.client.study_file import read_yaml
from foreseal.schema.errors import BadModel, MissingExtra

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


def self_contained_onnx(source: Path, scratch: Path) -> Path:
    """The ONNX file at `source`. If it keeps weights in other files, a copy at `scratch` that holds them."""
    if (whole := _joined(source)) is None:
        return source
    scratch.write_bytes(whole.SerializeToString(deterministic=True))
    return scratch


def with_weights_inside(source: Path) -> bytes:
    """The file as it was before its weights were moved out. Joining them again leaves a mark on each tensor."""
    if (whole := _joined(source)) is None:
        return source.read_bytes()
    for tensor in whole.graph.initializer:
        tensor.ClearField("data_location")
    return bytes(whole.SerializeToString(deterministic=True))


def _joined(source: Path) -> Any:
    """The model with the weights that it keeps in other files, or None if it keeps none there."""
    try:
        import onnx
        from google.protobuf.message import DecodeError
    except ImportError:
        raise MissingExtra("gating an ONNX model needs the extra `onnx`: pip install onnx") from None

    try:
        bare = onnx.load(source, format="protobuf", load_external_data=False)
        whole = onnx.load(source, format="protobuf")
    except (DecodeError, ValueError, onnx.checker.ValidationError) as error:
        raise BadModel(f"{source.name} cannot be read as an ONNX model: {error}") from None
    return None if whole == bare else whole
