"""Commands that hold a running server to account: pin, approved and audit."""

from pathlib import Path
from typing import Annotated

import typer

from foreseal.attest.keys import key_id, public_pem
from foreseal.cli import terminal
from foreseal.cli.outcome import APPROVED, NOT_APPROVED
from foreseal.cli.session import AsJson, InProject, Session, StandardFile, Url, connected
from foreseal.cli.summaries import print_shortfalls, print_verdict, verdict_json
from foreseal.cli.verifying import read_receipt_json
from foreseal.client import Client
from foreseal.client.connection import DEFAULT_URL
from foreseal.client.pinning import load_keys
from foreseal.integrations.evidence import replace_file
from foreseal.schema.errors import Conflict

commands = typer.Typer()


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
def approved(
    session: Session,
    model_sha256: Annotated[str, typer.Option(metavar="HEX", help="The SHA-256 of the model's file, or its identity.")],
    project: InProject = None,
    standard: StandardFile = None,
) -> None:
    """Ask whether a model is approved now, and verify the answer. This is the check to run at deployment.

    Exit 0: some report approves it. Exit 3: none does.
    """
    session.use_standard(standard)
    with session.bars.working("Checking the model's record"):
        reports = session.client.reports_on(model_sha256, project)
    approving = next((each for each in reports if each.approved), None)
    if session.as_json:
        evaluation = None if approving is None else approving.statement.evaluation
        terminal.print_json(
            {"approved": approving is not None, "evaluation": evaluation, "reports": [*map(verdict_json, reports)]}
        )
    elif approving is not None:
        print_verdict(terminal.out, approving)
        terminal.line(terminal.out, f"\nThe model is approved by {approving.statement.evaluation}.")
    else:
        for each in reports:
            terminal.line(terminal.out, f"{each.statement.evaluation}: {each.statement.plan.title}")
            print_shortfalls(terminal.out, each.shortfalls)
        terminal.line(
            terminal.out, "The model is not approved." + ("" if reports else " It has no report on this server.")
        )
    raise typer.Exit(NOT_APPROVED if approving is None else APPROVED)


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
        replace_file(save, found.checkpoint)
    head, replay = found.head, found.replay
    lines = [
        *(f"{count:>9,}  {kind}" for kind, count in sorted(replay.entries.items())),
        *(f"Unblinded, with no report yet: {evaluation}" for evaluation in replay.unreported),
        f"The {head.size:,} entries of {head.origin} make its signed checkpoint and keep the protocol's order.",
        f"The log extends {since}." if since else "No earlier checkpoint was given, so a rewritten log would not show.",
    ]
    result = {"origin": head.origin, "size": head.size, "checkpoint": found.checkpoint, "extends": since}
    session.done("\n".join(lines), **result, **vars(replay))


def _read_checkpoint(path: Path) -> str:
    holder = read_receipt_json(path)
    if isinstance(holder, dict):
        return str(holder.get("checkpoint"))
    return path.read_text(encoding="utf-8", errors="replace")
