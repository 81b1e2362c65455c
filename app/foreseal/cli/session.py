"""What every command that talks to a server shares: its options, its client and its way of answering."""

import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Concatenate, Literal, ParamSpec

import typer
import yaml
from pydantic import BaseModel

from foreseal.cli import terminal
from foreseal.client import Client, load_standard
from foreseal.client.connection import DEFAULT_URL
from foreseal.client.transport import TokenFile

P = ParamSpec("P")

_PANEL = "Connection"
Url = Annotated[str, typer.Option(envvar="FORESEAL_URL", help="The server.", rich_help_panel=_PANEL)]
AsJson = Annotated[bool, typer.Option("--json", help="Write the result as JSON.")]
ExistingFile = Annotated[Path, typer.Argument(exists=True, dir_okay=False)]
Reason = Annotated[str, typer.Option(help="Why. It is kept on record.")]
InProject = Annotated[str | None, typer.Option("--project", help="Only this project's, by its id or as 'default'.")]
OfOwner = Annotated[str | None, typer.Option("--owner", help="Only this principal's.")]
InState = Annotated[str | None, typer.Option("--state", help="Only those in this state.")]
Order = Annotated[Literal["oldest", "newest"], typer.Option(help="Which come first.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


StandardFile = Annotated[
    Path | None,
    typer.Option("--standard", exists=True, dir_okay=False, help="Your own standard, in YAML, besides the baseline."),
]


def key_option(panel: str | None = None) -> Any:
    text = "A PEM file of pinned public keys. May be repeated."
    return typer.Option("--key", envvar="FORESEAL_KEY", exists=True, dir_okay=False, help=text, rich_help_panel=panel)


@dataclass(frozen=True)
class Session:
    client: Client
    bars: terminal.Bars
    as_json: bool

    def use_standard(self, standard: Path | None) -> None:
        """From here on, reports and previews are judged by the standard in that file."""
        self.client.standard = load_standard(standard) if standard else None

    def show(self, record: BaseModel, *fields: str) -> None:
        """All of a record as JSON; for a person, the named fields, or all if none is named."""
        if self.as_json:
            terminal.print_json(record)
        else:
            shown = record.model_dump(mode="json", include=set(fields) or None)
            terminal.line(terminal.out, yaml.safe_dump(shown, sort_keys=False, allow_unicode=True).rstrip())

    def tabulate(self, records: Iterable[BaseModel], *fields: str) -> None:
        if self.as_json:
            terminal.print_json(list(records))
        else:
            rows = ([_cell(record, field) for field in fields] for record in records)
            terminal.print_table(terminal.listing, [field.rpartition(".")[2] for field in fields], rows)

    def done(self, message: str, **result: object) -> None:
        terminal.answer(message, result, as_json=self.as_json)


def _cell(record: BaseModel, field: str) -> object:
    value: object = functools.reduce(getattr, field.split("."), record)
    return ", ".join(value) if isinstance(value, list) else "" if value is None else value


def _open_session(
    *,
    url: Url = DEFAULT_URL,
    token_file: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            help="A file that holds your token. Or set FORESEAL_TOKEN or FORESEAL_TOKEN_FILE.",
            rich_help_panel=_PANEL,
        ),
    ] = None,
    keys: Annotated[list[Path] | None, key_option(_PANEL)] = None,
    as_json: AsJson = False,
) -> Session:
    bars = terminal.Bars()
    auth = TokenFile(token_file) if token_file else None
    return Session(Client(url, auth=auth, keys=keys or [], progress=bars.advance), bars, as_json)


def connected(command: Callable[Concatenate[Session, P], None]) -> Callable[..., None]:
    """Gives a command the options of `_open_session`, and the session that they open as its first argument."""
    own = list(inspect.signature(command).parameters.values())[1:]
    shared = inspect.signature(_open_session).parameters

    @functools.wraps(command)
    def with_session(*arguments: Any, **options: Any) -> None:
        session = _open_session(**{name: options.pop(name) for name in shared})
        with session.client:
            command(session, *arguments, **options)

    with_session.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    with_session.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *shared.values())}
    return with_session


def confirm(question: str) -> None:
    """Returns only on a yes. No answer, as in a pipeline, is a no."""
    terminal.aside.print(terminal.plain(f"{question} [y/N] "), end="")
    try:
        answer = input()
    except EOFError:
        answer = ""
        terminal.line(terminal.aside, "\nThere is nobody to answer. Give --yes to go ahead without asking.")
    if answer.strip().lower() not in ("y", "yes"):
        raise typer.Abort
