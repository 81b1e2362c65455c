"""What a plan asks of the statistics, read once from its documents."""

from dataclasses import dataclass
from math import inf
from typing import Literal

from propcache import cached_property

from foreseal.approval.metric_kinds import OF_PREDICTIONS
from foreseal.schema.criteria import Criterion
from foreseal.schema.datasets import OutcomeKind
from foreseal.schema.matching import column_key
from foreseal.schema.plans import ColumnComparator, ModelComparator, Plan, Scale
from foreseal.schema.study import Study
from foreseal.stats.decisions import Policy
from foreseal.stats.estimate import Floats
from foreseal.stats.metric import Metric, Needs
from foreseal.stats.metrics import METRICS


@dataclass(frozen=True, eq=False)
class AnalysisSpec:
    """The plan's options with their defaults applied. Stored plans leave unset options out, to keep their digests."""

    study: Study

    @property
    def plan(self) -> Plan:
        return self.study.plan

    def overridden(self, part: Literal["design", "decision", "analysis"], **fields: object) -> "AnalysisSpec":
        """Of the plan with some fields of one part overridden, as they are in a further analysis."""
        plan = self.plan.model_copy(update={part: getattr(self.plan, part).model_copy(update=fields)})
        return AnalysisSpec(self.study.model_copy(update={"plan": plan}))

    @property
    def kind(self) -> OutcomeKind:
        return self.study.dataset.outcome.kind

    @cached_property
    def scale(self) -> Scale | None:
        """Of the predictions as the analysis receives them. None for a trial without any."""
        if self.plan.predictions:
            return "probability" if self.plan.predictions.scale == "percent" else self.plan.predictions.scale
        judged = self.plan.decision or any(each.metric in OF_PREDICTIONS for each in self.plan.criteria)
        if self.study.model.predictor.kind == "external" or (self.plan.design.trial and not judged):
            return None
        return "value" if self.kind == "continuous" else "probability"

    @cached_property
    def threshold(self) -> float | None:
        return self.plan.decision.risk_threshold if self.plan.decision else None

    @cached_property
    def thresholds(self) -> list[float | None]:
        """Those to report at, the decision's first."""
        if self.plan.decision is None or self.threshold is None:
            return [None]
        named = {*self.plan.decision.thresholds, *(each.threshold for each in self.plan.criteria if each.threshold)}
        return [self.threshold, *sorted(named - {self.threshold})]

    def threshold_of(self, criterion: Criterion) -> float | None:
        return (criterion.threshold or self.threshold) if METRICS[criterion.metric].has_threshold else None

    @cached_property
    def supplies(self) -> Needs:
        decision = self.plan.decision
        comparator, as_predicted = decision and decision.comparator, self.plan.design.lead_time is None
        cutoff = comparator.cutoff if isinstance(comparator, ColumnComparator) else None
        by_model = isinstance(comparator, ModelComparator)
        offers = {
            Needs.RANKING: self.scale in ("probability", "score"),
            Needs.RISKS: self.scale in ("probability", "value") and as_predicted,
            Needs.ACTIONS: decision is not None and self.scale is not None,
            Needs.THRESHOLD: self.threshold is not None,
            Needs.CAPACITY: decision is not None and decision.capacity is not None,
            Needs.TRIAL: self.plan.design.trial is not None,
            Needs.COMPARATOR: by_model or isinstance(comparator, ColumnComparator),
            Needs.COMPARATOR_RANKING: by_model or cutoff is not None,
            Needs.COMPARATOR_RISKS: (by_model or (cutoff is not None and 0 < cutoff < 1)) and as_predicted,
            Needs.WINDOW: decision is not None and decision.window is not None,
            Needs.AS_PREDICTED: as_predicted,
        }
        return Needs(sum(need.value for need, offered in offers.items() if offered))

    @cached_property
    def metrics(self) -> list[Metric]:
        """Every metric that the plan can yield."""
        return [each for each in METRICS.values() if self.kind in each.estimators and each.needs in self.supplies]

    @cached_property
    def wanted(self) -> list[tuple[Metric, float | None]]:
        """The results to give overall, and again for each subgroup level."""
        moving = [metric for metric in self.metrics if metric.has_threshold]
        return [(metric, self.threshold if metric.has_threshold else None) for metric in self.metrics] + [
            (metric, threshold) for threshold in self.thresholds[1:] for metric in moving
        ]

    def count_results(self, levels: int) -> int:
        """How many results a report holds, given the number of subgroup levels that are large enough to name."""
        return len(self.wanted) * (1 + levels)

    @cached_property
    def group_columns(self) -> dict[str, str]:
        """The plan's spelling of each column whose levels are reported, by its key."""
        design = self.plan.design
        names = [*design.subgroup_columns, *([design.target_population.column] if design.target_population else [])]
        spelt: dict[str, str] = {}
        for name in names:
            spelt.setdefault(column_key(name), name)
        return spelt

    @property
    def adjusts_for_censoring(self) -> bool:
        return self.kind == "time_to_event" and self.plan.analysis.censoring != "independent"

    @property
    def adjust_for(self) -> list[str]:
        return self.plan.design.adjust_for or []

    @property
    def new_sites(self) -> bool:
        """Whether intervals speak of the average of sites like the cohort's."""
        return self.plan.design.sites == "new"

    def flagged(self, values: Floats) -> Floats:
        """For a continuous outcome with a decision: 1 on the flagged side of either limit, and else 0."""
        decision = self.plan.decision
        assert decision is not None
        low = -inf if decision.flag_below is None else decision.flag_below
        high = inf if decision.flag_at_or_above is None else decision.flag_at_or_above
        return ((values < low) | (values >= high)).astype(float)

    @cached_property
    def policy(self) -> Policy:
        decision = self.plan.decision
        if decision is None:
            return Policy(cutoff=inf)
        if self.kind == "continuous":
            return Policy(cutoff=1.0)  # on the flags that `samples` makes from the values
        comparator, comparator_cutoff = decision.comparator, None
        if isinstance(comparator, ColumnComparator):
            comparator_cutoff = 1.0 if comparator.cutoff is None else comparator.cutoff
        elif isinstance(comparator, ModelComparator):
            comparator_cutoff = comparator.cutoff
        return Policy(
            cutoff=1.0 if self.scale == "decision" else decision.cutoff,
            comparator_cutoff=comparator_cutoff,
            comparator_treats_all=comparator == "treat_all",
            benefit=decision.benefit if isinstance(decision.benefit, float) else 1.0,
            cost=decision.cost or 0.0,
            capacity=decision.capacity or 1.0,
            combine=decision.combine,
        )
