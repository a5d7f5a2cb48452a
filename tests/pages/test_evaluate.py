"""The Evaluate page, and the failures that it and the Overview show."""

import re

import pytest

from curator_app.workflows.evaluation.evaluating import EvaluateRequest, evaluations
from tests import made_up
from tests.helpers import rows_of
from tests.models.helpers import add, compare, train, write_csv


def links(page):
    return [link.proto for link in page.app.get("page_link")]


def shown_faces(page):
    """The id and the caption of each face's picture, in order."""
    opened = ((re.fullmatch(r"faces=(\d+)", link.query_string), link.label) for link in links(page))
    return [(int(found[1]), caption) for found, caption in opened if found]


def follow(open_page, page, label):
    link = next(link for link in links(page) if label in link.label)
    return open_page(page.workspace, f"evaluate?{link.query_string}")


def test_the_worst_faces_come_first_with_their_errors(workspace, open_page):
    page = open_page(workspace, "evaluate?model=first&against=student&unit=box")
    _, chosen = evaluations(workspace, EvaluateRequest(["student", "first"], normalise="box"))
    worst = sorted(zip(chosen.scored.errors, (row.id for row in chosen.scored.rows), strict=True), reverse=True)
    expected = [(face, f"{error:.1f}") for error, face in worst]
    assert f"{chosen.overall['mean']:.2f}% of the box size" in page.text("success", "warning", "info")
    assert shown_faces(page) == expected[:4] and page.app.get("vega_lite_chart")

    failures = follow(open_page, page, "See where it fails")
    assert shown_faces(failures) == expected[:24]
    failures.press("Show more")
    assert shown_faces(failures) == expected
    assert shown_faces(follow(open_page, failures, "Back")) == expected[:4]

    subset = page.app.dataframe[0].value["Faces"][1]
    address, _, count = subset.partition("#")
    assert len(shown_faces(open_page(workspace, address))) == int(count) == 10


def test_every_view_and_report_of_a_comparison(workspace, open_page):
    train(workspace, "mouth", points="48-67", without=["blur"])
    page = open_page(workspace, "evaluate?model=mouth")
    assert page.widget("Compared with").value == "first"
    for view, column in {"Domains": "Domain", "Pose": "Pose", "Light": "Light", "Steadiness": "NJS"}.items():
        page.set("view", view)
        assert column in page.app.dataframe[0].value
    page.set("view", "Changed faces")
    assert shown_faces(page)[4][0] == compare(workspace, "first", "mouth")["most_harmed"][0]["face"]
    page.set("view", "What differs")
    assert "all → 20 points" in page.text()
    page.set("view", "Charts")
    for chart in ("By point", "Displacement", "By stage"):
        page.set("chart", chart)
        assert len(page.app.get("vega_lite_chart")) == 2
    assert "mouth is worse than first" in page.download("Report, HTML")
    assert len(page.download("Every face, CSV").splitlines()) == 41
    assert "nobody" in open_page(workspace, "evaluate?model=nobody").text("error")


def test_the_headline_and_the_tile_agree_when_a_model_misses_faces(empty, tmp_path, open_page):
    add(empty, made_up.write_folder(tmp_path / "labelled", range(100, 108)), "people", split="test")
    theirs = {number: made_up.face(number).points + 1 for number in range(100, 105)}
    add(empty, write_csv(tmp_path / "theirs", theirs), "people", made_by="rival")
    page = open_page(empty, "evaluate?model=rival&against=student")
    assert page.widget("Starting from").value == "pictures"
    overall = compare(empty, "student", "rival")["overall"]
    means = f"{overall['first']:.2f}", f"{overall['second']:.2f}"
    assert " to ".join(means) in page.text("info", "warning", "success") and "5 of 8 faces" in page.text()
    assert f"**{' → '.join(means)}**" in page.text("markdown")
    assert [caption for _, caption in shown_faces(page)[:3]] == ["missed"] * 3


@pytest.mark.parametrize("address", ["evaluate?model=first&failures=999999", "evaluate?model=first&failures=x"])
def test_a_stale_link_to_failures_says_so(workspace, open_page, address):
    page = open_page(workspace, address)
    assert not shown_faces(page) and len(page.app.info) + len(page.app.error) == 2


def test_the_overview_shows_the_champions_failures_on_validation_faces(workspace, open_page):
    page = open_page(workspace)
    page.press("See where it fails")
    faces = [face for face, _ in shown_faces(page)]
    assert faces and {row.split for row in rows_of(workspace, ids=faces)} == {"validation"}
