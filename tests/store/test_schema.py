"""The migrated database is the one that the code describes, and it refuses to change a fact."""

from contextlib import closing
from dataclasses import replace

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from foreseal.schema.access import SYSTEM
from foreseal.schema.errors import Misconfigured
from foreseal.schema.webhooks import Webhook
from foreseal.service.jobs.reporting import run_evaluation
from foreseal.service.operations.recovery import recover
from foreseal.service.protocol.webhooks import create_webhook
from foreseal.store.database import Database, database_url
from foreseal.store.migrations import migrate
from foreseal.store.tables import Base, Fact
from tests.support.backends import owner_url
from tests.support.studies import cohort, dataset_document

GUARDED = ["log_entries", "log_nodes", *(fact.__tablename__ for fact in Fact.__subclasses__())]


@pytest.fixture(scope="module")
def owner(deployment, admin):
    """The most powerful connection there is, to a database with a row in every table."""
    dataset, model = admin.dataset(cohort(60)), admin.model()
    grant = admin.post(f"/v1/datasets/{dataset}/grants", {"principal": admin.principal("analyst").id})
    admin.send("DELETE", f"/v1/datasets/{dataset}/grants/{grant['id']}")
    admin.withdraw(admin.plan(model, dataset, title="Withdrawn"))
    plan = admin.plan(model, dataset)
    run_evaluation(deployment, admin.unblind(plan), 1, compute=lambda *_: 1 / 0)
    evaluation = admin.evaluate(plan)["evaluation"]
    admin.post(f"/v1/evaluations/{evaluation}/notes", {"kind": "departure", "text": "Late"})
    admin.correct(evaluation, outcome=dataset_document(outcome={"event": "0"})["outcome"])
    admin.declare(dataset, admin.dataset())
    admin.post(f"/v1/models/{admin.model()}/withdrawal", {"reason": "Unused"})
    allowing = replace(deployment, settings=deployment.settings.model_copy(update={"webhook_hosts": "localhost"}))
    project = admin.post("/v1/projects", {"name": "Guarded"})["id"]
    admin.post(f"/v1/projects/{project}/members", {"principal": grant["principal"]})
    create_webhook(allowing, SYSTEM, Webhook(url="http://localhost", events=["erased"]))
    admin.erase(dataset)
    recover(deployment, losses_unknown=True)
    admin.post(f"/v1/datasets/{dataset}/confirmation", {"reason": "Checked"})
    url = database_url(deployment.settings)
    with closing(Database(url if deployment.database.file else owner_url(url))) as database:
        yield database


def test_the_migration_matches_the_tables(owner):
    def ours(name, kind, _):
        return kind != "table" or name in Base.metadata.tables  # DBOS keeps its own beside them

    with owner.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": ours})
        assert compare_metadata(context, Base.metadata) == []


@pytest.mark.parametrize("table", GUARDED)
def test_not_even_the_owner_can_change_a_row(owner, table):
    columns = Base.metadata.tables[table].columns.keys()
    attempts = [f"UPDATE {table} SET {columns[0]} = {columns[0]}", f"DELETE FROM {table}"]
    if owner.file:
        attempts.append(f"INSERT OR REPLACE INTO {table} SELECT * FROM {table}")
        shifted = ", ".join([f"{columns[0]} + 1000", *columns[1:]])
        attempts.append(f"REPLACE INTO {table} (rowid, {', '.join(columns)}) SELECT rowid, {shifted} FROM {table}")
    else:
        attempts += [f"TRUNCATE {table} CASCADE", f"SET LOCAL session_replication_role = replica; DELETE FROM {table}"]
    for attempt in attempts:
        with pytest.raises(sa.exc.IntegrityError, match="append-only"), owner.engine.begin() as connection:
            connection.exec_driver_sql(attempt)


@pytest.mark.parametrize(
    "statement",
    ["DROP TRIGGER append_only ON reports", "ALTER TABLE reports DISABLE TRIGGER ALL", "DROP TABLE notes"],
)
def test_the_runtime_role_cannot_remove_a_guard(deployment, statement):
    if deployment.database.file:
        pytest.skip("SQLite has no roles")
    with pytest.raises(sa.exc.ProgrammingError, match="must be owner"), deployment.database.locked() as session:
        session.execute(sa.text(statement))


def test_a_schema_from_a_later_release_is_refused(tmp_path):
    with closing(Database(sa.URL.create("sqlite", database=str(tmp_path / "later.db")))) as database:
        migrate(database)
        with database.locked() as session:
            session.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
        with pytest.raises(Misconfigured, match="does not know"):
            migrate(database)
