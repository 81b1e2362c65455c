"""How the analysis will allow for missing outcomes, as a preview shows it. No outcome value is used."""

import numpy as np

from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.engine.analysis_set.covariates import covariate_names, sides
from foreseal.engine.analysis_set.outcome_chance import all_units, with_chances
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.planning import MissingOutcomeFit, OutcomeGroup
from foreseal.schema.study import Study


def preview_missing_outcomes(study: Study, blind_set: BlindAnalysisSet) -> MissingOutcomeFit | None:
    """The share with an outcome on each side of each action, and the weights that follow. None if none is missing."""
    if not blind_set.rows["outcome_row"].has_nulls():
        return None
    spec = AnalysisSpec(study)
    units = all_units(spec, with_chances(spec, blind_set.rows))
    observed, weighted = units["observed"].to_numpy(), "chance" in units.columns
    weight = observed / (units["chance"].to_numpy() if weighted else 1.0)
    groups = [
        OutcomeGroup(
            label=words,
            rows=int(among.sum()),
            with_outcome=round(float(observed[among].mean()), 4),
            mean_weight=round(float(weight[among & observed].mean()), 3) if observed[among].any() else None,
        )
        for words, among in sides(spec, units, spec.threshold).items()
        if min(units["patient"].filter(side).n_unique() for side in (among, ~among)) >= study.dataset.min_group_size
    ]
    return MissingOutcomeFit(
        rows=units.height,
        missing=int(np.count_nonzero(~observed)),
        weighted=weighted,
        depends_on=covariate_names(spec) if weighted else [],
        groups=groups,
        effective_rows=round(float(weight.sum() ** 2 / (weight @ weight)), 1),
    )
