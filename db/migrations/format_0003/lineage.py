"""Each model's row lists what shaped it. Files of format 2 had that list without ids; format 1 had none."""

import json
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import op
from safetensors import SafetensorError, safe_open

Part = dict[str, Any]


def _part(role: str, name: str, terms: str | None) -> Part:
    return {"role": role, "name": name, "terms": terms, "through": ""}


_MEAN_FACE = _part("mean face", "the 3D mean face", "recovered from 300-W: research only, not commercial")
_UNRECORDED = _part(
    "not recorded", "its training data", "unknown: take it as research only, like the 300-W behind the shipped models"
)
_SHIPPED_TEACHER = [
    _part("dataset", "300-W (Sagonas et al., 2016)", "research only, not commercial"),
    _part("dataset", "AFLW (Köstinger et al., 2011) with MERL-RAV's labels (Kumar et al., 2020)", "research only"),
    _part("dataset", "WIDER FACE (Yang et al., 2016)", "non-commercial"),
    _part("dataset", "Pointing'04 (Gourier et al., 2004)", "research only"),
    _part("dataset", "WFLW (Wu et al., 2018)", "research only"),
    _part(
        "starting weights",
        "timm/resnet18.a1_in1k",
        "Apache 2.0; trained on ImageNet, whose photos are for research only",
    ),
    _MEAN_FACE,
]
_DATASETS = sa.text(
    "SELECT DISTINCT datasets.name, terms FROM datasets JOIN faces ON dataset_id = datasets.id "
    "JOIN snapshot_faces ON face_id = faces.id WHERE snapshot_id = :snapshot ORDER BY datasets.name"
)
# Of the snapshot's labels, and of those that people corrected into them.
_MAKERS = sa.text(
    "SELECT DISTINCT label.model_id FROM snapshot_faces JOIN annotations AS used ON used.id = annotation_id "
    "JOIN annotations AS label ON label.face_id = used.face_id "
    "AND (label.id = used.id OR (label.id < used.id AND used.source = 'edited')) "
    "WHERE snapshot_id = :snapshot AND label.model_id IS NOT NULL ORDER BY label.model_id"
)
_models = sa.table(
    "models",
    *map(sa.column, ("id", "name", "kind", "state", "file", "snapshot_id")),
    *(sa.column(name, sa.JSON) for name in ("settings", "header", "lineage")),
)


def _in_file(root: Path | None, file: str) -> list[Part]:
    if not root or not file:
        return []
    try:
        with safe_open(root / "models" / file, "np") as opened:
            return list(json.loads(opened.metadata()["landmark-curator"])["info"]["lineage"])
    except (OSError, SafetensorError, KeyError, TypeError, ValueError):  # it is of format 1, lost or damaged
        return []


def _through(maker: sa.Row[Any], known: dict[int, list[Part]]) -> list[Part]:
    if maker.kind == "outside":
        return [_part("outside model", maker.name, maker.settings.get("terms", ""))]
    name = Path(maker.name).name if maker.name.endswith(".lcm") else maker.name
    inherited = _SHIPPED_TEACHER if maker.name == "teacher" else known.get(maker.id) or maker.header.get("lineage")
    return [_part("teacher", name, None), *(part | {"through": name} for part in inherited or [_UNRECORDED])]


def _traced(snapshot_id: int, rows: dict[int, sa.Row[Any]], known: dict[int, list[Part]]) -> list[Part]:
    """Training then drew on the mean face unless it was told not to."""
    run = op.get_bind().execute
    found = [_part("dataset", *row) for row in run(_DATASETS, {"snapshot": snapshot_id})] or [_UNRECORDED]
    for maker_id in run(_MAKERS, {"snapshot": snapshot_id}).scalars().all():
        found += _through(rows[maker_id], known)
    once: dict[tuple[str, ...], Part] = {}
    for part in [*found, _MEAN_FACE]:
        once.setdefault((part["role"], part["name"], part["terms"]), part)
    return list(once.values())


def upgrade() -> None:
    op.add_column("models", sa.Column("lineage", sa.JSON(), nullable=False, server_default="[]"))
    config = op.get_context().config
    root = config.attributes.get("root") if config else None
    run = op.get_bind().execute
    rows = {row.id: row for row in run(sa.select(_models).order_by(_models.c.id))}
    own = [row for row in rows.values() if row.state == "own"]
    ids = {("dataset", row.name): row.id for row in run(sa.text("SELECT id, name FROM datasets"))}
    ids |= {("outside model", row.name): row.id for row in own if row.kind == "outside"}
    known: dict[int, list[Part]] = {}
    for model in own:  # a teacher comes before the students of its labels
        parts = _in_file(root, model.file)
        if not parts and model.snapshot_id:
            parts = _traced(model.snapshot_id, rows, known)
        known[model.id] = [part | {"id": ids.get((part["role"], part["name"]))} for part in parts]
        run(_models.update().where(_models.c.id == model.id).values(lineage=known[model.id]))
