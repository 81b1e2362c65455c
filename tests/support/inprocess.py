"""The service inside the test's own process, with jobs run on demand."""

from contextlib import closing, contextmanager
from functools import cache

from starlette.testclient import TestClient

from foreseal.api.app import create_app
from foreseal.service.jobs.computation import compute
from foreseal.service.jobs.reporting import run_evaluation
from foreseal.service.operations.startup import open_deployment
from foreseal.service.protocol.progress import progress
from foreseal.settings import Settings
from tests.support.driver import Driver
from tests.support.server import ADMIN_TOKEN

_app = cache(create_app)


def deployed(data_dir, **settings):
    return closing(open_deployment(Settings(data_dir=data_dir, admin_token=ADMIN_TOKEN, **settings)))


@contextmanager
def driving(deployment):
    """An admin's driver. Building the app is slow, so there is one, and each request sets its deployment."""

    async def app(scope, receive, send):
        _app().state.deployment = deployment
        await _app()(scope, receive, send)

    def run_job(evaluation):
        run_evaluation(deployment, evaluation, progress(deployment, evaluation).attempt, compute)

    with TestClient(app) as http:
        yield Driver(http, ADMIN_TOKEN, run_job=run_job)
