"""Regression and Cox models: a sum of declared terms, put through a link."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, partial
from math import log

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit, ndtr

from foreseal.predictors.inputs import Inputs
from foreseal.schema.errors import BadModel
from foreseal.schema.matching import column_key, level_key
from foreseal.schema.predictors import Cox, Factor, Linear, Regression, Spline, Term

Floats = NDArray[np.float64]

_INVERSE_LINKS: dict[str, Callable[[Floats], Floats]] = {
    "logit": expit,
    "probit": ndtr,
    "cloglog": lambda total: -np.expm1(-np.exp(total)),
    "log": np.exp,
    "identity": lambda total: total,
}
_LOGS: dict[str, Callable[[Floats], Floats]] = {"e": np.log, "2": np.log2, "10": np.log10}


def check_linear(model: Linear) -> None:
    for field in ("coefficients", "levels", "when_missing"):
        _check_distinct(f"predictor.{field}", getattr(model, field) or {}, column_key)
    factors = [factor for term in _terms(model) for factor in term.factors]
    by_level = {column_key(factor.column) for factor in factors if factor.level is not None}
    for column, levels in (model.levels or {}).items():
        _check_distinct(f"predictor.levels.{column}", levels, level_key)
        if column_key(column) not in by_level:
            raise BadModel(f"predictor.levels: no term uses a level of '{column}'")
    for column in model.when_missing or {}:
        if column_key(column) not in map(column_key, model.inputs):
            raise BadModel(f"predictor.when_missing: '{column}' is not an input of the model")
    for factor in factors:
        _check_factor(model, factor)


def required_inputs(model: Linear) -> list[str]:
    """The inputs without which a row has no prediction."""
    return [column for column in model.inputs if _stand_in(model, column) is None]


def predict_linear(model: Regression | Cox, table: Inputs) -> Floats:
    """Meaningless in rows that lack a required input."""
    numbers = cache(partial(_numbers, model, table))
    total = np.full(table.height, model.intercept if isinstance(model, Regression) else 0.0)
    with np.errstate(all="ignore"):
        for term in _terms(model):
            product: Floats | float = term.coefficient
            for factor in term.factors:
                if factor.level is None:
                    value = _transform(factor, numbers(factor.column), table)
                else:
                    value = _indicator(model, factor.column, factor.level, table)
                product = product * (value - factor.centre if factor.centre else value)
            total += product
        if isinstance(model, Cox):
            return _INVERSE_LINKS["cloglog"](total + log(-log(model.baseline_survival)))  # 1 - S ^ exp(sum)
        return _INVERSE_LINKS[model.link](total)


def _terms(model: Linear) -> list[Term]:
    """In an order that the model's digest fixes, since a sum of floats depends on it."""
    plain = sorted(model.coefficients.items())
    return [*(Term(coefficient=value, factors=[Factor(column=name)]) for name, value in plain), *(model.terms or [])]


def _stand_in(model: Linear, column: str) -> float | str | None:
    values = {column_key(name): value for name, value in (model.when_missing or {}).items()}
    return values.get(column_key(column))


def _levels(model: Linear, column: str) -> list[str]:
    return {column_key(name): levels for name, levels in (model.levels or {}).items()}.get(column_key(column), [])


def _numbers(model: Linear, table: Inputs, column: str) -> Floats:
    numbers, stand_in = table.measurements(column), _stand_in(model, column)
    return (numbers if stand_in is None else numbers.fill_null(stand_in)).to_numpy()


def _indicator(model: Linear, column: str, level: str, table: Inputs) -> Floats:
    is_level = {name: int(level_key(name) == level_key(level)) for name in _levels(model, column)}
    values = table.encode(column, is_level)
    table.refuse(column, values.is_null() & ~table.missing(column), "is not among the model's predictor.levels")
    stand_in = _stand_in(model, column)
    filled = values.fill_null(int(stand_in is not None and level_key(str(stand_in)) == level_key(level)))
    return filled.cast(pl.Float64).to_numpy()


def _transform(factor: Factor, given: Floats, table: Inputs) -> Floats:
    value = _apply_steps(factor, given)
    if value is not given:
        undefined = pl.Series(~np.isfinite(value) & ~np.isnan(given))
        table.refuse(factor.column, undefined, "is outside the range where the model's log or power is defined")
    return value


def _apply_steps(factor: Factor, value: Floats) -> Floats:
    if factor.min is not None or factor.max is not None:
        value = np.clip(value, factor.min, factor.max)
    if factor.divide_by is not None:
        value = value / factor.divide_by
    if factor.log is not None:
        value = _LOGS[factor.log](value)
    if factor.power is not None:
        value = value**factor.power
    return value if factor.spline is None else _spline_basis(factor.spline, value)


def _spline_basis(spline: Spline, x: Floats) -> Floats:
    """Harrell's truncated power basis, which is linear beyond the outer knots."""
    knot, penultimate, last = spline.knots[spline.basis - 1], spline.knots[-2], spline.knots[-1]

    def cube(start: float) -> Floats:
        return np.maximum(x - start, 0.0) ** 3

    tail = (cube(last) * (penultimate - knot) - cube(penultimate) * (last - knot)) / (last - penultimate)
    return (cube(knot) + tail) / (np.square(last - spline.knots[0]) if spline.scaled else 1.0)


def _check_factor(model: Linear, factor: Factor) -> None:
    column, stand_in = factor.column, _stand_in(model, factor.column)
    if factor.level is None:
        if isinstance(stand_in, str):
            raise BadModel(f"predictor.when_missing: '{column}' is used as a number, so it needs a number")
        with np.errstate(all="ignore"):
            if stand_in is not None and not np.isfinite(_apply_steps(factor, np.array([stand_in]))).all():
                raise BadModel(f"predictor.when_missing: the model's log or power of '{column}' is undefined there")
        return
    known = set(map(level_key, _levels(model, column)))
    if level_key(factor.level) not in known:
        raise BadModel(
            f"predictor.levels must list every level of '{column}', '{factor.level}' and the reference among them, "
            "so that a value spelt another way is not scored as the reference"
        )
    if stand_in is not None and level_key(str(stand_in)) not in known:
        raise BadModel(f"predictor.when_missing: '{stand_in}' is not among the levels of '{column}'")


def _check_distinct(field: str, names: Iterable[str], key: Callable[[str], str]) -> None:
    for name, count in Counter(map(key, names)).items():
        if count > 1:
            raise BadModel(f"{field} names '{name}' {count} times")
