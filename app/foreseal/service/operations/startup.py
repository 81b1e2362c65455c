"""Opening a deployment: founding it the first time, and refusing a state that would break a promise."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from foreseal.schema.access import SYSTEM
from foreseal.schema.errors import Misconfigured
from foreseal.service.deployment import PSEUDONYM_KEY, Deployment
from foreseal.service.operations.rotation import record_epoch
from foreseal.service.protocol.principals import new_token, record_principal, token_hash
from foreseal.settings import Settings
from foreseal.store.blobs import Blobs
from foreseal.store.database import DATABASE_FILE, Database, Transaction, database_url
from foreseal.store.durable import create_secret
from foreseal.store.ids import new_id
from foreseal.store.journal import OLDER_COPY, Journal
from foreseal.store.keys import SIGNING, WRAPPING, Keyring, Keys
from foreseal.store.log import Log, Writing
from foreseal.store.migrations import migrate
from foreseal.store.mutable_tables import BlobKey
from foreseal.store.objects import Objects
from foreseal.store.queries import Facts
from foreseal.store.queue import JobQueue
from foreseal.store.scratch import remove_abandoned
from foreseal.store.storage_owner import mark_storage, storage_owner
from foreseal.store.unblinding_markers import UnblindingMarkers

logger = logging.getLogger(__name__)


def open_deployment(settings: Settings) -> Deployment:
    """For serving. The caller closes it."""
    _require_chosen_places(settings)
    with ExitStack() as on_failure:
        database = on_failure.enter_context(closing(Database(database_url(settings))))
        migrate(database)
        objects = Objects(settings)
        with database.locked() as session:
            id = Facts(database, SYSTEM).log.deployment_id() or _found(settings, database, session, objects)
        # A crash can come between founding and marking. Once there are files, unmarked storage is the wrong one.
        if not Facts(database, SYSTEM).files.any_uploaded():
            mark_storage(objects, id)
        deployment = _assembled(id, settings, database, objects)
        deployment.require_ready()
        if deployment.journal.strays(start=deployment.log.size()):
            raise Misconfigured(OLDER_COPY)
        deployment.journal.refuse_older_copies()
        _require_known_token(deployment)
        if database.file:
            remove_abandoned(database.file.parent)
        on_failure.pop_all()
    return deployment


@contextmanager
def existing_deployment(settings: Settings) -> Iterator[Deployment]:
    """For an operator's commands. It founds nothing, and opens a database that is behind its storage too."""
    _require_chosen_places(settings)
    if settings.database_url is None and not (settings.data_dir / DATABASE_FILE).exists():
        raise Misconfigured(f"There is no deployment in {settings.data_dir}. Name its folder with --data-dir.")
    with closing(Database(database_url(settings))) as database:
        migrate(database)
        id = Facts(database, SYSTEM).log.deployment_id()
        if id is None:
            raise Misconfigured("The database holds no deployment.")
        with closing(_assembled(id, settings, database, Objects(settings))) as deployment:
            yield deployment


def _assembled(id: str, settings: Settings, database: Database, objects: Objects) -> Deployment:
    keyring = Keyring(settings, database)
    journal = Journal(database, objects)
    log = Log(database, _origin(id), keyring, journal)
    blobs, markers = Blobs(database, objects, keyring), UnblindingMarkers(database, objects, log, journal)
    deployment = Deployment(id, settings, database, objects, keyring, blobs, journal, log, markers, JobQueue(database))
    deployment.require_own_parts()
    journal.begin()
    return deployment


def _require_chosen_places(settings: Settings) -> None:
    """A shared database with keys or blobs in a default folder would lose them with that machine or container."""
    unset = [name for name in ("keys_dir", "storage_url") if getattr(settings, name) is None]
    if settings.database_url and unset and "data_dir" not in settings.model_fields_set:
        names = " and ".join(f"FORESEAL_{name.upper()}" for name in unset)
        raise Misconfigured(
            f"With FORESEAL_DATABASE_URL, also set {names}. "
            f"To use a folder on this machine instead, name it: --data-dir {settings.data_dir}."
        )


def _require_known_token(deployment: Deployment) -> None:
    """Whoever changes the variable after a leak would otherwise believe that the old token no longer works."""
    token = deployment.settings.admin_token
    if token and not deployment.facts(SYSTEM).principals.ever_issued(token_hash(token.get_secret_value())):
        raise Misconfigured(
            "FORESEAL_ADMIN_TOKEN is not a token of this deployment. It only sets the first admin's token, at the "
            "very first start, so unset it. To end an old token, replace or revoke it through the API; "
            "'foreseal recover-admin' gives you an admin with which to do that."
        )


def _origin(deployment: str) -> str:
    return f"foreseal/{deployment}"


def _found(settings: Settings, database: Database, session: Transaction, objects: Objects) -> str:
    if owner := storage_owner(objects):
        raise Misconfigured(
            f"The database is empty, but the storage belongs to {owner}. "
            "Put back its database, or give a new deployment storage of its own."
        )
    id, keyring = new_id("deployment"), Keyring(settings, database)
    keys = Keys(keyring.unused(SIGNING, ()), keyring.unused(WRAPPING, ()))
    writing = Writing(session, SYSTEM.id, _origin(id), keys)
    record_epoch(writing, "deployment_created", id)
    session.add(BlobKey(blob=PSEUDONYM_KEY, scope=id, wrapped=keys.wrap(secrets.token_bytes(32))))
    record_principal(writing, "principal_created", new_id("principal"), "admin", ["admin"], _first_token(settings))
    return id


def _first_token(settings: Settings) -> str:
    if settings.admin_token is not None:
        return settings.admin_token.get_secret_value()
    path = settings.data_dir / "admin.token"
    create_secret(path, f"{new_token()}\n".encode())
    logger.info("The first admin token is in %s", path)
    return path.read_text().strip()
