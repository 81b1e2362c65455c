"""An ONNX model as one file, so that its digest covers its weights."""

from pathlib import Path

from foreseal.schema.errors import BadModel, MissingExtra


def self_contained_onnx(source: Path, scratch: Path) -> Path:
    """The ONNX file at or under `source`. If it keeps weights in other files, a copy at `scratch` that holds them."""
    try:
        import onnx
        from google.protobuf.message import DecodeError
    except ImportError:
        raise MissingExtra("gating an ONNX model needs the extra `onnx`: pip install '.[onnx]'") from None

    found = [source] if source.is_file() else sorted(source.rglob("*.onnx"))
    if len(found) != 1:
        raise BadModel(f"the model version holds {len(found)} .onnx files; expected one")
    try:
        bare = onnx.load(found[0], format="protobuf", load_external_data=False)
        whole = onnx.load(found[0], format="protobuf")
        if whole == bare:
            return found[0]
        scratch.write_bytes(whole.SerializeToString(deterministic=True))
    except (DecodeError, ValueError, onnx.checker.ValidationError) as error:
        raise BadModel(f"{found[0].name} cannot be read as an ONNX model: {error}") from None
    return scratch
