"""Putting new keys in force, in one logged transaction."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from foreseal.attest.keys import public_pem
from foreseal.schema.log import EntryType
from foreseal.service.deployment import Deployment
from foreseal.store.keys import SIGNING, WRAPPING, Keys, Kind
from foreseal.store.log import OPERATOR, Writing
from foreseal.store.tables import BlobKey, KeyEpoch


def record_epoch(writing: Writing, type: EntryType, deployment: str) -> None:
    """Logs the keys that `writing` holds as those in force."""
    signing, wrapping = SIGNING.identify(writing.keys.signing), WRAPPING.identify(writing.keys.wrapping)
    pem = public_pem(writing.keys.signing.public_key())
    epoch = KeyEpoch(deployment=deployment, signing_pem=pem, signing_key=signing, wrapping_key=wrapping)
    writing.record(epoch, type, deployment, signing_key=signing, wrapping_key=wrapping)


def rotate_keys(deployment: Deployment, kinds: Collection[Kind[Any]]) -> list[Path]:
    """Returns the files of the keys that it retired."""
    keyring, database = deployment.keyring, deployment.database
    with deployment.log.writing(OPERATOR) as writing:
        used = {id for ids in database.rows(sa.select(KeyEpoch.signing_key, KeyEpoch.wrapping_key)) for id in ids}
        old = writing.keys
        writing.keys = replace(old, **{kind.name: keyring.unused(kind, used) for kind in kinds})
        if WRAPPING in kinds:
            _wrap_anew(writing, old)
        record_epoch(writing, "keys_rotated", deployment.id)
    database.flush_deleted()
    return [kind.load(keyring.folder)[kind.identify(getattr(old, kind.name))][0] for kind in kinds]


def _wrap_anew(writing: Writing, old: Keys) -> None:
    stored = writing.session.execute(sa.select(BlobKey.blob, BlobKey.wrapped))
    anew = [{"blob": blob, "wrapped": writing.keys.wrap(old.unwrap(wrapped))} for blob, wrapped in stored]
    writing.session.execute(sa.update(BlobKey), anew)
