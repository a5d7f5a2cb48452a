"""The commands that split, correct, undo and delete."""

import io

import pytest
import typer

from db.faces import FaceFilter
from landmarks.errors import CuratorError
from tests import made_up
from tests.datasets.people import bring, held_back, sides, write_copy, write_people
from tests.helpers import in_process, rows_of


def test_splitting_correcting_and_undoing(empty, tmp_path):
    def run(*words):
        return in_process(empty.root, *words)

    bring(empty, write_people(tmp_path / "in", {number: f"s{number % 4}" for number in range(8)}))
    assert run("split", "--dataset", "d", "--dry-run")["photos_moved"] == 2
    assert set(sides(empty).values()) == {"train"}
    assert run("split", "--dataset", "d", "--test", 0.5)["photos_moved"] == 4
    assert run("split", "--dataset", "d", "--from", "test", "--to", "validation")["photos_moved"] == 4
    for wrong in (("--test", 0.5, "--to", "test"), ("--subject", "s1"), ("--test", 2)):
        with pytest.raises(CuratorError, match=r"use either|between 0 and 1"):
            run("split", "--dataset", "d", *wrong)
    assert run("dataset", "edit", "d", "--name", "night", "--terms", "ours")["dataset"] == "night"
    assert [change["datasets"] for change in run("changes")] == [["night"]] * 4
    assert run("undo")["dataset_restored"] == ["name", "terms"]
    assert run("undo")["photos_restored"] == run("undo", 2)["photos_restored"] == 4
    with pytest.raises(CuratorError, match="undone already"):
        run("undo", 2)
    assert set(sides(empty).values()) == {"train"}
    assert sum(cell["faces"] for cell in run("poses", "--dataset", "d")) == 8


def test_acting_on_copies(empty, tmp_path):
    bring(empty, made_up.write_folder(tmp_path / "a", [1]), "a")
    bring(empty, write_copy(tmp_path / "b/crop.jpg", 1, "cropped"), "b", split="test")
    (pair,) = in_process(empty.root, "duplicates")
    photo = pair["first"]["photo"]
    assert in_process(empty.root, "copies", "keep", pair["second"]["photo"])["faces_rejected"] == 1
    assert in_process(empty.root, "copies", "together", photo)["photos_moved"] == 1
    in_process(empty.root, "copies", "apart", photo)
    assert in_process(empty.root, "duplicates") == held_back(empty) == []


def test_a_delete_and_the_undoing_of_an_import_ask_first(empty, tmp_path, monkeypatch, capsys):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    for name in ("a", "b"):
        bring(empty, made_up.write_folder(tmp_path / "in", [1, 2]), name)
    for words in (("undo",), ("delete", "--dataset", "a", "--image", "p1.jpg")):
        monkeypatch.setattr("sys.stdin", Terminal("n\n"))
        with pytest.raises(typer.Abort):
            in_process(empty.root, *words)
    asked = capsys.readouterr().err
    assert "remove the 2 photos it added" in asked and "What b holds of the same pictures stays" in asked
    assert len(rows_of(empty)) == 4


def test_a_filter_refuses_a_bare_name_for_a_list():
    with pytest.raises(CuratorError, match=r"datasets is a list, such as \['dark'\]"):
        FaceFilter("dark")
