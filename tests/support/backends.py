"""Where a test's deployment keeps its state. The cluster runs only where `.ci/services` has named its servers."""

import os
import secrets
from contextlib import closing, contextmanager, suppress

import psycopg
import pytest
import sqlalchemy as sa

from foreseal.store.database import Database
from foreseal.store.migrations import migrate
from tests.support.services import eventually

HAS_CLUSTER = "TEST_POSTGRES_URL" in os.environ and "TEST_S3_URL" in os.environ
BACKENDS = ["embedded", *([pytest.param("cluster", marks=pytest.mark.cluster)] if HAS_CLUSTER else [])]


def as_superuser(statement):
    with psycopg.connect(os.environ["TEST_POSTGRES_URL"], autocommit=True) as connection:
        connection.execute(statement)


def owner_url(url):
    """The same database, as a role that may change its schema."""
    superuser = sa.make_url(os.environ["TEST_POSTGRES_URL"])
    return superuser.set(drivername="postgresql+psycopg", database=sa.make_url(url).database)


def copy_postgresql(url):
    """Returns a function that puts the copy back, under whoever has the database open."""
    name = sa.make_url(url).database
    as_superuser(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    eventually(lambda: _copied(name))
    as_superuser(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

    def put_back():
        as_superuser(f"DROP DATABASE {name} WITH (FORCE)")
        as_superuser(f"ALTER DATABASE {name}_copy RENAME TO {name}")

    return put_back


def _copied(name):
    """A connection that was being made as the others were ended can get in the way."""
    as_superuser(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'")
    with suppress(psycopg.errors.ObjectInUse):
        as_superuser(f"CREATE DATABASE {name}_copy TEMPLATE {name}")
        return True
    return False


@contextmanager
def empty_cluster():
    """A database with no schema, a role that owns nothing, and a prefix in the bucket."""
    # Without these, the S3 client would look for credentials and a bucket beyond this machine.
    assert os.environ["AWS_ENDPOINT_URL"].startswith("http://127.0.0.1:")
    assert os.environ["AWS_ACCESS_KEY_ID"] and os.environ["AWS_SECRET_ACCESS_KEY"]
    name, password = f"test_{secrets.token_hex(6)}", secrets.token_hex(12)
    as_superuser(f"CREATE ROLE {name} LOGIN PASSWORD '{password}'")
    as_superuser(f"CREATE DATABASE {name}")
    url = sa.make_url(os.environ["TEST_POSTGRES_URL"]).set(username=name, password=password, database=name)
    try:
        yield {
            "database_url": url.render_as_string(hide_password=False),
            "storage_url": f"{os.environ['TEST_S3_URL']}/{name}",
        }
    finally:
        as_superuser(f"DROP DATABASE {name} WITH (FORCE)")
        as_superuser(f"DROP DATABASE IF EXISTS {name}_copy WITH (FORCE)")
        as_superuser(f"DROP ROLE {name}")


@contextmanager
def backend_settings(name):
    """Fields of `Settings` for an empty deployment on that back end."""
    if name == "embedded":
        yield {}
        return
    with empty_cluster() as fields:
        with closing(Database(owner_url(fields["database_url"]))) as database:
            migrate(database, runtime_role=sa.make_url(fields["database_url"]).username)
        yield fields


def as_environment(fields):
    return {f"FORESEAL_{name.upper()}": str(value) for name, value in fields.items()}
