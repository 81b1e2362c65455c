import pytest
from hypothesis import settings

from tests.support.backends import BACKENDS, backend_settings
from tests.support.inprocess import deployed, driving
from tests.support.server import Server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A real server, with its worker, shared by every test that asks for it."""
    with Server(tmp_path_factory.mktemp("server")) as running:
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
