"""When paired rows count as the same patients *and* the same outcome, which is what a look exposes.

| Paired by | They count if |
|---|---|
| namespace and id | the outcome has the same name, unless all the patient's rows are later |
| id alone, with any prefix | the outcomes agree beyond chance, or are the same column of the same bytes |
| content | the outcomes agree beyond chance; or they have the same name, and are not shown to be unrelated |

Related outcomes stand in for the namespace. With them, later rows are no new episodes if their content is unchanged.

Agreeing outcomes and equal bytes are proof. The rest is presumed, and a custodian's declaration can set it aside.

An outcome that is nested in another is proof too, and a look at either exposes both. One that is only nearly nested
spares later episodes. Their plans are no rivals, since nothing can show the nesting until one has had its look.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from propcache import cached_property

from foreseal.integrity.linkage.matching import Link, RowKeys
from foreseal.integrity.linkage.outcome_agreement import AS_THEY_ARE, Agreement
from foreseal.integrity.linkage.records import Mask


@dataclass(frozen=True)
class Likeness:
    """What the documents and the files' digests say about two datasets."""

    same_namespace: bool
    same_outcome_name: bool
    same_outcome_column: bool
    """The outcomes are the same column of the same bytes."""
    same_table: bool
    """The cohorts are the same bytes too."""


@dataclass(frozen=True)
class SharedRows:
    """My rows, by what some rows of another cohort mean for them."""

    exposed: Mask
    same_episodes: Mask
    """Those of `exposed` that have the very same outcome, and are not all earlier than the other cohort's."""
    returning: Mask
    other_outcome: Mask
    any_outcome: Mask
    """The same episodes, whatever their outcomes."""


@dataclass(frozen=True)
class SharedPatients:
    link: Link
    proved: Sequence[RowKeys]
    presumed: Sequence[RowKeys] = ()
    presumed_unless_later: Sequence[RowKeys] = ()
    nested: Sequence[RowKeys] = ()
    nested_unless_later: Sequence[RowKeys] = ()
    other_outcome: Sequence[RowKeys] = ()
    """The same patients, with an outcome that is not taken to be the same."""

    def rows(self, their_rows: Mask | None = None, *, declared: bool = False) -> SharedRows:
        """For those rows of the other cohort, or all of them. With `declared`, only what is proved counts."""
        if their_rows is None and not declared:
            return self._for_all_rows
        return self._rows(self._all if their_rows is None else their_rows, declared)

    @property
    def _all(self) -> Mask:
        return np.ones(len(self.link.their_patients), bool)

    @cached_property
    def _for_all_rows(self) -> SharedRows:
        return self._rows(self._all, declared=False)

    def _rows(self, their_rows: Mask, declared: bool) -> SharedRows:
        def paired(keys: Sequence[RowKeys]) -> Mask:
            return self.link.paired([] if declared else keys, their_rows)

        undated = self.link.paired(self.proved, their_rows) | paired(self.presumed)
        dated = paired(self.presumed_unless_later) & ~undated
        cut = self.link.paired(self.nested, their_rows)
        near = self.link.paired(self.nested_unless_later, their_rows) & ~undated & ~cut
        other = paired(self.other_outcome) & ~undated & ~dated & ~cut & ~near
        later, earlier = self.link.order_by_id(their_rows) if (dated | near | other).any() else (dated, dated)
        same = undated | (dated & ~later & ~earlier)
        at_other_times = later ^ earlier  # a row that has no id there is both
        returning = ((dated & later) | (near & later & at_other_times)) & ~cut
        exposed = undated | cut | ((dated | near) & ~returning)
        return SharedRows(exposed, same, returning, other, same | cut | ((near | other) & ~at_other_times))


def recognise(link: Link, likeness: Likeness, agreement: Callable[[RowKeys], Agreement]) -> SharedPatients:
    """`agreement` compares the two datasets' outcomes, and says `unknown` where that is not allowed or not possible."""
    if likeness.same_outcome_column:
        equal_ids = [keys for keys in link.by_id if not keys.needs_proof]
        return SharedPatients(link, [_row_for_row(link)] if likeness.same_table else equal_ids)

    proved, presumed, unless_later, other_outcome = (list[RowKeys]() for _ in range(4))
    cuts: dict[Agreement, list[RowKeys]] = {"nested": [], "nearly_nested": []}
    for keys in link.by_id:
        if (found := agreement(keys)) in cuts:
            cuts[found].append(keys)
        if found == "agree":
            proved.append(keys)
        elif keys.needs_proof:
            continue
        elif found == "agree_or_matched" or (likeness.same_namespace and found == "agree_or_sorted"):
            presumed.append(keys)  # a case-control file often has such a pattern, which its copy then shares
        elif likeness.same_namespace or found == "related":
            (unless_later if likeness.same_outcome_name else other_outcome).append(keys)
            if found == "related" and likeness.same_outcome_name:
                presumed += link.unchanged()  # the same episodes, dated by another of their events
    for keys in link.by_content:
        if (found := agreement(keys)) in cuts:
            cuts[found].append(keys)
        if found == "agree":
            proved.append(keys)
        elif found in AS_THEY_ARE:
            presumed.append(keys)  # a label or a date can follow the order of the rows
        elif not keys.needs_proof:
            (presumed if likeness.same_outcome_name and found != "unrelated" else other_outcome).append(keys)
    return SharedPatients(link, proved, presumed, unless_later, cuts["nested"], cuts["nearly_nested"], other_outcome)


def _row_for_row(link: Link) -> RowKeys:
    """Pairs the rows of one file with themselves, whichever column each dataset takes as the id.

    Where the other side's rows were erased, or read otherwise, nothing says which is which, so all are paired.
    """
    mine, theirs = link.mine.cells.height, len(link.their_patients)
    if mine != theirs:
        return RowKeys(np.ones(mine, np.uint64), np.ones(theirs, np.uint64))
    return RowKeys(rows := np.arange(1, mine + 1, dtype=np.uint64), rows)
