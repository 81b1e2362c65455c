"""Bringing a database up to this release's schema, and letting a lesser role use it."""

from importlib.resources import files
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from dbos import DBOS
from psycopg.errors import InsufficientPrivilege
from sqlalchemy.exc import ProgrammingError

from foreseal.schema.errors import Misconfigured
from foreseal.store.database import Database, reported
from foreseal.store.mutable_tables import MutableRow
from foreseal.store.postgresql import wait_without_limit
from foreseal.store.tables import Base

_MAY_CHANGE = {table.__tablename__ for table in MutableRow.__subclasses__()}
_SQLITE_GUARDS = sa.text(
    "(SELECT tbl_name AS name FROM sqlite_master WHERE type = 'trigger' GROUP BY 1 HAVING count(*) >= 3) AS t"
)
_POSTGRESQL_GUARDS = sa.text(
    "(SELECT tgrelid::regclass::text AS name FROM pg_trigger WHERE tgname = 'append_only' AND tgenabled = 'A') AS t"
)


def alembic_config() -> Config:
    package = Path(str(files("foreseal")))
    # The wheel carries the scripts inside the package; a checkout has them beside `app`.
    scripts = package / "migrations" if (package / "migrations").is_dir() else package.parents[1] / "migrations"
    config = Config()
    config.set_main_option("script_location", str(scripts).replace("%", "%%"))
    return config


def migrate(database: Database, runtime_role: str | None = None) -> None:
    """Where the schema is current, this changes nothing and needs no privilege."""
    config = alembic_config()
    try:
        with database.locked() as session:
            wait_without_limit(session.connection())
            config.attributes["connection"] = session.connection()
            command.upgrade(config, "head")
            if runtime_role:
                _grant(session.connection(), runtime_role)
        with reported():
            DBOS.migrate(database.engine.url.render_as_string(hide_password=False), application_role=runtime_role)
    except CommandError:
        raise Misconfigured("The database has a schema that this release of Foreseal does not know.") from None
    except ProgrammingError as error:
        if not isinstance(error.orig, InsufficientPrivilege):
            raise
        raise Misconfigured(
            "The database is not ready for this role. As its owner, run "
            f"'foreseal migrate --runtime-role {runtime_role or database.engine.url.username}'."
        ) from None


def unguarded_tables(database: Database) -> list[str]:
    """The append-only tables that lack one of their triggers."""
    guarded = database.all(
        sa.select(sa.column("name", sa.Text)).select_from(_SQLITE_GUARDS if database.file else _POSTGRESQL_GUARDS)
    )
    return sorted(Base.metadata.tables.keys() - _MAY_CHANGE - set(guarded))


def _grant(connection: sa.Connection, role: str) -> None:
    if connection.dialect.name != "postgresql":
        raise Misconfigured("Only PostgreSQL has roles. Set FORESEAL_DATABASE_URL.")
    if not connection.scalar(sa.text("SELECT true FROM pg_roles WHERE rolname = :role"), {"role": role}):
        raise Misconfigured(f"PostgreSQL has no role '{role}'. Create it first.")
    grantee = connection.dialect.identifier_preparer.quote_identifier(role)
    connection.exec_driver_sql(f"GRANT SELECT ON alembic_version TO {grantee}")
    connection.exec_driver_sql(f"GRANT EXECUTE ON FUNCTION rewrite_keys TO {grantee}")
    for table in Base.metadata.tables:
        privileges = "SELECT, INSERT, UPDATE, DELETE" if table in _MAY_CHANGE else "SELECT, INSERT"
        connection.exec_driver_sql(f"GRANT {privileges} ON {table} TO {grantee}")
