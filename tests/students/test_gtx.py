from dataclasses import replace

import numpy as np
import pytest

from landmarks.images import to_grey
from landmarks.schemes import IBUG, Schemes
from tests.students.helpers import miss, tiny
from training import load_student
from training.cascade.trainer import train_student
from training.gtx.blink import blink
from training.gtx.lens import Lens, distort
from training.gtx.settings import PARTS, Gtx
from training.gtx.views import Source
from training.gtx.weights import face_weights

UPPER_LIDS, LOWER_LIDS = [37, 38, 43, 44], [41, 40, 47, 46]


def opening(points):
    return np.linalg.norm(points[UPPER_LIDS] - points[LOWER_LIDS], axis=1).mean()


def test_augmented_points_stay_on_the_face(faces):
    rng = np.random.default_rng(0)
    # These move no point, and only blind the judge.
    gtx = Gtx().without(["light", "noise", "occlusion", "worn", "shadows", "infrared", "resolution"])
    views = [Source.cut(faces, index, 150).view(220, 120, gtx, rng) for index in range(80)]
    assert 20 < sum(view.mirrored for view in views) < 60
    student = load_student()
    misses = [miss(student.predict(view.image, view.box), view.points) for view in views]
    assert np.mean(misses) < 5


@pytest.fixture(scope="module")
def leaves_with(faces):
    mixed = replace(faces.take(range(30)), by_teacher=np.arange(30) < 12, datasets=np.arange(30) % 5 == 0)
    sizes = {"stages": 1, "trees": 4, "views": 90, "samples": 180, "tree_samples": 100}
    return lambda gtx: train_student(mixed, tiny(gtx=gtx, **sizes)).arrays["leaves"]


def test_each_part_of_gtx_has_a_switch_that_does_something(leaves_with):
    whole = leaves_with(Gtx())
    idle = [part for part in PARTS if np.array_equal(whole, leaves_with(Gtx().without([part])))]
    assert idle == ["outliers"]  # which acts after the fourth stage


def test_teacher_labels_get_their_share(faces):
    taught = replace(faces, by_teacher=np.arange(100) < 60)
    assert face_weights(taught, Gtx(teacher_share=0.3))[:60].sum() == pytest.approx(0.3)


def test_a_small_dataset_gets_an_equal_share_but_a_tiny_one_does_not(faces):
    def share(count):
        return face_weights(replace(faces, datasets=np.arange(100) < count), Gtx(balance=False))[:count].sum()

    assert share(25) == pytest.approx(0.5)
    assert share(2) < 0.1


def test_faces_with_shut_eyes_are_drawn_more_often(faces):
    points = faces.points.copy()
    points[0, UPPER_LIDS] = points[0, LOWER_LIDS]
    weights = face_weights(replace(faces, points=points), Gtx(balance=False))
    assert weights[0] == pytest.approx(4 * np.median(weights))


def test_a_blink_moves_the_upper_lids_and_their_pixels_alone(one_face):
    image, box, points = one_face
    before = to_grey(image)
    shut, moved = before.copy(), points.copy()
    blink(shut, moved, IBUG, 0.95)
    assert opening(moved) < 0.25 * opening(points)
    assert np.flatnonzero(np.abs(moved - points).max(1) > 0.01).tolist() == UPPER_LIDS
    changed = np.argwhere(np.abs(shut.astype(int) - before) > 8)[:, ::-1]
    assert len(changed) > 20
    assert np.linalg.norm(changed[:, None] - points[36:48], axis=-1).min(1).max() < 0.1 * (box[2] - box[0])


def test_a_scheme_without_lids_does_not_blink(one_face):
    five = Schemes()["five"]
    image, points = to_grey(one_face[0]).copy(), IBUG.convert(one_face[2], five)
    blink(image, points, five, 1)
    assert np.array_equal(image, to_grey(one_face[0]))


def test_a_tight_crops_edge_is_mostly_hidden(faces):
    white = Source(np.full((60, 60), 200, np.uint8), faces.points[0] * 60 / 192, np.array([5.0, 5, 55, 55]), IBUG)
    rng = np.random.default_rng(0)

    def black_corners(gtx):
        return np.mean([white.view(96, 50, gtx, rng).image[0, 0] == 0 for _ in range(40)])

    assert black_corners(Gtx.base()) == 1
    assert black_corners(replace(Gtx.base(), surroundings=True)) < 0.4


@pytest.mark.parametrize("seed", range(20))
def test_a_lens_moves_points_with_their_pixels(seed):
    rng = np.random.default_rng(seed)
    points = np.array([[30.0, 30], [70, 32], [50, 50], [34, 70], [66, 68]])
    y, x = np.mgrid[:100, :100]
    spots = sum(255 * np.exp(-((x - px) ** 2 + (y - py) ** 2) / 4) for px, py in points).astype(np.uint8)
    image, moved, _ = distort(spots, points, np.array([20.0, 20, 80, 80]), Lens.random(rng))
    for px, py in moved:
        near = image * (np.hypot(x - px, y - py) < 6)
        assert np.average(x, weights=near) == pytest.approx(px, abs=0.4)
        assert np.average(y, weights=near) == pytest.approx(py, abs=0.4)


@pytest.mark.parametrize("wanted", ["eyes", "30,8", "jaw"])
def test_unusual_cameras_take_a_scheme_of_any_few_points(one_face, wanted):
    image, box, points = one_face
    chosen = IBUG.select(wanted)
    source = Source(to_grey(image), points[chosen], np.array(box, float), IBUG.subset(chosen))
    rng = np.random.default_rng(0)
    for _ in range(60):
        view = source.view(64, 40, Gtx(unusual=1), rng)
        assert view.image.shape == (64, 64)
        assert np.abs(view.points - 32).max() < 64
