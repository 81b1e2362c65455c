import secrets
from types import SimpleNamespace

import pytest


@pytest.fixture
def place():
    """The fields of datasets that share a namespace."""
    return {"id_namespace": secrets.token_hex(8)}


@pytest.fixture
def team(admin):
    """A custodian, an analyst, and a function with which the custodian registers a dataset and grants it."""
    custodian, analyst = admin.principal("custodian"), admin.principal("analyst")

    def dataset(table, **fields):
        id = custodian.dataset(table, **fields)
        custodian.post(f"/v1/datasets/{id}/grants", {"principal": analyst.id})
        return id

    return SimpleNamespace(custodian=custodian, analyst=analyst, dataset=dataset)
