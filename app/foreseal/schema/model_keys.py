"""When two registrations are one model, and when they also give the same predictions."""

from collections import defaultdict
from collections.abc import Iterable
from math import isclose, log, prod
from typing import Any

from foreseal.schema.base import canonical, digest
from foreseal.schema.fitted_numbers import are_fitted, common_factor
from foreseal.schema.matching import column_key, level_key
from foreseal.schema.predictors import Factor, Linear
from foreseal.schema.report import FrozenModel

_DIGITS = 12
_PRINTED = [*(f".{places}f" for places in range(2, 11)), *(f".{digits}g" for digits in range(2, 11))]
_ROUNDING = {"intercept": 0.05, "baseline_survival": 0.005}
"""The most by which a printout's rounding is taken to change each, unless it is large."""
_THREE_FIGURES = 0.005


def model_key(model: FrozenModel) -> str:
    """Equal for one artifact, and for one set of coefficients however it is written and whatever fills its gaps."""
    original = _original_key(model, loosely=False)
    return digest([original, digest(model.lineage.overall)]) if model.lineage else original


def weights_key(model: FrozenModel) -> str:
    """Equal for one fitted model in any packaging, columns and units."""
    original = model.graph_sha256 or _original_key(model, loosely=True)
    return digest([original, model.lineage and digest(model.lineage.overall)])


def family_key(model: FrozenModel) -> str:
    """Equal for models that share a record: those with one `weights_key`, and those that differ only in calibration.

    Another intercept or baseline survival is a recalibration by hand, or the same Cox model at another horizon.
    """
    if isinstance(model.original, Linear) and are_fitted([*(sums := _sums(model.original)).values()]):
        return digest(_without_units(sums.values()))
    return _original_key(model, loosely=True)


def own_families(model: FrozenModel) -> set[str]:
    """That of `family_key`, and those of its ONNX graph with and without the intercept."""
    return {family_key(model), *filter(None, [model.graph_sha256, model.slopes_sha256])}


def coefficients_of(model: FrozenModel) -> list[float]:
    """In ascending order. Only a regression has any."""
    return sorted(_sums(model.original).values()) if isinstance(model.original, Linear) else []


def is_rescaled(first: FrozenModel, second: FrozenModel) -> bool:
    """Whether one has the other's coefficients, all multiplied by one factor that is no change of units."""
    factor = common_factor(coefficients_of(first), coefficients_of(second))
    is_other = factor is not None and not isclose(factor, 1, rel_tol=_THREE_FIGURES)
    return is_other and family_key(first) != family_key(second)


def related_families(model: FrozenModel) -> set[str]:
    """Its own, and those that its coefficients would have as a printout rounds them."""
    families = own_families(model)
    if isinstance(model.original, Linear):
        exact = tuple(_sums(model.original).values())
        copies = {tuple(float(format(each, spec)) for each in exact) for spec in _PRINTED} - {exact}
        families |= {digest(_without_units(copy)) for copy in copies if are_fitted([*copy])}
    return families


def has_same_calibration(first: FrozenModel, second: FrozenModel) -> bool:
    """Whether two models of one family give the same risks, but for rounding."""
    if (first.lineage and first.lineage.overall) != (second.lineage and second.lineage.overall):
        return False
    if not (isinstance(first.original, Linear) and isinstance(second.original, Linear)):
        graphs = {first.graph_sha256, second.graph_sha256} - {None}
        return len(graphs) < 2 or family_key(first) == family_key(second)
    if is_rescaled(first, second):
        return False
    pair = first.original, second.original
    moved = _centring(pair[0]) != _centring(pair[1])
    return _alike(*(_frame(each, "horizon") for each in pair)) or (moved and _alike(*map(_uncentred_frame, pair)))


def _centring(predictor: Linear) -> float:
    """What centring adds to every sum."""
    return sum(term.coefficient * prod(-(each.centre or 0) for each in term.factors) for term in predictor.terms or [])


def _uncentred_frame(predictor: Linear) -> dict[str, Any]:
    """A Cox model's intercept is the logarithm of its cumulative hazard."""
    frame = _frame(predictor, "horizon")
    intercept = frame["intercept"] if "intercept" in frame else log(-log(frame.pop("baseline_survival")))
    return frame | {"intercept": intercept + _centring(predictor)}


def _alike(ours: dict[str, Any], theirs: dict[str, Any]) -> bool:
    return ours.keys() == theirs.keys() and all(
        isclose(value, theirs[name], rel_tol=_THREE_FIGURES, abs_tol=_ROUNDING[name])
        if name in _ROUNDING
        else value == theirs[name]
        for name, value in ours.items()
    )


def _original_key(model: FrozenModel, *, loosely: bool) -> str:
    predictor = model.original
    if loosely and not isinstance(predictor, Linear) and (weights := predictor.weights_sha256 or model.graph_sha256):
        return weights
    if not isinstance(predictor, Linear):
        sha256 = model.lineage.original_sha256 if model.lineage else model.artifact_sha256
        assert sha256 is not None
        return sha256
    sums, frame = _sums(predictor), _frame(predictor, *(["horizon"] if loosely else []))
    if loosely and are_fitted([*sums.values(), frame.get("intercept", 0)]):
        return digest([frame, _without_units(sums.values())])
    return digest([frame, sums])


def _frame(predictor: Linear, *without: str) -> dict[str, Any]:
    """What turns its sum into a prediction."""
    return predictor.model_dump(mode="json", exclude={*Linear.model_fields, *without})


def _sums(predictor: Linear) -> dict[str, float]:
    """The whole coefficient of each product of factors."""
    terms = [(value, [Factor.model_construct(column=name)]) for name, value in predictor.coefficients.items()]
    terms += [(term.coefficient, term.factors) for term in predictor.terms or []]
    sums: dict[str, float] = defaultdict(float)
    for coefficient, factors in terms:
        sums[digest(sorted(map(_factor_key, factors)))] += coefficient
    return {named: total for named, total in sums.items() if total}


def _without_units(coefficients: Iterable[float]) -> list[str]:
    """Another hospital's units change the steps of a factor, or a coefficient's power of ten."""
    return sorted(f"{each:.{_DIGITS - 1}e}".partition("e")[0] for each in coefficients if each)


def scoring_key(model: FrozenModel) -> str:
    """Equal only if the model is also fed and read in the same way."""
    return digest([model.artifact_sha256, model.predictor.model_dump(mode="json", exclude={"file", "weights_sha256"})])


def _factor_key(factor: Factor) -> str:
    steps = factor.model_dump(mode="json", exclude_none=True) | {"column": column_key(factor.column)}
    if factor.level is not None:
        steps["level"] = level_key(factor.level)
    idle = {"divide_by": 1, "power": 1, "centre": 0}
    return canonical({name: value for name, value in steps.items() if value != idle.get(name)}).hex()
