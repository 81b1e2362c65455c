"""One metric, pooled over reports of one model. It approves nothing."""

from foreseal.schema.base import Omitted, Record
from foreseal.schema.results import Interval, IntervalEstimate, MetricInfo, PoolingScale


class PooledStudy(IntervalEstimate):
    evaluation: str
    origin: str
    dataset: str
    """The dataset's name."""
    patients: int
    verdict: str
    stopped_early: bool
    """Its estimate then tends to be extreme."""


class PooledReports(Record):
    model: str
    identity: str
    metric: MetricInfo
    threshold: Omitted[float] = None
    studies: list[PooledStudy]
    scale: PoolingScale
    pooled: IntervalEstimate
    tau: float
    prediction: Interval
    left_out: list[str]
    """The evaluations in the model's records that are not among the studies."""

    @property
    def cautions(self) -> list[str]:
        early = ", ".join(each.evaluation for each in self.studies if each.stopped_early)
        said = {
            f"These studies stopped early, so their estimates tend to be extreme: {early}.": early,
            f"The model's records have evaluations that were left out: {', '.join(self.left_out)}.": self.left_out,
            "Pooling approves nothing, and cannot tell whether two deployments saw the same patients.": True,
        }
        return [caution for caution, applies in said.items() if applies]
