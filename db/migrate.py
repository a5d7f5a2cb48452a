"""Bringing a database up to this release's format, in one transaction, after a backup."""

import sqlite3
from contextlib import closing
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from filelock import FileLock
from sqlalchemy import Engine

from db.engine import BUSY_SECONDS, connect, sqlite_url, stored_format
from db.transfer import copy_tables
from landmarks.errors import CuratorError
from landmarks.files import atomic_path

MIGRATIONS = Path(__file__).parent / "migrations"


def alembic_config() -> Config:
    """Points Alembic at the migrations in this package."""
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def upgrade(engine: Engine, revision: str = "head", root: Path | None = None) -> None:
    """Run the migrations up to `revision`. `root` is the workspace's folder, for those that read its files."""
    config = alembic_config()
    with engine.connect() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            connection.exec_driver_sql("PRAGMA foreign_keys=OFF")  # or rebuilding a table would empty its children
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        config.attributes["connection"] = connection
        config.attributes["root"] = root
        command.upgrade(config, revision)
        connection.commit()
    engine.dispose()


def save_database(engine: Engine, path: Path) -> None:
    """A consistent SQLite copy of a live database of either kind."""
    with atomic_path(path, private=True) as partial:
        if engine.dialect.name == "sqlite":
            with (
                closing(sqlite3.connect(str(engine.url.database), timeout=BUSY_SECONDS)) as live,
                closing(sqlite3.connect(partial)) as copy,
            ):
                live.backup(copy)
        else:
            target = connect(sqlite_url(partial))
            upgrade(target, stored_format(engine) or "head")
            copy_tables(engine, target)
            target.dispose()


def migrate(engine: Engine, root: Path) -> None:
    """Back the database up and bring it to the newest format. A newer release's is refused."""
    scripts = ScriptDirectory.from_config(alembic_config())
    found = stored_format(engine)
    if found and found not in {script.revision for script in scripts.walk_revisions()}:
        raise CuratorError(
            f"{root} is from a newer release (workspace format {found}; this one reads up to "
            f"{scripts.get_current_head()}); upgrade Landmark Curator"
        )
    with FileLock(root / "migration.lock"):
        found = stored_format(engine)
        if found == scripts.get_current_head():
            return
        if found:
            save_database(engine, root / "backups" / f"before-migration-from-{found}.sqlite")
        upgrade(engine, root=root)
