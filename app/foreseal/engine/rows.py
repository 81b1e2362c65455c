"""The tables that pass from the blind half of the engine to the half that sees outcomes.

Both have these columns, each only where the plan uses it:

| Column | Type | Meaning |
|---|---|---|
| `patient` | UInt32 | a code for the patient; an arbitrary label, on which no result may depend |
| `prediction` | Float64 | a probability (never percent), 0 or 1, a score or a value; a trial may have none |
| `excess` | Float64 | under `records: last`, `max` or `mean`, the unit's centred rank among those with as many dates |
| `site_excess`, `batch_excess` | Float64 | the same, among those of its own site or batch |
| `scores`, `steps`, `span` | Integers | beside those, its timely predictions, their dates, and the time between |
| `late` | Boolean | under a lead time, true for a unit that has no timely prediction |
| `comparator` | Float64 | 0 or 1, a score before its cutoff, or another model's risk; absent for treat all or none |
| `benefit`, `harm` | Float64 | both present where either is per patient |
| `weight` | Float64 | the product of every weight that the plan implies, but for those of a case-control sample |
| `arm` | Boolean | true in the model arm of a trial |
| `cluster` | UInt32 | a code for the trial's cluster |
| `group:NAME` | Enum | level of the plan's subgroup or target column NAME; null where the level is too small to name |
| `site` | Enum | the row's site, where the dataset has sites; null where it is missing |
| `batch` | UInt32 | where the cohort came in several files, the number of the row's file, from 1 |
| `period` | UInt8 | with outcomes and dates, the twelfth of the dates' span in which the row lies |
| `adjust:NAME` | Float64 or UInt32 | the column NAME of `design.adjust_for`: a number or null, or a level's code |

Outcomes are `event` (Boolean), or `value` (Float64), or `time` (Float64) with `status` (UInt8: 0 censored,
1 the event, 2 a competing event).
"""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from foreseal.schema.findings import Distortion
from foreseal.schema.results import SampleSummary
from foreseal.schema.study import Study

GROUP = "group:"
ADJUST = "adjust:"
TRAIT = "trait:"
"""Before the name of a column that the table of characteristics describes."""
STRAY_DATES = 0.01
"""The share of the dates, at each end, that does not widen their span."""
_ORDER = (
    "prediction",
    "event",
    "value",
    "time",
    "status",
    "comparator",
    "weight",
    "benefit",
    "harm",
    "arm",
    "site",
    "batch",
    "excess",
)


@dataclass(frozen=True)
class Analysed:
    """One row per unit of analysis, after every exclusion."""

    rows: pl.DataFrame
    whole: pl.DataFrame | None
    """Where outcomes are missing: the units, and their weights, as they would be if none were.

    The column `missing` marks those whose outcome is then unknown.
    """
    sample: SampleSummary
    complete_cases: pl.DataFrame | None = None
    """Where `rows` are weighted for missing outcomes: the same rows without those weights."""
    traits: pl.DataFrame | None = None
    """The same units with their `trait:` columns, `patient`, `site` and, for an outcome that has events, `event`."""
    as_predicted: pl.DataFrame | None = None
    """Under a lead time: the same units, with the scores that the late rows really had."""
    before_outcomes: "Analysed | None" = None
    """Where some outcomes may have been known by the time of a prediction: the units without those predictions."""
    reweighted: dict[Distortion, pl.DataFrame] = field(default_factory=dict)
    """For each distortion that is suspected and that other weights would undo, the same rows with those."""


def has_event(study: Study) -> pl.Expr | None:
    """Marks the rows that were seen to have the event. None for a continuous outcome."""
    if (horizon := study.plan.design.horizon) is not None:
        return (pl.col("status") == 1) & (pl.col("time") <= horizon)
    return pl.col("event") if study.dataset.outcome.kind == "binary" else None


def in_value_order(rows: pl.DataFrame, *last: str) -> pl.DataFrame:
    """Sorted by prediction and then by their other values, so that no sum depends on the order of the file."""
    adjusting = [name for name in rows.columns if name.startswith(ADJUST)]
    keys = [*(name for name in _ORDER if name in rows.columns), *adjusting, *last]
    if "prediction" in rows.columns:  # numpy sorts one column in half the time, and only ties need the others
        if not rows["prediction"].is_sorted():
            rows = rows[np.argsort(rows["prediction"].to_numpy())]
        values = rows["prediction"].to_numpy()
        if (values[1:] > values[:-1]).all():
            return rows
    return rows.sort(keys)
