"""`foreseal check` names what someone with the owner's powers has altered."""

import re

import pytest
import sqlalchemy as sa

from foreseal.store.blobs import object_name
from foreseal.store.tables import Attachment, FileRow
from tests.operations.site import drop_guards, sealed_plan
from tests.support.studies import cohort

ALTERATIONS = {
    "UPDATE reports SET verdict = 'other'": r"row in reports for entry \d+ \(report_issued of evaluation_\w+\) was alt",
    "UPDATE plan_versions SET document = 'no JSON'": r"row in plan_versions .*plan_registered.* was altered",
    "UPDATE principals SET roles = '[]'": r"row in principals for entry 1 .* was altered",
    "DELETE FROM erasures WHERE subject LIKE 'dataset%'": r"row for entry \d+ \(erased of dataset_\w+\) was deleted",
    "UPDATE log_entries SET leaf = (SELECT leaf FROM log_entries WHERE position = 2) WHERE position = 3": "Entry 3 was",
    "UPDATE log_entries SET subject = 'hidden' WHERE position = 4": "subject stored beside entry 4",
    "UPDATE log_entries SET checkpoint = 'forged' WHERE position = 5": "checkpoint signs at entry 5",
    "DELETE FROM log_nodes WHERE level = 2 AND position = 1": "node over entries 4 to 7",
    "INSERT INTO withdrawals SELECT 6, 'x', time, 'x', id, 'x' FROM datasets LIMIT 1": "row in withdrawals for entry 6",
    "DELETE FROM blob_keys WHERE scope LIKE 'evaluation%'": r"key of blob_\w+ is gone, though evaluation_\w+ was never",
    "UPDATE blob_keys SET scope = 'kept' WHERE blob LIKE 'file%'": r"key of file_\w+ has outlived its erasure, or was",
}


@pytest.fixture
def used(site):
    with site.serving() as (deployment, admin):
        admin.evaluate(sealed_plan(admin))
        admin.erase(admin.dataset(cohort(20)))
        assert site.command("check").exit_code == 0
        yield deployment


def test_each_alteration_of_the_database_is_named(site, used):
    with site.as_owner() as connection:
        drop_guards(connection)
    found = site.command("check").stdout
    assert "The table reports has lost its guard" in found
    for statement, naming in ALTERATIONS.items():
        assert not re.search(naming, found)
        with site.as_owner() as connection:
            connection.execute(sa.text(statement))
        result = site.command("check")
        assert result.exit_code == 1 and re.search(naming, found := result.stdout), (statement, found)


def test_each_alteration_of_storage_is_named(site, used):
    file = used.database.one(sa.select(FileRow.id).order_by(FileRow.entry))
    sealed = used.database.one(sa.select(Attachment.sealed_blob).order_by(Attachment.entry))
    used.objects.write(object_name(sealed), list(used.objects.read(object_name(file))))
    used.objects.delete(object_name(file))
    used.objects.delete(*used.objects.names("unblindings"))
    *faults, total = site.command("check").stdout.splitlines()
    assert total == "Faults found: 3."
    assert file in faults[0] and sealed in faults[1] and "checkpoint that storage keeps" in faults[2]
