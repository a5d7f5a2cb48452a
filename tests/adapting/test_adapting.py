"""From footage to a student, and what happens when that cannot work."""

from dataclasses import replace
from string import ascii_lowercase

import numpy as np
import pytest

from curator_app import Curator, CuratorError
from curator_app.workflows.adaptation import teaching
from curator_app.workflows.evaluation.scoring import Measure
from curator_app.workflows.labels import face_views, labelling_tasks
from curator_app.workflows.labels.reviewing import Reviewer
from curator_app.workflows.models import managing, registry
from curator_app.workflows.training import networks
from curator_app.workflows.training.versions import is_likely_better
from landmarks.files import write_whole
from landmarks.images import encode_image
from landmarks.vocabulary import Verdict
from tests import made_up
from tests.helpers import in_process, rows_of
from training import load_student, methods
from training.cnn.graph import weights_in, with_weights
from training.cnn.model import CnnStudent


@pytest.fixture(autouse=True)
def steps(monkeypatch):
    """`steps(n, rate)` sets how the network is fine-tuned; briefly, to begin with."""

    def set_to(count, rate=3e-4):
        monkeypatch.setitem(methods._CNN_PRESETS, "default", {"steps": count, "rate": rate, "batch": 16, "views": 200})

    set_to(30)
    return set_to


@pytest.fixture
def askew(tmp_path):
    """The file of a start with much to learn: all its points lie a little too low."""
    shipped = load_student("student-cnn")
    lowered = weights_in(shipped.graph)["shift_y.bias"] + np.float32(3)
    graph = np.frombuffer(with_weights(shipped.graph, {"shift_y.bias": lowered}), np.uint8)
    CnnStudent(shipped.scheme, shipped.arrays | {"graph": graph}, shipped.info).save(tmp_path / "askew.lcm")
    return tmp_path / "askew.lcm"


def walls(folder, count):
    for number, letter in enumerate(ascii_lowercase[:count]):  # numbered files would be taken for one video's frames
        write_whole(folder / f"walls/{letter}.png", encode_image(np.full((99, 99), 12 * number, np.uint8), ".png"))
    return folder / "walls"


def names(curator):
    return sorted(model.name for model in registry.list_models(curator.workspace))


def test_footage_gives_a_closer_student_and_a_better_version_takes_its_name(empty, footage, steps, askew):
    curator = Curator(empty.root)
    steps(6, rate=1e-4)
    first = curator.adapt(footage / "first", "cab", askew)
    assert (first["outcome"], first["version"], first["next"]) == ("improved", 1, "ship")
    assert first["held_out"]["second"] < first["held_out"]["first"]
    assert first["held_out"]["measure"] == Measure.AGREEMENT
    assert first["held_out"]["faces"] + first["faces"] <= 20
    assert "research only" in first["terms"]
    assert registry.champion(empty).name == "cab"

    again = in_process(empty.root, "adapt", footage / "first", "--name", "cab")
    assert (again["outcome"], again["new_photos"], names(curator)) == ("unchanged", 0, ["cab"])

    steps(2, rate=0.05)  # ruins it
    worse = curator.adapt([footage / "later"], "cab")
    assert (worse["outcome"], worse["other_version"], worse["model_id"]) == ("not better", "cab-v2", first["model_id"])

    steps(60)
    better = curator.adapt([], "cab")
    assert (better["outcome"], better["version"], better["other_version"]) == ("improved", 3, "cab-v1")
    assert registry.champion(empty).name == "cab"
    assert registry.resolve(empty, "cab-v1").id == first["model_id"]


def test_a_gain_on_the_few_faces_that_were_found_is_no_advice_to_ship(empty, footage, steps, askew, tmp_path):
    steps(6, rate=1e-4)
    result = Curator(empty.root).adapt([footage / "first", walls(tmp_path, 21)], "cab", askew)
    assert (result["outcome"], result["next"]) == ("improved", "draw")
    assert "of 41 photos" in result["answer"].partition(". ")[0]
    assert result["held_out"]["faces"] >= 3  # 15% of the 20 photos that have a face

    for count, step in ((1, "draw"), (teaching.FEWEST_CORRECTIONS - 1, "detector")):
        for photo in face_views.faceless_photos(empty, count):
            Reviewer(empty, "ann").add_face(photo.id, (20, 20, 80, 80))
        again = Curator(empty.root).adapt([], "cab")
        assert (again["missed"], again["next"]) == (21, step)
    assert again["no_face"] == 11

    # No person has seen a held-out face, and the advice can still be followed.
    Reviewer(empty, "ann").judge({row.id: None for row in rows_of(empty, splits=["train"])}, Verdict.ACCEPTED)
    advised = networks.DetectorRequest("finder", ["cab"], {"steps": 1, "batch": 4}, "detector")
    assert networks.train_detector(empty, advised)["trained"]


def test_a_few_profiles_do_not_outvote_the_other_held_out_faces():
    def sets(frontal, profiles):
        return [{"faces": 38, "first": 8.0, "second": frontal}, {"faces": 3, "first": 4.0, "second": profiles}]

    assert is_likely_better(sets(7.3, 4.6))
    assert not is_likely_better(sets(8.0, 3.0))
    assert not is_likely_better([])


def test_a_student_that_is_worse_than_its_start_never_gets_the_name(empty, footage, steps):
    steps(2, rate=0.05)
    result = Curator(empty.root).adapt(footage / "first", "cab")
    assert (result["outcome"], result["is_adapted"], result["next"]) == ("not better", False, "correct")
    assert registry.resolve(empty, "cab").load().graph == load_student("student-cnn").graph
    assert registry.champion(empty) is None
    assert result["held_out"]["second"] > result["held_out"]["first"]  # of the version that lost


def test_a_version_that_is_behind_the_start_loses_the_name(empty, footage, steps, askew):
    curator = Curator(empty.root)
    steps(6, rate=1e-4)
    first = curator.adapt(footage / "first", "cab", askew)
    steps(2, rate=0.05)
    result = curator.adapt([], "cab", "student-cnn")
    assert (first["is_adapted"], result["is_adapted"], result["next"]) == (True, False, "correct")
    assert registry.resolve(empty, "cab").load().graph == load_student("student-cnn").graph
    assert registry.resolve(empty, "cab-v1").id == first["model_id"]


def test_where_the_teacher_fails_it_learns_from_corrections_first(empty, footage, monkeypatch, askew):
    stored = labelling_tasks.Labeller.stored

    def doubting(self, *arguments):
        label = stored(self, *arguments)
        return replace(label, confidence=0.2) if self.model.name == "teacher" else label

    monkeypatch.setattr(labelling_tasks.Labeller, "stored", doubting)
    monkeypatch.setitem(networks._FINE_TUNING, "steps", 1)
    curator = Curator(empty.root)
    failed = curator.adapt(footage / "first", "cab", askew)
    assert (failed["outcome"], failed["next"], names(curator)) == ("teacher fails", "correct", ["cab"])
    assert set(failed["to_correct"]) <= {row.id for row in rows_of(empty, splits=["train"])}

    curator.judge(failed["to_correct"][: teaching.FEWEST_CORRECTIONS], "accepted")
    taught = curator.adapt([], "cab")
    assert (taught["outcome"], taught["unsure"]) == ("improved", 0)
    (teacher,) = [name for name in names(curator) if "teacher" in name]
    assert {row.made_by for row in rows_of(empty, verdicts=["unreviewed"])} == {teacher}
    assert registry.resolve(empty, teacher).load().calibration.threshold < 1
    managing.rename_model(empty, teacher, "night")
    before = names(curator)
    assert curator.adapt([], "cab")["outcome"] == "unchanged"
    assert names(curator) == before


def test_too_few_faces_or_none_say_what_to_do(empty, tmp_path):
    curator = Curator(empty.root)
    few = curator.adapt(made_up.write_folder(tmp_path / "few", range(3), labelled=False), "few", start="student")
    assert (few["outcome"], few["next"], registry.resolve(empty, "few").kind) == ("too few faces", "add", "lbf")
    assert curator.adapt([], "few")["start"] == "student"
    assert curator.adapt(walls(tmp_path, 3), "walls")["next"] == "draw"


@pytest.mark.parametrize(
    ("paths", "name", "start", "words"),
    [
        (["nowhere"], "cab", None, "no file or folder"),
        ([], "cab", None, "no footage yet"),
        (["."], "student", None, "student"),
        (["."], "cab", "teacher", "is a teacher"),
    ],
)
def test_a_wrong_request_stores_nothing(empty, paths, name, start, words):
    with pytest.raises(CuratorError, match=words):
        Curator(empty.root).adapt(paths, name, start)
    assert Curator(empty.root).status()["datasets"] == {}
