"""/v1/metrics and /v1/planning"""

from typing import Annotated

from foreseal.api.dependencies import guarded_router
from foreseal.api.examples import example
from foreseal.schema.pages import Page
from foreseal.schema.planning import SampleSize, SampleSizeRequest, ValueSampleSizeRequest
from foreseal.schema.results import MetricInfo
from foreseal.stats.metrics import describe_metrics
from foreseal.stats.sample_size import sample_size, value_sample_size

router = guarded_router("/v1", "Planning")


@router.get("/metrics")
def list_metrics() -> Page[MetricInfo]:
    """Every metric that a criterion can name."""
    return Page(items=describe_metrics(), next=None)


@router.post("/planning/sample-size")
def plan_sample_size(body: Annotated[SampleSizeRequest, example("sample_size")]) -> SampleSize:
    """Patients needed for 95% intervals of the given widths (Riley and others, 2021)."""
    return sample_size(body)


@router.post("/planning/sample-size/continuous")
def plan_value_sample_size(body: Annotated[ValueSampleSizeRequest, example("value_sample_size")]) -> SampleSize:
    """The same for a continuous outcome."""
    return value_sample_size(body)
