"""A model keeps its row for ever, and labels, reports and the choice of teacher refer to that row's id."""

import json
import math
import time
from collections import defaultdict
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from alembic import op

_SHIPPED = ("teacher", "detector", "student", "pose3d")
_NEWLY_SHIPPED = "student-cnn"
_DELETED = " (deleted)"  # ended a deleted model's name in reports and settings
_LEARNT = "learnt up to label"
_FAILURE = 8.0

_models = sa.Table(
    "models",
    sa.MetaData(),
    sa.Column("id", sa.Integer, primary_key=True),
    *(sa.Column(name, sa.String) for name in ("name", "kind", "state", "file", "version", "cause", "digest")),
    *(sa.Column(name, sa.JSON) for name in ("settings", "report", "header")),
    *(sa.Column(name, sa.Integer) for name in ("seed", "parent_id")),
    *(sa.Column(name, sa.Double) for name in ("seconds", "created_at")),
    sa.Column("probe", sa.LargeBinary),
)
_retired = sa.table(
    "retired_models",
    *map(sa.column, ("id", "name", "kind", "digest", "target", "probe", "created_at")),
    sa.column("header", sa.JSON),
)


def _run(statement: str, **values: object) -> sa.CursorResult[Any]:
    return op.get_bind().execute(sa.text(statement), values)


def _add_columns() -> None:
    with op.batch_alter_table("models") as models:
        models.drop_constraint("uq_models_name", type_="unique")
        models.add_column(sa.Column("state", sa.String(), nullable=False, server_default="own"))
        models.add_column(sa.Column("parent_id", sa.Integer()))
        models.add_column(sa.Column("digest", sa.String()))
        models.add_column(sa.Column("probe", sa.LargeBinary()))
        models.add_column(sa.Column("header", sa.JSON(), nullable=False, server_default="{}"))
    is_own = sa.text("state = 'own'")
    op.create_index("uq_models_name", "models", ["name"], unique=True, sqlite_where=is_own, postgresql_where=is_own)
    op.add_column("annotations", sa.Column("model_id", sa.Integer()))
    op.add_column("jobs", sa.Column("named_ids", sa.JSON(), nullable=False, server_default="{}"))


def _insert(name: str, state: str, **columns: object) -> int:
    blank = {"kind": "teacher", "file": "", "settings": {}, "report": {}, "seed": 0, "version": "", "cause": ""}
    values = {**blank, "seconds": 0, "created_at": time.time(), "name": name, "state": state, **columns}
    return int(op.get_bind().execute(_models.insert().values(values).returning(_models.c.id)).scalar_one())


class _Names:
    """Which models have had each name, and until when."""

    def __init__(self, settings: dict[str, str]) -> None:
        self.settings = settings
        self.holders: dict[str, list[tuple[float, int]]] = defaultdict(list)
        self.deleted: dict[str, int] = {}
        own = {row.name: row for row in _run("SELECT id, name, created_at FROM models")}
        for former in _run("SELECT name, model_id FROM former_names ORDER BY id"):
            until = own[former.name].created_at if former.name in own else math.inf
            self.holders[former.name].append((until, former.model_id))
        self._restore_deleted()
        for name, row in own.items():
            self.holders[name].append((math.inf, row.id))

    def _restore_deleted(self) -> None:
        """A deleted model had a row for each of its names, its last name first."""
        rows = op.get_bind().execute(sa.select(_retired).order_by(_retired.c.id)).all()
        for _, group in groupby(rows, lambda row: (row.digest, row.header)):
            last, *earlier = group
            kept = {"kind": last.kind, "digest": last.digest or None, "probe": last.probe, "header": last.header}
            self.deleted[last.name] = _insert(last.name, "deleted", settings={"target": last.target}, **kept)
            for row in (last, *earlier):
                self.holders[row.name].append((row.created_at, self.deleted[last.name]))

    def history(self, name: str) -> list[tuple[float, int]]:
        """(until, id), oldest first. A name that no row has is a shipped model's or a file's, and is given a row."""
        if not self.holders[name]:
            lineage = self.settings.get(f"lineage of {name}")
            header = {"lineage": json.loads(lineage)} if lineage else {}
            kind = {"student": "lbf"}.get(name, name) if name in _SHIPPED else "teacher"
            self.holders[name].append((math.inf, _insert(name, "external", kind=kind, header=header)))
        return sorted(self.holders[name], key=lambda holder: holder[0])

    def today(self, name: str) -> int:
        if name.endswith(_DELETED) and (deleted := self.deleted.get(name.removesuffix(_DELETED))):
            return deleted
        return self.history(name)[-1][1]


def _link_labels(names: _Names) -> None:
    """A label goes to the model that had the name when its face was first labelled under it."""
    maker = "coalesce({0}.made_by, CASE WHEN {0}.source = 'teacher' THEN {0}.author END)"
    own, other = maker.format("annotations"), maker.format("other")
    is_postgres = op.get_bind().dialect.name == "postgresql"
    op.execute(f"DROP TRIGGER annotations_append_only{' ON annotations' if is_postgres else ''}")
    for (name,) in _run(f"SELECT DISTINCT {own} FROM annotations WHERE {own} IS NOT NULL").all():
        *earlier, (_, newest) = names.history(name)
        link = f"UPDATE annotations SET model_id = :id WHERE {own} = :name"
        _run(link, id=newest, name=name)
        faces = f"SELECT face_id FROM annotations AS other WHERE {other} = :name AND created_at < :until"
        for until, model_id in reversed(earlier):
            if until < math.inf:
                _run(f"{link} AND face_id IN ({faces})", id=model_id, name=name, until=until)
    op.drop_column("annotations", "made_by")
    refusal = "EXECUTE FUNCTION refuse()" if is_postgres else "BEGIN SELECT RAISE(ABORT, 'append-only'); END"
    op.execute(f"CREATE TRIGGER annotations_append_only BEFORE UPDATE ON annotations FOR EACH ROW {refusal}")


def _upgraded_report(report: dict[str, Any], names: _Names, face_ids: set[int]) -> dict[str, Any]:
    """Each score gets its own unit, and the faces that were deleted are forgotten before their ids can recur."""
    if "against" in report:
        against = report.pop("against")
        report["against_id"] = names.today(against) if against else None
    if "validation" in report:
        unit = f"% of the {report.get('normalised_by')}"
        implied = {"unit": unit, "failure_above": _FAILURE, "points": report.get("points"), "missed": 0}
        report["validation"] = [implied | score for score in report["validation"]]
        report.setdefault("slices", [{"by": "domain", "score": score, "worst": []} for score in report["validation"]])
        for one in report["slices"]:
            one["worst"] = [face_id for face_id in one["worst"] if face_id in face_ids]
    return report


def _link_models(names: _Names) -> None:
    connection = op.get_bind()
    face_ids = set(_run("SELECT id FROM faces").scalars())
    for model in connection.execute(sa.select(_models).where(_models.c.state == "own")).all():
        start = model.settings.pop("start", None)
        parent_id = names.today(start) if start else None
        connection.execute(
            _models.update()
            .where(_models.c.id == model.id)
            .values(
                settings=model.settings,
                parent_id=None if parent_id == model.id else parent_id,
                report=_upgraded_report(model.report, names, face_ids),
            )
        )


def _promote_teachers(names: _Names) -> None:
    """Each scheme's teacher, and last the one in use."""
    chosen = [name for key, name in names.settings.items() if key.startswith("teacher for ")]
    if chosen or "teacher" in names.settings:
        for name in [*chosen, names.settings.get("teacher", "teacher")]:
            insert = "INSERT INTO promotions (model_id, reason, created_at) VALUES (:id, 'by request', :now)"
            _run(insert, id=names.today(name), now=time.time())


def _drop_settings_keyed_by_text(settings: dict[str, str]) -> None:
    for pattern in ("teacher", "teacher for %", "lineage of %", f"{_LEARNT} %"):
        _run("DELETE FROM settings WHERE key LIKE :pattern", pattern=pattern)
    if learnt := [int(value) for key, value in settings.items() if key.startswith(_LEARNT)]:
        _run("INSERT INTO settings (key, value) VALUES (:key, :value)", key=_LEARNT, value=str(max(learnt)))


def _upgrade_rules() -> None:
    """A rule's last run was a sentence. When a failed one may run again now follows from its job."""
    op.add_column("rules", sa.Column("last_run", sa.JSON(), nullable=False, server_default="{}"))
    rules = sa.table("rules", sa.column("id"), sa.column("last_run", sa.JSON))
    for rule in _run("SELECT id, outcome FROM rules WHERE outcome != ''").all():
        last_run = {"message": rule.outcome}
        op.get_bind().execute(rules.update().where(rules.c.id == rule.id).values(last_run=last_run))
    op.drop_column("rules", "outcome")
    op.drop_column("rules", "failed_at")


def upgrade() -> None:
    _add_columns()
    names = _Names({row.key: row.value for row in _run("SELECT key, value FROM settings")})
    _link_labels(names)
    _link_models(names)
    _promote_teachers(names)
    _drop_settings_keyed_by_text(names.settings)
    _upgrade_rules()
    op.execute("UPDATE jobs SET result = '{}'")  # pages would show them, with names and ids that may have moved on
    op.drop_table("former_names")
    op.drop_table("retired_models")
    rename = "UPDATE models SET name = name || '-' || CAST(id AS VARCHAR) WHERE name = :name AND state = 'own'"
    _run(rename, name=_NEWLY_SHIPPED)
