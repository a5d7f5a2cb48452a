"""Things are referred to by ids that are never used again, and a name is only a label on an id."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import text

from curator_app.workflows.admin.upkeep import move_database
from curator_app.workflows.datasets.erasing import erase
from curator_app.workflows.datasets.predictions import declare
from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.labels import labelling
from curator_app.workflows.labels.scheme_teachers import teacher_for
from curator_app.workflows.models import lineage, managing, registry
from curator_app.workflows.models.registering import Recipe, Trained, make_and_register
from db.models import RESERVED_NAMES
from db.tables.base import Base
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.schemes import IBUG
from landmarks.vocabulary import ModelKind
from tests.helpers import ROOT, rows_of
from tests.models.helpers import add, train
from training.model_file import ModelFile, write_model


def stand_in_teacher(workspace, name, scheme=IBUG):
    """A file with a teacher's header, for tests that never run it."""
    file = ModelFile("teacher", {}, {"scheme": scheme.to_json()})
    recipe = Recipe(name, ModelKind.TEACHER, {}, starts=[registry.resolve(workspace, "teacher")])
    return make_and_register(workspace, recipe, lambda: Trained(lambda path: write_model(path, file))).model


def test_no_model_can_take_a_shipped_models_name():
    assert set(registry.SHIPPED) < set(RESERVED_NAMES)


def test_every_table_counts_its_ids_for_ever(empty):
    with empty.read() as session:
        definitions = dict(session.execute(text("SELECT name, sql FROM sqlite_master")).all())
    assert [name for name, table in Base.metadata.tables.items() if "id" in table.c] == [
        name for name in Base.metadata.tables if "AUTOINCREMENT" in definitions[name]
    ]


@pytest.mark.parametrize("moved", [False, True])
def test_the_ids_of_deleted_faces_are_not_used_again(empty, few_faces, moved, request):
    add(empty, few_faces, "first")
    before = rows_of(empty)
    erase(empty, "first")
    if moved:
        move_database(empty, request.getfixturevalue("postgres")())
    add(workspace := Workspace(empty.root), few_faces, "second")
    for field in ("id", "photo_id", "image_id", "dataset_id", "annotation_id"):
        assert min(getattr(row, field) for row in rows_of(workspace)) > max(getattr(row, field) for row in before)
    workspace.engine.dispose()


def test_a_renamed_teacher_is_still_its_schemes_teacher(empty):
    stand_in_teacher(empty, "tuned")
    stand_in_teacher(empty, "five points", schemes_of(empty)["five"])
    labelling.use_teacher(empty, "tuned")
    labelling.use_teacher(empty, "five points")
    managing.rename_model(empty, "tuned", "night")
    assert teacher_for(empty, IBUG).name == "night"
    managing.rename_model(empty, "five points", "five")
    assert registry.teacher_name(empty) == "five"
    with pytest.raises(CuratorError, match="choose another teacher first"):
        managing.delete_model(empty, "five")
    managing.delete_model(empty, "night")
    stand_in_teacher(empty, "night")
    assert teacher_for(empty, IBUG).name == "teacher"


def test_labels_and_terms_follow_a_model_and_not_its_name(empty, few_faces):
    def terms():
        shaped_by = lineage.ingredients(empty, registry.resolve(empty, "mine"))
        return [part.terms for part in shaped_by if part.role == "outside model"]

    add(empty, few_faces, "few", made_by="rival", read_as="as-is")
    train(empty, "mine")
    first = registry.resolve(empty, "rival").id
    managing.rename_model(empty, "rival", "old")
    declare(empty, "rival", "Apache 2.0")
    assert {(row.model_id, row.made_by) for row in rows_of(empty)} == {(first, "old")}
    assert terms() == [""]
    declare(empty, "old", "research only")
    assert terms() == ["research only"]

    managing.delete_model(empty, "old")
    managing.delete_model(empty, "mine")
    managing.rename_model(empty, "rival", "old")
    train(empty, "mine")
    assert terms() == ["research only"]


def test_names_in_a_released_workspace_become_ids(tmp_path):
    """Three models have been called `tuned`: one is deleted, one is renamed, and one has the name now."""
    shutil.unpack_archive(ROOT / "tests/released/workspace-0002-model-2.zip", root := tmp_path / "old")
    lent = [{"role": "dataset", "name": "theirs", "terms": "research only", "through": ""}]
    with closing(sqlite3.connect(root / "curator.sqlite")) as database, database:
        database.execute("DROP TRIGGER annotations_append_only")
        for model_id, name, start, made in ((10, "night", "tuned (deleted)", 20), (11, "tuned", "night", 30)):
            database.execute(
                "INSERT INTO models (id, name, kind, file, settings, seed, version, cause, seconds, report, created_at)"
                " VALUES (?, ?, 'teacher', '', ?, 0, '', '', 0, ?, ?)",
                [model_id, name, json.dumps({"start": start}), json.dumps({"against": start}), made],
            )
        database.execute("INSERT INTO former_names (model_id, name) VALUES (10, 'tuned')")
        database.execute(
            "INSERT INTO retired_models (name, kind, digest, target, header, created_at) "
            "VALUES ('tuned', 'teacher', 'abc', '', '{}', 15)"
        )
        makers = {2: ("tuned", 10), 3: ("tuned", 25), 4: ("tuned", 35), 5: ("teacher", 5), 6: ("/lent.lcm", 5)}
        for face, (name, made) in makers.items():
            database.execute("UPDATE annotations SET made_by = ?, created_at = ? WHERE face_id = ?", [name, made, face])
        settings = {"teacher": "night", "teacher for five": "tuned", "lineage of /lent.lcm": json.dumps(lent)}
        database.executemany("INSERT INTO settings VALUES (?, ?)", settings.items())
        database.execute("CREATE TRIGGER annotations_append_only BEFORE UPDATE ON annotations BEGIN SELECT 1; END")

    workspace = Workspace(root)
    made_by = {row.id: registry.by_id(workspace, row.model_id) for row in rows_of(workspace, ids=list(makers))}
    assert (made_by[2].digest, made_by[3].id, made_by[4].id) == ("abc", 10, 11)
    assert made_by[5].path == registry.SHIPPED["teacher"]
    assert lineage.of_model(workspace, made_by[6]) == lent
    assert [registry.parent_of(workspace, made_by[face]).id for face in (3, 4)] == [made_by[2].id, 10]
    assert [registry.compared_with(workspace, made_by[face].record) for face in (3, 4)] == ["tuned (deleted)", "night"]
    assert registry.chosen_teachers(workspace) == ["night", "tuned"]
