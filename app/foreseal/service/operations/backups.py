"""Backups of the embedded default. An archive is a tar file, laid out like the data folder."""

import shutil
import sqlite3
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from foreseal.schema.errors import Conflict, Damaged, Misconfigured
from foreseal.service.deployment import PSEUDONYM_KEY, Deployment
from foreseal.service.operations.checking import alterations
from foreseal.service.operations.recovery import log_restore
from foreseal.service.operations.startup import existing_deployment
from foreseal.service.review.lost_unblindings import read_trace
from foreseal.settings import Settings
from foreseal.store import unblinding_markers
from foreseal.store.blobs import object_name
from foreseal.store.database import DATABASE_FILE, IN_USE_FILE
from foreseal.store.durable import sync
from foreseal.store.keys import KEYS_FOLDER
from foreseal.store.locks import lock_alone
from foreseal.store.objects import STORAGE_FOLDER, Objects
from foreseal.store.storage_owner import MARKER, storage_owner


def back_up(deployment: Deployment, archive: Path) -> int:
    """Returns the size of the log that it holds. Mounted keys are left out: they are their owner's to keep."""
    home = _embedded(deployment.settings)
    if archive.exists():
        raise Conflict(f"{archive} exists. A backup never overwrites a file.")
    with tempfile.TemporaryDirectory(prefix=".backup-", dir=archive.parent) as scratch:
        snapshot, draft = Path(scratch, DATABASE_FILE), Path(scratch, "archive")
        entries, blobs = _snapshot(deployment, snapshot)
        markers = deployment.objects.names(unblinding_markers.FOLDER)
        traced = {read_trace(deployment, name).patients_blob for name in markers}  # some the snapshot may not know
        objects = [MARKER, *markers, *map(object_name, sorted({*blobs, *traced}))]
        draft.touch(mode=0o600)
        with tarfile.open(draft, "w", dereference=True) as tar:
            tar.add(snapshot, DATABASE_FILE)
            if deployment.settings.keys_dir is None:
                tar.add(home / KEYS_FOLDER, KEYS_FOLDER)
            for name in objects:
                _add_object(tar, home, name)
        sync(draft)
        draft.rename(archive)
    sync(archive.parent)
    return entries


def restore(settings: Settings, archive: Path) -> tuple[int, Path | None]:
    """Returns how many unblindings are known to be forgotten, and where the replaced database went.

    The restore is logged even if none is known to be: the record of some may have been lost with the disk.
    """
    home = _embedded(settings)
    with _alone_in(home), tempfile.TemporaryDirectory(prefix=".restore-", dir=home) as scratch:
        unpacked = Path(scratch)
        _unpack(archive, unpacked)
        with existing_deployment(settings.model_copy(update={"data_dir": unpacked})) as deployment:
            if (owner := storage_owner(Objects(settings))) not in (None, deployment.id):
                raise Conflict(f"{home} holds {owner}, but the backup is of {deployment.id}.")
            if (markers := home / STORAGE_FOLDER / unblinding_markers.FOLDER).exists():
                shutil.copytree(markers, unpacked / STORAGE_FOLDER / unblinding_markers.FOLDER, dirs_exist_ok=True)
            lost = log_restore(deployment, losses_unknown=owner is None)
            if fault := next(alterations(deployment), None):
                raise Damaged(f"The backup is not sound, and nothing was restored. {fault}")
        for folder in (KEYS_FOLDER, STORAGE_FOLDER):
            _move_in(unpacked, home, folder)
        set_aside = _set_aside(home)
        (unpacked / DATABASE_FILE).rename(home / DATABASE_FILE)
        sync(home)
    return lost, set_aside


def _embedded(settings: Settings) -> Path:
    if settings.database_url or settings.storage_url:
        raise Misconfigured("This is for the embedded default. Use PostgreSQL's and your storage's own tools.")
    return settings.data_dir


def _snapshot(deployment: Deployment, path: Path) -> tuple[int, list[str]]:
    deployment.database.copy_to(path)
    with closing(sqlite3.connect(path)) as copy:
        (entries,) = copy.execute("SELECT count(*) FROM log_entries").fetchone()
        return entries, [blob for (blob,) in copy.execute("SELECT blob FROM blob_keys") if blob != PSEUDONYM_KEY]


def _add_object(tar: tarfile.TarFile, home: Path, name: str) -> None:
    try:
        tar.add(home / STORAGE_FOLDER / name, f"{STORAGE_FOLDER}/{name}")
    except FileNotFoundError:
        raise Damaged(f"{name} is gone. If it was erased just now, back up again; else run 'foreseal check'.") from None


@contextmanager
def _alone_in(home: Path) -> Iterator[None]:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = lock_alone(home / IN_USE_FILE)
    if lock is None:
        raise Conflict(f"A server or a command is using {home}. Stop it first.")
    with lock:
        yield


def _unpack(archive: Path, folder: Path) -> None:
    try:
        with tarfile.open(archive) as tar:
            tar.extractall(folder, filter="data")
        with closing(sqlite3.connect(folder / DATABASE_FILE)) as database:
            database.execute("SELECT count(*) FROM log_entries")
    except (tarfile.TarError, sqlite3.DatabaseError, EOFError):
        raise Damaged(f"{archive} is not a whole backup of Foreseal.") from None
    (folder / DATABASE_FILE).chmod(0o600)


def _move_in(unpacked: Path, home: Path, folder: str) -> None:
    """Deletes nothing that is there: later markers must outlive the restore."""
    for source in sorted(unpacked.glob(f"{folder}/**/*")):
        target = home / source.relative_to(unpacked)
        if source.is_file():
            target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            sync(source)
            source.replace(target)
    for parent in home.glob(f"{folder}/**/"):
        sync(parent)


def _set_aside(home: Path) -> Path | None:
    files = sorted(home.glob(f"{DATABASE_FILE}*"))  # the database, then its write-ahead log
    if not files:
        return None
    folder = Path(tempfile.mkdtemp(prefix=f"replaced-{datetime.now(UTC):%Y%m%d-}", dir=home))
    for file in files:
        file.rename(folder / file.name)
    return folder
