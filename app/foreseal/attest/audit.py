"""Replaying a whole log: its tree is rebuilt from the leaves, and the protocol's order is checked entry by entry."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from foreseal.attest import merkle
from foreseal.attest.checkpoint import Checkpoint
from foreseal.attest.confidence import require_implied
from foreseal.attest.entries import read_entry, require_fields
from foreseal.schema.errors import NeedsNewer, NotAuthentic
from foreseal.schema.log import Entry
from foreseal.schema.looks import Attempt, Share
from foreseal.schema.recorded import read_recorded

_KEPT_BY_A_CORRECTION = ("plan", "plan_version", "plan_digest", "model_digest", "dataset", "rivals", "stage", "attempt")


@dataclass(frozen=True)
class Replay:
    entries: dict[str, int]
    """How many entries the log has of each type."""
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


def _is_next(attempt: Attempt | None, before: Attempt | None) -> bool:
    """Once a dataset has had an attempt, each look at it must be the next attempt, out of the same total."""
    if before is None:
        return attempt is None or attempt.number == 1
    return attempt is not None and (attempt.number, attempt.of) == (before.number + 1, before.of)


@dataclass
class _Protocol:
    """What the entries so far allow to come next."""

    counts: Counter[str] = field(default_factory=Counter)
    versions: Counter[str] = field(default_factory=Counter)
    open_plans: dict[str, str] = field(default_factory=dict)
    """The current digest of each plan that is neither withdrawn nor unblinded, or that is between two stages."""
    correctable: dict[str, dict[str, object]] = field(default_factory=dict)
    """For each evaluation that no correction has replaced, what its correction must have in common with it."""
    reported: dict[str, bool] = field(default_factory=dict)
    notes: Counter[str] = field(default_factory=Counter)
    stages: dict[str, list[int]] = field(default_factory=dict)
    """The patients at each look so far, by plan."""
    continuable: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For a stage without a result yet, the id and the digest of its plan."""
    attempts: dict[str, Attempt] = field(default_factory=dict)
    """The latest attempt at each dataset."""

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
                    kept = self.correctable.pop(str(corrects))
                    if isinstance(stage := kept["stage"], dict) and entry.details.get("stage") != stage:
                        kept["stage"] = stage | {"last": True}  # the study has ended, so it may spend what is left
                    require_fields(index, entry, **kept)
                else:
                    require_fields(
                        index, entry, plan_version=self.versions[plan], plan_digest=self.open_plans.pop(plan)
                    )
                    self._follow_series(index, entry, plan)
                self.correctable[entry.subject] = {name: entry.details.get(name) for name in _KEPT_BY_A_CORRECTION}
                self.reported[entry.subject] = False
            case "report_issued":
                self.reported[entry.subject] = True
                goes_on = self.continuable.pop(entry.subject, None)
                if entry.details.get("withheld"):
                    del self.correctable[entry.subject]
                    self.open_plans.update([goes_on] if goes_on else [])
            case "note_added" | "signoff_added":
                self.notes[entry.subject] += 1
                require_fields(index, entry, number=self.notes[entry.subject])

    def _follow_series(self, index: int, entry: Entry, plan: str) -> None:
        """Each stage must allow for all before it, and each attempt for all that its dataset has had."""
        details, dataset = entry.details, str(entry.details.get("dataset"))
        logged = {name: details[name] for name in Share.model_fields if name in details}
        share = read_recorded(Share, json.dumps(logged), f"entry {index}")
        stage, attempt, before = share.stage, share.attempt, self.attempts.get(dataset)
        if (stage.patients[:-1] if stage else []) != self.stages.get(plan, []):
            raise NotAuthentic(f"entry {index} does not allow for the earlier looks of {plan}")
        if not _is_next(attempt, before):
            raise NotAuthentic(f"entry {index} does not allow for the earlier attempts at {dataset}")
        if stage:
            self.stages[plan] = stage.patients
        if stage and not stage.last:
            self.continuable[entry.subject] = plan, str(details["plan_digest"])
        if attempt:
            self.attempts[dataset] = attempt
        if stage or attempt:
            used, planned = (float(str(details.get(name, "nan"))) for name in ("confidence_used", "confidence"))
            require_implied(used, planned, share)

    def _in_order(self, entry: Entry) -> bool:
        match entry.type:
            case "plan_registered":
                return entry.subject not in self.versions
            case "plan_amended" | "plan_withdrawn":
                return entry.subject in self.open_plans and entry.subject not in self.stages
            case "unblinded":
                if entry.subject in self.reported:
                    return False
                if corrects := entry.details.get("corrects"):
                    return str(corrects) in self.correctable and self.reported[str(corrects)]
                return str(entry.details.get("plan")) in self.open_plans
            case "report_issued":
                return self.reported.get(entry.subject) is False
            case "note_added" | "signoff_added":
                return entry.subject in self.reported
        return True
