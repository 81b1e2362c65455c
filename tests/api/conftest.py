import pytest

from tests.support.backends import BACKENDS, backend_settings
from tests.support.inprocess import deployed


@pytest.fixture(scope="module", params=BACKENDS)
def deployment(request, tmp_path_factory):
    """It allows the host of the example webhook. It has no worker, so nothing is ever sent there."""
    folder = tmp_path_factory.mktemp("data")
    with (
        backend_settings(request.param) as fields,
        deployed(folder, webhook_hosts="deploy.example.org", **fields) as opened,
    ):
        yield opened
