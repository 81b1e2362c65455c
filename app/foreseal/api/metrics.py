"""Prometheus metrics. They count requests and work; none depends on an outcome, so verdicts are not among them."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from foreseal.schema.access import SYSTEM
from foreseal.service.deployment import Deployment
from foreseal.store.heartbeats import live_workers

_SECONDS = (0.005, 0.025, 0.1, 0.2, 0.5, 2, 10, 60, 300)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._requests = Counter(
            "foreseal_requests", "Requests answered", ["method", "route", "status"], registry=self._registry
        )
        self._seconds = Histogram(
            "foreseal_request_seconds", "Time to answer", ["method", "route"], buckets=_SECONDS, registry=self._registry
        )

    def count(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)

    def text(self, deployment: Deployment) -> bytes:
        return generate_latest(self._registry) + generate_latest(_Shared(deployment))


class _Shared(Collector):
    """Read from the database, so any server reports for every worker."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment

    def collect(self) -> Iterator[GaugeMetricFamily]:
        database, queue = self._deployment.database, self._deployment.queue
        yield GaugeMetricFamily("foreseal_log_entries", "Size of the log", self._deployment.log.size())
        yield GaugeMetricFamily("foreseal_workers", "Workers with a recent heartbeat", len(live_workers(database)))
        yield GaugeMetricFamily("foreseal_jobs_queued", "Evaluations that await a worker", queue.waiting())
        yield GaugeMetricFamily("foreseal_jobs_running", "Evaluations that a worker holds", len(queue.running()))
        for name, count in self._deployment.facts(SYSTEM).evaluations.totals().items():
            yield GaugeMetricFamily(f"foreseal_{name}", f"How many {name} the log records", count)
