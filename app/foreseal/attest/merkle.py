"""The Merkle tree of RFC 9162, section 2.1.

    leaf hash = SHA-256(0x00 || leaf)        node hash = SHA-256(0x01 || left || right)

A tree of n leaves splits at the largest power of two below n. Only complete subtrees are stored: the one at the
address (level, position) covers 2^level leaves, from leaf position * 2^level. They never change, so any past size
of the tree can be proved, and each operation reads O(log n) of them in one call.

A proof is the roots of some spans of leaves. `prove_` and `check_` share the functions that say which.
"""

import hashlib
from collections.abc import Callable, Sequence
from functools import reduce

from foreseal.schema.errors import Invalid, NotAuthentic

Address = tuple[int, int]
Read = Callable[[Sequence[Address]], Sequence[bytes]]
"""Returns the stored hashes at these addresses, in the same order. The list may be empty."""

EMPTY_ROOT = hashlib.sha256().digest()


def leaf_hash(leaf: bytes) -> bytes:
    return hashlib.sha256(b"\x00" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return hashlib.sha256(b"\x01" + left + right).digest()


def nodes_to_store(index: int, leaf: bytes, read: Read) -> dict[Address, bytes]:
    """The hash of leaf `index`, and of each subtree that it completes."""
    completed = (~index & (index + 1)).bit_length() - 1  # the number of trailing ones
    node = leaf_hash(leaf)
    nodes = {(0, index): node}
    for level, left in enumerate(read([(level, (index >> level) - 1) for level in range(completed)]), start=1):
        node = nodes[level, index >> level] = node_hash(left, node)
    return nodes


def tree_root(size: int, read: Read) -> bytes:
    return _roots([range(size)], read)[0] if size else EMPTY_ROOT


def prove_inclusion(index: int, size: int, read: Read) -> list[bytes]:
    if not 0 <= index < size:
        raise Invalid(f"index: a log of {size} entries has no entry {index}")
    return _roots(_siblings(range(index, index + 1), size), read)


def check_inclusion(proof: Sequence[bytes], index: int, hashed_leaf: bytes, size: int, root: bytes) -> None:
    """Raises unless the leaf with this hash is number `index` in the tree of this size and root."""
    if not 0 <= index < size:
        raise NotAuthentic(f"a log of {size} entries has no entry {index}")
    spans = _siblings(range(index, index + 1), size)
    _require_shape([hashed_leaf, *proof], 1 + len(spans))
    node = hashed_leaf
    for span, sibling in zip(spans, proof, strict=True):
        node = node_hash(sibling, node) if span.start < index else node_hash(node, sibling)
    if node != root:
        raise NotAuthentic(f"the proof does not lead from entry {index} to the root of the log of {size} entries")


def root_when_added(proof: Sequence[bytes], index: int, hashed_leaf: bytes, size: int) -> bytes:
    """The root that the tree had when this leaf was its last: the left half of a checked inclusion proof gives it."""
    node = hashed_leaf
    for span, sibling in zip(_siblings(range(index, index + 1), size), proof, strict=True):
        if span.start < index:
            node = node_hash(sibling, node)
    return node


def prove_consistency(old: int, new: int, read: Read) -> list[bytes]:
    if not 0 <= old <= new:
        raise Invalid(f"old: a log of {new} entries cannot extend one of {old}")
    return _roots(_consistency_spans(old, new), read)


def check_consistency(proof: Sequence[bytes], old: int, old_root: bytes, new: int, new_root: bytes) -> None:
    """Raises unless the old tree is the start of the new one. An empty tree proves nothing, and is refused."""
    if not 0 < old <= new:
        raise NotAuthentic(f"a log of {new} entries cannot be shown to extend one of {old}")
    spans = _consistency_spans(old, new)
    _require_shape(proof, len(spans))
    steps = list(zip(spans, proof, strict=True))
    before = after = steps.pop(0)[1] if spans and spans[0].stop == old else old_root
    for span, sibling in steps:
        if span.start < old:
            before, after = node_hash(sibling, before), node_hash(sibling, after)
        else:
            after = node_hash(after, sibling)
    if (before, after) != (old_root, new_root):
        raise NotAuthentic(f"the log of {new} entries does not extend the log of {old}: its history differs")


def _require_shape(hashes: Sequence[bytes], count: int) -> None:
    if len(hashes) != count or any(len(node) != len(EMPTY_ROOT) for node in hashes):
        raise NotAuthentic("a proof has the wrong number of hashes, or one of the wrong length")


def _siblings(subtree: range, size: int) -> list[range]:
    """The sibling of each node on the way from a subtree up to the root."""
    span, siblings = range(size), []
    while span != subtree:
        middle = span.start + (1 << (span.stop - span.start - 1).bit_length() - 1)
        left, right = range(span.start, middle), range(middle, span.stop)
        span, sibling = (left, right) if subtree.start < middle else (right, left)
        siblings.append(sibling)
    return siblings[::-1]


def _consistency_spans(old: int, new: int) -> list[range]:
    """The old tree's last complete subtree, unless that is the whole of it, then the way from there to the new root."""
    if old in (0, new):
        return []
    last = range(old & (old - 1), old)
    return [last, *_siblings(last, new)] if last.start else _siblings(last, new)


def _complete_subtrees(span: range) -> list[Address]:
    """The stored nodes that cover a span of the tree, from right to left."""
    width = span.stop - span.start
    return [(level, (span.stop >> level) - 1) for level in range(width.bit_length()) if width >> level & 1]


def _roots(spans: Sequence[range], read: Read) -> list[bytes]:
    covers = [_complete_subtrees(span) for span in spans]
    addresses = [address for cover in covers for address in cover]
    stored = dict(zip(addresses, read(addresses), strict=True))
    return [reduce(lambda right, left: node_hash(left, right), map(stored.__getitem__, cover)) for cover in covers]
