"""Bringing a database up to this release's schema."""

from importlib.resources import files
from pathlib import Path

from alembic import command
from alembic.config import Config
from dbos import DBOS

from foreseal.store.database import Database


def alembic_config() -> Config:
    package = Path(str(files("foreseal")))
    # The wheel carries the scripts inside the package; a checkout has them beside `app`.
    scripts = package / "migrations" if (package / "migrations").is_dir() else package.parents[1] / "migrations"
    config = Config()
    config.set_main_option("script_location", str(scripts).replace("%", "%%"))
    return config


def migrate(database: Database) -> None:
    config = alembic_config()
    with database.locked() as session:
        config.attributes["connection"] = session.connection()
        command.upgrade(config, "head")
    DBOS.migrate(database.engine.url.render_as_string(hide_password=False))
