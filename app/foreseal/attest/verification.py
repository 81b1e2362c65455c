"""What verifying a bundle yields. Its report is within reach only if every step held."""

from dataclasses import dataclass
from typing import Literal

from pydantic import ValidationError

from foreseal.schema.errors import NotAuthentic, NotFound
from foreseal.schema.evaluations import Bundle, NoteView
from foreseal.schema.plans import Subgroup
from foreseal.schema.report import Report, Verdict
from foreseal.schema.results import Result


@dataclass(frozen=True)
class Step:
    number: int
    name: str
    status: Literal["passed", "failed", "not_checked"]
    detail: str


@dataclass(frozen=True, repr=False)
class VerifiedReport:
    report: Report
    digests: dict[str, str]
    """Of `model`, `plan` and `data`, and of `artifact` where the model is a file."""
    bundle: Bundle

    @property
    def notes(self) -> list[NoteView]:
        return self.bundle.notes

    @property
    def verdict(self) -> Verdict | Literal["retracted"]:
        """The report's verdict, unless a note has retracted it."""
        return "retracted" if any(note.kind == "retraction" for note in self.notes) else self.report.verdict

    @property
    def met(self) -> bool:
        return self.verdict == "met"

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
        raise TypeError("a verified report may hold any verdict: test its `met`")

    def __repr__(self) -> str:
        return f"VerifiedReport(evaluation={self.report.evaluation!r}, verdict={self.verdict!r})"


@dataclass(frozen=True)
class Verification:
    steps: list[Step]
    verified: VerifiedReport | None

    def require(self) -> VerifiedReport:
        if self.verified is None:
            faults = [f"{step.name}: {step.detail}" for step in self.steps if step.status == "failed"]
            raise NotAuthentic("; ".join(faults))
        return self.verified


def read_bundle(text: bytes) -> Bundle:
    try:
        return Bundle.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        raise NotAuthentic(": ".join(["this is not a bundle", *map(str, first["loc"]), first["msg"]])) from None
