"""What verifying a bundle yields. Its report is within reach only if every step held."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

from pydantic import ValidationError

from foreseal.approval import Judgement, judge_statement
from foreseal.schema.criteria import Subgroup
from foreseal.schema.errors import NeedsNewer, NotAuthentic, NotFound
from foreseal.schema.evaluations import Bundle, NoteView
from foreseal.schema.model_records import CurrentVerdict, ModelRecord
from foreseal.schema.report import Report, WithheldLook, require_full
from foreseal.schema.results import Result
from foreseal.schema.standards import Shortfall, Standard


@dataclass(frozen=True)
class Step:
    number: int
    name: str
    status: Literal["passed", "failed", "needs_newer", "not_checked"]
    detail: str


@dataclass(frozen=True, repr=False)
class VerifiedReport:
    """An authentic report, with how it stood when its bundle was made."""

    statement: Report | WithheldLook
    """What was signed. Both kinds have the evaluation's id, its plan, its model and its look."""
    digests: dict[str, str]
    """The digests of `model`, `plan` and `data`, and of `artifact` where the model is a file."""
    bundle: Bundle
    record: ModelRecord | None = None
    """None only for a bundle that was saved before there were records."""
    receipt_version: int | None = None
    standard: Standard | None = None
    """The caller's own, which judges the report together with the baseline and the dataset's standard."""

    def under(self, standard: Standard | None) -> Self:
        """The same report, judged by that standard."""
        return replace(self, standard=standard)

    @property
    def notes(self) -> list[NoteView]:
        return self.bundle.notes

    @property
    def withheld(self) -> bool:
        """True for a stage that decided nothing, and for an attempt that did not pass."""
        return isinstance(self.statement, WithheldLook)

    @property
    def report(self) -> Report:
        """The full report. A look that has only a verdict raises `Withheld`."""
        return require_full(self.statement)

    @cached_property
    def judgement(self) -> Judgement:
        record = self.record.evaluations if self.record else None
        return judge_statement(
            self.statement, record, self.standard, notes=self.notes, receipt_version=self.receipt_version
        )

    @property
    def verdict(self) -> CurrentVerdict:
        """The report's verdict, unless a retraction or a correction has ended it."""
        return self.judgement.verdict or self.statement.verdict

    @property
    def shortfalls(self) -> list[Shortfall]:
        return self.judgement.shortfalls

    @property
    def approved(self) -> bool:
        return not self.shortfalls

    @property
    def met(self) -> bool:
        """The same as `approved`. A verdict of `met` alone does not make it true."""
        return self.approved

    def result(self, metric: str, *, threshold: float | None = None, subgroup: Subgroup | None = None) -> Result:
        """One number with its interval: by default for all patients, at the plan's own threshold."""
        found = [result for result in self.report.results if (result.metric, result.subgroup) == (metric, subgroup)]
        if threshold is None and len(found) > 1 and self.report.plan.decision:
            threshold = self.report.plan.decision.risk_threshold
        for result in found:
            if result.threshold == threshold or (threshold is None and len(found) == 1):
                return result
        raise NotFound(f"the report has no result for {metric} with threshold={threshold} and subgroup={subgroup}")

    def __bool__(self) -> bool:
        raise TypeError("a verified report may hold any verdict: test its `approved`")

    def __repr__(self) -> str:
        evaluation = self.statement.evaluation
        return f"VerifiedReport(evaluation={evaluation!r}, verdict={self.verdict!r}, approved={self.approved})"


@dataclass(frozen=True)
class Verification:
    steps: list[Step]
    verified: VerifiedReport | None

    @property
    def needs_newer(self) -> bool:
        """True if nothing is wrong with what could be checked, but some of it is from a later release."""
        return self.verified is None and all(step.status != "failed" for step in self.steps)

    def require(self) -> VerifiedReport:
        if self.verified is None:
            status, error = ("needs_newer", NeedsNewer) if self.needs_newer else ("failed", NotAuthentic)
            raise error("; ".join(f"{step.name}: {step.detail}" for step in self.steps if step.status == status))
        return self.verified


def read_bundle(text: bytes) -> Bundle:
    try:
        return Bundle.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        raise NotAuthentic(": ".join(["this is not a bundle", *map(str, first["loc"]), first["msg"]])) from None
