import pytest

from tests.operations.site import Site
from tests.support.backends import BACKENDS, backend_settings


@pytest.fixture(params=BACKENDS)
def site(request, tmp_path):
    with backend_settings(request.param) as fields:
        yield Site(tmp_path, **fields)


@pytest.fixture
def embedded(tmp_path):
    return Site(tmp_path)
