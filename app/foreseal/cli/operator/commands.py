"""Commands for whoever runs a deployment. The server is imported only when one of them runs."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from foreseal.cli import terminal

if TYPE_CHECKING:
    from foreseal.service.deployment import Deployment
    from foreseal.settings import Settings
    from foreseal.store.keys import Kind

commands = typer.Typer()


class Which(StrEnum):
    SIGNING = "signing"
    WRAPPING = "wrapping"
    BOTH = "both"


DataDir = Annotated[Path, typer.Option(envvar="FORESEAL_DATA_DIR", help="Holds the database, keys and blobs.")]
WhichKeys = Annotated[Which, typer.Option("--key", help="Which key.")]

_DATA_DIR = Path("foreseal-data")


@commands.command()
def serve(
    data_dir: DataDir = _DATA_DIR,
    host: Annotated[str, typer.Option(help="Put TLS in front of any address but loopback.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    worker: Annotated[bool, typer.Option(help="Run evaluations here, or leave them to 'foreseal worker'.")] = True,
) -> None:
    """Serve the API and run evaluations."""
    with _running(data_dir, worker=worker) as deployment:
        from foreseal.api import server

        server.serve(deployment, host, port)


@commands.command()
def worker(data_dir: DataDir = _DATA_DIR) -> None:
    """Run evaluations, without serving the API."""
    with _running(data_dir, worker=True) as deployment:
        deployment.stopping.wait()


@commands.command()
def migrate(
    data_dir: DataDir = _DATA_DIR,
    runtime_role: Annotated[str | None, typer.Option(help="The PostgreSQL role that servers will connect as.")] = None,
) -> None:
    """Create or update the database's schema, as its owner."""
    from foreseal.store import migrations
    from foreseal.store.database import Database, database_url

    with _configured(data_dir) as settings, closing(Database(database_url(settings))) as database:
        migrations.migrate(database, runtime_role)
    _say("The schema is current.")


@commands.command()
def create_keys(folder: Path, which: WhichKeys = Which.BOTH) -> None:
    """Add new keys to a folder that will be mounted as FORESEAL_KEYS_DIR."""
    for kind in _kinds(which):
        _say(kind.create(folder))


@commands.command()
def rotate_keys(data_dir: DataDir = _DATA_DIR, which: WhichKeys = Which.BOTH) -> None:
    """Put new keys in force, and log it. Servers may keep running."""
    from foreseal.service.operations import rotation

    with _opened(data_dir) as deployment:
        retired = rotation.rotate_keys(deployment, _kinds(which))
    _say("The new keys are in force. Only older backups still need these, so move them away:", *retired)
    if which != Which.WRAPPING:
        _say("Whoever verifies reports must add the new public key, from /v1/keys, to those that they pin.")


@commands.command()
def recover_admin(data_dir: DataDir = _DATA_DIR) -> None:
    """Create a new admin, log it, and print its token."""
    from foreseal.service.operations import recovery

    with _opened(data_dir) as deployment:
        _say(recovery.recover_admin(deployment))


@commands.command()
def backup(archive: Path, data_dir: DataDir = _DATA_DIR) -> None:
    """Write the embedded database, blobs and keys to one new file. The server may keep running."""
    from foreseal.service.operations import backups

    with _opened(data_dir) as deployment:
        entries = backups.back_up(deployment, archive)
    _say(f"{archive} holds the log's first {entries:,} entries. Guard it as you would the patients' data.")


@commands.command()
def restore(archive: Path, data_dir: DataDir = _DATA_DIR) -> None:
    """Put a backup in place, and log the restore. Stop the server first."""
    from foreseal.service.operations import backups

    with _configured(data_dir) as settings:
        lost, set_aside = backups.restore(settings, archive)
    _say_restored(lost)
    if set_aside:
        _say(f"The database that was replaced is in {set_aside}. Delete it once you are sure.")


@commands.command()
def log_restore(data_dir: DataDir = _DATA_DIR) -> None:
    """Log that the database was put back to an older copy, so that servers start again."""
    from foreseal.service.operations import recovery

    with _opened(data_dir) as deployment:
        _say_restored(recovery.log_restore(deployment))


@commands.command()
def check(data_dir: DataDir = _DATA_DIR) -> None:
    """Recompute the log's tree and every stored digest. Exits 1, naming each, if anything was altered."""
    from foreseal.service.operations.checking import alterations

    with _opened(data_dir) as deployment:
        entries, found = deployment.log.size(), 0
        for alteration in alterations(deployment):
            _say(alteration)
            found += 1
    _say(f"Faults found: {found:,}." if found else f"Nothing was altered: {entries:,} entries, their rows and blobs.")
    raise typer.Exit(1 if found else 0)


@contextmanager
def _configured(data_dir: Path) -> Iterator["Settings"]:
    from foreseal.cli.operator.configuration import explained, read_settings

    with explained():
        yield read_settings(data_dir)


@contextmanager
def _opened(data_dir: Path) -> Iterator["Deployment"]:
    from foreseal.service.operations.startup import existing_deployment

    with _configured(data_dir) as settings, existing_deployment(settings) as deployment:
        yield deployment


@contextmanager
def _running(data_dir: Path, *, worker: bool) -> Iterator["Deployment"]:
    from foreseal.service.jobs.children import Children
    from foreseal.service.logs import start_logging

    with _configured(data_dir) as settings, ExitStack() as stack:
        start_logging()
        # First, so that the child loads its libraries while this process loads its own.
        children = stack.enter_context(closing(Children(settings.limits))) if worker else None

        from foreseal.service.jobs.worker import working
        from foreseal.service.operations.lifetime import running

        deployment = stack.enter_context(running(settings))
        if children:
            stack.enter_context(working(deployment, children))
        yield deployment


def _kinds(which: Which) -> list["Kind[Any]"]:
    from foreseal.store.keys import SIGNING, WRAPPING

    kinds: list[Kind[Any]] = [SIGNING, WRAPPING]
    return [kind for kind in kinds if which in (kind.name, Which.BOTH)]


def _say(*lines: object) -> None:
    for line in lines:
        terminal.line(terminal.out, line)


def _say_restored(lost: int) -> None:
    _say(
        f"The restore is logged, and every later report will show it. Unblindings known to be forgotten: {lost:,}.",
        "Erasures, revocations and key rotations made since that copy are undone too: make them again.",
    )
