"""Rules and review sessions refer to their datasets by id."""

import sqlalchemy as sa
from alembic import op

_rules = sa.table(
    "rules", sa.column("id"), *(sa.column(name, sa.JSON) for name in ("training", "dataset_ids", "deleted_datasets"))
)
_queues = sa.table(
    "queues",
    sa.column("id"),
    sa.column("awaits_scores"),
    *(sa.column(name, sa.JSON) for name in ("filter", "dataset_ids")),
)


def upgrade() -> None:
    for table, column in (("rules", "dataset_ids"), ("rules", "deleted_datasets"), ("queues", "dataset_ids")):
        op.add_column(table, sa.Column(column, sa.JSON(), nullable=False, server_default="[]"))
    run = op.get_bind().execute
    ids = {row.name: row.id for row in run(sa.text("SELECT id, name FROM datasets"))}
    for rule in run(sa.select(_rules)).all():
        names = rule.training.pop("datasets", None) or []
        values = {
            "training": rule.training,
            "dataset_ids": [ids[name] for name in names if name in ids],
            "deleted_datasets": [name for name in names if name not in ids],
        }
        run(_rules.update().where(_rules.c.id == rule.id).values(values))
    for queue in run(sa.select(_queues)).all():
        names = queue.filter.pop("datasets", [])
        values = {"filter": queue.filter, "dataset_ids": [ids[name] for name in names if name in ids]}
        if not ids.keys() >= set(names):  # it keeps the faces that it has, since it cannot choose them again
            values["awaits_scores"] = False
        run(_queues.update().where(_queues.c.id == queue.id).values(values))
