"""Reading the log: its entries, proofs and public keys."""

from collections.abc import Sequence

from foreseal.attest.encoding import to_base64
from foreseal.schema.access import SYSTEM, Caller
from foreseal.schema.errors import Invalid
from foreseal.schema.listing import LogFilter
from foreseal.schema.log import Consistency, IncludedLeaf, Leaf, Proof, PublicKey, PublicKeys
from foreseal.schema.pages import Page
from foreseal.service.deployment import Deployment
from foreseal.store.tables import LogEntry


def public_keys(deployment: Deployment) -> PublicKeys:
    pems = {epoch.signing_key: epoch.signing_pem for epoch in deployment.facts(SYSTEM).log.key_epochs()}
    return PublicKeys(keys=[PublicKey(keyid=keyid, pem=pem) for keyid, pem in pems.items()])


def list_entries(deployment: Deployment, caller: Caller, asked: LogFilter) -> Page[Leaf]:
    found = deployment.facts(caller).log.listed(asked)
    return found.page(Leaf(index=row.position, leaf=to_base64(row.leaf)) for row in found.items)


def inclusion(deployment: Deployment, index: int, size: int) -> Proof:
    _require_reached(deployment, "size", size)
    return Proof(hashes=[*map(to_base64, deployment.log.prove_inclusion(index, size))])


def consistency(deployment: Deployment, old: int, new: int) -> Consistency:
    _require_reached(deployment, "new", new)
    return Consistency(old=old, hashes=[*map(to_base64, deployment.log.prove_consistency(old, new))])


def included(deployment: Deployment, claims: Sequence[tuple[LogEntry, int]]) -> list[IncludedLeaf]:
    """Each entry, with the proof that it is in the log of that size."""
    proofs = deployment.log.prove_inclusions([(entry.position, size) for entry, size in claims])
    return [
        IncludedLeaf(index=entry.position, leaf=to_base64(entry.leaf), proof=[*map(to_base64, proof)])
        for (entry, _), proof in zip(claims, proofs, strict=True)
    ]


def _require_reached(deployment: Deployment, field: str, size: int) -> None:
    if size > (reached := deployment.log.size()):
        raise Invalid(f"{field}: the log has {reached} entries, not {size}.")
