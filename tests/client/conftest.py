import pytest

from tests.client.studies import pinned_client


@pytest.fixture
def client(server):
    with pinned_client(server) as connected:
        yield connected


@pytest.fixture
def name(request):
    return request.node.name
