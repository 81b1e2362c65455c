"""Whether two datasets record the same outcome for the patients that pair them, whatever each calls it.

Events agree if Cohen's kappa is at least 0.8, under either coding, and the hypergeometric tail of that many shared
events is below 1e-6. Values agree if Spearman's correlation is at least 0.99 in size, on 20 pairs or more.

Two unrelated files that were both sorted by outcome and numbered from 1 agree too. They also agree when one side is
shifted by a place, which a copy does not: there kappa falls below 0.4, and the correlation below 0.5. Two files that
list each case with its controls agree when shifted by one such set, and so do two whose ids spell out the outcome.

An outcome is nested in another if it agrees, in the same way, with a cut of that one: with the earliest events, with
the highest or the lowest values or both, or with the events of each patient's shorter follow-up, counted from its start
or by the calendar. With a kappa under 0.95 it is only nearly nested, as a later measurement of something stable can be.
A value is nested in another if it is that one rounded, or differs from it only by usable columns.

Outcomes are shown to be unrelated if kappa, or the correlation, is within 0.5 of zero by 3.3 standard errors. Events
are related if kappa is above 0.5 by as much, as it is where one extract has had late events added.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import bdtrc, gammaln, logsumexp

from foreseal.integrity.linkage.chance_agreement import TAIL

Agreement = Literal[
    "agree", "agree_or_matched", "agree_or_sorted", "nested", "nearly_nested", "related", "unknown", "unrelated"
]
"""The strongest comes first."""
AS_THEY_ARE: tuple[Agreement, ...] = get_args(Agreement)[:3]
Flags = NDArray[np.bool_]

_KAPPA, _NESTED_KAPPA, _SHIFTED_KAPPA = 0.8, 0.95, 0.4
_CORRELATION, _SHIFTED_CORRELATION = 0.99, 0.5
_UNRELATED, _ERRORS = 0.5, 3.3
_SHUFFLES = 8
_CASES_IN_A_SET = 10
"""At most, in a matched study."""
_FEWEST_VALUES, _MOST_TO_FIT = 20, 2_000
_BEYOND_CHANCE = 6
"""Standard errors of a correlation."""
_MOSTLY_EVENTS = 0.8
_STRAY = 0.001
_CASES, _OF_MY_CASES = 0.95, 0.25
_OTHER_UNIT = 3
"""Times that differ by more than this factor are in different units."""
_DAY, _UNITS_IN_DAYS = 86_400, (1 / 24, 1, 7, 30.44, 365.25)
_SAME_TIME = 1.05
"""Two times are one if they are within this factor, beside the rounding of each."""
_FEWEST_OF_A_KIND = 10
"""With fewer events or non-events on a side, the standard error of kappa cannot be trusted."""


@dataclass(frozen=True)
class RowOutcomes:
    """One side of a comparison. Each array has an item for every row of a cohort."""

    patients: NDArray[np.uint64]
    values: pl.DataFrame
    """Those of `OutcomeValues`, and null where the outcome is missing."""
    dates: pl.Series
    measurements: Callable[[pl.Series], list[pl.Series]] = lambda _: []
    """Gives the usable numbers of the rows at those positions."""

    def by_patient(self) -> pl.DataFrame:
        """Events give `event`, `flipped` and perhaps `time` and `date`. Values give `value`, `lowest` and `highest`."""
        value, time = pl.col("value"), pl.col("time")
        event = pl.col("status") == 1 if "status" in self.values.columns else pl.col("event")
        known, summary = event, {"event": event.any(), "flipped": (~event).any()}
        if "value" in self.values.columns:
            known, summary = value, {"value": value.mean(), "lowest": value.min(), "highest": value.max()}
        elif "time" in self.values.columns:
            summary["time"] = pl.coalesce(pl.when(event).then(time).min(), time.max())
            summary["date"] = pl.col("date").min()
        rows = (
            self.values.with_columns(patient=self.patients, date=self.dates)
            .with_row_index("row")
            .filter(known.is_not_null())
        )
        return rows.group_by("patient").agg(pl.col("row").first(), **summary)


def agreement(mine: RowOutcomes, theirs: RowOutcomes, pairs: pl.DataFrame, ids: pl.Series) -> Agreement:
    """`pairs` has the columns `patient` and `other`. `ids` holds my rows' ids as text, which give the order."""
    others = theirs.by_patient().select(other="patient", theirs=pl.struct(pl.exclude("patient")))
    paired = pairs.join(mine.by_patient(), on="patient").join(others, on="other")
    if paired.height < 2:
        return "unknown"
    id = pl.lit(ids.gather(paired["row"]))
    paired = paired.sort(id.str.len_bytes(), id)  # so that 9 comes before 10
    sides = paired, paired["theirs"].struct.unnest()
    if (whole := _as_they_are(*sides)) in AS_THEY_ARE:
        return "agree_or_matched" if whole == "agree" and _follows_ids(paired, ids.gather(paired["row"])) else whole
    if whole == "related" and _follows_ids(paired, ids.gather(paired["row"])):
        whole = "unknown"
    if _share_only_cases(mine, theirs, *sides):
        return "agree_or_sorted"
    if _share_an_extreme(*sides) or _differ_by_known_values(mine, theirs, *sides):
        return "nested"
    cuts = [(_of_events(*flags), _kappa(*flags)[0]) for flags in _cuts(*sides)]
    if kappas := [kappa for found, kappa in cuts if found == "agree"]:
        return "nested" if max(kappas) >= _NESTED_KAPPA else "nearly_nested"
    return "unknown" if any(found in AS_THEY_ARE for found, _ in cuts) else whole


def strongest(found: Collection[Agreement]) -> Agreement:
    return min(found, key=get_args(Agreement).index, default="unknown")


def _share_only_cases(mine: RowOutcomes, theirs: RowOutcomes, ours: pl.DataFrame, others: pl.DataFrame) -> bool:
    """Whether the pairs are cases on both sides beyond chance, as when old cases get new controls. Kappa is then 0."""
    if not ("event" in ours and "event" in others) or (ours["event"] & others["event"]).sum() < _CASES * len(ours):
        return False
    events = [each.by_patient()["event"].to_numpy() for each in (mine, theirs)]
    tails = (
        bdtrc(int(side["event"].sum()) - 1, len(side), whole.mean())
        for whole, side in zip(events, (ours, others), strict=True)
    )
    # The cases of a grave disease are nearly all among a later study's deaths, but are a small part of those.
    return all(each < TAIL for each in tails) and len(ours) >= _OF_MY_CASES * events[0].sum()


def _share_an_extreme(ours: pl.DataFrame, others: pl.DataFrame) -> bool:
    """Whether each patient's highest or lowest value is the same, as a peak's is with the values that it came from."""
    if not ("value" in ours and "value" in others) or all(
        each["lowest"].equals(each["highest"]) for each in (ours, others)
    ):
        return False
    ranks = ((each[name].rank().to_numpy() for each in (ours, others)) for name in ("highest", "lowest"))
    return any(_of_values(*each) == "agree" for each in ranks)


def _differ_by_known_values(mine: RowOutcomes, theirs: RowOutcomes, ours: pl.DataFrame, others: pl.DataFrame) -> bool:
    """Whether two values agree in what the usable columns leave open, as one does with its change from baseline."""
    if not ("value" in ours and "value" in others):
        return False
    ours, others = (each.gather_every(-(-len(each) // _MOST_TO_FIT)) for each in (ours, others))
    columns = [*mine.measurements(ours["row"]), *theirs.measurements(others["row"])]
    known = [_scaled(each) for each in columns if each.drop_nulls().n_unique() > 1]
    if not known or len(ours) < 2 * len(known) + _FEWEST_VALUES:
        return False
    design = np.column_stack([np.ones(len(ours)), *known])
    values = np.column_stack([_scaled(ours["value"]), _scaled(others["value"])])
    left = pl.DataFrame(values - design @ np.linalg.lstsq(design, values)[0])
    return _of_values(*(each.rank().to_numpy() for each in left)) == "agree"


def _scaled(values: pl.Series) -> NDArray[np.float64]:
    """To between -1 and 1, so that no sum overflows. The mean stands in for a missing one."""
    scaled = (values / values.abs().max()).fill_nan(None)
    return scaled.fill_null(strategy="mean").fill_null(0).to_numpy()


def _follows_ids(side: pl.DataFrame, ids: pl.Series) -> bool:
    """Whether the ids spell out the outcome, by their letters or their last character, as `017-0` and `017A` can."""
    if "event" not in side:
        return False
    marks = ids.str.replace_all("[0-9]", ""), ids.str.slice(-1)
    ordered = (side["event"].gather(each.arg_sort()).to_numpy() for each in marks)
    return any(_kappa(events[1:], events[:-1])[0] >= _KAPPA for events in ordered)


def _as_they_are(ours: pl.DataFrame, others: pl.DataFrame) -> Agreement:
    ranks = [each.rank().to_numpy() for each in map(_as_values, (ours, others)) if each is not None]
    if len(ranks) == 2 or "value" in ours or "value" in others:
        return _of_values(*ranks) if len(ranks) == 2 else "unknown"
    codings = [("event", "event"), ("flipped", "event"), ("event", "flipped")]
    found = [_of_events(ours[left].to_numpy(), others[right].to_numpy()) for left, right in codings]
    return best if (best := strongest(found)) in AS_THEY_ARE else found[0]


def _as_values(side: pl.DataFrame) -> pl.Series | None:
    """Times are the outcome itself only where nearly all end in the event. A stay's length does not tell who died."""
    if "value" in side:
        return side["value"]
    return side["time"] if "time" in side and side["event"].sum() >= _MOSTLY_EVENTS * len(side) else None


def _cuts(ours: pl.DataFrame, others: pl.DataFrame) -> Iterator[tuple[Flags, Flags]]:
    """No cut is searched for. Each takes as many patients as the other side has events, or all beyond the rest."""
    if "time" in ours and "time" in others:
        later = (others["date"] - ours["date"]).dt.total_seconds().fill_null(0).to_numpy() / _DAY
        for shift in (0 * later, *(later / days for days in _UNITS_IN_DAYS if later.any())):
            flags = _in_shorter_follow_up(ours, others, shift)
            if _kappa(*flags)[0] >= _KAPPA and not _agree_with_anyone(ours, others, shift):
                yield flags
    for binary, graded in ((ours, others), (others, ours)):
        for coding in ("event", "flipped") if "event" in binary and not ("time" in binary and "time" in graded) else ():
            events = binary[coding].to_numpy()
            for order in _orders(graded) if events.any() else ():
                last = np.partition(order, events.sum() - 1)[events.sum() - 1]
                yield events, (order <= last) & np.isfinite(order)
            if "value" in graded and events.any() and not events.all():
                low, high = graded["lowest"].to_numpy(), graded["highest"].to_numpy()
                usual = np.quantile(low[~events], _STRAY), np.quantile(high[~events], 1 - _STRAY)
                yield events, (low < usual[0]) | (high > usual[1])


def _orders(side: pl.DataFrame) -> list[NDArray[np.float64]]:
    """The orders in which a cut may take the patients. It never takes one whose place is infinite."""
    if "time" in side:
        return [np.where(side["event"], side["time"], np.inf)]
    return [side["lowest"].to_numpy(), -side["highest"].to_numpy()] if "value" in side else []


def _in_shorter_follow_up(ours: pl.DataFrame, others: pl.DataFrame, later: NDArray[np.float64]) -> tuple[Flags, Flags]:
    """The events of each side that came while the other followed the patient, which it began so much `later`."""
    mine, theirs = ours["time"].to_numpy(), others["time"].to_numpy()
    events, their_events = ours["event"].to_numpy(), others["event"].to_numpy()
    if (both := events & their_events & (mine > 0) & (theirs > 0)).any():
        unit = (mine - later)[both].sum() / theirs[both].sum()
        theirs = theirs if unit <= 0 or 1 / _OTHER_UNIT < unit < _OTHER_UNIT else theirs * unit
    rounding = sum(np.median(steps) for each in (mine, theirs) if len(steps := np.diff(np.unique(each))))
    theirs = theirs + later
    together = both & (np.maximum(mine, theirs) <= np.minimum(mine, theirs) * _SAME_TIME + rounding)
    events, their_events = events & (later <= mine) & (mine <= theirs), their_events & (theirs >= 0) & (theirs <= mine)
    return together | events, together | their_events


def _agree_with_anyone(ours: pl.DataFrame, others: pl.DataFrame, later: NDArray[np.float64]) -> bool:
    """Whether times agree between different patients too, as they do where events bunch together."""
    random = np.random.default_rng(0)
    shuffled = (others.select("time", "event")[random.permutation(len(others))] for _ in range(_SHUFFLES))
    return any(_kappa(*_in_shorter_follow_up(ours, each, later))[0] >= _SHIFTED_KAPPA for each in shuffled)


def _of_events(ours: Flags, others: Flags) -> Agreement:
    kappa, error = _kappa(ours, others)
    counts = map(int, (ours.sum(), others.sum(), (ours & others).sum()))
    if kappa >= _KAPPA and log_tail(len(ours), *counts) < np.log(TAIL):
        return _when_shifted(ours, others)
    if min(min(side.sum(), (~side).sum()) for side in (ours, others)) < _FEWEST_OF_A_KIND:
        return "unknown"
    if kappa - _ERRORS * error > _UNRELATED and _when_shifted(ours, others, _SHIFTED_KAPPA) == "agree":
        return "related"
    return "unrelated" if abs(kappa) + _ERRORS * error < _UNRELATED else "unknown"


def _when_shifted(ours: Flags, others: Flags, by_a_set: float = _KAPPA) -> Agreement:
    """Sorted files still agree when shifted by a place, and matched ones when shifted by a set."""
    if _kappa(ours[1:], others[:-1])[0] >= _SHIFTED_KAPPA:
        return "agree_or_sorted"
    cases = np.flatnonzero(ours if ours.mean() <= 0.5 else ~ours)
    sets = (by for by in cases[1 : _CASES_IN_A_SET + 1] - cases[0] if 2 * by <= len(ours))
    return "agree_or_matched" if any(_kappa(ours[by:], others[:-by])[0] >= by_a_set for by in sets) else "agree"


def _kappa(ours: Flags, others: Flags) -> tuple[float, float]:
    """(observed - expected) / (1 - expected) agreement, with Cohen's standard error."""
    observed, left, right = (ours == others).mean(), ours.mean(), others.mean()
    room = 1 - left * right - (1 - left) * (1 - right)
    if room == 0:
        return 0.0, np.inf
    return float(1 - (1 - observed) / room), float(np.sqrt(observed * (1 - observed) / len(ours)) / room)


def log_tail(size: int, left: int, right: int, both: int) -> float:
    """The log chance of at least `both` shared events, if each side's events fell on the patients at random."""

    def log_choose(n: int, k: NDArray[np.int64] | int) -> NDArray[np.float64]:
        return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))

    shared = np.arange(both, min(left, right) + 1)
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
    # Where one side only rounds the other, the correlation is the ratio of their ranks' spreads.
    coarse, fine = sorted((ours.std(), others.std()))
    if size >= _CORRELATION * coarse / fine and size * np.sqrt(len(ours)) > _BEYOND_CHANCE and shifted < size / 2:
        return "nested"
    return "unrelated" if np.tanh(np.arctanh(size) + _ERRORS / np.sqrt(len(ours) - 3)) < _UNRELATED else "unknown"
