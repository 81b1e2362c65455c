"""Commands that check a bundle with no server: verify and render."""

import json
import re
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from foreseal.attest.bundle import verify_bundle
from foreseal.attest.verification import Step, Verification, read_bundle
from foreseal.cli import terminal
from foreseal.cli.outcome import NEEDS_NEWER, NOT_AUTHENTIC, exit_code
from foreseal.cli.session import AsJson, ExistingFile, StandardFile, key_option
from foreseal.cli.summaries import print_verdict, verdict_json
from foreseal.client import load_standard
from foreseal.client.pinning import load_keys
from foreseal.schema.errors import Invalid, NotAuthentic
from foreseal.schema.log import Receipt

commands = typer.Typer()

Keys = Annotated[list[Path], key_option()]
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def _age(text: str) -> timedelta:
    found = re.fullmatch(r"([0-9]{1,8})([smhd]?)", text.strip())
    if found is None:
        raise typer.BadParameter("write it as 90s, 30m, 24h or 7d")
    return timedelta(seconds=int(found[1]) * _SECONDS[found[2] or "s"])


@commands.command()
def verify(
    bundle: ExistingFile,
    keys: Keys,
    model_sha256: Annotated[str | None, typer.Option(metavar="HEX", help="The model file it must be about.")] = None,
    receipt: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="The plan's receipt, or the reply that holds it.")
    ] = None,
    standard: StandardFile = None,
    max_age: Annotated[
        timedelta | None,
        typer.Option(parser=_age, metavar="AGE", help="How old the model's record may be, such as 24h or 7d."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Verify a bundle, with no server.

    Exit 0: approved. Exit 3: authentic, with a shortfall. Exit 4: from a newer Foreseal. Exit 1: not authentic.
    """
    verification = verify_files(
        bundle, keys, model_sha256=model_sha256, receipt=receipt, standard=standard, max_age=max_age
    )
    verified = verification.verified
    if as_json:
        verdict = {"verdict": None, "approved": False} if verified is None else verdict_json(verified)
        terminal.print_json(
            {
                "authentic": verified is not None,
                "needs_newer": verification.needs_newer,
                **verdict,
                "steps": verification.steps,
            }
        )
    else:
        _print_verification(verification)
    raise typer.Exit(
        exit_code(verified) if verified is not None else NEEDS_NEWER if verification.needs_newer else NOT_AUTHENTIC
    )


@commands.command()
def render(
    bundle: ExistingFile,
    keys: Keys,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="A .html or .pdf file.", show_default="BUNDLE.html")
    ] = None,
    standard: StandardFile = None,
    as_json: AsJson = False,
) -> None:
    """Verify a bundle and draw its report as HTML or PDF, with no server."""
    from foreseal.render import render_html, render_pdf  # verify needs none of it

    out = out or bundle.with_suffix(".html")
    if out.suffix.lower() not in (".html", ".pdf") or out.resolve() == bundle.resolve():
        raise typer.BadParameter("name a .html or .pdf file other than the bundle", param_hint="--out")
    verified = verify_files(bundle, keys, standard=standard).require()
    content = (verified.statement, verified.notes, verified.judgement)
    out.write_bytes(render_pdf(*content) if out.suffix.lower() == ".pdf" else render_html(*content).encode())
    terminal.answer(f"Wrote {out}", {"file": out}, as_json=as_json)


def verify_files(
    bundle: Path,
    keys: list[Path],
    *,
    model_sha256: str | None = None,
    receipt: Path | None = None,
    standard: Path | None = None,
    max_age: timedelta | None = None,
) -> Verification:
    pinned, held = load_keys(keys), _read_receipt(receipt) if receipt else None
    own = load_standard(standard) if standard else None
    try:
        found = verify_bundle(
            read_bundle(bundle.read_bytes()), pinned, model_sha256=model_sha256, receipt=held, max_age=max_age
        )
    except NotAuthentic as error:
        return Verification([Step(0, "format", "failed", str(error))], None)
    return found if found.verified is None else replace(found, verified=found.verified.under(own))


def print_steps(verification: Verification) -> None:
    rows = ([step.number, step.name, terminal.status(step.status), step.detail] for step in verification.steps)
    terminal.print_table(terminal.out, ["", "Step", "Status", "Finding"], rows)


def _print_verification(verification: Verification) -> None:
    print_steps(verification)
    if verification.needs_newer:
        terminal.line(
            terminal.out, terminal.plain("\nSoundly signed, but it needs a newer Foreseal to be judged.", "bold yellow")
        )
    elif verification.verified is None:
        terminal.line(terminal.out, terminal.plain("\nNot authentic. Rely on nothing in this bundle.", "bold red"))
    else:
        terminal.line(terminal.out, terminal.plain("\nAuthentic.\n", "bold"))
        print_verdict(terminal.out, verification.verified)


def read_receipt_json(path: Path) -> object:
    """A file's JSON, or the receipt inside it if it is a whole plan reply."""
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return None
    return content.get("receipt", content) if isinstance(content, dict) else None


def _read_receipt(path: Path) -> Receipt:
    try:
        return Receipt.model_validate(read_receipt_json(path))
    except ValidationError:
        raise Invalid(f"{path} is neither a receipt nor the reply to a plan's registration") from None
