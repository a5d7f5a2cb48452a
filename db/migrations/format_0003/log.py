"""Reviewers' actions and the changes to datasets, which had a table each, become entries of one log.

Changes keep their numbers, which users have seen. Actions are numbered on from there.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from alembic import op

_KINDS_BY_TITLE = {"Import of ": "import", "Change of the domain": "dataset edit", "Rejection of ": "copies"}
_VERSION_COLUMNS = ("annotation_id", "verdict", "verdict_id")


def _table(name: str) -> sa.Table:
    return sa.Table(name, sa.MetaData(), autoload_with=op.get_bind())


def _is_postgres() -> bool:
    return op.get_bind().dialect.name == "postgresql"


@contextmanager
def _updates_allowed() -> Iterator[None]:
    tables = ("annotations", "verdicts")
    for table in tables:
        op.execute(f"DROP TRIGGER IF EXISTS {table}_append_only" + (f" ON {table}" if _is_postgres() else ""))
    yield
    refusal = "EXECUTE FUNCTION refuse()" if _is_postgres() else "BEGIN SELECT RAISE(ABORT, 'append-only'); END"
    for table in tables:
        op.execute(f"CREATE TRIGGER {table}_append_only BEFORE UPDATE ON {table} FOR EACH ROW {refusal}")


def _last_change_number() -> int:
    """Also of a change that was undone, and so deleted."""
    if _is_postgres():
        used = "SELECT pg_sequence_last_value(pg_get_serial_sequence('changes', 'id'))"
    else:
        used = "SELECT seq FROM sqlite_sequence WHERE name = 'changes'"
    queries = (used, "SELECT max(id) FROM changes")
    return max(int(op.get_bind().scalar(sa.text(query)) or 0) for query in queries)


def _add_columns() -> None:
    with op.batch_alter_table("changes", table_kwargs={"sqlite_autoincrement": True}) as log:
        for name in ("token", "kind", "author"):
            log.add_column(sa.Column(name, sa.String()))
        log.add_column(sa.Column("undoes", sa.Integer()))
        log.add_column(sa.Column("undone", sa.Boolean()))
        log.add_column(sa.Column("kept", sa.JSON(none_as_null=True)))
        for name, table in (("queue_id", "queues"), ("skipped_id", "faces")):
            log.add_column(sa.Column(name, sa.Integer()))
            log.create_foreign_key(f"fk_changes_{name}", table, [name], ["id"], ondelete="SET NULL")
    with op.batch_alter_table("changed_rows") as rows:
        for name, table in (("dataset_id", "datasets"), ("image_id", "images")):
            rows.add_column(sa.Column(name, sa.Integer()))
            rows.create_foreign_key(f"fk_changed_rows_{name}", table, [name], ["id"], ondelete="CASCADE")
            rows.create_index(f"ix_changed_rows_{name}", [name])
    for table in ("annotations", "verdicts"):
        op.drop_index(f"ix_{table}_action_id", table)
        op.alter_column(table, "action_id", new_column_name="change_id")
    op.add_column("annotations", sa.Column("passed_over", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("outside_predictions", sa.Column("change_id", sa.Integer()))
    for table in ("annotations", "verdicts", "outside_predictions"):
        op.create_index(f"ix_{table}_change_id", table, ["change_id"])


def _add_constraints() -> None:
    with op.batch_alter_table("changes", table_kwargs={"sqlite_autoincrement": True}) as log:
        for name in ("token", "kind", "author", "undone"):
            log.alter_column(name, nullable=False)
        log.create_unique_constraint("uq_changes_token", ["token"])
        log.create_index("ix_changes_author_id", ["author", "id"])
        for name in ("kind", "undoes", "queue_id", "skipped_id"):
            log.create_index(f"ix_changes_{name}", [name])


def _describe_changes() -> None:
    connection = op.get_bind()
    log = _table("changes")
    rows = _table("changed_rows")
    test_sets = sa.text("SELECT id, name FROM queues WHERE \"order\" = 'for a test set'")
    sessions = {f"Test set '{name}'": key for key, name in connection.execute(test_sets)}
    for change in connection.execute(sa.select(log)).all():
        kind = next((kind for start, kind in _KINDS_BY_TITLE.items() if change.title.startswith(start)), "split")
        described = {"token": uuid.uuid4().hex, "kind": kind, "author": "", "undone": False}
        connection.execute(
            log.update().where(log.c.id == change.id).values(**described, queue_id=sessions.get(change.title))
        )
        terms = (rows.c.change_id == change.id, rows.c.photo_id.is_(None), rows.c.face_id.is_(None))
        connection.execute(rows.update().where(*terms).values(dataset_id=change.dataset_ids[0]))


def _move_actions(offset: int) -> None:
    """A redo named its undo, and now names the original action."""
    connection = op.get_bind()
    actions = _table("actions")
    originals: dict[int, int] = {}
    entries: list[dict[str, Any]] = []
    for action in connection.execute(sa.select(actions).order_by(actions.c.id)).mappings():
        entry = {name: value for name, value in action.items() if name != "overruled_id"}
        entry |= {"id": action["id"] + offset, "title": "", "dataset_ids": [], "finished": True}
        if action["undoes"]:
            originals[action["id"]] = originals.get(action["undoes"], action["undoes"])
            entry["undoes"] = originals[action["id"]] + offset
        if action["kind"] == "import":
            entry |= {"kind": "undo", "undone": True, "author": ""}
        entries.append(entry)
    # Verdicts that no standing import claims below were given by imports and their undos, which cancel each other.
    unclaimed = [entry for entry in entries if entry["kind"] == "undo" and not entry["author"]]
    for entry in unclaimed[1:]:
        entry["undoes"] = unclaimed[0]["id"]
    if entries:
        connection.execute(_table("changes").insert(), entries)
    for table in ("annotations", "verdicts"):
        op.execute(f"UPDATE {table} SET change_id = change_id + {offset} WHERE change_id IS NOT NULL")
    op.drop_table("actions")


def _mark_passed_over() -> None:
    """A label that was imported after a person's edit went into the history only."""
    op.execute(
        "UPDATE annotations SET passed_over = TRUE WHERE source = 'imported' AND change_id IS NULL "
        "AND parent_id IN (SELECT id FROM annotations WHERE source = 'edited') "
        "AND id NOT IN (SELECT annotation_id FROM faces WHERE annotation_id IS NOT NULL)"
    )


def _claim_versions() -> None:
    """A change had a record of each face's versions. Now the labels and verdicts name the change."""
    connection = op.get_bind()
    rows = _table("changed_rows")
    tables = {"annotation_id": _table("annotations"), "verdict_id": _table("verdicts")}
    for record in connection.execute(sa.select(rows).where(rows.c.face_id.is_not(None))).all():
        if "annotation_id" not in record.after:
            continue
        for column, table in tables.items():
            if record.after[column] != record.before[column]:
                connection.execute(
                    table.update().where(table.c.id == record.after[column]).values(change_id=record.change_id)
                )
        changed = [name for name, value in record.after.items() if value != record.before[name]]
        names = [name for name in changed if name not in _VERSION_COLUMNS]
        before, after = ({name: state[name] for name in names} for state in (record.before, record.after))
        connection.execute(rows.update().where(rows.c.id == record.id).values(before=before, after=after))
    # The verdicts that a file stated for its new faces.
    op.execute(
        "UPDATE verdicts SET change_id = (SELECT change_id FROM faces WHERE faces.id = face_id) "
        "WHERE reason = 'marked so in the imported file' "
        "AND change_id IN (SELECT id FROM changes WHERE kind = 'undo' AND author = '') "
        "AND id IN (SELECT min(id) FROM verdicts GROUP BY face_id) "
        "AND face_id IN (SELECT faces.id FROM faces JOIN changes ON changes.id = faces.change_id)"
    )


def _enter_predictions(last_id: int) -> None:
    """Those that came after every other change, or the next undo would take back the change before them."""
    connection = op.get_bind()
    newest = connection.scalar(sa.text("SELECT max(created_at) FROM changes WHERE title != ''")) or 0
    models = sa.text("SELECT id, name, created_at FROM models WHERE created_at > :newest ORDER BY id")
    predicted = "FROM outside_predictions WHERE model_id = :model"
    datasets = sa.text(f"SELECT DISTINCT dataset_id FROM photos WHERE image_id IN (SELECT image_id {predicted})")
    for model in connection.execute(models, {"newest": newest}).all():
        if dataset_ids := sorted(connection.scalars(datasets, {"model": model.id})):
            last_id += 1
            entry = {"id": last_id, "token": uuid.uuid4().hex, "kind": "predictions", "author": "", "undone": False}
            entry |= {"title": f"Import of the predictions of {model.name}", "dataset_ids": dataset_ids}
            connection.execute(_table("changes").insert().values(**entry, finished=True, created_at=model.created_at))
            op.execute(f"UPDATE outside_predictions SET change_id = {last_id} WHERE model_id = {model.id}")


def _number_on_from(used: int) -> None:
    last = max(used, _last_change_number())
    if _is_postgres() and last:
        op.execute(f"SELECT setval(pg_get_serial_sequence('changes', 'id'), {last})")
    elif last:
        op.execute("DELETE FROM sqlite_sequence WHERE name = 'changes'")
        op.execute(f"INSERT INTO sqlite_sequence (name, seq) VALUES ('changes', {last})")


def upgrade() -> None:
    used = _last_change_number()
    with _updates_allowed():
        _add_columns()
        _describe_changes()
        _mark_passed_over()
        _move_actions(offset=used)
        _claim_versions()
    _enter_predictions(max(used, _last_change_number()))
    _add_constraints()
    _number_on_from(used)
    op.execute("DELETE FROM settings WHERE key LIKE 'in view of %'")
