"""Opening a deployment: founding it the first time, and refusing a state that would break a promise."""

import secrets
from pathlib import Path

import sqlalchemy as sa

from foreseal.attest.keys import public_pem
from foreseal.schema.errors import Misconfigured
from foreseal.service.deployment import Deployment
from foreseal.service.principals import new_token, record_principal
from foreseal.service.queue import JobQueue
from foreseal.settings import Settings
from foreseal.store.blobs import Blobs
from foreseal.store.database import Database, database_url
from foreseal.store.durable import create_secret
from foreseal.store.fence import lost_unblindings
from foreseal.store.ids import new_id
from foreseal.store.keys import Keys, create_missing_keys
from foreseal.store.log import SYSTEM, Log
from foreseal.store.migrations import migrate
from foreseal.store.objects import Objects
from foreseal.store.tables import BlobKey, KeyEpoch

PSEUDONYM_KEY = "pseudonyms"

_EPOCH = sa.select(KeyEpoch).order_by(KeyEpoch.entry.desc())


def open_deployment(settings: Settings) -> Deployment:
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    database = Database(database_url(settings))
    migrate(database)
    objects = Objects(settings)
    if lost := lost_unblindings(objects, database):
        raise Misconfigured(f"The database lacks {len(lost)} unblindings that storage records.")
    if database.first(_EPOCH) is None:
        _found(settings, database)
    epoch, keys = database.one(_EPOCH), Keys.load(_keys_dir(settings))
    if (keys.signing_id, keys.wrapping_id) != (epoch.signing_key, epoch.wrapping_key):
        raise Misconfigured(f"The keys in {_keys_dir(settings)} are not those that this deployment's log records.")
    blobs = Blobs(database, objects, keys)
    log = Log(database, _origin(epoch.deployment), keys)
    return Deployment(settings, database, objects, keys, blobs, log, JobQueue(database), blobs.key(PSEUDONYM_KEY))


def _keys_dir(settings: Settings) -> Path:
    return settings.keys_dir or settings.data_dir / "keys"


def _origin(deployment: str) -> str:
    return f"foreseal/{deployment}"


def _found(settings: Settings, database: Database) -> None:
    create_missing_keys(_keys_dir(settings))
    keys, token = Keys.load(_keys_dir(settings)), _first_token(settings)
    epoch = KeyEpoch(
        deployment=new_id("deployment"),
        signing_pem=public_pem(keys.signing.public_key()),
        signing_key=keys.signing_id,
        wrapping_key=keys.wrapping_id,
    )
    with Log(database, _origin(epoch.deployment), keys).writing(SYSTEM) as writing:
        if database.first(_EPOCH) is None:
            fingerprints = {"signing_key": epoch.signing_key, "wrapping_key": epoch.wrapping_key}
            writing.record(epoch, "deployment_created", epoch.deployment, **fingerprints)
            secret = keys.wrap(secrets.token_bytes(32))
            writing.session.add(BlobKey(blob=PSEUDONYM_KEY, scope=epoch.deployment, wrapped=secret))
            record_principal(writing, "principal_created", new_id("principal"), "admin", ["admin"], token)


def _first_token(settings: Settings) -> str:
    if settings.admin_token is not None:
        return settings.admin_token.get_secret_value()
    path = settings.data_dir / "admin.token"
    create_secret(path, f"{new_token()}\n".encode())
    return path.read_text().strip()
