"""The half of the engine that sees outcomes. It runs after unblinding, so odd data gives nulls and never an error."""

from functools import partial

import numpy as np

from foreseal.engine.criteria import judge_all
from foreseal.engine.curves import draw_curves
from foreseal.engine.findings import Findings
from foreseal.engine.measures import Gauge
from foreseal.engine.missing import missing_outcomes
from foreseal.engine.recipe import Recipe
from foreseal.engine.remarks import remarks_on
from foreseal.engine.rows import Analysed
from foreseal.engine.samples import Cohort
from foreseal.engine.sensitivity import reference_error, unweighted
from foreseal.schema.curves import Curves
from foreseal.schema.plans import Subgroup
from foreseal.schema.results import Result
from foreseal.schema.study import Study


@np.errstate(all="ignore")  # what overflows is reported as null
def analyse(study: Study, analysed: Analysed) -> Findings:
    recipe = Recipe(study)
    cohort = Cohort.of(recipe, analysed.rows)
    overall = Gauge(recipe.kind, cohort.evidence)
    criteria = judge_all(cohort, study.plan.criteria, overall)
    results = _results(recipe, overall, None)
    for subgroup, rows in cohort.levels():
        results += _results(recipe, Gauge(recipe.kind, partial(cohort.evidence, rows)), subgroup)
    varied = missing_outcomes(recipe, analysed, criteria), unweighted(cohort, overall), reference_error(recipe, overall)
    return Findings(
        results=results,
        criteria=criteria,
        metrics=[metric.info for metric in recipe.metrics],
        curves=draw_curves(cohort, overall.evidence) if overall.evidence else Curves(),
        sensitivity_analyses=[analysis for analysis in varied if analysis],
        remarks=list(remarks_on(recipe, overall.evidence.sample)) if overall.evidence else [],
    )


def _results(recipe: Recipe, gauge: Gauge, subgroup: Subgroup | None) -> list[Result]:
    results = []
    for metric, threshold in recipe.wanted:
        measure = gauge.measure(metric, threshold, recipe.plan.analysis.confidence)
        results.append(
            Result(
                metric=metric.name,
                threshold=threshold,
                subgroup=subgroup,
                estimate=measure.estimate,
                lower=measure.lower,
                upper=measure.upper,
                method=measure.method,
                reason=measure.reason,
            )
        )
    return results
