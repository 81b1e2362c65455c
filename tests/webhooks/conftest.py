import pytest

from tests.cli.shell import offline
from tests.operations.conftest import embedded, site
from tests.webhooks.receiver import receiving

__all__ = ["embedded", "offline", "site"]


@pytest.fixture
def receiver():
    with receiving() as running:
        yield running
