"""What an analysis yields, before any claim is made from it."""

from foreseal.schema.base import Record
from foreseal.schema.curves import Curves
from foreseal.schema.results import JudgedCriterion, MetricInfo, Result, SensitivityAnalysis


class Findings(Record):
    results: list[Result]
    criteria: list[JudgedCriterion]
    metrics: list[MetricInfo]
    curves: Curves
    sensitivity_analyses: list[SensitivityAnalysis]
    remarks: list[str]
