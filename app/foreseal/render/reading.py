"""A report with its notes, indexed for the sections that describe it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from foreseal.approval import Judgement, judge_statement
from foreseal.render.outline import Cell, Status, Tone
from foreseal.schema.criteria import Subgroup
from foreseal.schema.datasets import ContinuousOutcome
from foreseal.schema.evaluations import NoteView
from foreseal.schema.findings import FurtherFindings
from foreseal.schema.matching import column_key
from foreseal.schema.report import Report
from foreseal.schema.results import MetricInfo, Result
from foreseal.wording import exact, in_words, percent, with_interval

_TONES: dict[str, Tone] = {
    "met": "good",
    "supported": "good",
    "passed": "good",
    "not_met": "bad",
    "failed": "bad",
    "not_independent": "bad",
    "not_demonstrated": "unsure",
    "inconclusive": "unsure",
    "not_evaluable": "unsure",
    "not_checked": "unsure",
}
_OUTCOME_UNITS = "outcome units"
_PURE_NUMBERS = {"proportion", "probability", "squared probability", "ratio", "slope", "prediction"}


def quoted(name: str) -> str:
    return f"\N{LEFT DOUBLE QUOTATION MARK}{name}\N{RIGHT DOUBLE QUOTATION MARK}"


def at_threshold(threshold: float | None) -> str:
    """The words to put after a metric's label. A metric without a threshold gets none."""
    return "" if threshold is None else f", at a threshold of {percent(threshold)}"


@dataclass(frozen=True)
class Reading:
    report: Report
    notes: Sequence[NoteView]
    judged: Judgement | None = None
    """How the report stands now. Without it, the report is judged as it stood when it was issued."""

    @cached_property
    def judgement(self) -> Judgement:
        return self.judged or judge_statement(self.report, self.report.model_history, notes=self.notes)

    @cached_property
    def retractions(self) -> list[NoteView]:
        return [note for note in self.notes if note.kind == "retraction"]

    @cached_property
    def void_because(self) -> str | None:
        """Why nothing in the report may be taken as a pass. An override that the standard accepts is no such reason."""
        verdict = self.judgement.verdict
        void = verdict in ("retracted", "superseded", "not_independent") and self.judgement.shortfalls
        return in_words(verdict).lower() if verdict and void else None

    def status(self, name: str) -> Status:
        """In a void report nothing is dressed as a pass, so that no excerpt of it can be taken for one."""
        tone = _TONES.get(name, "plain")
        if tone != "good" or not self.void_because:
            return Status(in_words(name), tone)
        return Status(in_words(name) if name == "passed" else f"{in_words(name)}, but {self.void_because}", "plain")

    @cached_property
    def metrics(self) -> dict[str, MetricInfo]:
        return {metric.name: metric for metric in self.report.metrics}

    @cached_property
    def threshold(self) -> float | None:
        decision = self.report.plan.decision
        return decision.risk_threshold if decision else None

    @cached_property
    def thresholds(self) -> list[float]:
        """The plan's own, its further ones, and those that criteria name."""
        return sorted({result.threshold for result in self.report.results if result.threshold})

    @cached_property
    def interval(self) -> str:
        return f"{percent(self.report.plan.analysis.confidence)} interval"

    @cached_property
    def outcome_unit(self) -> str | None:
        outcome = self.report.data.outcome
        return outcome.unit if isinstance(outcome, ContinuousOutcome) else None

    @cached_property
    def _results(self) -> dict[tuple[str, float | None, Subgroup | None], Result]:
        return {(result.metric, result.threshold, result.subgroup): result for result in self.report.results}

    def result(self, metric: str, subgroup: Subgroup | None = None, threshold: float | None = None) -> Result | None:
        """One result, at the plan's own threshold unless another is given. None if the report lacks it."""
        found = self._results.get((metric, threshold or self.threshold, subgroup))
        return found or self._results.get((metric, None, subgroup))

    def overall(self, *metrics: str) -> list[Result]:
        """The results for all patients, of those metrics that this report has."""
        return [result for metric in metrics if (result := self.result(metric))]

    def of_analysis(self, found: FurtherFindings) -> "Reading":
        """One of the further analyses, read as if it were the report's own."""
        plan = self.report.plan
        planned = next(each for each in plan.analyses or [] if each.id == found.id)
        own = {name: value for name, value in found if name in Report.model_fields}
        report = self.report.model_copy(update=own | {"plan": plan.varied(planned), "analyses": None})
        return Reading(report, self.notes, self.judgement)

    def column(self, name: str) -> str:
        """A column as the dataset labels it, with its unit."""
        columns = self.report.data.columns
        label, unit = (
            next((text for key, text in (given or {}).items() if column_key(key) == column_key(name)), None)
            for given in (columns.labels, columns.units)
        )
        return (label or name) + (f" ({unit})" if unit else "")

    def label(self, metric: str) -> str:
        label, fold = self.metrics[metric].label, self.report.plan.analysis.fold_limit
        return label.replace("the fold limit", f"a factor of {exact(fold)}")

    def unit(self, metric: str) -> str:
        unit = self.metrics[metric].unit
        if unit == _OUTCOME_UNITS:
            return self.outcome_unit or unit
        return "" if unit in _PURE_NUMBERS else unit

    def titled(self, metric: str) -> str:
        """A metric's label, with the outcome's unit if it is in that unit. The appendix gives other units."""
        in_units = self.metrics[metric].unit == _OUTCOME_UNITS
        return f"{self.label(metric)} ({self.unit(metric)})" if in_units else self.label(metric)

    def bounds(self, metric: str) -> list[float]:
        """The criteria's bounds on this metric, and zero for a difference. Rounding must not cross them."""
        judged = [criterion for criterion in self.report.criteria if criterion.metric == metric]
        bounds = [bound for one in judged for bound in (one.at_least, one.at_most) if bound is not None]
        return [*bounds, 0] if is_difference(metric) else bounds

    def cell(self, result: Result | None) -> Cell:
        if result is None:
            return Cell("")
        return Cell(with_interval(result, self.bounds(result.metric)), result.reason or "")


def is_difference(metric: str) -> bool:
    """Model less comparator, whose sign is the finding."""
    return metric.startswith("delta_") or metric.endswith("_difference")
