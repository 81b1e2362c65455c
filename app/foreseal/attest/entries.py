"""Log entries as they arrive from outside: read from their exact bytes, and proved to be in a checkpoint."""

from collections.abc import Sequence
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from foreseal.attest import merkle
from foreseal.attest.checkpoint import Checkpoint, open_checkpoint
from foreseal.attest.encoding import from_base64
from foreseal.schema.errors import NotAuthentic
from foreseal.schema.log import Entry, IncludedLeaf, Receipt
from foreseal.schema.recorded import read_recorded


@dataclass(frozen=True)
class ProvenEntry:
    index: int
    entry: Entry
    root_when_added: bytes

    def require(self, **expected: object) -> None:
        """Raises unless the entry has these values, in its own fields or its details."""
        require_fields(self.index, self.entry, **expected)


def read_entry(index: int, leaf: bytes) -> Entry:
    """Parses a leaf that is known to be in a signed log. One that cannot be read is from a later release."""
    return read_recorded(Entry, leaf, f"entry {index}")


def require_fields(index: int, entry: Entry, **expected: object) -> None:
    found = entry.details | dict(entry)
    for name, value in expected.items():
        if found.get(name) != value:
            raise NotAuthentic(f"entry {index} ({entry.type}) has {name} {found.get(name)}; expected {value}")


def read_proof(hashes: Sequence[str]) -> list[bytes]:
    return [from_base64(node, "a hash in a proof") for node in hashes]


def open_leaf(included: IncludedLeaf, checkpoint: Checkpoint) -> ProvenEntry:
    index, leaf = included.index, from_base64(included.leaf, f"entry {included.index}")
    path = (read_proof(included.proof), index, merkle.leaf_hash(leaf), checkpoint.size)
    merkle.check_inclusion(*path, checkpoint.root)
    return ProvenEntry(index, read_entry(index, leaf), merkle.root_when_added(*path))


def open_receipt(receipt: Receipt, public_keys: Sequence[Ed25519PublicKey]) -> tuple[ProvenEntry, Checkpoint]:
    """The plan version that a receipt is for, and the log as it stood just after."""
    checkpoint = open_checkpoint(receipt.checkpoint, public_keys)
    if checkpoint.size != receipt.entry.index + 1:
        raise NotAuthentic("the receipt's entry is not the last of its checkpoint")
    return open_leaf(receipt.entry, checkpoint), checkpoint
