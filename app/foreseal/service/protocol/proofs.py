"""Reading the log: its entries, proofs and public keys."""

import sqlalchemy as sa

from foreseal.attest.encoding import to_base64
from foreseal.schema.errors import Invalid
from foreseal.schema.log import Consistency, IncludedLeaf, Leaf, Proof, PublicKey, PublicKeys
from foreseal.schema.pages import Page
from foreseal.service.deployment import Deployment
from foreseal.store.tables import KeyEpoch, LogEntry


def public_keys(deployment: Deployment) -> PublicKeys:
    epochs = deployment.database.all(sa.select(KeyEpoch).order_by(KeyEpoch.entry.desc()))
    pems = {epoch.signing_key: epoch.signing_pem for epoch in epochs}
    return PublicKeys(keys=[PublicKey(keyid=keyid, pem=pem) for keyid, pem in pems.items()])


def list_entries(deployment: Deployment, start: int, limit: int, subject: str | None) -> Page[Leaf]:
    query = sa.select(LogEntry.position, LogEntry.leaf).where(LogEntry.position >= start)
    if subject is not None:
        query = query.where(LogEntry.subject == subject)
    rows = deployment.database.rows(query.order_by(LogEntry.position).limit(limit + 1))
    items = [Leaf(index=index, leaf=to_base64(leaf)) for index, leaf in rows[:limit]]
    return Page(items=items, next=rows[-1][0] if len(rows) > limit else None)


def inclusion(deployment: Deployment, index: int, size: int) -> Proof:
    _require_reached(deployment, "size", size)
    return Proof(hashes=[*map(to_base64, deployment.log.prove_inclusion(index, size))])


def consistency(deployment: Deployment, old: int, new: int) -> Consistency:
    _require_reached(deployment, "new", new)
    return Consistency(old=old, hashes=[*map(to_base64, deployment.log.prove_consistency(old, new))])


def included(deployment: Deployment, index: int, size: int) -> IncludedLeaf:
    proof = deployment.log.prove_inclusion(index, size)
    return IncludedLeaf(index=index, leaf=to_base64(deployment.log.entry(index).leaf), proof=[*map(to_base64, proof)])


def _require_reached(deployment: Deployment, field: str, size: int) -> None:
    if size > (reached := deployment.log.size()):
        raise Invalid(f"{field}: the log has {reached} entries, not {size}.")
