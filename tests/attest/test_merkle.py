import hashlib

import pytest

from foreseal.attest import merkle
from foreseal.schema.errors import Invalid, NotAuthentic

LEAVES = [b"leaf %d" % index for index in range(64)]


class Tree:
    def __init__(self, leaves):
        self.nodes, self.reads = {}, []
        for index, leaf in enumerate(leaves):
            self.nodes.update(merkle.nodes_to_store(index, leaf, self.read))

    def read(self, addresses):
        self.reads.append(len(addresses))
        return [self.nodes[address] for address in addresses]


def split(leaves):
    k = 1
    while 2 * k < len(leaves):
        k *= 2
    return k


def rfc_root(leaves):
    """MTH, PATH and SUBPROOF, as RFC 9162 defines them."""
    if len(leaves) == 1:
        return hashlib.sha256(b"\0" + leaves[0]).digest()
    k = split(leaves)
    return hashlib.sha256(b"\1" + rfc_root(leaves[:k]) + rfc_root(leaves[k:])).digest()


def rfc_path(m, leaves):
    if len(leaves) == 1:
        return []
    k = split(leaves)
    if m < k:
        return [*rfc_path(m, leaves[:k]), rfc_root(leaves[k:])]
    return [*rfc_path(m - k, leaves[k:]), rfc_root(leaves[:k])]


def rfc_subproof(m, leaves, whole=True):
    if m == len(leaves):
        return [] if whole else [rfc_root(leaves)]
    k = split(leaves)
    if m <= k:
        return [*rfc_subproof(m, leaves[:k], whole), rfc_root(leaves[k:])]
    return [*rfc_subproof(m - k, leaves[k:], False), rfc_root(leaves[:k])]


def flipped(node):
    return bytes([node[0] ^ 1]) + node[1:]


def corruptions(proof):
    yield [*proof, bytes(32)]
    for at, node in enumerate(proof):
        yield [*proof[:at], flipped(node), *proof[at + 1 :]]
        yield [*proof[:at], *proof[at + 1 :]]


@pytest.fixture(scope="module")
def tree():
    return Tree(LEAVES)


@pytest.mark.parametrize("size", range(1, 65))
def test_inclusion(tree, size):
    root = merkle.tree_root(size, tree.read)
    assert root == rfc_root(LEAVES[:size])
    for index in range(size):
        proof, leaf = merkle.prove_inclusion(index, size, tree.read), merkle.leaf_hash(LEAVES[index])
        assert proof == rfc_path(index, LEAVES[:size])
        merkle.check_inclusion(proof, index, leaf, size, root)
        wrong = [(bad, index, leaf) for bad in corruptions(proof)]
        for claim in [*wrong, (proof, index + 1, leaf), (proof, index - 1, leaf), (proof, index, flipped(leaf))]:
            with pytest.raises(NotAuthentic):
                merkle.check_inclusion(*claim, size, root)


@pytest.mark.parametrize("new", range(1, 65))
def test_consistency(tree, new):
    root = rfc_root(LEAVES[:new])
    for old in range(1, new + 1):
        proof, before = merkle.prove_consistency(old, new, tree.read), rfc_root(LEAVES[:old])
        assert proof == rfc_subproof(old, LEAVES[:new])
        merkle.check_consistency(proof, old, before, new, root)
        wrong = [(bad, before, root) for bad in corruptions(proof)]
        for hashes, first, second in [*wrong, (proof, flipped(before), root), (proof, before, flipped(root))]:
            with pytest.raises(NotAuthentic):
                merkle.check_consistency(hashes, old, first, new, second)


def test_each_operation_is_one_logarithmic_read():
    tree = Tree([b"%d" % index for index in range(4095)])
    merkle.tree_root(4095, tree.read)
    merkle.prove_inclusion(0, 4095, tree.read)
    merkle.prove_consistency(1365, 4095, tree.read)
    assert len(tree.reads) == 4095 + 3
    assert max(tree.reads) <= 2 * 12


@pytest.mark.parametrize(
    ("prove", "first"),
    [(merkle.prove_inclusion, 5), (merkle.prove_inclusion, -1), (merkle.prove_consistency, 6)],
)
def test_no_proof_outside_the_tree(tree, prove, first):
    with pytest.raises(Invalid):
        prove(first, 5, tree.read)
