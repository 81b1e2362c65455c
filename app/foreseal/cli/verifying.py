"""Commands that check a bundle with no server: verify and render."""

import json
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from foreseal.attest.bundle import verify_bundle
from foreseal.attest.verification import Step, Verification, read_bundle
from foreseal.cli import terminal
from foreseal.cli.outcome import NOT_AUTHENTIC, exit_code
from foreseal.cli.session import AsJson, ExistingFile, key_option
from foreseal.cli.summaries import print_verdict, verdict_json
from foreseal.client.pinning import load_keys
from foreseal.schema.errors import Invalid, NotAuthentic
from foreseal.schema.log import Receipt

commands = typer.Typer()

Keys = Annotated[list[Path], key_option()]


@commands.command()
def verify(
    bundle: ExistingFile,
    keys: Keys,
    model_sha256: Annotated[str | None, typer.Option(metavar="HEX", help="The model file it must be about.")] = None,
    receipt: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="The plan's receipt, or the reply that holds it.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Verify a bundle, with no server.

    Exit 0: authentic and met. Exit 3: authentic, with another verdict or a retraction. Exit 1: not authentic.
    """
    verification = verify_files(bundle, keys, model_sha256=model_sha256, receipt=receipt)
    verified = verification.verified
    if as_json:
        verdict = {"verdict": None} if verified is None else verdict_json(verified)
        terminal.print_json({"authentic": verified is not None, **verdict, "steps": verification.steps})
    else:
        _print_verification(verification)
    raise typer.Exit(NOT_AUTHENTIC if verified is None else exit_code(verified))


@commands.command()
def render(
    bundle: ExistingFile,
    keys: Keys,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="A .html or .pdf file.", show_default="BUNDLE.html")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Verify a bundle and draw its report as HTML or PDF, with no server."""
    from foreseal.render import render_html, render_pdf  # verify needs none of it

    out = out or bundle.with_suffix(".html")
    if out.suffix.lower() not in (".html", ".pdf") or out.resolve() == bundle.resolve():
        raise typer.BadParameter("name a .html or .pdf file other than the bundle", param_hint="--out")
    verified = verify_files(bundle, keys).require()
    content = (verified.report, verified.notes)
    out.write_bytes(render_pdf(*content) if out.suffix.lower() == ".pdf" else render_html(*content).encode())
    terminal.answer(f"Wrote {out}", {"file": out}, as_json=as_json)


def verify_files(
    bundle: Path, keys: list[Path], *, model_sha256: str | None = None, receipt: Path | None = None
) -> Verification:
    pinned, held = load_keys(keys), _read_receipt(receipt) if receipt else None
    try:
        return verify_bundle(read_bundle(bundle.read_bytes()), pinned, model_sha256=model_sha256, receipt=held)
    except NotAuthentic as error:
        return Verification([Step(0, "format", "failed", str(error))], None)


def print_steps(verification: Verification) -> None:
    rows = ([step.number, step.name, terminal.status(step.status), step.detail] for step in verification.steps)
    terminal.print_table(terminal.out, ["", "Step", "Status", "Finding"], rows)


def _print_verification(verification: Verification) -> None:
    print_steps(verification)
    if verification.verified is None:
        terminal.line(terminal.out, terminal.plain("\nNot authentic. Rely on nothing in this bundle.", "bold red"))
    else:
        terminal.line(terminal.out, terminal.plain("\nAuthentic.\n", "bold"))
        print_verdict(terminal.out, verification.verified)


def unwrapped(path: Path) -> object:
    """A file's JSON, or the receipt inside it if it is a whole plan reply."""
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return None
    return content.get("receipt", content) if isinstance(content, dict) else None


def _read_receipt(path: Path) -> Receipt:
    try:
        return Receipt.model_validate(unwrapped(path))
    except ValidationError:
        raise Invalid(f"{path} is neither a receipt nor the reply to a plan's registration") from None
