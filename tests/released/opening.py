"""Opening an earlier release's workspace on either kind of database."""

import shutil

from db.engine import connect, sqlite_url
from db.migrate import upgrade
from db.transfer import copy_tables
from db.workspace import Workspace


def opened(archive, stored_format, request, root):
    """For a fixture whose parameter names the database: the workspace, just migrated."""
    shutil.unpack_archive(archive, root)
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres")()
        source, target = connect(sqlite_url(root / "curator.sqlite")), connect(url)
        upgrade(target, stored_format)
        copy_tables(source, target)
        (root / "database.url").write_text(url)
    workspace = Workspace(root)
    yield workspace
    workspace.engine.dispose()
