"""What an operator does after a mishap. Each is logged for every auditor to see."""

from dataclasses import dataclass

from foreseal.schema.access import OPERATOR
from foreseal.service.deployment import Deployment
from foreseal.service.protocol.principals import new_token, record_principal
from foreseal.store.ids import new_id
from foreseal.store.replay import replay
from foreseal.store.tables import Restore


@dataclass(frozen=True)
class Recovery:
    replayed: int
    """How many entries of the log were brought back."""
    losses_unknown: bool
    lost_unblindings: int
    """How many are known only from their markers."""


def recover(deployment: Deployment, *, storage_kept: bool = False, losses_unknown: bool = False) -> Recovery:
    """Brings back all that the journal holds beyond a restored database, and logs the restore.

    Nothing is lost if the journal was followed to its end. Where it has nothing to add, storage may have been put back
    along with the database, unless `storage_kept` says that it was not. `losses_unknown` is the caller's own doubt.
    """
    journal = deployment.journal
    reached = storage_kept and journal.reaches_database()
    replayed = replay(deployment.database, journal, deployment.keyring, deployment.blobs)
    with deployment.log.writing_unchecked(OPERATOR) as writing:
        conflicts = journal.bypass_conflicts(writing.session)
        strays, markers = journal.strays(), deployment.markers.lost()
        unknown = bool(losses_unknown or conflicts or strays or markers or not (replayed or reached))
        row = Restore(lost_checkpoints=markers, lost_records=strays or None, losses_unknown=1 if unknown else None)
        details = {"replayed": replayed, "losses_unknown": unknown, "lost_unblindings": len(markers)}
        writing.record(row, "database_restored", deployment.id, **details)
        unfinished = deployment.facts(OPERATOR).evaluations.unfinished()
        for id in unfinished.keys() - deployment.queue.statuses(unfinished).keys():
            deployment.queue.enqueue(writing.session, id, unfinished[id])
    return Recovery(replayed, unknown, len(markers))


def recover_admin(deployment: Deployment) -> str:
    """The token of a new admin. Taking over an old one would let the operator act under another's name."""
    token = new_token()
    with deployment.log.writing(OPERATOR) as writing:
        record_principal(writing, "principal_created", new_id("principal"), "recovered admin", ["admin"], token)
    return token
