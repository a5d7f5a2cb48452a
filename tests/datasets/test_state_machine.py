"""Random work in a workspace never leaks, loses a person's point, or touches the user's files.

The checks go by what the test itself knows of each picture, never by the workspace's own groups and flags.
"""

import os
import shutil
import tempfile
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from curator_app.workflows.admin import upkeep
from curator_app.workflows.datasets import erasing, undoing
from curator_app.workflows.datasets.exporting import ExportRequest, export_dataset
from curator_app.workflows.datasets.splitting import SplitRequest, split_photos
from curator_app.workflows.evaluation import held_out
from curator_app.workflows.labels import labelling
from curator_app.workflows.labels.reviewing import ChangedSinceSeen, Reviewer
from curator_app.workflows.models import managing, registry
from curator_app.workflows.training import students
from db.changes import FaceVersion
from db.faces import FaceFilter
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.files import write_whole
from landmarks.images import encode_image
from tests.datasets.people import altered, bring, files_in, write_table
from tests.helpers import current, rows_of
from training.progress import silent

RUNS = int(os.environ.get("CURATOR_STATE_RUNS", "4"))
SMALLEST = {"stages": 1, "trees": 4, "depth": 2, "views": 40, "samples": 80}
FACES = 16
PROJECT_FILES = (
    "uploads/batch/a.txt",
    "tmp/a.txt",
    "cache/a.txt",
    "downloads/a.txt",
    "models/a.lcm",
    "images/ab/a.jpg",
)

checked = Counter()
datasets = st.sampled_from(["a", "b", "c"])
splits = st.sampled_from([None, "train", "validation", "test"])
pictures = st.lists(
    st.tuples(st.integers(0, FACES - 1), st.sampled_from(["as taken", "cropped", "rotated"])),
    min_size=2,
    max_size=4,
    unique=True,
)
picks = st.integers(0, 1000)


def number_of(row):
    return int(row.name.split("-")[0])


def subject_of(number):
    return f"person {number // 2}"


class Work(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.workspace = Workspace(self.folder / "project")
        self.reviewer = Reviewer(self.workspace, "tester")
        for name in PROJECT_FILES:
            write_whole(self.workspace.root / name, b"mine")
        self.files = {self.workspace.root / name: b"mine" for name in PROJECT_FILES}
        self.serial = count()
        self.imports = []
        self.trained = {}  # model -> the pictures and subjects that it saw
        self.placed = {}  # face -> its points, NaN where no person placed one
        self.edited = set()
        self.model_ids = {}  # name -> id, of the models that the workspace has
        self.used_ids = set()

    def teardown(self):
        self.workspace.engine.dispose()
        shutil.rmtree(self.folder)

    def write(self, folder, chosen, labelled, shift=0.0):
        rows = []
        for number, how in chosen:
            image, points = altered(number, how)
            write_whole(folder / f"{number}-{how}.jpg", encode_image(image))
            rows.append((f"{number}-{how}.jpg", points + shift, {"subject": subject_of(number)}))
        if labelled:
            write_table(folder / "labels.csv", rows)
        self.files |= files_in(folder)

    def accept(self, may_change):
        """People have placed points, or taken theirs back, on the faces for which this is true."""
        rows = rows_of(self.workspace)
        now = {row.id: row for row in rows}
        self.placed = {key: kept for key, kept in self.placed.items() if not may_change(kept[0])}
        for row in rows:
            if row.id not in self.placed and row.points is not None and row.by_people.any():
                self.placed[row.id] = (row, np.where(row.by_people[:, None], row.points, np.nan))
        self.edited &= now.keys()

    def ties(self, row):
        """A bare photo names no subject, so only its picture ties it to others."""
        named = {subject_of(number_of(row))} if row.subject == subject_of(number_of(row)) else set()
        return {number_of(row), *named}

    def pick(self, index):
        rows = rows_of(self.workspace, labelled=True)
        return rows[index % len(rows)] if rows else None

    def note_new_model(self, name):
        self.model_ids[name] = registry.find_model(self.workspace, name).id
        assert self.model_ids[name] not in self.used_ids
        self.used_ids.add(self.model_ids[name])

    @initialize(index=picks)
    def start(self, index):
        self.bring_in("a", [(number, "as taken") for number in range(11)], None, True)
        self.bring_in("b", [(number, "as taken") for number in (10, 12, 14)], "test", True)
        self.edit(index, 30, take_back=False)
        self.train()

    @rule(name=datasets, chosen=pictures, split=splits, labelled=st.booleans())
    def bring_in(self, name, chosen, split, labelled):
        folder = self.workspace.root / "uploads" / f"in{next(self.serial)}"
        self.write(folder, chosen, labelled)
        bring(self.workspace, folder, name, split=split)
        self.imports.append((folder, name, chosen))
        names = {f"{number}-{how}.jpg" for number, how in chosen} if labelled else ()
        self.accept(lambda row: row.name in names and row.id not in self.edited)

    @rule(index=picks, split=splits, shift=st.sampled_from([0.0, 1.0]))
    def bring_in_again(self, index, split, shift):
        folder, name, chosen = self.imports[index % len(self.imports)]
        self.write(folder, chosen, True, shift)
        bring(self.workspace, folder, name, split=split)
        names = {f"{number}-{how}.jpg" for number, how in chosen}
        self.accept(lambda row: row.name in names and row.id not in self.edited)

    @rule(name=datasets, to=splits, index=picks)
    def split(self, name, to, index):
        images = [row.name] if (row := self.pick(index)) and to and index % 2 else []
        with suppress(CuratorError):  # there is no such dataset or image, or too few subjects
            split_photos(self.workspace, SplitRequest(name, 0.3, to, images=images))

    @rule(again=st.booleans(), complete=st.booleans())
    def label(self, again, complete):
        labelling.label(self.workspace, labelling.LabelRequest(again=again, complete=complete))

    @rule(index=picks, point=st.integers(0, 67), take_back=st.booleans())
    def edit(self, index, point, take_back):
        if not (face := self.pick(index)):
            return
        points = face.points.astype(float)
        points[point] = np.nan_to_num(points[point], nan=50) + 1.5
        listed = [None if np.isnan(place).any() else place.tolist() for place in points]
        self.reviewer.edit(face.id, face.annotation_id, listed, face.box)
        if take_back:
            self.reviewer.undo()
            return
        self.accept(lambda row: row.id == face.id)
        self.edited.add(face.id)
        assert np.allclose(self.placed[face.id][1][point], points[point], atol=0.01)

    @rule(index=picks, first=st.sampled_from(["edit", "accepted", "rejected"]), late_edit=st.booleans())
    def write_on_a_stale_version(self, index, first, late_edit):
        if not (face := self.pick(index)):
            return
        seen = FaceVersion(face.annotation_id, face.verdict_id)
        colleague = Reviewer(self.workspace, f"colleague {next(self.serial)}")
        if first == "edit":
            colleague.edit(face.id, seen, face.points + 1, face.box)
            self.accept(lambda row: row.id == face.id)
            self.edited.add(face.id)
        else:
            colleague.judge({face.id: seen}, first)
        theirs = current(self.workspace, face)
        if late_edit:
            assert self.reviewer.edit(face.id, seen, face.points + 2, face.box)["late"]
        else:
            with pytest.raises(ChangedSinceSeen):
                self.reviewer.judge({face.id: seen}, "accepted")
        now = current(self.workspace, face)
        assert (now.annotation_id, now.verdict_id) == (theirs.annotation_id, theirs.verdict_id)

    @rule(index=picks, name=st.sampled_from(["theirs", "model-0"]), take_back=st.booleans())
    def import_predictions(self, index, name, take_back):
        if name in self.trained:
            return
        _, dataset, chosen = self.imports[index % len(self.imports)]
        folder = self.workspace.root / "uploads" / f"predicted{next(self.serial)}"
        self.write(folder, chosen, True, shift=3.0 + index % 2)
        faces = {row.id for row in rows_of(self.workspace)}
        change = bring(self.workspace, folder, dataset, made_by=name)["change"]
        if name not in self.model_ids:
            self.note_new_model(name)
        if change and take_back:
            self.undo()
            assert {row.id for row in rows_of(self.workspace)} == faces

    @precondition(lambda self: self.model_ids)
    @rule(index=picks, new_name=st.sampled_from([None, "model-0", "model-1", "theirs"]))
    def rename_or_delete_a_model(self, index, new_name):
        name = sorted(self.model_ids)[index % len(self.model_ids)]
        if new_name in self.model_ids:
            return
        if new_name:
            managing.rename_model(self.workspace, name, new_name)
        else:
            managing.delete_model(self.workspace, name)
        for known in (self.model_ids, self.trained):
            if name in known:
                value = known.pop(name)
                known.update({new_name: value} if new_name else {})

    @rule()
    def undo(self):
        if changes := undoing.list_changes(self.workspace):
            for name in undoing.undo(self.workspace)["models_removed"]:
                del self.model_ids[name]
            self.accept(lambda row: changes[0]["title"].startswith("Import") and row.id not in self.edited)

    @rule()
    def train(self):
        name = next(name for number in count() if (name := f"model-{number}") not in self.model_ids)
        request = students.StudentRequest("ert", name, "fast", gtx=False, min_confidence=0, changes=SMALLEST)
        try:
            students.train(self.workspace, request)
        except CuratorError as error:
            assert "training faces" in str(error) or "needs at least" in str(error)
            return
        self.note_new_model(name)
        seen = rows_of(self.workspace, snapshot=registry.find_model(self.workspace, name).snapshot_id)
        self.trained[name] = {tie for row in seen for tie in self.ties(row)}
        held = [row for row in rows_of(self.workspace, labelled=True) if row.split != "train"]
        assert self.trained[name].isdisjoint(tie for row in held for tie in self.ties(row))

    @rule(format=st.sampled_from(["csv", "coco", "pts"]))
    def export(self, format):
        out = self.workspace.root / "downloads" / f"out{next(self.serial)}"
        try:
            export_dataset(self.workspace, ExportRequest(format, str(out), FaceFilter(splits=["train"])))
        except CuratorError as error:
            assert "nothing to export" in str(error)
            return
        self.files |= files_in(out)
        held = {number_of(row) for row in rows_of(self.workspace, labelled=True) if row.split != "train"}
        assert held.isdisjoint(int(path.name.split("-")[0]) for path in out.rglob("*.jpg"))

    @rule(index=picks, whole=st.booleans())
    def delete(self, index, whole):
        if face := self.pick(index):
            name = next(name for name in "abc" if face.id in self.ids_in(name))
            erasing.erase(self.workspace, name, None if whole else face.name)
            self.accept(lambda row: row.dataset_id == face.dataset_id and (whole or row.name == face.name))

    def ids_in(self, name):
        with suppress(CuratorError):
            return {row.id for row in rows_of(self.workspace, name)}
        return set()

    @rule()
    def check(self):
        report = upkeep.check(self.workspace, silent)
        assert (report["problems"], report["repaired"]["faces"], report["leaks"]["newly_found"]) == ([], 0, 0)

    @invariant()
    def no_model_is_scored_on_what_it_saw(self):
        for name, seen in list(self.trained.items())[-2:]:
            with suppress(CuratorError):  # no test face is left to score
                scored = held_out.gather(self.workspace, [registry.resolve(self.workspace, name)], None).rows
                assert seen.isdisjoint(tie for row in scored for tie in self.ties(row))
                checked["scores"] += bool(scored)

    @invariant()
    def each_name_means_its_model(self):
        assert {model.name: model.id for model in registry.list_models(self.workspace)} == self.model_ids

    @invariant()
    def peoples_points_stand(self):
        now = {row.id: row for row in rows_of(self.workspace)}
        for key, (_, points) in self.placed.items():
            theirs = ~np.isnan(points).any(1)
            assert np.allclose(now[key].points[theirs], points[theirs], atol=0.01)
            assert now[key].by_people[theirs].all()

    @invariant()
    def the_users_files_are_as_they_were(self):
        assert {path: path.read_bytes() for path in self.files} == self.files


def test_random_work_keeps_the_three_promises():
    chosen = settings(
        max_examples=RUNS,
        stateful_step_count=20,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        derandomize=False,
    )
    run_state_machine_as_test(seed(13)(Work), settings=chosen)
    assert checked["scores"] > RUNS


def test_one_run_through_the_rules_that_random_work_may_miss():
    work = Work()
    work.start(0)
    steps = [
        lambda: work.import_predictions(0, "theirs", take_back=False),
        lambda: work.rename_or_delete_a_model(0, "model-1"),
        lambda: work.import_predictions(1, "model-0", take_back=True),
        work.train,
        lambda: work.rename_or_delete_a_model(0, None),
        lambda: work.rename_or_delete_a_model(0, "model-0"),
        lambda: work.write_on_a_stale_version(1, "rejected", late_edit=True),
        lambda: work.write_on_a_stale_version(2, "edit", late_edit=True),
        lambda: work.write_on_a_stale_version(2, "edit", late_edit=False),
        work.undo,
        work.check,
    ]
    for step in steps:
        step()
        work.each_name_means_its_model()
        work.peoples_points_stand()
    work.no_model_is_scored_on_what_it_saw()
    assert (list(work.model_ids), len(work.used_ids)) == (["model-0"], 4)
    work.teardown()
