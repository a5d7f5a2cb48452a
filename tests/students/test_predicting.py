"""The checks that every kind of student must pass, and then those of a cascade's own."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from landmarks.errors import CuratorError
from landmarks.geometry import box_sides, from_box_units
from landmarks.images import to_grey
from tests.students.helpers import error, miss, rolled
from training import load_student
from training.cascade.patch import cut, cut_rolled
from training.export import FORMATS
from training.model_file import read_model, write_model


def test_it_learns(student, unseen):
    points = student.predict(unseen.image(0), unseen.boxes[0])
    assert (points.shape, points.dtype) == ((68, 2), np.float32)
    assert error(student, unseen) < 0.6 * miss(from_box_units(student.mean, unseen.boxes), unseen.points)


def test_its_tags_are_true(student, one_face):
    image, box, _ = one_face
    tags, found = student.tags, student.fit(image, box)
    assert (found.confidence is not None, found.hidden is not None) == (tags.confidence, tags.hidden_points)
    by_stage = student.points_by_stage(image, box)
    assert by_stage.shape == (tags.stages + 1, 68, 2)
    assert np.array_equal(by_stage[-1], found.points)
    assert {name for name, format in FORMATS.items() if not format.refusal(student)} == set(tags.exports)


def test_it_can_be_sent_to_another_process(student, one_face):
    image, box, _ = one_face
    assert np.array_equal(pickle.loads(pickle.dumps(student)).predict(image, box), student.predict(image, box))


def test_a_saved_student_predicts_the_same(student, one_face, tmp_path):
    image, box, _ = one_face
    student.save(tmp_path / "model")
    ours, loaded = student.fit(image, box), load_student(tmp_path / "model").fit(image, box)
    assert np.array_equal(ours.points, loaded.points)
    assert ours.confidence == loaded.confidence
    assert load_student(tmp_path / "model").kind == student.kind


@pytest.mark.parametrize("roll", [0, 20])
def test_any_layout_of_the_picture_gives_the_same_points(student, one_face, roll):
    image, box, _ = one_face
    expected = student.fit(image, box, roll).points
    for same in (image[..., ::-1].copy()[..., ::-1], np.asfortranarray(image), np.dstack([image, image[..., 0]])):
        assert np.allclose(student.fit(same, box.tolist(), roll).points, expected, atol=1e-3)
    grey = to_grey(image)  # each library has its own way from colour to grey, and all agree on a grey picture
    assert np.allclose(student.fit(grey, box, roll), student.fit(np.dstack([grey] * 3), box, roll), atol=1e-3)


def test_odd_boxes_give_finite_points(student):
    boxes = [(-90, -90, 30, 30), (0, 0, 1, 1), (-1e6, -1e6, 1e6, 1e6), (10, -5e5, 12, 5e5), (59, 39, 900, 900)]
    for image in (np.zeros((40, 60), np.uint8), np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)):
        for box in boxes:
            assert np.isfinite([student.predict(image, box), student.fit(image, box, 33).points]).all()


@pytest.mark.parametrize(
    ("image", "box", "cause"),
    [
        (np.zeros((9, 9), np.uint8), (20, 20, 40, 40), "outside"),
        (np.zeros((9, 9), np.uint8), (3, 3, 3, 3), "empty"),
        (np.zeros((9, 9)), (0, 0, 8, 8), "uint8"),
        (np.zeros((0, 9), np.uint8), (0, 0, 8, 8), "shape"),
        (None, (0, 0, 8, 8), "uint8"),
    ],
)
def test_bad_arguments_are_refused(student, image, box, cause):
    with pytest.raises(CuratorError, match=cause):
        student.predict(image, box)


def test_a_bad_roll_and_bad_last_points_are_refused(native, one_face):
    image, box, points = one_face
    with pytest.raises(CuratorError, match="degrees"):
        native.fit(image, box, float("nan"))
    for last in (points[:5], points * np.nan):
        with pytest.raises(CuratorError, match="68 finite points"):
            native.follow(image, last)


def test_threads_and_batches_agree_with_single_calls(student, unseen):
    images = [unseen.image(index) for index in range(len(unseen))] * 3
    boxes = np.tile(unseen.boxes, (3, 1))
    alone = np.array(list(map(student.predict, images, boxes)))
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(student.predict, images, boxes)), alone)
    assert np.array_equal(student.predict_batch(images, boxes), alone)


@pytest.mark.parametrize("roll", [90, 180, -135])
def test_rolled_faces_are_fitted_and_followed(student, unseen, roll):
    misses = []
    for index in range(len(unseen)):
        face = unseen.image(index), unseen.boxes[index], unseen.points[index]
        image, box, truth = rolled(*face, roll)
        found = student.predict(image, box), student.fit(image, box, roll), student.follow(image, truth + 3)
        misses.append([miss(student.predict(*face[:2]), face[2]), *(miss(np.asarray(one), truth) for one in found)])
    upright, unaware, fitted, followed = np.median(misses, 0)
    assert unaware > upright + 2.5  # the CNN half copes with a quarter turn by itself
    assert fitted < upright + 1.5
    assert followed < upright + 2.5


@given(st.floats(-20, 80), st.floats(-20, 80), st.floats(0.05, 9), st.sampled_from([1, 3]))
def test_both_cuts_read_the_same_pixels_without_a_roll(x, y, step, channels):
    image = np.random.default_rng(0).integers(0, 256, (50, 70, channels), np.uint8)
    image.flags.writeable = False
    assert np.array_equal(cut(image, x, y, step, 48), cut_rolled(image, x, y, step, 48, 0.0))


def test_the_confidence_tells_held_faces_from_lost_ones(native, unseen):
    held, lost = [], []
    for index, box in enumerate(unseen.boxes):
        image = unseen.image(index)
        held.append(native.fit(image, box).confidence)
        lost.append(native.fit(image, box + np.tile(box_sides(box), 2) * 0.6).confidence)
        lost.append(native.fit(image[::-1], box).confidence)
    assert (np.array(held)[:, None] > lost).mean() > 0.95
    assert np.median(held) > 0.5 > np.median(lost)
    assert native.fit(np.zeros((99, 99), np.uint8), (9, 9, 90, 90)).confidence < 0.2


def test_a_student_of_format_1_predicts_as_before_and_has_no_confidence(native, one_face, tmp_path):
    native.save(path := tmp_path / "model")
    file = read_model(path)
    for name in ("confidence", "outline"):
        del file.arrays[name]
    write_model(path, file)
    old = load_student(path)
    image, box, truth = one_face
    assert np.array_equal(old.predict(image, box), native.predict(image, box))
    assert old.follow(image, truth).confidence is None


def test_damaged_model_files_are_refused(branched, tmp_path):
    branched.save(path := tmp_path / "model")
    whole = path.read_bytes()
    for damaged in (whole[: len(whole) // 2], b"", whole[:-50] + bytes([whole[-50] ^ 1]) + whole[-49:]):
        path.write_bytes(damaged)
        with pytest.raises(CuratorError, match="damaged"):
            load_student(path)
    arrays = branched.arrays
    for change in ({"tests": arrays["tests"] | 0xFFFF}, *({name: arrays[name][:1]} for name in arrays)):
        path.write_bytes(whole)
        file = read_model(path)
        file.arrays |= change
        write_model(path, file)
        with pytest.raises(CuratorError, match="do not fit"):
            load_student(path)


def test_a_student_loads_without_heavy_libraries_or_a_folder_to_cache_in():
    code = (
        "import sys, training; training.load_student(); "
        "print(*{'torch', 'streamlit', 'sqlalchemy', 'cv2'} & set(sys.modules))"
    )
    nowhere = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}  # it takes only notebook cells
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=nowhere)
    assert (done.stdout, done.stderr) == ("\n", "")
