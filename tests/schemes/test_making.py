"""Making schemes, giving imported points their meaning, and the scheme that a workspace works in."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curator_app.workflows.datasets.schemes import schemes_of, working_scheme
from curator_app.workflows.labels.reviewing import Reviewer
from landmarks import scheme_edits as edits
from landmarks.errors import CuratorError
from landmarks.geometry import similarity, transform
from landmarks.places import frontal_face, on_face, places_of, usual_places
from landmarks.schemes import IBUG, Scheme, Schemes, read_scheme
from tests import made_up
from tests.datasets.people import bring, held_back, write_copy
from tests.helpers import in_process, rows_of

INDEX = st.integers(0, 40)
EDITS = st.one_of(
    st.tuples(st.just("add"), st.floats(-0.6, 0.6), st.floats(-0.6, 0.6)),
    st.tuples(st.sampled_from(["remove", "rename", "pair"]), INDEX, INDEX),
)


def import_points(workspace, folder, name, indices, *options, first=0):
    for number in range(first, first + 4):
        points = made_up.write_face(folder / name / f"p{number}.jpg", number, labelled=False)
        made_up.write_pts(folder / name / f"p{number}.pts", points[indices])
    return in_process(workspace.root, "import", folder / name, "--name", name, "--read-as", "as-is", *options)


@given(changes=st.lists(EDITS, max_size=8))
def test_edits_leave_the_other_points_in_place_and_survive_the_file(changes, tmp_path_factory):
    scheme = Schemes()["wflw"]
    places = list(usual_places(scheme))
    for step, (kind, first, second) in enumerate(changes):
        if kind == "add":
            scheme = edits.with_point(scheme, f"new_{step}", np.array([first, second]))
            places.append([first, second])
        elif kind == "remove":
            scheme = edits.without_points(scheme, [first])
            del places[first]
        elif kind == "rename":
            scheme = edits.renamed(scheme, str(first), f"Öther name {step}")
        elif first != second:
            scheme = edits.paired(scheme, str(first), str(second))
    assert np.allclose(usual_places(scheme), places, atol=2e-3)
    assert scheme.mirror is None or (scheme.mirror[scheme.mirror] == np.arange(len(scheme))).all()
    path = tmp_path_factory.mktemp("scheme") / "wflw.toml"
    path.write_text(scheme.to_toml(), "utf-8")
    assert read_scheme(path) == scheme


def test_a_point_to_one_side_stops_mirroring_until_it_has_a_twin():
    assert edits.with_point(IBUG, "cleft", np.array([0, 0.4])).mirror[68] == 68
    mole = edits.with_point(IBUG, "mole", np.array([-0.3, 0.1]))
    assert (mole.mirror, mole.unpaired) == (None, ["mole"])
    both = edits.with_twin_of(mole, "mole")
    assert both.mirror[68:].tolist() == [69, 68]
    assert edits.renamed(both, "mole", "spot").mirror[68:].tolist() == [69, 68]


def test_a_click_on_a_rolled_face_gives_the_place_that_is_drawn_there():
    face = transform(similarity(90 * np.exp(0.5j), 0j, 200 + 150j), frontal_face())
    places = np.array([[-0.3, 0.1], [0.0, -0.7]])
    assert np.allclose(places_of(on_face(places, face), face), places, atol=1e-3)


@pytest.mark.parametrize("name", ["mediapipe", "mediapipe468"])
def test_mediapipe_shares_its_corners_and_mirrors(name):
    scheme = Schemes()[name]
    indices = scheme.convert(np.arange(len(scheme), dtype=float)[:, None], IBUG)[:, 0]
    assert indices[[36, 39, 42, 45, 30, 48, 54, 8]].tolist() == [33, 133, 362, 263, 4, 61, 291, 152]
    assert scheme.mirror[[234, 10, 70]].tolist() == [454, 10, 300]
    assert Schemes().for_points(len(scheme)) is scheme


def test_a_scheme_is_made_and_removed_by_command(empty):
    changes = ["--remove", "jaw", "--add", "cheek_a=2,31", "--add", "cheek_b=14,35", "--pair", "cheek_a=cheek_b"]
    for _ in range(2):
        made = in_process(empty.root, "scheme", "new", "Cheeks", *changes, "--rename", "30=tip")
    assert (made["name"], made["points"], made["can_be_mirrored"], made["working"]) == ("cheeks", 53, True, False)
    points = in_process(empty.root, "scheme", "show", "cheeks")["points"]
    assert (points[13]["name"], points[-1]["twin"]) == ("tip", "cheek_a")
    in_process(empty.root, "scheme", "remove", "cheeks")
    assert "cheeks" not in schemes_of(empty)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["new", "../up"], "cannot name a scheme"),
        (["new", "300w", "--remove", "jaw"], "already a scheme 300w"),
        (["new", "s", "--add", "mole"], "say where 'mole' lies"),
        (["new", "s", "--add", "chin=8"], "already has a point 'chin'"),
        (["new", "s", "--add", "a,b=8"], "cannot name a point"),
        (["new", "s", "--remove", "0-67"], "at least one point"),
        (["new", "s", "--pair", "chin"], "ONE=OTHER"),
        (["new", "s", "--rename", "99=x"], "no point '99'"),
        (["new", "s", "--add", "left_pupil=43,44,46,47"], "did you mean 'right_pupil'"),
        (["new", "s", "--rename", "0=right_ear"], "did you mean 'left_ear'"),
        (["describe", "wflw", "--guess"], "built in"),
        (["remove", "five"], "built in"),
        (["use", "nothing"], "unknown scheme"),
    ],
)
def test_a_bad_request_names_its_cause_and_changes_nothing(empty, arguments, cause):
    with pytest.raises(CuratorError, match=cause):
        in_process(empty.root, "scheme", *arguments)
    assert (list(schemes_of(empty)), working_scheme(empty)) == (list(Schemes()), IBUG)


def test_the_working_scheme_is_that_of_the_first_labels_by_people_and_stays(photos, tmp_path):
    assert working_scheme(photos) is IBUG
    import_points(photos, tmp_path, "held", slice(0, 11), "--split", "test", "--scheme", "plain", first=20)
    assert working_scheme(photos) is IBUG
    own = import_points(photos, tmp_path, "own", slice(0, 9), "--scheme", "plain")["working_scheme"]
    assert len(schemes_of(photos)[own]) == 9

    import_points(photos, tmp_path, "usual", slice(None), first=10)
    row = rows_of(photos, "photos")[0]
    Reviewer(photos, "reviewer").edit(row.id, row.annotation_id, (row.points + 1).tolist(), row.box)
    assert working_scheme(photos).name == own
    assert working_scheme(photos, ["usual"]) is IBUG


def test_unnamed_points_are_given_their_meaning_and_no_label_changes(empty, tmp_path):
    indices = [45, 36, 30, 8, 54, 48, 39]
    name = import_points(empty, tmp_path, "own", indices, "--scheme", "plain")["working_scheme"]
    plain, before = schemes_of(empty)[name], rows_of(empty)
    assert all(row.yaw is None for row in before)
    with pytest.raises(CuratorError, match="has 7 points, but five has 5"):
        in_process(empty.root, "scheme", "describe", name, "--as", "five")
    with pytest.raises(CuratorError, match="lies on the image's right"):
        in_process(empty.root, "scheme", "describe", name, "--rename", "0=left_corner")

    described = in_process(empty.root, "scheme", "describe", name, "--guess")
    assert [point["name"] for point in described["points"]] == [IBUG.points[index] for index in indices]
    assert "left_eye_inner has no twin" in described["mirroring"]
    after = rows_of(empty)
    assert [row.annotation_id for row in after] == [row.annotation_id for row in before]
    assert all(abs(row.yaw) < 45 for row in after)
    assert np.array_equal(schemes_of(empty)[name].convert(after[0].points, plain), before[0].points)

    in_process(empty.root, "scheme", "describe", name, "--rename", "6=mole")
    assert schemes_of(empty)[name].shared_with(Scheme("one", ["left_eye_inner"])) == 0
    with pytest.raises(CuratorError, match="there are labels in the scheme"):
        in_process(empty.root, "scheme", "remove", name)


def test_copies_are_looked_for_again_once_the_points_have_a_meaning(empty, tmp_path):
    name = import_points(empty, tmp_path, "own", slice(None), "--scheme", "plain")["working_scheme"]
    bring(empty, write_copy(tmp_path / "held/copy.jpg", 1, "rotated"), "held", split="test")
    assert held_back(empty) == []
    in_process(empty.root, "scheme", "describe", name, "--as", "300w")
    assert held_back(empty) == ["p1.jpg"]
