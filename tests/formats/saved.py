"""What earlier releases wrote, and the three ways in which a deployment of theirs reaches this release."""

import gzip
import json
import sqlite3
import tarfile
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

import obstore
import sqlalchemy as sa
from alembic import command as alembic
from dbos import DBOS
from typer.testing import CliRunner

from foreseal.cli import app
from foreseal.store.migrations import alembic_config
from tests.support.backends import as_environment, empty_cluster, owner_url

RELEASES = Path(__file__).with_name("releases")


class Release:
    """One folder of `releases`. Its README says what each file holds."""

    def __init__(self, folder):
        self.folder = folder
        self.public_keys = folder / "public_keys.pem"

    @cached_property
    def manifest(self):
        return json.loads((self.folder / "manifest.json").read_text())

    def unzipped(self, name):
        return gzip.decompress((self.folder / f"{name}.gz").read_bytes())

    def bundle(self, name):
        return self.unzipped(f"bundles/{name}.json")


def saved_releases():
    return [Release(path.parent) for path in sorted(RELEASES.glob("*/manifest.json"))]


def criterion_estimates(report):
    return {result["id"]: result["estimate"] for result in report["criteria"]}


def run_command(*arguments, **environment):
    return CliRunner().invoke(app, [*map(str, arguments)], env=environment, catch_exceptions=False)


@contextmanager
def data_folder(release, data_dir):
    """The embedded deployment, as the release left it. Like the other two, it yields the variables of a server."""
    with tarfile.open(release.folder / "data.tar.gz") as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)  # Python 3.11.4 added it.
        tar.extractall(data_dir)
    yield {}


@contextmanager
def restored_backup(release, data_dir):
    """The release's backup, restored by this release into an empty folder."""
    archive = data_dir.with_name("backup.tar")
    archive.write_bytes(release.unzipped("backup.tar"))
    restored = run_command("restore", archive, "--data-dir", data_dir)
    assert restored.exit_code == 0, restored.output
    yield {}


@contextmanager
def cluster(release, data_dir):
    """The same state in PostgreSQL and S3: copied into the release's own schema, and then migrated."""
    with data_folder(release, data_dir), empty_cluster() as fields:
        owner = owner_url(fields["database_url"])
        _copy_database(data_dir / "foreseal.db", owner)
        _copy_objects(data_dir / "storage", fields["storage_url"])
        role, as_owner = sa.make_url(fields["database_url"]).username, owner.render_as_string(hide_password=False)
        migrated = run_command("migrate", "--runtime-role", role, FORESEAL_DATABASE_URL=as_owner)
        assert migrated.exit_code == 0, migrated.output
        yield as_environment(fields)


def _copy_database(file, url):
    # The job queue's tables belong to DBOS, which can only create its newest schema. So both sides are given that.
    DBOS.migrate(f"sqlite:///{file}")
    DBOS.migrate(url.render_as_string(hide_password=False))
    with closing(sqlite3.connect(file)) as source, sa.create_engine(url, poolclass=sa.NullPool).begin() as target:
        source.row_factory = sqlite3.Row
        config = alembic_config()
        config.attributes["connection"] = target
        alembic.upgrade(config, source.execute("SELECT version_num FROM alembic_version").fetchone()[0])
        schema = sa.MetaData()
        schema.reflect(target)
        schema.reflect(target, schema="dbos")
        stored = {name for (name,) in source.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        # Each side has its own record of migrations, and no worker of the old deployment is alive.
        stored -= {"alembic_version", "dbos_migrations", "heartbeats"}
        for table in schema.sorted_tables:
            if table.name in stored and (rows := source.execute(f"SELECT * FROM {table.name}").fetchall()):
                target.execute(table.insert(), [dict(row) for row in rows])
    file.unlink()


def _copy_objects(folder, url):
    bucket = obstore.store.from_url(url)
    for file in filter(Path.is_file, list(folder.rglob("*"))):
        bucket.put(file.relative_to(folder).as_posix(), file.read_bytes())
        file.unlink()
