"""Copying every row from one database to another of the same format."""

from sqlalchemy import JSON, Engine, MetaData, func, select, text

from landmarks.errors import CuratorError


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
            if target.dialect.name == "postgresql" and "id" in copy.c and counts[table.name]:
                writer.execute(select(func.setval(func.pg_get_serial_sequence(table.name, "id"), func.max(copy.c.id))))
    return counts
