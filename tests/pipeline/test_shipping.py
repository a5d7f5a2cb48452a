"""`export-model`: what it writes and what it refuses."""

import errno
import os
import re
import zipfile
from pathlib import Path

import pytest

from curator_app.workflows.models import outputs, registry
from curator_app.workflows.shipping.cards import card_text
from curator_app.workflows.shipping.shipping import ShipRequest, export_model
from labeling.pipeline import face_landmarks
from landmarks.errors import CuratorError
from tests.pipeline.conftest import scene


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def ship(workspace, name, format, path):
    return [Path(file).name for file in export_model(workspace, ShipRequest(str(name), format, str(path)))["files"]]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_header_or_card_of_the_users_is_never_replaced(empty, out, small_students):
    eyes = small_students["eyes"]
    for name in ("app.h", "app.c.md"):
        (out / name).write_text("mine")
        with pytest.raises(CuratorError, match=re.escape(str(out / name))):
            ship(empty, eyes, "c", out / "app.c")
        assert contents(out) == {name: b"mine"}
        (out / name).unlink()

    (out / "app.c").write_text("named, so it goes")
    assert ship(empty, eyes, None, out / "app.c") == ["app.c", "app.h", "app.bin", "app.c.md"]
    ship(empty, small_students["lips"], "c", out / "app.c")
    assert "APP_POINTS 20" in (out / "app.h").read_text()
    for name in ("app.h", "app.c.md"):
        ours = (out / name).read_text()
        (out / name).write_text(ours + "/* my note */")
        with pytest.raises(CuratorError, match="changed since"):
            ship(empty, eyes, "c", out / "app.c")
        (out / name).write_text(ours)


def test_an_onnx_folder_may_be_shared_and_written_again(empty, out, small_students):
    (out / "notes.txt").write_text("mine")
    (out / "index.html").write_text("mine")
    with pytest.raises(CuratorError, match=r"index\.html"):
        ship(empty, small_students["eyes"], "onnx", out)
    assert contents(out) == {"notes.txt": b"mine", "index.html": b"mine"}
    (out / "index.html").unlink()
    ship(empty, small_students["eyes"], "onnx", out)
    ship(empty, small_students["lips"], "onnx", out)
    assert (out / "notes.txt").read_text() == "mine"
    assert face_landmarks.FaceLandmarks(out).detect(scene((1, 0)))[0].points.shape == (20, 2)


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_failed_write_leaves_the_whole_old_set(out, tmp_path, monkeypatch, step):
    (out / "old.h").write_text("old")
    (new := tmp_path / "new").write_text("new")
    real, calls = getattr(os, step), []

    def third_fails(*arguments):
        calls.append(arguments)
        if len(calls) == 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(os, step, third_fails)
    with pytest.raises(OSError, match="No space"):
        outputs.place_together({out / name: new for name in ("a.md", "old.h", "b.c")})
    assert contents(out) == {"old.h": b"old"}


@pytest.mark.parametrize(
    ("name", "format", "file", "words"),
    [
        ("pose3d", "onnx", "p", "does not export as onnx"),
        ("teacher", None, "t.c", "does not export as c"),
        ("teacher", "native", "t.onnx", "promises onnx"),
        ("student", None, "s.onnx", "written as a folder"),
        ("student", "native", "s.tflite", "promises tflite"),
        ("student", None, "s.pt", "cannot export as 'pt'"),
        ("student", "c", "s.dat", "promises dlib"),
        ("student", "dlib", "s.dat", "target dlib"),
        ("student", "native", ".", "is a folder"),
    ],
)
def test_no_format_is_written_under_anothers_name(empty, out, name, format, file, words):
    with pytest.raises(CuratorError, match=words):
        ship(empty, name, format, out / file)
    assert contents(out) == {}


@pytest.mark.parametrize("name", ["student", "teacher", "detector", "pose3d"])
def test_every_kind_of_model_gets_a_card_whose_example_runs(empty, out, monkeypatch, name):
    assert ship(empty, name, None, out / "my model.lcm") == ["my model.lcm", "my model.lcm.md"]
    assert registry.resolve(empty, str(out / "my model.lcm")).digest == registry.resolve(empty, name).digest
    card = (out / "my model.lcm.md").read_text()
    assert "research" in card.split("## Terms")[1]
    monkeypatch.chdir(out)
    for example in re.findall(r"```python\n(.*?)```", card, re.DOTALL):
        exec(example, {"image": scene((1, 0), size=(192, 192)), "x0": 40, "y0": 50, "x1": 150, "y1": 160})


def test_one_zip_holds_every_format_and_cards_with_figures(workspace, out):
    assert ship(workspace, "champion", None, out / "all.zip") == ["all.zip"]
    with zipfile.ZipFile(out / "all.zip") as archive:
        assert {"onnx/student.onnx", "onnx/index.html", "c/first.c", "native/first.lcm"} <= set(archive.namelist())
        card = archive.read("c/first.c.md").decode()
    assert re.search(r"\| test.* \| error \| \d+\.\d\d \| % of .*pupil", card)
    figures = card.split("## Figures")[1].split("## Files")[0].strip()
    assert figures in card_text(workspace, registry.resolve(workspace, "first"))


def test_a_card_on_the_page_shows_each_of_the_models_formats(empty, small_students):
    card = card_text(empty, registry.resolve(empty, str(small_students["dlib"])))
    assert "dlib.shape_predictor" in card
    assert "load_student" in card
    assert "face_landmarks" not in card
