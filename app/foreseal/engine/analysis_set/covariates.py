"""What a missing outcome, or censoring, may depend on: the prediction, the actions and `design.adjust_for`."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl
from scipy.special import logit

from foreseal.engine.analysis_set.counting import has_distinct
from foreseal.engine.rows import ADJUST
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.errors import BadData
from foreseal.schema.matching import column_key
from foreseal.stats.decisions import Decisions
from foreseal.stats.estimate import Floats, Indices, Mask
from foreseal.stats.logistic import logit_range
from foreseal.stats.metric import Needs
from foreseal.stats.nuisance import design_of, level_terms, local_terms, smooth_terms
from foreseal.stats.sample import Sample
from foreseal.tables import Table
from foreseal.wording import listed

NUMBERS_FROM = 13
"""A column of numbers with fewer distinct values than this is taken as levels."""
_MOST_LEVELS = 60


def read_covariates(spec: AnalysisSpec, cohort: Table) -> dict[str, pl.Series]:
    """Each column of `design.adjust_for`, as numbers or as codes of levels. A missing level has the code 0."""
    site, columns, levels = spec.study.dataset.columns.site, {}, 0
    for name in spec.adjust_for:
        if not (site and column_key(name) == column_key(site)):
            with suppress(BadData):
                if has_distinct(numbers := cohort.numbers(name), NUMBERS_FROM):
                    columns[ADJUST + name] = numbers
                    continue
        codes = columns[ADJUST + name] = (cohort.levels(name).to_physical().cast(pl.UInt32) + 1).fill_null(0)
        if (levels := levels + codes.n_unique()) > _MOST_LEVELS:
            raise BadData(
                f"design.adjust_for: with '{name}', its columns have over {_MOST_LEVELS} levels in all; "
                "use broader levels, or a column that holds only numbers"
            )
    return columns


def strata(rows: pl.DataFrame) -> list[Indices]:
    """The rows that are fitted together. Each arm of a trial has a fit of its own."""
    if "arm" not in rows.columns:
        return [np.arange(rows.height)]
    return [arm for value in (False, True) if len(arm := np.flatnonzero(rows["arm"].to_numpy() == value))]


def design_matrix(spec: AnalysisSpec, rows: pl.DataFrame, local_knots: int = 0) -> Floats:
    """One row of the matrix for each term. The rows of the table are in rising order of prediction.

    `local_knots` adds terms that can follow a sudden change along the predictions.
    """
    detailed = local_knots > 3 and spec.scale not in (None, "decision")
    local = local_terms(rows["prediction"].to_numpy(), local_knots) if detailed else []
    return design_of([*_terms(spec, rows), *local], rows.height)


def _terms(spec: AnalysisSpec, rows: pl.DataFrame) -> Iterator[Floats]:
    if "prediction" in rows.columns and spec.scale != "decision":
        values = rows["prediction"].to_numpy()
        yield from smooth_terms(logit(np.clip(values, *logit_range(values))) if spec.scale == "probability" else values)
    if acts := actions(spec, rows, spec.threshold):
        yield from level_terms(acts["model"] + 2 * acts.get("comparator", np.False_).astype(np.intp))
    for column in rows.select(pl.selectors.starts_with(ADJUST)):
        if column.dtype.is_integer():
            yield from level_terms(column.to_numpy().astype(np.intp))
        elif column.count():
            yield from smooth_terms(column.fill_null(column.median()).to_numpy())
            yield from level_terms(column.is_null().to_numpy().astype(np.intp))


def actions(spec: AnalysisSpec, rows: pl.DataFrame, threshold: float | None) -> dict[str, Mask]:
    """Where the `model` acts and where the `comparator` does, for each of them that the plan has."""
    if Needs.ACTIONS not in spec.supplies:
        return {}
    prediction, ones = rows["prediction"].to_numpy(), np.ones(rows.height)
    if spec.kind == "continuous":
        return {"model": spec.flagged(prediction) > 0}
    comparator, benefit, harm = (
        rows[name].to_numpy() if name in rows.columns else None for name in ("comparator", "benefit", "harm")
    )
    sample = Sample(prediction, ones, ones, ones, comparator=comparator, benefit=benefit, harm=harm)
    decisions = Decisions.of(sample, spec.policy, threshold)
    return {"model": decisions.model.share > 0, "comparator": decisions.comparator.share > 0}


def sides(spec: AnalysisSpec, rows: pl.DataFrame, threshold: float | None) -> dict[str, Mask]:
    """Both sides of each way in which the plan splits rows in two, under the words that describe them."""
    found: dict[str, Mask] = {}
    for who, acts in actions(spec, rows, threshold).items():
        found |= {f"where the {who} acts": acts, f"where the {who} does not act": ~acts}
    if "arm" in rows.columns:
        found |= {"in the model arm": rows["arm"].to_numpy(), "in the comparator arm": ~rows["arm"].to_numpy()}
    return found


def covariate_names(spec: AnalysisSpec) -> list[str]:
    """The covariates that this plan has, in a reader's words."""
    named = {
        "the prediction": spec.scale not in (None, "decision"),
        "the model's action": Needs.ACTIONS in spec.supplies,
        "the comparator's action": bool(
            spec.plan.decision and not isinstance(spec.plan.decision.comparator, str | None)
        ),
        "the arm": Needs.TRIAL in spec.supplies,
    }
    return [*(words for words, used in named.items() if used), *(f"'{name}'" for name in spec.adjust_for)]


def describe_covariates(spec: AnalysisSpec) -> str:
    return listed(covariate_names(spec) or ["nothing else"])
