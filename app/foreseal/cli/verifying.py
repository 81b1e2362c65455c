"""Commands for whoever checks the evidence: pin, verify, render and audit."""

import json
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from foreseal.attest.bundle import verify_bundle
from foreseal.attest.keys import key_id, public_pem
from foreseal.attest.verification import Step, Verification, read_bundle
from foreseal.cli import terminal
from foreseal.cli.outcome import NOT_AUTHENTIC, exit_code
from foreseal.cli.session import AsJson, ExistingFile, Session, Url, connected, key_option
from foreseal.cli.summaries import print_verdict, verdict_json
from foreseal.client import Client
from foreseal.client.pinning import load_keys
from foreseal.client.protocol import DEFAULT_URL
from foreseal.schema.errors import Conflict, Invalid, NotAuthentic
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
    from foreseal.render import render_html, render_pdf  # the plotting library is slow to load

    out = out or bundle.with_suffix(".html")
    if out.suffix.lower() not in (".html", ".pdf") or out.resolve() == bundle.resolve():
        raise typer.BadParameter("name a .html or .pdf file other than the bundle", param_hint="--out")
    verified = verify_files(bundle, keys).require()
    content = (verified.report, verified.notes)
    out.write_bytes(render_pdf(*content) if out.suffix.lower() == ".pdf" else render_html(*content).encode())
    terminal.answer(f"Wrote {out}", {"file": out}, as_json=as_json)


@commands.command()
def pin(
    file: Annotated[Path, typer.Argument(dir_okay=False)] = Path("foreseal.pem"),
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Save the server's public keys, to verify its reports from now on. Keys once pinned are never replaced."""
    with Client(url, keys=[]) as client:
        offered = client.offered_keys()
    if not file.exists():
        file.write_bytes("".join(map(public_pem, offered)).encode())
    elif new := [key_id(key) for key in offered if key not in load_keys(file)]:
        raise Conflict(
            f"the server offers a key that {file} does not hold: {', '.join(new)}. "
            "If its operator confirms that key, pin to a new file"
        )
    ids = [key_id(key) for key in offered]
    advice = f"Confirm with the server's operator, then set FORESEAL_KEY={file.absolute()}"
    message = "\n".join([*(f"Pinned {keyid}" for keyid in ids), advice])
    terminal.answer(message, {"file": file, "keys": ids}, as_json=as_json)


@commands.command()
@connected
def audit(
    session: Session,
    since: Annotated[
        Path | None,
        typer.Argument(exists=True, dir_okay=False, help="A checkpoint saved earlier, or a receipt or a bundle."),
    ] = None,
    save: Annotated[Path | None, typer.Option(dir_okay=False, help="Where to keep today's checkpoint.")] = None,
) -> None:
    """Replay the whole log, and check that it extends a checkpoint saved earlier."""
    with session.bars.working("Auditing"):
        found = session.client.audit(_read_checkpoint(since) if since else None)
    if save:
        draft = save.with_name(save.name + ".new")  # it may replace `since`, which a full disk must not destroy
        draft.write_bytes(found.checkpoint.encode())
        draft.replace(save)
    head, replay = found.head, found.replay
    lines = [
        *(f"{count:>9,}  {kind}" for kind, count in sorted(replay.entries.items())),
        *(f"Unblinded, with no report yet: {evaluation}" for evaluation in replay.unreported),
        f"The {head.size:,} entries of {head.origin} make its signed checkpoint and keep the protocol's order.",
        f"The log extends {since}." if since else "No earlier checkpoint was given, so a rewritten log would not show.",
    ]
    result = {"origin": head.origin, "size": head.size, "checkpoint": found.checkpoint, "extends": since}
    session.done("\n".join(lines), **result, **vars(replay))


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


def _unwrapped(path: Path) -> object:
    """A file's JSON, or the receipt inside it if it is a whole plan reply."""
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return None
    return content.get("receipt", content) if isinstance(content, dict) else None


def _read_receipt(path: Path) -> Receipt:
    try:
        return Receipt.model_validate(_unwrapped(path))
    except ValidationError:
        raise Invalid(f"{path} is neither a receipt nor the reply to a plan's registration") from None


def _read_checkpoint(path: Path) -> str:
    holder = _unwrapped(path)
    if isinstance(holder, dict):
        return str(holder.get("checkpoint"))
    return path.read_text(encoding="utf-8", errors="replace")
