"""The demonstration's datasets and students are marked as such."""

import sqlalchemy as sa
from alembic import op

_NAMES = ("demonstration", "demonstration-dark", "demonstration-same-people")
_TERMS = "made from public-domain portraits"

_datasets = sa.table("datasets", *map(sa.column, ("name", "terms", "is_demonstration")))
_snapshots = sa.table("snapshots", sa.column("id"), sa.column("rule", sa.JSON))
_models = sa.table("models", sa.column("id"), sa.column("snapshot_id"), sa.column("report", sa.JSON))


def upgrade() -> None:
    op.add_column("datasets", sa.Column("is_demonstration", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.execute("DELETE FROM settings WHERE key = 'hidden demonstration'")
    connection = op.get_bind()
    is_ours = _datasets.c.name.in_(_NAMES) & (_datasets.c.terms == _TERMS)
    connection.execute(_datasets.update().where(is_ours).values(is_demonstration=True))
    users = set(connection.scalars(sa.select(_datasets.c.name).where(~is_ours)))
    trained = sa.select(_models, _snapshots.c.rule).join(_snapshots, _snapshots.c.id == _models.c.snapshot_id)
    for model in connection.execute(trained).all():
        datasets = set(model.rule.get("datasets", []))
        if datasets and datasets <= set(_NAMES) - users:
            report = model.report | {"is_demonstration": True}
            connection.execute(_models.update().where(_models.c.id == model.id).values(report=report))
