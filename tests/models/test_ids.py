"""Things are referred to by ids that are never used again, and a name is only a label on an id."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import select, text, update

from curator_app.wording.training import verdict_of, worded_run
from curator_app.workflows.admin.upkeep import move_database
from curator_app.workflows.datasets.correcting import correct_dataset
from curator_app.workflows.datasets.erasing import erase
from curator_app.workflows.datasets.predictions import declare
from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.labels import labelling, reviewing
from curator_app.workflows.labels.scheme_teachers import teacher_for
from curator_app.workflows.models import lineage, managing, registry
from curator_app.workflows.models.registering import Recipe, Trained, make_and_register
from curator_app.workflows.training import history, rules
from db import queues
from db.faces import FaceFilter
from db.models import RESERVED_NAMES
from db.tables.base import Base
from db.tables.faces import Face
from db.tables.reviews import Queue, QueueItem
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.schemes import IBUG
from landmarks.vocabulary import ModelKind
from tests import made_up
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


def test_a_waiting_review_session_keeps_to_its_dataset(empty, few_faces, tmp_path):
    add(empty, few_faces, "few")
    assert reviewing.start_session(empty, "early", FaceFilter(["few"]), "least trusted", 3)["unscored"] == 3
    correct_dataset(empty, "few", name="old")
    add(empty, made_up.write_folder(tmp_path / "other", range(50, 54)), "few")
    with empty.write() as session:
        session.execute(update(Face).values(score=Face.id / 100, ranked="a teacher"))
        queues.take_up_scores(session)
        queued = list(session.scalars(select(QueueItem.face_id).order_by(QueueItem.position)))
    assert queued == sorted((row.id for row in rows_of(empty, "old")), reverse=True)[:3]


def released(name, root, *statements):
    """A sample of an earlier format, changed by these (SQL, values) before it is opened."""
    shutil.unpack_archive(ROOT / f"tests/released/workspace-{name}.zip", root)
    with closing(sqlite3.connect(root / "curator.sqlite")) as database, database:
        for statement in statements:
            database.execute(*statement)
    return Workspace(root)


def test_released_rules_and_sessions_get_their_datasets_ids_and_keep_their_text(tmp_path):
    training = {"method": "ert", "preset": "fast", "datasets": ["gone", "drawn"]}
    workspace = released(
        "0002-model-2",
        tmp_path / "old",
        ("UPDATE rules SET training = ?, outcome = 'trained auto-ert-1'", [json.dumps(training)]),
        ("UPDATE queues SET filter = ?", [json.dumps({"datasets": ["drawn"], "splits": ["train"]})]),
        ("UPDATE models SET report = json_set(report, '$.verdict', 'better on general')",),
    )
    correct_dataset(workspace, "drawn", name="night")
    (rule,) = rules.list_rules(workspace)
    assert (rule["datasets"], rule["deleted_datasets"]) == (["night"], ["gone"])
    assert worded_run(rule["last"])["verdict"] == "trained auto-ert-1"
    assert [verdict_of(row["report"]) for row in history.timeline(workspace)] == ["better on general"]
    with workspace.read() as session:
        assert session.execute(select(Queue.filter, Queue.dataset_ids)).all() == [({"splits": ["train"]}, [1])]


@pytest.mark.parametrize("name", ["0001-model-1", "0002-model-2"])
def test_a_released_models_terms_follow_its_dataset_and_outlive_it(name, few_faces, tmp_path):
    def shaped_by():
        return [
            (part.name, part.terms) for part in lineage.ingredients(workspace, registry.resolve(workspace, "champion"))
        ]

    workspace = released(name, tmp_path / "old")
    recorded = shaped_by()
    assert [name for name, _ in recorded] == ["drawn", "the 3D mean face"]
    correct_dataset(workspace, "drawn", name="night", terms="our own")
    add(workspace, few_faces, "drawn", terms="someone else's")
    assert shaped_by()[0] == ("drawn", "our own")
    erase(workspace, "night")
    assert shaped_by() == recorded


def test_a_first_release_student_owes_what_its_labels_teacher_does(tmp_path):
    workspace = released(
        "0001-model-1",
        tmp_path / "old",
        ("DROP TRIGGER annotations_append_only",),
        ("UPDATE annotations SET source = 'teacher', author = 'teacher' WHERE face_id = 5",),
        ("CREATE TRIGGER annotations_append_only BEFORE UPDATE ON annotations BEGIN SELECT 1; END",),
    )
    through = {
        part.name: part.through for part in lineage.ingredients(workspace, registry.resolve(workspace, "champion"))
    }
    assert (through["teacher"], through["300-W (Sagonas et al., 2016)"]) == ("", "teacher")
