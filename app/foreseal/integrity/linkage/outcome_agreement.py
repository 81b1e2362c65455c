"""Whether two datasets record the same outcome for the patients that pair them, whatever each calls it.

Events agree if Cohen's kappa is at least 0.8, under either coding, and the hypergeometric tail of that many shared
events is below 1e-6. Values agree if Spearman's correlation is at least 0.99 in size, on 20 pairs or more.

Two unrelated files that were both sorted by outcome and numbered from 1 agree too. They also agree when one side is
shifted by a place, which a copy does not: there kappa falls below 0.4, and the correlation below 0.5.

Outcomes are shown to be unrelated if kappa, or the correlation, is within 0.5 of zero by 3.3 standard errors.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import gammaln, logsumexp

from foreseal.integrity.linkage.chance_agreement import TAIL

Agreement = Literal["agree", "agree_or_sorted", "unrelated", "unknown"]
Flags = NDArray[np.bool_]

_KAPPA, _SHIFTED_KAPPA = 0.8, 0.4
_CORRELATION, _SHIFTED_CORRELATION = 0.99, 0.5
_UNRELATED, _ERRORS = 0.5, 3.3
_FEWEST_VALUES = 20
_FEWEST_OF_A_KIND = 10
"""With fewer events or non-events on a side, the standard error of kappa cannot be trusted."""


@dataclass(frozen=True)
class RowOutcomes:
    """One side of a comparison. Each array has an item for every row of a cohort."""

    patients: NDArray[np.uint64]
    values: pl.Series
    """Boolean for events, Float64 for values, and null where the outcome is missing."""

    def by_patient(self) -> pl.DataFrame:
        rows = pl.DataFrame({"patient": self.patients, "value": self.values}).with_row_index("row").drop_nulls()
        value = pl.col("value")
        summary = [value.any(), (~value).any().alias("flipped")] if self.values.dtype == pl.Boolean else [value.mean()]
        return rows.group_by("patient").agg(pl.col("row").first(), *summary)


def agreement(mine: RowOutcomes, theirs: RowOutcomes, pairs: pl.DataFrame, ids: pl.Series) -> Agreement:
    """`pairs` has the columns `patient` and `other`. `ids` holds my rows' ids as text, which give the order."""
    if mine.values.dtype != theirs.values.dtype:
        return "unknown"
    paired = pairs.join(mine.by_patient(), on="patient").join(theirs.by_patient(), left_on="other", right_on="patient")
    if paired.height < 2:
        return "unknown"
    id = pl.lit(ids.gather(paired["row"]))
    paired = paired.sort(id.str.len_bytes(), id)  # so that 9 comes before 10
    ours, others = paired["value"], paired["value_right"]
    if mine.values.dtype != pl.Boolean:
        return _of_values(ours.rank().to_numpy(), others.rank().to_numpy())
    codings = [(ours, others), (paired["flipped"], others), (ours, paired["flipped_right"])]
    found = [_of_events(left.to_numpy(), right.to_numpy()) for left, right in codings]
    return "agree" if "agree" in found else "agree_or_sorted" if "agree_or_sorted" in found else found[0]


def _of_events(ours: Flags, others: Flags) -> Agreement:
    kappa, error = _kappa(ours, others)
    if kappa >= _KAPPA and _log_tail(ours, others) < np.log(TAIL):
        return "agree" if _kappa(ours[1:], others[:-1])[0] < _SHIFTED_KAPPA else "agree_or_sorted"
    fewest = min(min(side.sum(), (~side).sum()) for side in (ours, others))
    return "unrelated" if fewest >= _FEWEST_OF_A_KIND and abs(kappa) + _ERRORS * error < _UNRELATED else "unknown"


def _kappa(ours: Flags, others: Flags) -> tuple[float, float]:
    """(observed - expected) / (1 - expected) agreement, with Cohen's standard error."""
    observed, left, right = (ours == others).mean(), ours.mean(), others.mean()
    room = 1 - left * right - (1 - left) * (1 - right)
    if room == 0:
        return 0.0, np.inf
    return float(1 - (1 - observed) / room), float(np.sqrt(observed * (1 - observed) / len(ours)) / room)


def _log_tail(ours: Flags, others: Flags) -> float:
    """The log chance of at least this many shared events, if each side's events fell on patients at random."""

    def log_choose(n: int, k: NDArray[np.int64] | int) -> NDArray[np.float64]:
        return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))

    size, left, right = len(ours), int(ours.sum()), int(others.sum())
    shared = np.arange(int((ours & others).sum()), min(left, right) + 1)
    return float(
        logsumexp(log_choose(left, shared) + log_choose(size - left, right - shared) - log_choose(size, right))
    )


def _of_values(ours: NDArray[np.float64], others: NDArray[np.float64]) -> Agreement:
    """Of ranks, so the correlation is Spearman's."""
    if len(ours) < _FEWEST_VALUES or not (np.ptp(ours) and np.ptp(others)):
        return "unknown"
    with np.errstate(all="ignore"):
        size, shifted = (abs(np.corrcoef(a, b)[0, 1]) for a, b in ((ours, others), (ours[1:], others[:-1])))
    if size >= _CORRELATION:
        return "agree" if shifted < _SHIFTED_CORRELATION else "agree_or_sorted"
    return "unrelated" if np.tanh(np.arctanh(size) + _ERRORS / np.sqrt(len(ours) - 3)) < _UNRELATED else "unknown"
