"""The report: the predicate of the signed in-toto statement."""

from typing import Literal, NamedTuple

from pydantic import AwareDatetime

from foreseal.schema.base import Omitted, Record
from foreseal.schema.characteristics import Characteristic
from foreseal.schema.datasets import Columns, Outcome
from foreseal.schema.errors import Withheld
from foreseal.schema.findings import Findings, FurtherFindings
from foreseal.schema.formats import FileReading
from foreseal.schema.looks import Look as Look
from foreseal.schema.model_records import RecordedEvaluation, SignedVerdict, WithheldVerdict
from foreseal.schema.model_records import Verdict as Verdict
from foreseal.schema.models import Lineage
from foreseal.schema.plans import Plan
from foreseal.schema.predictors import FrozenPredictor, Predictor, Recalibrated
from foreseal.schema.results import JudgedCriterion, SampleSummary
from foreseal.schema.standards import Standard

PlanState = Literal["registered", "withdrawn", "continuing", "evaluated"]
"""A plan is `continuing` between the looks of a staged study."""
CriteriaVerdict = Literal["met", "not_met", "inconclusive"]
CheckStatus = Literal["passed", "failed", "noted", "not_checked"]


class Check(Record):
    check: str
    status: CheckStatus
    detail: str
    """What was compared, what was found and what to do. It never holds a patient id."""
    patients: Omitted[int] = None
    rows: Omitted[int] = None
    waivable: Omitted[bool] = None
    """True if it failed for a cause that may be innocent. Criteria that are met are then met by an override."""

    @property
    def bars_approval(self) -> bool:
        return self.status == "failed" and not self.waivable


class Claim(Record):
    status: Literal["supported", "not_demonstrated", "not_assessed"]
    statement: str
    limits: list[str]
    grave_limits: Omitted[list[str]] = None
    """Those of `limits` that could overturn the claim, as against those that most studies share."""


class Claims(Record):
    clinical_validity: Claim
    modelled_utility: Claim
    demonstrated_benefit: Claim

    @property
    def grave_limits(self) -> list[str]:
        return list(dict.fromkeys(limit for _, claim in self for limit in claim.grave_limits or []))


class Blinding(Record):
    outcomes_after_plan: bool
    """The outcomes were first uploaded after the plan's last version."""
    separate_custodian: bool
    """No author of the plan uploaded them, or registered the dataset."""
    held_by_registrant: Omitted[bool] = None
    """True if no author did either, but someone who registered the model, under any name, did."""
    trial_declared: Omitted[bool] = None
    """For a trial, whether whoever registered the dataset vouches for its arms and for the model that was tried."""
    own_trial: Omitted[Literal["compared", "omitted"]] = None
    """Where the data is a randomised trial of this model, in any packaging: whether the plan has its arms."""


class AmendmentRecord(Record):
    version: int
    reason: str
    changed: list[str]
    """The fields that differ from the version before."""
    previous_digest: str
    amended_at: AwareDatetime


class OtherPlan(Record):
    id: str
    title: Omitted[str] = None
    model: Omitted[str] = None
    """Another project's plan has neither of these two."""
    same_model: bool
    state: PlanState


class Override(Record):
    """A custodian's or an analyst's act without which the verdict would not have been `met`."""

    kind: Literal["correction", "declaration", "dropped_development_list", "dropped_patients", "failed_check"]
    detail: str


class Declared(Record):
    """A custodian's statement that two datasets, which a check matched, hold different patients."""

    dataset: str
    other_patients_than: str
    reason: str
    declared_by: str
    declared_at: AwareDatetime


class Corrected(Record):
    """How the outcomes of this report differ from those that the dataset was first unblinded with."""

    of: Omitted[str] = None
    """The evaluation that this one replaces. A plan that was first evaluated after the correction has none."""
    outcomes_changed: int
    verdict_before: Omitted[SignedVerdict] = None
    reason: str
    corrected_by: str


class DevelopmentReading(Record):
    """How a development list was read."""

    patient_id: str
    site: Omitted[str] = None
    date: Omitted[str] = None
    id_namespace: Omitted[str] = None
    columns: list[str]
    reading: FileReading


class FrozenModel(Record):
    """All that a model's digest covers."""

    name: str
    version: str
    predictor: FrozenPredictor
    artifact_sha256: Omitted[str] = None
    graph_sha256: Omitted[str] = None
    """Of the fitted numbers in an ONNX model's graph, which other names and export options do not change."""
    slopes_sha256: Omitted[str] = None
    """Of the same numbers without the intercept, if they are enough to tell the model from others."""
    development_commitment: Omitted[str] = None
    development_patients: Omitted[int] = None
    development: Omitted[DevelopmentReading] = None
    lineage: Omitted[Lineage] = None

    @property
    def original(self) -> Predictor:
        """Its predictor, before any recalibration."""
        predictor = self.lineage.original if self.lineage else self.predictor
        assert not isinstance(predictor, Recalibrated)
        return predictor


class SealedFile(Record):
    part: Literal["cohort", "outcomes", "batch", "predictions", "correction"]
    commitment: str
    """As logged at upload: SHA-256 of the salt's bytes, then the file digest's bytes."""
    sha256: Omitted[str] = None
    salt: Omitted[str] = None
    replaced: bool
    """A wrong file, replaced while blind. It was not analysed, and its commitment stays closed."""
    reading: Omitted[FileReading] = None


class SealedData(Record):
    """All that the data's digest covers."""

    id: str
    name: str
    id_namespace: str
    min_group_size: int
    columns: Columns
    outcome: Outcome
    project: Omitted[str] = None
    attempts: Omitted[int] = None
    files: list[SealedFile]


class Event(Record):
    """A log entry that bears on this report."""

    index: int
    type: str
    time: AwareDatetime
    principal: str
    """The principal's name."""
    subject: str


class SeriesLook(Record):
    """One look of a staged study, or one attempt at a holdout."""

    evaluation: str
    plan: str
    model: str
    patients: Omitted[int] = None
    confidence: float
    """What the plan's own confidence became at that look."""
    verdict: SignedVerdict | None
    unblinded_at: AwareDatetime


class Statement(Record):
    """What every signed result says, withheld or not. None of it depends on an outcome."""

    evaluation: str
    origin: str
    """The log that holds it."""
    issued_at: AwareDatetime
    plan: Plan
    plan_id: str
    plan_version: int
    amendments: list[AmendmentRecord]
    look: Look
    model: FrozenModel


class WithheldLook(Statement):
    """A stage that decided nothing, or an attempt that was not met. Only its verdict depends on the outcomes."""

    verdict: WithheldVerdict
    confidence: float
    """What the plan's own confidence became at this look."""
    dataset: str
    data_digest: str
    """As it was logged at the unblinding. The data's own description stays closed, since it has the files' digests."""


class ReportedAnalysis(NamedTuple):
    id: str | None
    """None for the primary analysis."""
    plan: Plan
    findings: Findings


class Report(Statement, Findings):
    verdict: Verdict
    criteria_verdict: CriteriaVerdict
    claims: Claims
    integrity: list[Check]
    sample: SampleSummary
    characteristics: Omitted[list[Characteristic]] = None
    analyses: Omitted[list[FurtherFindings]] = None
    blinding: Blinding
    other_plans: list[OtherPlan]
    stages: Omitted[list[SeriesLook]] = None
    """Every look of a staged study, this one last."""
    attempts: Omitted[list[SeriesLook]] = None
    """Every attempt at the holdout so far, this one last."""
    model_history: Omitted[list[RecordedEvaluation]] = None
    """Every earlier evaluation of this model. Reports of release 0.1.0 lack it."""
    standard: Omitted[Standard] = None
    """The one that the dataset carries."""
    project_standard: Omitted[Standard] = None
    """The one that its project had at the unblinding."""
    overrides: Omitted[list[Override]] = None
    """If there are any, the verdict is `not_independent` for that reason alone."""
    correction: Omitted[Corrected] = None
    declarations: Omitted[list[Declared]] = None
    comparator_model: Omitted[FrozenModel] = None
    data: SealedData
    timeline: list[Event]
    """In log order, up to the unblinding. Every logged restore of the database is among them."""
    software: dict[str, str]

    @property
    def all_criteria(self) -> list[JudgedCriterion]:
        """Those that decide the verdict: the primary analysis's, and then those of each further one."""
        return [*self.criteria, *(each for analysis in self.analyses or [] for each in analysis.criteria)]

    @property
    def all_analyses(self) -> list[ReportedAnalysis]:
        further = zip(self.plan.analyses or [], self.analyses or [], strict=True)
        varied = (ReportedAnalysis(each.id, self.plan.varied(each), found) for each, found in further)
        return [ReportedAnalysis(None, self.plan, self), *varied]


def require_full(result: Report | WithheldLook) -> Report:
    if isinstance(result, WithheldLook):
        raise Withheld(f"The verdict of {result.evaluation} is '{result.verdict}', and it has no results to show.")
    return result
