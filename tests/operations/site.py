"""A place for one test's deployment, with the means that its operator and its database's owner have."""

import sqlite3
from contextlib import closing, contextmanager

import sqlalchemy as sa
from typer.testing import CliRunner

from foreseal.attest.bundle import verify_bundle
from foreseal.attest.keys import load_public_key
from foreseal.cli import app
from foreseal.schema.evaluations import Bundle
from foreseal.settings import Settings
from foreseal.store.database import database_url
from foreseal.store.objects import Objects
from tests.support.backends import as_environment, copy_postgresql, owner_url
from tests.support.inprocess import deployed, driving
from tests.support.studies import cohort, firm


class Site:
    def __init__(self, folder, **fields):
        self.folder, self.fields = folder, fields
        self.data_dir = folder / "data"
        self.environment = as_environment(fields)

    def open(self, **changes):
        return deployed(self.data_dir, **self.fields | changes)

    @contextmanager
    def serving(self, **changes):
        with self.open(**changes) as deployment, driving(deployment) as admin:
            yield deployment, admin

    def command(self, *arguments, **environment):
        """Its result. What it refuses with is raised."""
        environment = {"FORESEAL_DATA_DIR": str(self.data_dir), **self.environment, **environment}
        return CliRunner().invoke(app, [*map(str, arguments)], env=environment, catch_exceptions=False)

    @contextmanager
    def as_owner(self):
        url = self.fields.get("database_url")
        url = owner_url(url) if url else database_url(Settings(data_dir=self.data_dir))
        with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
            yield connection

    def spoil_journal(self, start):
        """Alters the record of entry `start`, which cuts the journal off there."""
        objects = Objects(Settings(data_dir=self.data_dir, **self.fields))
        (name,) = (name for name in objects.names("journal") if name.startswith(f"journal/{start:012d}"))
        objects.write(name, [objects.read_whole(name)[:-1]])

    def copy_database(self):
        """Returns a function that puts the copy back, under whoever has the database open."""
        url = self.fields.get("database_url")
        return copy_postgresql(url) if url else self._copy_sqlite()

    def _copy_sqlite(self):
        def transfer(source, target):
            with closing(sqlite3.connect(source)) as reading, closing(sqlite3.connect(target)) as writing:
                reading.backup(writing)

        transfer(self.data_dir / "foreseal.db", self.folder / "copy.db")
        return lambda: transfer(self.folder / "copy.db", self.data_dir / "foreseal.db")


def drop_guards(connection):
    if connection.dialect.name == "postgresql":
        connection.execute(sa.text("DROP FUNCTION refuse_change CASCADE"))
        return
    for trigger in connection.scalars(sa.text("SELECT name FROM sqlite_master WHERE type = 'trigger'")).all():
        connection.execute(sa.text(f"DROP TRIGGER {trigger}"))


def sealed_plan(admin, patients=60):
    return admin.plan(admin.model(), admin.dataset(cohort(patients)))


def approved_report(admin, model=None):
    report = admin.study(cohort(), model=model, criteria=firm())
    assert admin.standing(report) == ("met", set())
    return report


def public_keys(admin):
    return [load_public_key(key["pem"].encode()) for key in admin.get("/v1/keys")["keys"]]


def verifies(admin, evaluation, keys=None):
    bundle = Bundle.model_validate(admin.get(f"/v1/evaluations/{evaluation}/bundle"))
    return all(step.status != "failed" for step in verify_bundle(bundle, keys or public_keys(admin)).steps)


def logged(admin, **query):
    return [entry["type"] for entry in admin.entries(**query)]
