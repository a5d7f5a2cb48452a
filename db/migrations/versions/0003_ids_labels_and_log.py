"""Permanent ids for models and all other rows, labels as one value, and one log of changes."""

from db.migrations.format_0003 import (
    copies,
    datasets,
    demonstration,
    ids,
    labels,
    lineage,
    log,
    models,
    sign_ins,
    thumbnails,
)

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for subject in (models, datasets, lineage, labels, log, sign_ins, copies, demonstration, thumbnails, ids):
        subject.upgrade()
