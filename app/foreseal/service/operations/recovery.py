"""What an operator does after a mishap. Each is logged for every auditor to see."""

from foreseal.schema.access import OPERATOR
from foreseal.service.deployment import Deployment
from foreseal.service.protocol.principals import new_token, record_principal
from foreseal.store.ids import new_id
from foreseal.store.tables import Restore


def log_restore(deployment: Deployment, *, losses_unknown: bool = False) -> int:
    """Returns how many unblindings the database has lost. With `losses_unknown`, storage cannot say: it is as old."""
    with deployment.log.writing(OPERATOR) as writing:
        lost = deployment.markers.lost()
        row = Restore(lost_checkpoints=lost, losses_unknown=1 if losses_unknown else None)
        writing.record(row, "database_restored", deployment.id, lost_unblindings=len(lost))
    return len(lost)


def recover_admin(deployment: Deployment) -> str:
    """The token of a new admin. Taking over an old one would let the operator act under another's name."""
    token = new_token()
    with deployment.log.writing(OPERATOR) as writing:
        record_principal(writing, "principal_created", new_id("principal"), "recovered admin", ["admin"], token)
    return token
