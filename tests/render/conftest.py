from functools import cache

import pytest

from foreseal.schema.report import Report
from tests.render.studies import STUDIES


@pytest.fixture(scope="session")
def report_of(server):
    """The report that a real server signs for a study in `STUDIES`."""
    driver = server.driver()
    return cache(lambda name: Report.model_validate(STUDIES[name](driver)))
