"""All that approval depends on, as plain values. Before the look, some of it is not known yet."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, get_args

from foreseal.approval import metric_kinds
from foreseal.approval.row_counts import RowCounts
from foreseal.approval.trials import is_randomised
from foreseal.schema.criteria import Criterion, Subgroup
from foreseal.schema.datasets import OutcomeKind
from foreseal.schema.evaluations import Meaning, NoteView
from foreseal.schema.findings import Findings
from foreseal.schema.model_records import CurrentVerdict, RecordedEvaluation
from foreseal.schema.plans import Analysis, Plan
from foreseal.schema.predictors import Predictor
from foreseal.schema.report import Blinding, Check, Override, Report
from foreseal.schema.results import Result
from foreseal.schema.standards import Standard

LEAST_CONFIDENCE = 0.95


def is_confident(analysis: Analysis, criterion: Criterion) -> bool:
    """Whether it is judged by an interval of 95% or more."""
    return criterion.rule == "interval" and (criterion.confidence or analysis.confidence) >= LEAST_CONFIDENCE


def is_firm(analysis: Analysis, criterion: Criterion) -> bool:
    """Whether it is judged so, and on the whole cohort."""
    return is_confident(analysis, criterion) and criterion.scope is None


def are_as_strict(criteria: Sequence[Criterion], at_least: float | None, at_most: float | None) -> bool:
    """The two bounds may come from two criteria, since the verdict needs all of them."""
    floors, ceilings = [each.at_least for each in criteria], [each.at_most for each in criteria]
    return (
        bool(criteria)
        and (at_least is None or any(bound is not None and bound >= at_least for bound in floors))
        and (at_most is None or any(bound is not None and bound <= at_most for bound in ceilings))
    )


@dataclass(frozen=True, kw_only=True)
class Dossier:
    plan: Plan
    plan_id: str | None
    outcome: OutcomeKind
    outcome_unit: str | None = None
    has_competing: bool = False
    """Whether the outcome has a competing event. Before the look, whether it declares one."""
    predictor: Predictor
    standard: Standard | None
    """The one that the dataset carries."""
    project_standard: Standard | None
    blinding: Blinding
    has_development_list: bool
    record: Sequence[RecordedEvaluation]
    """The model's evaluations, as they stand."""
    restored: bool
    rows: RowCounts | None = None
    """None where the cohort was not reviewed. `checks` then comes from the documents alone."""
    has_sites: bool = True
    """Whether the report has results by site. Before the look, that is worked out only if a retest needs them."""
    levels: Mapping[str | None, Sequence[Subgroup]] | None = None
    """The subgroups that each analysis names. Before the look, the same holds as for `has_sites`."""
    checks: Sequence[Check] = ()
    overrides: Sequence[Override] = ()
    mends: Collection[str] = ()
    """The earlier plans whose place this one takes."""
    obstacles: Sequence[str] = ()
    """Before the look, the reasons why the verdict cannot be `met`."""
    report: Report | None = field(default=None, repr=False)
    verdict: CurrentVerdict | None = None
    approvals: int = 0
    """How many reviewers' latest sign-off approves the report."""
    rejected: bool = False
    receipt_version: int | None = None
    """The version of the plan that the caller's receipt is for."""
    doubted: Collection[str] = ()
    """Tests of the baseline to take as not met, whatever the report says. Before the look, those that cannot be."""

    @classmethod
    def of_report(
        cls,
        report: Report,
        record: Sequence[RecordedEvaluation] | None,
        *,
        notes: Sequence[NoteView] = (),
        receipt_version: int | None = None,
    ) -> Self:
        """`record` is None only for a bundle that was saved before there were records."""
        own = next((each for each in record or [] if each.evaluation == report.evaluation), None)
        retracted = any(note.kind == "retraction" for note in notes)
        stances = [*{note.author: note.kind for note in notes if note.kind in get_args(Meaning)}.values()]
        samples = [(None, report.sample), *((each.id, each.sample) for each in report.analyses or [])]
        return cls(
            plan=report.plan,
            plan_id=report.plan_id,
            outcome=report.data.outcome.kind,
            outcome_unit=getattr(report.data.outcome, "unit", None),
            has_competing=bool(report.sample.competing_events),
            predictor=report.model.original,
            standard=report.standard,
            project_standard=report.project_standard,
            blinding=report.blinding,
            has_development_list=report.model.development_commitment is not None,
            record=record or [],
            restored=bool(own and own.restored),
            rows=RowCounts.of(report.sample),
            has_sites=bool(report.sites or report.site_failures),
            levels={id: [each.subgroup for each in sample.levels] for id, sample in samples},
            checks=report.integrity,
            overrides=report.overrides or [],
            mends=(own and own.mends) or (),
            report=report,
            verdict="retracted" if retracted else (own and own.verdict) or report.verdict,
            approvals=stances.count("approve"),
            rejected=bool(own.rejected) if own else "reject" in stances,
            receipt_version=receipt_version,
        )

    @property
    def threshold(self) -> float | None:
        return self.plan.decision.risk_threshold if self.plan.decision else None

    @property
    def scored_by_service(self) -> bool:
        """Whether the service computes predictions that bear on the verdict, as those of a trial's model need not."""
        judged = any(criterion.metric in metric_kinds.OF_PREDICTIONS for criterion in self.plan.criteria)
        return self.predictor.kind != "external" and judged

    @property
    def held_apart(self) -> bool:
        """Whether the outcomes were held by neither an author of the plan nor the model's registrant."""
        return self.blinding.separate_custodian and not self.blinding.held_by_registrant

    @property
    def randomised(self) -> bool:
        return is_randomised(self.plan.design.trial, self.blinding)

    @property
    def further(self) -> Iterator[tuple[str, Self]]:
        """By its id, each further analysis of the report that has criteria, as if it were the primary one."""
        if (report := self.report) is None:
            return
        for id, plan, found in report.all_analyses:
            if id is not None and found.criteria:
                parts = {name: getattr(found, name) for name in (*Findings.model_fields, "sample")}
                yield id, replace(self, plan=plan, report=report.model_copy(update=parts))

    def firm_criteria(self, threshold: float | None = None) -> list[Criterion]:
        """The firm criteria that are judged at `threshold`, which is the plan's own by default."""
        return [
            criterion
            for criterion in self.plan.criteria
            if is_firm(self.plan.analysis, criterion)
            and (criterion.threshold or self.threshold) == (threshold or self.threshold)
        ]

    def result(self, metric: str, threshold: float | None = None) -> Result | None:
        """The report's estimate on the whole cohort, at `threshold`, which is the plan's own by default."""
        results = self.report.results if self.report else []
        overall = (each for each in results if each.metric == metric and each.subgroup is None)
        return next((each for each in overall if each.threshold in (None, threshold or self.threshold)), None)
