"""When two registrations are one model, and when they also give the same predictions."""

from collections import defaultdict

from foreseal.schema.base import canonical, digest
from foreseal.schema.matching import column_key, level_key
from foreseal.schema.predictors import Factor, Linear
from foreseal.schema.report import FrozenModel


def model_key(model: FrozenModel) -> str:
    """Equal for one artifact, and for one set of coefficients however it is written and whatever fills its gaps."""
    return digest([family_key(model), digest(model.lineage.overall)]) if model.lineage else family_key(model)


def family_key(model: FrozenModel) -> str:
    """Equal for a model and all its recalibrations."""
    predictor = model.original
    if not isinstance(predictor, Linear):
        sha256 = model.lineage.original_sha256 if model.lineage else model.artifact_sha256
        assert sha256 is not None
        return sha256
    terms = [(value, [Factor.model_construct(column=name)]) for name, value in predictor.coefficients.items()]
    terms += [(term.coefficient, term.factors) for term in predictor.terms or []]
    sums: dict[str, float] = defaultdict(float)
    for coefficient, factors in terms:
        sums[digest(sorted(map(_factor_key, factors)))] += coefficient
    frame = predictor.model_dump(mode="json", exclude=set(Linear.model_fields))
    return digest([frame, {factors: total for factors, total in sums.items() if total}])


def scoring_key(model: FrozenModel) -> str:
    """Equal only if the model is also fed and read in the same way."""
    return digest([model.artifact_sha256, model.predictor.model_dump(mode="json", exclude={"file"})])


def _factor_key(factor: Factor) -> str:
    steps = factor.model_dump(mode="json", exclude_none=True) | {"column": column_key(factor.column)}
    if factor.level is not None:
        steps["level"] = level_key(factor.level)
    idle = {"divide_by": 1, "power": 1, "centre": 0}
    return canonical({name: value for name, value in steps.items() if value != idle.get(name)}).hex()
