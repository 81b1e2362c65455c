import gc
import re

import pytest
from hypothesis import settings

from tests.support.backends import BACKENDS, HAS_CLUSTER, backend_settings
from tests.support.inprocess import deployed, driving
from tests.support.server import ForkedServer
from tests.support.studies import draw_patients_for

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    draw_patients_for(item.nodeid)


SLOW_ON_A_CLUSTER = re.compile(
    r"service/test_(?!races|erasure|history)|test_every_write.*\[cluster-(?!not stored)"
    r"|test_who_may\[cluster-POST-/v1/(?:plans|evaluations|datasets)/|console/test_forms"
)
"""Rules that no back end changes, and two of the three kinds of fault. They are run on SQLite in any case."""


def pytest_addoption(parser):
    parser.addoption("--whole-cluster", action="store_true", help="repeat the slow tests on PostgreSQL and S3 too")


def pytest_collection_modifyitems(config, items):
    on_cluster = [item for item in items if item.get_closest_marker("cluster")]
    for item in on_cluster:
        item.add_marker(pytest.mark.skipif(not HAS_CLUSTER, reason="source .ci/services for PostgreSQL and S3"))
    if not config.getoption("--whole-cluster"):
        slow = {item for item in on_cluster if SLOW_ON_A_CLUSTER.search(item.nodeid)}
        items[:] = [item for item in items if item not in slow]


def pytest_collection_finish():
    """Otherwise a tenth of the run goes on looking for garbage among the libraries and the collected tests."""
    gc.freeze()
    gc.set_threshold(10_000)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A real server, with its worker, shared by every test that asks for it."""
    with ForkedServer(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="module", params=BACKENDS)
def deployment(request, tmp_path_factory):
    with backend_settings(request.param) as fields, deployed(tmp_path_factory.mktemp("data"), **fields) as opened:
        yield opened


@pytest.fixture(scope="module")
def admin(deployment):
    """Drives `deployment` in this process."""
    with driving(deployment) as driver:
        yield driver
