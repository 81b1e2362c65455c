"""Which sites of two datasets are one under two names, where each site numbers its own patients.

Two sites are paired if their events under equal ids go together beyond chance, allowing for the number of pairs that
were tried. A value counts as an event above its site's median. The outcomes of the paired rows must then agree.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from foreseal.integrity.linkage.chance_agreement import TAIL
from foreseal.integrity.linkage.matching import RowKeys
from foreseal.integrity.linkage.outcome_agreement import RowOutcomes, log_tail
from foreseal.integrity.linkage.pseudonyms import Hashes
from foreseal.integrity.linkage.records import EMPTY, Records

_LEAST_CORRELATION = 0.7
_FEWEST = 20
"""With fewer patients in common, no agreement is beyond chance."""
_MOST_SITES = 300
"""Only the largest are compared, since the work grows with the square of their number."""


def under_other_site_names(mine: Records, ours: RowOutcomes, theirs: Records, others: RowOutcomes) -> RowKeys | None:
    assert mine.sites is not None and theirs.sites is not None
    paired = _paired_sites(_events(mine, ours), _events(theirs, others))
    names, their_names = _names(mine.sites), _names(theirs.sites)
    renamed = {names[site]: their_names[other] for site, other in paired.items() if names[site] != their_names[other]}
    if not renamed:
        return None
    sites = mine.sites.cast(pl.String).replace_strict(renamed, default=None)
    return RowKeys(np.where(sites.is_null().to_numpy(), np.uint64(EMPTY), mine.ids_at(sites)), theirs.patients)


def _names(sites: pl.Series) -> dict[int, str]:
    return dict(zip((each := sites.unique()).to_physical(), each, strict=True))


def _events(records: Records, outcomes: RowOutcomes) -> pl.DataFrame:
    """The columns `site`, `id` and `event`, for the patients who have an outcome and are at a large enough site."""
    assert records.sites is not None
    patients, value = outcomes.by_patient(), pl.col("value")
    site, id = records.sites.to_physical().gather(patients["row"]), pl.Series(records.bare_ids).gather(patients["row"])
    event = value > value.median().over("site") if "value" in patients else pl.col("event")
    known = patients.with_columns(site=site, id=id).select("site", "id", event=event)
    largest = known.group_by("site").len().filter(pl.col("len") >= _FEWEST).top_k(_MOST_SITES, by=["len", "site"])
    return known.join(largest, on="site", how="semi")


def _paired_sites(ours: pl.DataFrame, others: pl.DataFrame) -> dict[int, int]:
    ids = np.intersect1d(ours["id"].to_numpy(), others["id"].to_numpy())
    if len(ids) < _FEWEST:
        return {}
    (sites, present, events), (their_sites, their_present, their_events) = (
        _by_site_and_id(each, ids) for each in (ours, others)
    )
    common = (present @ their_present.T).tocoo()
    at, size = (common.row, common.col), common.data
    left, right, both = (
        (a @ b.T).toarray()[at] for a, b in [(events, their_present), (present, their_events), (events, their_events)]
    )
    excess, spread = size * both - left * right, left * (size - left) * right * (size - right)
    tails = []
    for pair in np.flatnonzero((size >= _FEWEST) & (spread > 0) & (excess**2 >= _LEAST_CORRELATION**2 * spread)):
        n, mine, theirs, shared = (int(each[pair]) for each in (size, left, right, both))
        tail = log_tail(n, mine, theirs, shared) if excess[pair] > 0 else log_tail(n, mine, n - theirs, mine - shared)
        tails.append((tail, int(sites[at[0][pair]]), int(their_sites[at[1][pair]])))
    return {site: other for tail, site, other in sorted(tails, reverse=True) if tail < np.log(TAIL / len(size))}


def _by_site_and_id(side: pl.DataFrame, ids: Hashes) -> tuple[NDArray[np.uint32], csr_array, csr_array]:
    """The site of each row of two matrices: who is there, and who has the event."""
    shared = side.filter(pl.col("id").is_in(pl.Series(ids).implode()))
    sites, rows = np.unique(shared["site"].to_numpy(), return_inverse=True)
    at = rows, ids.searchsorted(shared["id"].to_numpy())
    return sites, csr_array((np.ones(shared.height), at)), csr_array((shared["event"].cast(pl.Float64).to_numpy(), at))
