"""The chance that a plan's criteria will be met if its model is calibrated, from the blind predictions alone."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from foreseal.approval.metric_kinds import UTILITY
from foreseal.approval.spending import confidence_used
from foreseal.engine.analysis.baseline import BETTER_THAN_CHANCE, baseline_criteria
from foreseal.engine.planning.accrual import LookAhead, looks_ahead
from foreseal.engine.planning.simulated_outcomes import SimulatedEvents, SimulatedValues
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.criteria import Criterion
from foreseal.schema.errors import Invalid
from foreseal.schema.planning import Anticipated, Assurance, CriterionChance, StageChance
from foreseal.schema.results import CriterionStatus
from foreseal.schema.study import Study

_SEED = 20_250_101
_MOST_SIMULATIONS, _FEWEST_SIMULATIONS = 1000, 20
_WORK = 3000
"""Judgements of a simple criterion in one answer, at about half a millisecond each. A staged plan gets up to twice."""
_MOST_VALUES = 50_000

Simulated = SimulatedEvents | SimulatedValues


@np.errstate(all="ignore")
def assure(
    study: Study,
    rows: pl.DataFrame,
    anticipated: Anticipated | None = None,
    further: Mapping[str, pl.DataFrame] | None = None,
) -> Assurance | str:
    """Draws outcomes from the predictions and judges the criteria on each draw, or says why it cannot.

    `further` has the blind rows of the plan's further analyses, by their ids.
    """
    looks = looks_ahead(study, rows)
    awaited = _awaited(AnalysisSpec(study)) if len(looks) > 1 else []
    plan = study.plan.model_copy(update={"criteria": [*awaited, *study.plan.criteria]})
    primary = _simulated(study.model_copy(update={"plan": plan}), rows, looks, anticipated)
    if isinstance(primary, str):
        return primary
    analyses, ids = [primary], [criterion.id for criterion in study.plan.criteria]
    left_out: dict[str, str] = {}
    for id, varied in study.further.items():
        if criteria := [criterion.id for criterion in varied.plan.criteria]:
            found = _simulated(varied, (further or {}).get(id, rows.clear()), looks, anticipated)
            if isinstance(found, str):
                left_out |= dict.fromkeys(criteria, found)
            else:
                analyses, ids = [*analyses, found], ids + criteria

    # As many draws as fit a fixed amount of work. A clock would make the answer differ from one call to the next.
    work = sum(each.work for each in analyses) * (len(looks) + 1) / 2
    draws, random = int(np.clip(_WORK // work, _FEWEST_SIMULATIONS, _MOST_SIMULATIONS)), np.random.default_rng(_SEED)
    endings = (_one_study(analyses, len(awaited), random) for _ in range(draws))
    ended_at, statuses = map(np.array, zip(*endings, strict=True))
    met, failed = (statuses == "met").all(axis=1), (statuses == "not_met").any(axis=1)
    chances = dict(zip(ids, (statuses == "met").mean(axis=0).tolist(), strict=True))

    assumed = _assumptions(AnalysisSpec(study), rows, anticipated)
    if len(analyses) > 1:
        assumed.append("Each analysis has outcomes of its own, which usually understates the chance that all are met.")
    if left_out:
        assumed.append("The criteria that have no chance here are not simulated, and they must be met too.")
    stages = [
        StageChance(
            look=len(stage.patients),
            patients=stage.patients[-1],
            confidence=confidence_used(study.plan.analysis.confidence, look.share),
            met=float(np.mean(met & (ended_at == at))),
            not_met=float(np.mean(failed & (ended_at == at))),
        )
        for at, look in enumerate(looks)
        if (stage := look.share.stage)
    ]
    events = float(rows["prediction"].sum()) * looks[-1].growth
    return Assurance(
        all_met=float(met.mean()),
        criteria=[
            CriterionChance(id=each.id, chance=chances.get(each.id), reason=left_out.get(each.id))
            for each in study.plan.all_criteria
        ],
        stages=stages or None,
        expected_events=None if isinstance(primary, SimulatedValues) else round(events, 1),
        simulations=draws,
        assumptions=" ".join(assumed),
    )


def check_anticipated(study: Study, anticipated: Anticipated | None) -> None:
    """Refuses an assumption that is for another kind of outcome."""
    if anticipated is None:
        return
    needed = "time_to_event" if anticipated.censored else "continuous"
    if (kind := study.dataset.outcome.kind) != needed:
        raise Invalid(f"anticipated: this is for a {needed} outcome, and the dataset's is {kind}")


def _awaited(spec: AnalysisSpec) -> list[Criterion]:
    """The baseline criteria that approval needs. A staged study whose own criteria are met goes on until they are."""
    by_utility = spec.policy.combine or any(each.metric in UTILITY for each in spec.plan.criteria)
    return [each for each in baseline_criteria(spec) if by_utility or each.id == BETTER_THAN_CHANCE]


def _one_study(
    analyses: Sequence[Simulated], awaited: int, random: np.random.Generator
) -> tuple[int, list[CriterionStatus]]:
    """The look at which a simulated study ends, counted from the present one, and its criteria's statuses there.

    The first `awaited` statuses are the baseline's.
    """
    for at, of_each in enumerate(zip(*(analysis.statuses(random) for analysis in analyses), strict=True)):
        statuses = [status for each in of_each for status in each]
        ending = at, statuses[awaited:]
        if "not_met" in ending[1] or set(statuses) == {"met"}:
            break
    return ending


def _simulated(
    study: Study, rows: pl.DataFrame, looks: Sequence[LookAhead], anticipated: Anticipated | None
) -> Simulated | str:
    spec = AnalysisSpec(study)
    if reason := _obstacle(spec, rows, anticipated, looks[-1].growth):
        return reason
    if anticipated and spec.kind == "continuous":
        return SimulatedValues(study, rows, looks, anticipated)
    return SimulatedEvents(study, rows, looks, 1 - ((anticipated and anticipated.censored) or 0))


def _obstacle(spec: AnalysisSpec, rows: pl.DataFrame, anticipated: Anticipated | None, growth: float) -> str | None:
    if spec.plan.design.trial:
        return "predictions cannot say what a trial's intervention will change"
    if spec.new_sites:
        return "predictions cannot say how much the sites will differ"
    if spec.plan.design.lead_time:
        return "predictions cannot say how soon the events will come"
    if spec.scale == "value":
        if anticipated is None:
            return "the plan has no predicted risks; for values, give anticipated.error_sd or anticipated.log_error_sd"
        if rows.height * growth > _MOST_VALUES:
            return f"values are simulated for at most {_MOST_VALUES:,} rows"
    elif spec.scale != "probability":
        return "the plan has no predicted risks to simulate outcomes from"
    if spec.plan.design.prevalence is not None:
        return "a case-control sample was drawn by outcome, so its predicted risks are not its chances of the event"
    return "there are no rows to analyse" if rows.is_empty() else None


def _assumptions(spec: AnalysisSpec, rows: pl.DataFrame, anticipated: Anticipated | None) -> list[str]:
    assumed = ["Each predicted risk is the true one, and the comparator knows nothing that the model does not."]
    if spec.kind == "continuous":
        assumed = ["The predictions are unbiased, and their errors are normal with the anticipated spread."]
    elif anticipated and anticipated.censored:
        assumed.append("The anticipated share of patients is censored at random, and tells nothing.")
    elif spec.kind == "time_to_event":
        assumed.append("No one is censored before the horizon; censoring will lower these chances.")
    if rows["patient"].n_unique() < len(rows):
        assumed.append("A patient's rows tell no more than one of them does.")
    if spec.plan.analysis.stages:
        assumed.append("The patients to come resemble those at hand, and the remaining looks are evenly spaced.")
    if spec.study.share.stage and len(spec.study.share.stage.patients) > 1:
        assumed.append("That the earlier looks decided nothing is not taken into account.")
    return assumed
