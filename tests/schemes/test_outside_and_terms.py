"""Another model's predictions, and the terms that follow data and models into a card."""

from dataclasses import replace

import numpy as np
import pytest

from curator_app.workflows.evaluation.outside import imported_predictions
from curator_app.workflows.labels.reviewing import Reviewer
from curator_app.workflows.labels.teacher_fitting import rule_for, teaching_rows
from curator_app.workflows.models import registry
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.schemes import IBUG
from landmarks.vocabulary import Source
from tests import made_up
from tests.helpers import in_process, rows_of
from training import load_student
from training.lineage import Ingredient, Role, terms_text
from training.model_file import read_model, write_model

pytestmark = pytest.mark.usefixtures("tiny_presets")
FREE = "It owes nothing to research-only data"


def add(workspace, folder, name, numbers, *options, shift=0, missed=()):
    for number in numbers:
        points = made_up.write_face(folder / name / f"p{number}.jpg", number, labelled=False)
        if number not in missed:
            made_up.write_pts(folder / name / f"p{number}.pts", points + shift)
    return in_process(workspace.root, "import", folder / name, "--name", name, "--read-as", "as-is", *options)


def card_of(workspace, model, out):
    files = in_process(workspace.root, "export-model", model, "--out", out)["files"]
    (card,) = [file for file in files if file.endswith(".md")]
    with open(card, encoding="utf-8") as file:
        return file.read().replace("\\", "")


def test_predictions_on_labelled_faces_are_scored_with_their_misses_and_replace_nothing(empty, tmp_path):
    add(empty, tmp_path, "held", range(5), "--split", "test")
    add(empty, tmp_path, "other", range(5, 7), "--split", "test")
    labels = [row.annotation_id for row in rows_of(empty)]
    add(empty, tmp_path, "first", range(5), "--made-by", "rival", shift=9, missed=[4])
    assert add(empty, tmp_path, "again", range(5), "--made-by", "rival", shift=1, missed=[4])["predictions"] == 4
    assert [row.annotation_id for row in rows_of(empty)] == labels

    rows = rows_of(empty)
    found = imported_predictions(empty, registry.resolve(empty, "rival"), rows)
    assert np.isnan(found.points).all((1, 2)).tolist() == [False] * 4 + [True] * 3
    assert found.covered.tolist() == [True] * 5 + [False] * 2
    assert np.allclose(found.points[:4], [row.points + 1 for row in rows[:4]], atol=1e-2)
    result = in_process(empty.root, "evaluate", "rival", "--dataset", "held")
    assert (result["faces"], result["missed"], result["failure_rate"]) == (5, 1, 20)
    with pytest.raises(CuratorError, match="cannot name a model"):
        add(empty, tmp_path, "again", range(5), "--made-by", "teacher")


def test_an_outside_models_labels_stay_its_own_when_it_is_renamed_or_deleted(empty, tmp_path):
    add(empty, tmp_path, "mine", range(2), "--made-by", "rival")
    for words in (("rename-model", "rival", "old"), ("delete-model", "old", "--yes")):
        in_process(empty.root, *words)
        assert in_process(empty.root, "label", "--again")["faces"] == 0
        assert len(teaching_rows(empty, rule_for(empty, IBUG))) == 2


def test_a_student_of_an_outside_models_labels_names_it_and_owes_nothing_to_research(empty, tmp_path):
    add(empty, tmp_path, "mine", range(9), "--made-by", "rival")
    assert {(row.source, row.made_by) for row in rows_of(empty)} == {(Source.TEACHER, "rival")}
    assert not any(row.by_people.any() for row in rows_of(empty))
    in_process(empty.root, "train", "lbf", "--name", "early", "--without", "mean-face")
    assert "No terms were given for mine and rival" in card_of(empty, "early", tmp_path / "early.lcm")

    in_process(empty.root, "dataset", "edit", "mine", "--terms", "Our own photos")
    assert FREE in in_process(empty.root, "terms", "rival", "--set", "Apache 2.0")["verdict"]
    assert FREE in card_of(empty, "early", tmp_path / "early.lcm")
    in_process(empty.root, "train", "lbf", "--name", "free", "--without", "mean-face", "--seed", "1")
    in_process(empty.root, "export-model", "free", "--out", tmp_path / "free.lcm")
    card = card_of(Workspace(tmp_path / "elsewhere"), tmp_path / "free.lcm", tmp_path / "copy.lcm")
    assert FREE in card
    assert "| outside model | rival |  | Apache 2.0 |" in card
    assert "| dataset | mine |  | Our own photos |" in card
    assert "| teacher |" not in card

    in_process(empty.root, "train", "lbf", "--name", "usual")
    assert "That follows from the 3D mean face." in card_of(empty, "usual", tmp_path / "usual.lcm")


def test_a_teachers_terms_reach_a_student_through_corrected_labels_even_once_its_file_is_gone(photos, tmp_path):
    card = card_of(photos, "teacher", tmp_path / "lent.lcm")
    assert "For research only" in card
    lent = read_model(tmp_path / "lent.lcm")
    changed = min(name for name in lent.arrays if name.endswith("bias"))  # or it would be known as the shipped one
    write_model(tmp_path / "lent.lcm", replace(lent, arrays=lent.arrays | {changed: lent.arrays[changed] + 1e-3}))
    in_process(photos.root, "import", made_up.write_folder(tmp_path / "few", range(6), labelled=False), "--name", "few")
    in_process(photos.root, "label", "--teacher", tmp_path / "lent.lcm")
    (tmp_path / "lent.lcm").unlink()
    for row in rows_of(photos, "few"):
        Reviewer(photos, "reviewer").edit(row.id, row.annotation_id, (row.points + 1).tolist(), row.box)
    result = in_process(photos.root, "train", "lbf", "--name", "s", "--dataset", "few", "--without", "mean-face")
    lineage = load_student(result["file"]).info["lineage"]
    assert {"role": "teacher", "name": "lent.lcm", "terms": None, "through": ""} in lineage
    assert any(part["name"].startswith("300-W") and part["through"] == "lent.lcm" for part in lineage)


@pytest.mark.parametrize(
    ("terms", "restricted"),
    [
        ("Research only", True),
        ("CC BY-NC 4.0", True),
        ("noncommercial", True),
        ("No commercial use", True),
        ("Commercial use is prohibited", True),
        ("Free for research and commercial use", False),
        ("Property of Acme Inc", False),
        ("Apache 2.0", False),
    ],
)
def test_terms_that_rule_out_a_product_are_recognised(terms, restricted):
    assert Ingredient(Role.DATASET, "d", terms).research_only == restricted


def test_a_name_stays_text_on_a_card():
    row = terms_text([Ingredient(Role.DATASET, "a|b\n# <b>c</b>", "[x](y)")]).splitlines()[-1]
    assert row == r"| dataset | a\|b # \<b\>c\</b\> |  | \[x\](y) |"
