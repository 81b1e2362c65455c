"""An index of earlier cohorts, so that finding those related to a new one does not mean reading them all.

It lives in memory, and only ever proposes candidates: `matching` then compares each with the new cohort in full.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foreseal.integrity.linkage.chance_agreement import MANY, Counts, FrequencyTable, MatchCounts
from foreseal.integrity.linkage.pseudonyms import Hashes

_COUNTS = MANY + 1


@dataclass(frozen=True)
class _Run:
    """The hashes of some consecutive files, in order. Sorting bare words is many times quicker than sorting pairs.

    So the last bits of each hash give way to a tag: the file's place in the run, times `_COUNTS`, plus its count.
    A run of a thousand files keeps 52 bits of each hash.
    """

    words: Hashes
    first: int
    files: int

    @property
    def tag_bits(self) -> np.uint64:
        return np.uint64((_COUNTS << (self.files - 1).bit_length()) - 1)

    def find(self, wanted: Hashes) -> tuple[NDArray[np.intp], Counts]:
        """For every word whose hash is wanted: its place in `wanted`, and its tag as the whole index numbers files."""
        if len(self.words) <= len(wanted):  # the shorter is looked up in the longer
            places = wanted.searchsorted(self.words & ~self.tag_bits)
            found = wanted.take(places, mode="clip") ^ self.words <= self.tag_bits
            return places[found], self._tags(self.words[found])
        starts = self.words.searchsorted(wanted & ~self.tag_bits)
        hits = np.flatnonzero(self.words.take(starts, mode="clip") ^ wanted <= self.tag_bits)
        copies = self.words.searchsorted(wanted[hits] | self.tag_bits, "right") - starts[hits]
        within = np.arange(copies.sum()) - np.repeat(np.cumsum(copies) - copies, copies)
        return np.repeat(hits, copies), self._tags(self.words[np.repeat(starts[hits], copies) + within])

    def _tags(self, words: Hashes) -> Counts:
        return (words & self.tag_bits).astype(np.int64) + self.first * _COUNTS


def _merged(runs: list[_Run]) -> _Run:
    if len(runs) == 1:
        return runs[0]
    whole = _Run(np.empty(sum(len(run.words) for run in runs), np.uint64), runs[0].first, sum(r.files for r in runs))
    start = 0
    for run in runs:
        tags = (run.words & run.tag_bits) + np.uint64((run.first - whole.first) * _COUNTS)
        whole.words[start : (start := start + len(run.words))] = run.words & ~whole.tag_bits | tags
    whole.words.sort()
    return whole


@dataclass(frozen=True)
class Matches:
    """The keys of the files that share some hash with the one that was looked up, and of those that share too many."""

    some: set[int]
    too_many: set[int]


class FrequencyIndex:
    """Runs are merged as they double, so that a look-up searches O(log n) of them. That waits for the next look-up."""

    def __init__(self) -> None:
        self._runs: list[_Run] = []
        self._added: list[_Run] = []
        self._keys: list[int] = []
        self._sizes: list[int] = []
        self._pairs: list[int] = []
        self.members: set[int] = set()

    def add(self, key: int, frequencies: FrequencyTable) -> None:
        self._added.append(_Run(frequencies.hashes & ~np.uint64(MANY) | frequencies.counts, len(self._keys), 1))
        self._keys.append(key)
        self._sizes.append(frequencies.size)
        self._pairs.append(frequencies.pairs)
        self.members.add(key)

    @property
    def size(self) -> int:
        """About how many bytes it takes."""
        return 1000 + sum(run.words.nbytes for run in (*self._runs, *self._added))

    def look_up(self, frequencies: FrequencyTable) -> Matches:
        found, tags = self._find(frequencies.hashes)
        file, counts = np.divmod(tags, _COUNTS)
        sizes, pairs, keys = (np.array(each, np.int64) for each in (self._sizes, self._pairs, self._keys))
        tally = MatchCounts.of(frequencies, frequencies.counts[found], counts.astype(np.uint8), file, sizes, pairs)
        some = np.bincount(file, minlength=len(keys)) > 0
        return Matches(set(keys[some].tolist()), set(keys[tally.too_many()].tolist()))

    def _find(self, wanted: Hashes) -> tuple[NDArray[np.intp], Counts]:
        if newest := self._added:
            while self._runs and len(self._runs[-1].words) <= sum(len(run.words) for run in newest):
                newest.insert(0, self._runs.pop())
            self._runs, self._added = [*self._runs, _merged(newest)], []
        found = [run.find(wanted) for run in self._runs if len(run.words)]
        places, tags = zip((np.empty(0, np.intp), np.empty(0, np.int64)), *found, strict=True)
        return np.concatenate(places), np.concatenate(tags)
