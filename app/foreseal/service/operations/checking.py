"""`foreseal check`: everything that is stored, compared with what the signed log says. Servers may keep running."""

from collections.abc import Iterator

from foreseal.schema.access import OPERATOR
from foreseal.schema.errors import Damaged, Erased, NeedsNewer, NotFound, Unavailable
from foreseal.service.deployment import PSEUDONYM_KEY, Deployment
from foreseal.service.review.lost_unblindings import trace_of
from foreseal.store.blob_check import blob_alterations, key_alterations
from foreseal.store.log_check import log_alterations
from foreseal.store.migrations import unguarded_tables


def alterations(deployment: Deployment) -> Iterator[str]:
    yield from database_alterations(deployment)
    yield from blob_alterations(deployment.database, deployment.blobs)
    yield from key_alterations(deployment.database)
    yield from _pseudonym_key(deployment)
    yield from _markers(deployment)
    if strays := deployment.journal.strays():
        yield f"The journal holds records that the database lacks ({len(strays):,}), from {strays[0]} on."


def remnants(deployment: Deployment) -> Iterator[str]:
    """Finishes any erasure that it can, and names where erased data, or a key to it, may still lie."""
    try:
        deployment.blobs.finish_erasures()
    except Unavailable:  # otherwise, one that is unfinished by now has only just been begun by a server
        for blob in deployment.blobs.unfinished_erasures():
            yield f"The erasure of {blob} is not complete: it could not be deleted, or its key not purged."
    for folder in sorted(deployment.settings.data_dir.glob("replaced-*")):
        yield f"{folder} holds a database that an earlier release set aside, with the keys of erased data. Delete it."


def database_alterations(deployment: Deployment) -> Iterator[str]:
    yield from (
        f"The table {table} has lost its guard against change." for table in unguarded_tables(deployment.database)
    )
    yield from log_alterations(deployment.database, deployment.log.origin)


def _pseudonym_key(deployment: Deployment) -> Iterator[str]:
    try:
        deployment.blobs.key(PSEUDONYM_KEY)
    except (Erased, Damaged):
        yield "The key under which patients' ids are remembered is gone or was altered."


def _markers(deployment: Deployment) -> Iterator[str]:
    evaluations = deployment.facts(OPERATOR).evaluations
    for id in evaluations.reported():
        try:
            evaluation = evaluations.get(id)
            stands = deployment.markers.matches(
                deployment.log.entry(evaluation.row.entry), trace_of(deployment, evaluation)
            )
        except (
            Damaged,
            Erased,
            NotFound,
            NeedsNewer,
            LookupError,
            ValueError,
        ):  # also if a row that it rests on cannot be read
            stands = False
        if not stands:
            yield f"The checkpoint that storage keeps for {id} is missing or was altered."
    for name in deployment.markers.lost():
        yield f"Storage holds {name}, but the database has neither that unblinding nor a logged restore."
