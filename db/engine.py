"""Connecting to SQLite or PostgreSQL."""

import sqlite3
from pathlib import Path
from typing import Any

from sqlalchemy import URL, BindParameter, Engine, Integer, create_engine, event, inspect, text
from sqlalchemy.exc import ArgumentError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from landmarks.errors import CuratorError

# For a bulk update or delete whose rows the session does not read again, which spares it a search for them.
UNSYNCED = {"synchronize_session": False}
URL_FORM = "the database URL must look like postgresql://user:password@host/name"
BUSY_SECONDS = 120  # that a writer waits for its turn


@compiles(BindParameter)
def _inline_id_lists(parameter: BindParameter[Any], compiler: SQLCompiler, **options: Any) -> str:
    """Write the integers of every `IN` list into its statement, so that a list of ids can be of any length.

    SQLite takes 32,766 parameters, and PostgreSQL 65,535.
    """
    if parameter.expanding and isinstance(parameter.type, Integer):
        options["literal_execute"] = True
    return str(compiler.visit_bindparam(parameter, **options))  # type: ignore[no-untyped-call]


def _prepare_sqlite(connection: sqlite3.Connection, record: object) -> None:
    connection.isolation_level = None  # `Workspace.write` begins transactions itself
    for pragma in ("foreign_keys=ON", "synchronous=FULL", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def connect(url: URL | str) -> Engine:
    """An engine for a SQLite or PostgreSQL URL. It does not connect until it is used."""
    if str(url).startswith("sqlite"):
        engine = create_engine(url, connect_args={"timeout": BUSY_SECONDS}, max_overflow=-1)
        event.listen(engine, "connect", _prepare_sqlite)
        return engine
    try:
        return create_engine(str(url).replace("postgresql://", "postgresql+psycopg://", 1), pool_pre_ping=True)
    except ImportError as error:
        raise CuratorError('PostgreSQL needs an extra: pip install ".[postgres]"') from error
    except ArgumentError as error:
        raise CuratorError(URL_FORM) from error


def sqlite_url(path: Path) -> URL:
    """The database URL of an SQLite file."""
    return URL.create("sqlite", database=str(path))


def stored_format(engine: Engine) -> str | None:
    """The workspace format that the database has, or None if it is empty."""
    with engine.connect() as connection:
        if not inspect(connection).has_table("alembic_version"):
            return None
        found: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
        return found
