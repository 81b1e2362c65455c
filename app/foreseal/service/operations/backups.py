"""Backing up the embedded default, and putting a backup in its place."""

import tarfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from foreseal.schema.errors import Conflict, Damaged, Erased, Misconfigured
from foreseal.service.deployment import PSEUDONYM_KEY, Deployment
from foreseal.service.operations.archives import unpack, writing_archive
from foreseal.service.operations.checking import alterations, database_alterations, remnants
from foreseal.service.operations.recovery import Recovery, recover
from foreseal.service.operations.startup import existing_deployment
from foreseal.service.review.lost_unblindings import read_trace
from foreseal.settings import Settings
from foreseal.store.blob_check import is_sound
from foreseal.store.blobs import object_name
from foreseal.store.database import DATABASE_FILE, IN_USE_FILE
from foreseal.store.durable import sync
from foreseal.store.keys import KEYS_FOLDER
from foreseal.store.locks import lock_alone
from foreseal.store.objects import STORAGE_FOLDER, Objects
from foreseal.store.scratch import scratch_folder
from foreseal.store.storage_owner import MARKER, storage_owner


@dataclass(frozen=True)
class Backup:
    entries: int
    faults: list[str]
    """What was damaged in the deployment, and so is in the archive."""


class _ErasedMeanwhile(Exception):
    """The copy of the database holds a key that has been destroyed since."""


def back_up(deployment: Deployment, archive: Path, passphrase: bytes | None = None) -> Backup:
    """Damage does not stop it, since the rest is worth keeping. Mounted keys are left out: their owner keeps them."""
    home = _embedded(deployment.settings)
    if archive.exists():
        raise Conflict(f"{archive} exists. A backup never overwrites a file.")
    while True:
        with suppress(_ErasedMeanwhile), writing_archive(archive, passphrase) as tar:
            entries = _fill(tar, deployment, home)
            return Backup(entries, list(alterations(deployment)))


def restore(settings: Settings, archive: Path, passphrase: bytes | None = None) -> tuple[Recovery, list[str]]:
    """Returns what was brought back and what is damaged. The database is replaced last, so a failure can be retried."""
    home = _embedded(settings).resolve()
    with _alone_in(home), scratch_folder(home) as unpacked:
        unpack(archive, unpacked, passphrase)
        settings = settings.model_copy(update={"data_dir": home})
        owner, staged = storage_owner(Objects(settings)), settings.model_copy(update={"data_dir": unpacked})
        with existing_deployment(staged) as backup:
            if owner not in (None, backup.id):
                raise Conflict(f"{home} holds {owner}, but the backup is of {backup.id}.")
            if owner is None and (home / DATABASE_FILE).exists():
                raise Conflict(f"{home} has a database but not its storage. Restore into an empty folder.")
        _move_in(unpacked, home, KEYS_FOLDER)
        in_place = {
            "storage_url": (home / STORAGE_FOLDER).as_uri(),
            "keys_dir": settings.keys_dir or home / KEYS_FOLDER,
        }
        _move_in(unpacked, home, STORAGE_FOLDER)
        with existing_deployment(staged.model_copy(update=in_place)) as deployment:
            _mend_storage(deployment, unpacked, home)
            # An altered row could be a retraction, so the custodians must then check as they would on a new disk.
            altered = any(database_alterations(deployment))
            recovery = recover(deployment, storage_kept=True, losses_unknown=altered or owner is None)
            faults = [*alterations(deployment), *remnants(deployment)]
            deployment.database.flush_deleted()
        for replaced in home.glob(f"{DATABASE_FILE}-*"):  # the write-ahead log must not be applied to another file
            replaced.unlink()
        (unpacked / DATABASE_FILE).replace(home / DATABASE_FILE)
        sync(home)
    return recovery, faults


def _embedded(settings: Settings) -> Path:
    if settings.database_url or settings.storage_url:
        raise Misconfigured("This is for the embedded default. Use PostgreSQL's and your storage's own tools.")
    return settings.data_dir


def _fill(tar: tarfile.TarFile, deployment: Deployment, home: Path) -> int:
    """Returns the size of the log in the copy."""
    with scratch_folder(home) as scratch:
        entries, keyed = deployment.database.copy_to(scratch / DATABASE_FILE)
        tar.add(scratch / DATABASE_FILE, DATABASE_FILE)
    if deployment.settings.keys_dir is None:
        tar.add(home / KEYS_FOLDER, KEYS_FOLDER)
    markers = deployment.markers.names()
    for name in (MARKER, *markers):
        _add_object(tar, home, name)
    for blob in sorted(keyed - {PSEUDONYM_KEY}):
        if not _add_object(tar, home, object_name(blob)) and _was_erased(deployment, blob):
            raise _ErasedMeanwhile
    for blob in sorted(set(_patients_blobs(deployment, markers)) - keyed):
        _add_object(tar, home, object_name(blob))
    return entries


def _patients_blobs(deployment: Deployment, markers: list[str]) -> Iterator[str]:
    """Those of lost unblindings are known only from their markers."""
    for name in markers:
        with suppress(Damaged):
            yield read_trace(deployment, name).patients_blob


def _add_object(tar: tarfile.TarFile, home: Path, name: str) -> bool:
    """Returns whether it was there."""
    try:
        file = (home / STORAGE_FOLDER / name).open("rb")
    except FileNotFoundError:
        return False
    with file:
        tar.addfile(tar.gettarinfo(arcname=f"{STORAGE_FOLDER}/{name}", fileobj=file), file)
    return True


def _was_erased(deployment: Deployment, blob: str) -> bool:
    try:
        with suppress(Damaged):
            deployment.blobs.key(blob)
    except Erased:
        return True
    return False


@contextmanager
def _alone_in(home: Path) -> Iterator[None]:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = lock_alone(home / IN_USE_FILE)
    if lock is None:
        raise Conflict(f"A server or a command is using {home}. Stop it first.")
    with lock:
        yield


def _move_in(unpacked: Path, home: Path, folder: str) -> None:
    """Moves in what is missing. Of a blob that is on both sides, both copies stay until they have been compared."""
    for source in sorted(filter(Path.is_file, unpacked.glob(f"{folder}/**/*"))):
        target = home / source.relative_to(unpacked)
        if folder == KEYS_FOLDER or not target.exists():  # the backup's keys are known to be sound by now
            target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            source.replace(target)
    for parent in home.glob(f"{folder}/**/"):
        sync(parent)


def _mend_storage(deployment: Deployment, unpacked: Path, home: Path) -> None:
    """Takes the backup's copy of each blob that is damaged here, and of each marker that cannot be read."""
    for source in filter(Path.is_file, (unpacked / STORAGE_FOLDER).glob("*/*")):
        name = source.relative_to(unpacked / STORAGE_FOLDER).as_posix()
        is_blob = name == object_name(source.name)
        if not (is_sound(deployment.blobs, source.name) if is_blob else any(_patients_blobs(deployment, [name]))):
            sync(source.replace(home / STORAGE_FOLDER / name).parent)
