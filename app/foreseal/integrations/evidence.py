"""A verified report as files, to keep or to attach elsewhere."""

from pathlib import Path

from foreseal.attest.verification import VerifiedReport


def save_evidence(verified: VerifiedReport, folder: Path) -> dict[str, Path]:
    """Writes the bundle, its envelope alone for tools such as cosign, and the page. The proof is written first."""
    from foreseal.render import render_html  # most commands need none of it

    files = {"bundle": folder / "bundle.json", "envelope": folder / "report.dsse.json", "page": folder / "report.html"}
    folder.mkdir(parents=True, exist_ok=True)
    replace_file(files["bundle"], verified.bundle.model_dump_json())
    replace_file(files["envelope"], verified.bundle.envelope.model_dump_json())
    replace_file(files["page"], render_html(verified.statement, verified.notes, verified.judgement))
    return files


def replace_file(path: Path, text: str) -> None:
    """Whole or not at all, so that a full disk does not destroy the evidence that was there."""
    draft = path.with_name(path.name + ".new")
    draft.write_bytes(text.encode())
    draft.replace(path)
