"""How a command that has a verified report ends: its files, its summary and its exit code."""

from pathlib import Path
from typing import Annotated, NoReturn

import typer

from foreseal.attest.verification import VerifiedReport
from foreseal.cli import terminal
from foreseal.cli.session import Session
from foreseal.cli.summaries import print_verdict, verdict_json
from foreseal.client.transport import segment
from foreseal.integrations.evidence import save_evidence

APPROVED, NOT_AUTHENTIC, NOT_APPROVED, NEEDS_NEWER, GO_ON = 0, 1, 3, 4, 5

OutFolder = Annotated[
    Path | None,
    typer.Option(file_okay=False, help="Where to save the bundle and the report.", show_default="reports/EVALUATION"),
]


def exit_code(verified: VerifiedReport) -> int:
    return APPROVED if verified.approved else NOT_APPROVED


def conclude(session: Session, verified: VerifiedReport, out: Path | None, **more: object) -> NoReturn:
    with session.bars.working("Drawing the report"):
        files = save_evidence(verified, out or Path("reports", segment(verified.statement.evaluation)))
    if session.as_json:
        terminal.print_json(verdict_json(verified) | {"files": files} | more)
    else:
        print_verdict(terminal.out, verified)
        terminal.line(terminal.out)
        for name, value in ({"evaluation": verified.statement.evaluation} | files | more).items():
            terminal.line(terminal.out, f"{name.capitalize()}: {value}")
    raise typer.Exit(GO_ON if verified.verdict == "continue" else exit_code(verified))
