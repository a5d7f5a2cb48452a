"""Copying every row from one database to another of the same format."""

from sqlalchemy import JSON, Connection, Engine, MetaData, Table, func, select, text

from landmarks.errors import CuratorError


def _last_id(connection: Connection, table: Table) -> int:
    """The highest id that the table has ever given out, which may be a deleted row's."""
    if connection.dialect.name == "sqlite":
        given = text("SELECT seq FROM sqlite_sequence WHERE name = :table")
    else:
        given = text("SELECT pg_sequence_last_value(pg_get_serial_sequence(:table, 'id')::regclass)")
    highest = connection.scalar(select(func.max(table.c.id)))
    return max(connection.scalar(given, {"table": table.name}) or 0, highest or 0)


def _reserve_ids(connection: Connection, table: str, last: int) -> None:
    values = {"table": table, "last": last}
    if connection.dialect.name == "sqlite":
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :table"), values)
        connection.execute(text("INSERT INTO sqlite_sequence VALUES (:table, :last)"), values)
    else:
        connection.execute(text("SELECT setval(pg_get_serial_sequence(:table, 'id'), :last)"), values)


def copy_tables(source: Engine, target: Engine) -> dict[str, int]:
    """From one moment of the source, in one transaction of the target. Returns each table's row count."""
    theirs, ours = MetaData(), MetaData()
    theirs.reflect(source)
    ours.reflect(target)
    for column in (column for table in ours.tables.values() for column in table.c):
        if isinstance(column.type, JSON):
            column.type.none_as_null = True  # as in the tables; reflection does not know
    counts = {}
    with source.connect() as reader, target.begin() as writer:
        reader.execute(
            text("BEGIN" if source.dialect.name == "sqlite" else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        )
        if target.dialect.name == "sqlite":
            writer.execute(text("BEGIN IMMEDIATE"))
        for table in theirs.sorted_tables:
            if table.name == "alembic_version":
                continue
            copy = ours.tables[table.name]
            if writer.scalar(select(func.count()).select_from(copy)):
                raise CuratorError(f"the target database is not empty: it has rows in {table.name}")
            counts[table.name] = 0
            for rows in reader.execute(select(table), execution_options={"yield_per": 5000}).mappings().partitions():
                writer.execute(copy.insert(), [dict(row) for row in rows])
                counts[table.name] += len(rows)
            if "id" in copy.c and (last := _last_id(reader, table)):
                _reserve_ids(writer, table.name, last)
    return counts
