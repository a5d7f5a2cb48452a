"""A workspace: one folder with the database, the images, the models and the job logs."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import select, text
from sqlalchemy.exc import DatabaseError, IntegrityError
from sqlalchemy.orm import Session

from db.engine import connect, sqlite_url, stored_format
from db.folder import DATABASE, ID_FILE, URL_FILE, WorkspaceFolder
from db.store import stored_path
from db.tables.faces import Image
from db.tables.jobs import Setting
from landmarks.errors import CuratorError
from landmarks.files import write_whole

__all__ = ["FORMAT", "ID_SETTING", "DatabaseFault", "Session", "Workspace"]

FORMAT = "0003"  # the newest migration
URL_VARIABLE = "CURATOR_DATABASE_URL"
ID_SETTING = "workspace id"
_IMAGES_SAMPLED = 20


class DatabaseFault(CuratorError):
    """The database cannot be read or written just now: a full disk, a read-only folder, a server that is down."""


class Workspace(WorkspaceFolder):
    def __init__(self, root: Path | str) -> None:
        super().__init__(root)
        outside = os.environ.get(URL_VARIABLE)
        self._stated_url = self._read_url_file()
        url = outside or self._stated_url
        if not url and (self.root / ID_FILE).exists():
            raise CuratorError(f"the database of {self.root} lies elsewhere; set {URL_VARIABLE} to its URL")
        self.is_in_folder = not url
        self.engine = connect(url or sqlite_url(self.root / DATABASE))
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        with self._explained():
            if outside:
                self._check_outside_database()
            else:
                self.claim()
            if stored_format(self.engine) != FORMAT:
                from db.migrate import migrate  # Alembic is slow to import, and seldom needed

                migrate(self.engine, self.root)
        if outside and not self.setting(ID_SETTING):
            self.set_setting(ID_SETTING, self.folder_id())

    def _read_url_file(self) -> str | None:
        return (self.root / URL_FILE).read_text().strip() if (self.root / URL_FILE).exists() else None

    def folder_id(self) -> str:
        """The name by which a database that lies elsewhere knows this folder. It is made on first use."""
        if not (self.root / ID_FILE).exists():
            write_whole(self.root / ID_FILE, uuid.uuid4().hex.encode())
        return (self.root / ID_FILE).read_text().strip()

    def _check_outside_database(self) -> None:
        """The environment outlives a change of `-w`, so its database must prove to be this folder's."""
        has = {name: (self.root / name).exists() for name in (DATABASE, URL_FILE, ID_FILE)}
        if stored_format(self.engine) is None:
            belongs = not any(has.values())
            if belongs:
                self.claim()
        elif known_as := self.setting(ID_SETTING):
            belongs = has[ID_FILE] and self.folder_id() == known_as
        else:
            belongs = (has[URL_FILE] or not has[DATABASE]) and self._holds_the_stored_images()
        if not belongs:
            raise CuratorError(
                f"{URL_VARIABLE} names a database that is not the one of {self.root}; unset it, or choose that "
                "database's own folder as the workspace. To use an empty database, move the workspace to it"
            )

    def _holds_the_stored_images(self) -> bool:
        """For a database from before folders had an id."""
        with self.read() as session:
            digests = session.scalars(select(Image.digest).where(Image.link.is_(None)).limit(_IMAGES_SAMPLED)).all()
        if digests:
            return any(stored_path(self.root, digest).exists() for digest in digests)
        return self.is_workspace() or (self.root / "migration.lock").exists() or any(self.root.glob("jobs/*.log"))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise
        except DatabaseError as error:
            cause = str(error.orig).strip().splitlines()[0]
            raise DatabaseFault(f"the database of {self.root} cannot be used: {cause}") from error

    @contextmanager
    def read(self) -> Iterator[Session]:
        """A session for queries, which waits for no writer."""
        self._refuse_if_moved()  # or SQLite would make an empty file in the old one's place
        with self._explained(), Session(self.engine) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction. Writers take turns from its start, so none can be refused half-way."""
        with self._explained(), Session(self.engine, expire_on_commit=False) as session, session.begin():
            self._refuse_if_moved()
            session.execute(text("BEGIN IMMEDIATE" if self.is_sqlite else "SELECT pg_advisory_xact_lock(68)"))
            self._refuse_if_moved()  # it may have moved while this waited
            yield session

    def _refuse_if_moved(self) -> None:
        if self._read_url_file() != self._stated_url:
            raise DatabaseFault("the database has moved to PostgreSQL since this started; start it again")

    def old_databases(self) -> list[Path]:
        """The SQLite files that we left behind: from before a migration, or from before a move to PostgreSQL."""
        paths = list(self.root.glob("backups/before-migration-from-*.sqlite"))
        return paths + list(self.root.glob(DATABASE)) if not self.is_sqlite else paths

    def setting(self, key: str, default: str = "") -> str:
        """A setting's text, or `default` if it was never set."""
        with self.read() as session:
            found = session.get(Setting, key)
            return found.value if found else default

    def set_setting(self, key: str, value: str) -> None:
        """In a transaction of its own."""
        with self.write() as session:
            session.merge(Setting(key=key, value=value))
