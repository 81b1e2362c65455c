"""/metrics"""

from fastapi import Request
from fastapi.responses import PlainTextResponse

from foreseal.api.dependencies import DeploymentDep, guarded_router

router = guarded_router("/metrics", "Monitoring")


@router.get("", response_class=PlainTextResponse)
def get_monitoring_metrics(deployment: DeploymentDep, request: Request) -> PlainTextResponse:
    """For Prometheus. The statistical metrics are at `/v1/metrics`."""
    return PlainTextResponse(request.app.state.metrics.text(deployment), media_type="text/plain; version=0.0.4")
