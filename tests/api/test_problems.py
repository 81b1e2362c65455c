"""A bad request gets problem+json that names the cause."""

import pytest

from tests.support.driver import refused
from tests.support.studies import cohort, criterion, plan_document


@pytest.fixture(scope="module")
def document(admin):
    return plan_document(admin.model(), admin.dataset(cohort()))


@pytest.mark.parametrize(
    ("part", "changes", "detail"),
    [
        ("decision", {"treshold": 0.3}, "decision.treshold: there is no such field."),
        ("decision", {"threshold": "0.3"}, "decision.threshold: Input should be a valid number."),
        ("decision", {"benefit": 4, "harm": 1}, "decision: give exactly one of"),
        ("decision", {"comparator": "treat_some"}, "decision.comparator: Input should be 'treat_all' or 'treat_none'."),
        ("decision", {"comparator": {"model": "nothing"}}, "decision.comparator.model: There is no model 'nothing'."),
        ("decision", {"rationale": "a\x00b"}, "decision.rationale: it may not hold control characters."),
        ("design", {"independence": None}, "design: an empty separation needs independence"),
    ],
)
def test_the_field_is_named(admin, document, part, changes, detail):
    with refused(422, naming=detail):
        admin.post("/v1/plans", document | {part: document[part] | changes})


def test_an_item_of_a_list_is_named_by_its_place(admin, document):
    with refused(422, naming="criteria[1]: give at_least"):
        admin.post("/v1/plans", document | {"criteria": [criterion(at_least=0.6), criterion("brier")]})


@pytest.mark.parametrize("body", [b"", b"{", b"\xff\xfe\xfd", b"[" * 100_000, b'{"plan": NaN}', b'{"\\ud800": 1}'])
def test_a_body_that_is_no_document(admin, body):
    with refused(422, "invalid_document"):
        admin.send("POST", "/v1/evaluations", content=body, headers={"Content-Type": "application/json"})


def test_a_form_upload_is_told_what_to_send_instead(admin):
    with refused(422, naming="--data-binary"):
        admin.send("POST", "/v1/files", files={"file": b"id\n1\n"})


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/v1/nothing", 404),
        ("GET", "/v1/plans/nothing", 404),
        ("PUT", "/v1/plans", 405),
        ("GET", "/v1/log/proof/inclusion?index=1&size=1", 422),
        ("GET", "/v1/log/proof/consistency?old=1&new=999999", 422),
    ],
)
def test_a_wrong_address(admin, method, path, status):
    with refused(status):
        admin.send(method, path)
