"""A verified report as files, to keep or to attach elsewhere."""

from pathlib import Path

from foreseal.attest.verification import VerifiedReport


def save_evidence(verified: VerifiedReport, folder: Path) -> dict[str, Path]:
    """Writes the bundle, its envelope alone for tools such as cosign, and the page. The proof is written first."""
    from foreseal.render import render_html  # the plotting library is slow to load

    files = {"bundle": folder / "bundle.json", "envelope": folder / "report.dsse.json", "page": folder / "report.html"}
    folder.mkdir(parents=True, exist_ok=True)
    files["bundle"].write_bytes(verified.bundle.model_dump_json().encode())
    files["envelope"].write_bytes(verified.bundle.envelope.model_dump_json().encode())
    files["page"].write_bytes(render_html(verified.report, verified.notes).encode())
    return files
