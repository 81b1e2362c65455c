"""Commands for whoever runs a deployment. The server is imported only when one of them runs."""

import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from foreseal.cli import terminal
from foreseal.schema.errors import Misconfigured

if TYPE_CHECKING:
    from foreseal.service.deployment import Deployment
    from foreseal.service.operations.recovery import Recovery
    from foreseal.settings import Settings
    from foreseal.store.keys import Kind

commands = typer.Typer()


class Which(StrEnum):
    SIGNING = "signing"
    WRAPPING = "wrapping"
    BOTH = "both"


DataDir = Annotated[
    Path | None,
    typer.Option(envvar="FORESEAL_DATA_DIR", show_default="foreseal-data", help="Holds the database, keys and blobs."),
]
PassphraseFile = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, help="Holds the passphrase that the backup is encrypted with."),
]
WhichKeys = Annotated[Which, typer.Option("--key", help="Which key.")]


@commands.command()
def serve(
    data_dir: DataDir = None,
    host: Annotated[str, typer.Option(help="Put TLS in front of any address but loopback.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    worker: Annotated[bool, typer.Option(help="Run evaluations here, or leave them to 'foreseal worker'.")] = True,
) -> None:
    """Serve the API and run evaluations."""
    with _running(data_dir, worker=worker) as deployment:
        from foreseal.api import server

        server.serve(deployment, host, port)


@commands.command()
def worker(data_dir: DataDir = None) -> None:
    """Run evaluations, without serving the API."""
    with _running(data_dir, worker=True) as deployment:
        deployment.stopping.wait()


@commands.command()
def migrate(
    data_dir: DataDir = None,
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
def rotate_keys(data_dir: DataDir = None, which: WhichKeys = Which.BOTH) -> None:
    """Put new keys in force, and log it. Servers may keep running."""
    from foreseal.service.operations import rotation

    with _opened(data_dir) as deployment:
        retired = rotation.rotate_keys(deployment, _kinds(which))
    _say("The new keys are in force. Only older backups still need these, so move them away:", *retired)
    if which != Which.WRAPPING:
        _say("Whoever verifies reports must add the new public key, from /v1/keys, to those that they pin.")


@commands.command()
def recover_admin(data_dir: DataDir = None) -> None:
    """Create a new admin, log it, and print its token."""
    from foreseal.service.operations import recovery

    with _opened(data_dir) as deployment:
        _say(recovery.recover_admin(deployment))


@commands.command()
def backup(archive: Path, data_dir: DataDir = None, passphrase_file: PassphraseFile = None) -> None:
    """Write the embedded database, blobs and keys to one new file. The server may keep running.

    Exits 1, naming each, if anything in it is damaged. The file can be restored even so.
    """
    from foreseal.service.operations import backups

    with _tidy_on_sigterm(), _opened(data_dir) as deployment:
        made = backups.back_up(deployment, archive, _passphrase(passphrase_file))
    care = "Keep its passphrase apart from it." if passphrase_file else "Guard it as you would the patients' data."
    _say(f"{archive} holds the log's first {made.entries:,} entries. {care}")
    _exit_on(made.faults)


@commands.command()
def restore(archive: Path, data_dir: DataDir = None, passphrase_file: PassphraseFile = None) -> None:
    """Put a backup in place, bring back what was written since, and log the restore. Stop the server first.

    Exits 1, naming each, if anything is damaged. The rest is restored even so.
    """
    from foreseal.service.operations import backups

    with _tidy_on_sigterm(), _configured(data_dir) as settings:
        recovery, faults = backups.restore(settings, archive, _passphrase(passphrase_file))
    _say_restored(recovery)
    _exit_on(faults)


@commands.command()
def log_restore(data_dir: DataDir = None) -> None:
    """After the database was put back to an older copy: bring back what was written since, and log the restore."""
    from foreseal.service.operations.checking import remnants
    from foreseal.service.operations.recovery import recover

    with _opened(data_dir) as deployment:
        _say_restored(recover(deployment))
        _exit_on(remnants(deployment))


@commands.command()
def check(data_dir: DataDir = None) -> None:
    """Recompute the log's tree and every stored digest. Exits 1, naming each, if anything was altered."""
    from foreseal.service.operations.checking import alterations, remnants

    with _opened(data_dir) as deployment:
        entries = deployment.log.size()
        _exit_on(chain(alterations(deployment), remnants(deployment)))
    _say(f"Nothing was altered: {entries:,} entries, their rows and blobs.")


@contextmanager
def _tidy_on_sigterm() -> Iterator[None]:
    """Makes SIGTERM unwind the command as Ctrl-C does, so that its unfinished files are removed."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def _configured(data_dir: Path | None) -> Iterator["Settings"]:
    from foreseal.cli.operator.configuration import explained, read_settings

    with explained():
        yield read_settings(data_dir)


@contextmanager
def _opened(data_dir: Path | None) -> Iterator["Deployment"]:
    from foreseal.service.operations.startup import existing_deployment

    with _configured(data_dir) as settings, existing_deployment(settings) as deployment:
        yield deployment


@contextmanager
def _running(data_dir: Path | None, *, worker: bool) -> Iterator["Deployment"]:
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


def _passphrase(file: Path | None) -> bytes | None:
    if file is None:
        return None
    if len(passphrase := file.read_bytes().strip()) < 16:
        raise Misconfigured(f"{file} must hold a passphrase of 16 characters or more.")
    return passphrase


def _exit_on(faults: Iterable[str]) -> None:
    found = 0
    for fault in faults:
        _say(fault)
        found += 1
    if found:
        _say(f"Faults found: {found:,}.")
        raise typer.Exit(1)


def _say_restored(recovery: "Recovery") -> None:
    _say(f"The restore is logged. Entries brought back from storage: {recovery.replayed:,}.")
    if not recovery.losses_unknown:
        _say("Nothing was lost.")
        return
    _say(
        "Storage cannot show that nothing else was written.",
        f"Unblindings known to be lost: {recovery.lost_unblindings:,}.",
        "Make again any later erasure, revocation, retraction, withdrawal or key rotation.",
        "No report on an existing dataset is approved until its custodian runs 'foreseal dataset confirm'.",
    )
