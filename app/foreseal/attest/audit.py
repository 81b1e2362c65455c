"""Replaying a whole log: its tree is rebuilt from the leaves, and the protocol's order is checked entry by entry."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from foreseal.attest import merkle
from foreseal.attest.checkpoint import Checkpoint
from foreseal.attest.entries import read_entry, require_fields
from foreseal.schema.errors import NeedsNewer, NotAuthentic
from foreseal.schema.log import Entry

_KEPT_BY_A_CORRECTION = ("plan", "plan_version", "plan_digest", "model_digest", "dataset", "rivals")


@dataclass(frozen=True)
class Replay:
    entries: dict[str, int]
    """How many of each type."""
    unreported: list[str]
    """Evaluations that were unblinded and have no report: running, or failed."""


def replay_log(leaves: Iterable[bytes], head: Checkpoint, earlier: Checkpoint | None = None) -> Replay:
    """Raises unless the leaves make `head`, begin with `earlier`, and keep the protocol."""
    if earlier and earlier.origin != head.origin:
        raise NotAuthentic(f"the saved checkpoint is of the log {earlier.origin}, but this is {head.origin}")
    if earlier and earlier.size > head.size:
        raise NotAuthentic(f"the log has {head.size} entries, but it once had {earlier.size}: it was rolled back")
    tree, protocol, unknown = _Frontier(), _Protocol(), None
    for index, leaf in enumerate(leaves):
        tree.append(leaf)
        if earlier and tree.size == earlier.size and tree.root() != earlier.root:
            raise NotAuthentic(f"the first {earlier.size} entries are not those of the saved checkpoint")
        try:
            if unknown is None:  # past an entry that cannot be read, the protocol's state is not known
                protocol.follow(index, read_entry(index, leaf))
        except NeedsNewer as error:
            unknown = error
    if (tree.size, tree.root()) != (head.size, head.root):
        raise NotAuthentic(f"the {tree.size} entries served do not make the signed checkpoint of {head.size}")
    if unknown:
        raise unknown
    return Replay(dict(protocol.counts), [name for name, reported in protocol.reported.items() if not reported])


@dataclass
class _Frontier:
    """The newest complete subtree at each level, which is all that appending needs."""

    size: int = 0
    newest: dict[int, bytes] = field(default_factory=dict)

    def append(self, leaf: bytes) -> None:
        nodes = merkle.nodes_to_store(self.size, leaf, self._read)
        self.newest.update({level: node for (level, _), node in nodes.items()})
        self.size += 1

    def root(self) -> bytes:
        return merkle.tree_root(self.size, self._read)

    def _read(self, addresses: Iterable[merkle.Address]) -> list[bytes]:
        return [self.newest[level] for level, _ in addresses]


@dataclass
class _Protocol:
    counts: Counter[str] = field(default_factory=Counter)
    versions: Counter[str] = field(default_factory=Counter)
    open_plans: dict[str, str] = field(default_factory=dict)
    """The current digest of each plan that is neither withdrawn nor unblinded."""
    correctable: dict[str, dict[str, object]] = field(default_factory=dict)
    """For each evaluation that no correction has replaced, what its correction must have in common with it."""
    reported: dict[str, bool] = field(default_factory=dict)
    notes: Counter[str] = field(default_factory=Counter)

    def follow(self, index: int, entry: Entry) -> None:
        self.counts[entry.type] += 1
        if not self._in_order(entry):
            raise NotAuthentic(f"entry {index} ({entry.type} of {entry.subject}) breaks the protocol's order")
        match entry.type:
            case "plan_registered" | "plan_amended":
                self.versions[entry.subject] += 1
                self.open_plans[entry.subject] = entry.digest
                require_fields(index, entry, plan_version=self.versions[entry.subject])
            case "plan_withdrawn":
                del self.open_plans[entry.subject]
            case "unblinded":
                plan = str(entry.details["plan"])
                if corrects := entry.details.get("corrects"):
                    require_fields(index, entry, **self.correctable.pop(str(corrects)))
                else:
                    require_fields(
                        index, entry, plan_version=self.versions[plan], plan_digest=self.open_plans.pop(plan)
                    )
                self.correctable[entry.subject] = {name: entry.details.get(name) for name in _KEPT_BY_A_CORRECTION}
                self.reported[entry.subject] = False
            case "report_issued":
                self.reported[entry.subject] = True
            case "note_added":
                self.notes[entry.subject] += 1
                require_fields(index, entry, number=self.notes[entry.subject])

    def _in_order(self, entry: Entry) -> bool:
        match entry.type:
            case "plan_registered":
                return entry.subject not in self.versions
            case "plan_amended" | "plan_withdrawn":
                return entry.subject in self.open_plans
            case "unblinded":
                if entry.subject in self.reported:
                    return False
                if corrects := entry.details.get("corrects"):
                    return str(corrects) in self.correctable and self.reported[str(corrects)]
                return str(entry.details.get("plan")) in self.open_plans
            case "report_issued":
                return self.reported.get(entry.subject) is False
            case "note_added":
                return entry.subject in self.reported
        return True
