"""No row's id is used again. PostgreSQL's sequences never go back, but SQLite's tables must ask for that."""

import re

from alembic import op

_KEY = re.compile(r'PRIMARY KEY \("?id"?\)')


def upgrade() -> None:
    """Each table is rebuilt from its own definition. This step comes last, so that no other can undo it."""
    connection = op.get_bind()
    if connection.dialect.name != "sqlite":
        return
    run = connection.exec_driver_sql
    definitions = run("SELECT type, tbl_name, sql FROM sqlite_master WHERE sql IS NOT NULL").all()
    for kind, table, sql in definitions:
        if kind != "table" or not _KEY.search(sql):
            continue
        columns = _KEY.sub("PRIMARY KEY (id AUTOINCREMENT)", sql[sql.index("(") :])
        run(f"CREATE TABLE rebuilt {columns}")
        run(f"INSERT INTO rebuilt SELECT * FROM {table}")
        run(f"DROP TABLE {table}")
        run(f"ALTER TABLE rebuilt RENAME TO {table}")
        for other_kind, owner, definition in definitions:
            if other_kind != "table" and owner == table:
                run(definition)
