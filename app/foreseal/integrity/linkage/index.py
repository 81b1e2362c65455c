"""An index of earlier cohorts, so that finding those related to a new one does not mean reading them all.

It lives in memory, and only ever proposes candidates: `links` then compares each with the new cohort in full.
"""

import numpy as np
from numpy.typing import NDArray

from foreseal.integrity.linkage.chance_agreement import MANY, FrequencyTable, MatchCounts
from foreseal.integrity.linkage.pseudonyms import Hashes

Tags = NDArray[np.uint32]


class FrequencyIndex:
    """Sorted runs of hashes, merged as they double, so that a look-up searches O(log n) runs."""

    def __init__(self) -> None:
        self._runs: list[tuple[Hashes, Tags]] = []
        self._keys: list[int] = []
        self._sizes: list[int] = []
        self._pairs: list[int] = []
        self.members: set[int] = set()

    def add(self, key: int, census: FrequencyTable) -> None:
        hashes, tags = census.hashes, census.counts + np.uint32(len(self._keys) * (MANY + 1))
        while self._runs and len(self._runs[-1][0]) <= len(hashes):
            older_hashes, older_tags = self._runs.pop()
            hashes, tags = np.concatenate([older_hashes, hashes]), np.concatenate([older_tags, tags])
            order = np.argsort(hashes, kind="stable")
            hashes, tags = hashes[order], tags[order]
        self._runs.append((hashes, tags))
        self._keys.append(key)
        self._sizes.append(census.size)
        self._pairs.append(census.pairs)
        self.members.add(key)

    @property
    def size(self) -> int:
        """About how many bytes it takes."""
        return 1000 + sum(hashes.nbytes + tags.nbytes for hashes, tags in self._runs)

    def sharing_any(self, census: FrequencyTable) -> set[int]:
        _, tags = self._find(census.hashes)
        return {self._keys[file] for file in np.unique(tags // (MANY + 1))}

    def sharing_too_many(self, census: FrequencyTable) -> set[int]:
        found, tags = self._find(census.hashes)
        file, counts = np.divmod(tags.astype(np.int64), MANY + 1)
        sizes, pairs = np.array(self._sizes, np.int64), np.array(self._pairs, np.int64)
        tally = MatchCounts.of(census, census.counts[found], counts.astype(np.uint8), file, sizes, pairs)
        return {self._keys[file] for file in np.flatnonzero(tally.certain() | tally.suspect())}

    def _find(self, wanted: Hashes) -> tuple[NDArray[np.intp], Tags]:
        """For every stored hash that is wanted: its place in `wanted`, and its tag."""
        places, found = [np.empty(0, np.intp)], [np.empty(0, np.uint32)]
        for hashes, tags in self._runs:
            if not len(hashes):
                continue
            first = np.searchsorted(hashes, wanted)
            hits = np.flatnonzero(hashes[np.minimum(first, len(hashes) - 1)] == wanted)
            copies = np.searchsorted(hashes, wanted[hits], side="right") - first[hits]
            within = np.arange(copies.sum()) - np.repeat(np.cumsum(copies) - copies, copies)
            places.append(np.repeat(hits, copies))
            found.append(tags[np.repeat(first[hits], copies) + within])
        return np.concatenate(places), np.concatenate(found)
