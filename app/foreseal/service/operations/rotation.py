"""Putting new keys in force, in one logged transaction."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from foreseal.attest.keys import public_pem
from foreseal.schema.access import OPERATOR
from foreseal.schema.log import EntryType
from foreseal.service.deployment import Deployment
from foreseal.store.keys import SIGNING, WRAPPING, Kind
from foreseal.store.log import Writing
from foreseal.store.tables import KeyEpoch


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
        used = {
            id for each in deployment.facts(OPERATOR).log.key_epochs() for id in (each.signing_key, each.wrapping_key)
        }
        old = writing.keys
        writing.keys = replace(old, **{kind.name: keyring.unused(kind, used) for kind in kinds})
        if WRAPPING in kinds:
            deployment.blobs.wrap_anew(writing.session, old, writing.keys)
        record_epoch(writing, "keys_rotated", deployment.id)
    database.flush_deleted()
    return [kind.load(keyring.folder)[kind.identify(getattr(old, kind.name))][0] for kind in kinds]
