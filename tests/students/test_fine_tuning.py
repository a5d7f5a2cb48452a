"""Fine-tuning a cascade."""

from dataclasses import replace

import numpy as np
import pytest

from landmarks.errors import CuratorError
from landmarks.schemes import IBUG, Schemes
from tests.students.helpers import error, tiny
from training.cascade.regression import dequantise, quantise
from training.cascade.settings import TuningSettings
from training.cascade.trainer import train_student
from training.cascade.tuning import fine_tune

BRIEF = TuningSettings(views=600, samples=4200, rate=0.1)


def negative(faces):
    """A camera that no augmentation imitates."""
    return replace(faces, image=lambda index: 255 - faces.image(index))


def test_it_learns_a_new_camera_and_keeps_its_trees(cascade, faces, unseen):
    before = {name: array.copy() for name, array in cascade.arrays.items()}
    tuned = fine_tune(cascade, negative(faces), BRIEF)
    assert error(tuned, negative(unseen)) < 0.8 * error(cascade, negative(unseen))
    changed = {name for name, array in before.items() if not np.array_equal(array, tuned.arrays[name])}
    assert changed == {"leaves", "basis", "confidence"} & before.keys()
    assert (tuned.kind, tuned.tags) == (cascade.kind, cascade.tags)
    assert all(np.array_equal(array, cascade.arrays[name]) for name, array in before.items())


def test_its_confidence_learns_the_new_camera_too(native, faces, unseen):
    seen = negative(unseen)
    tuned = fine_tune(native, negative(faces), TuningSettings(views=3000, samples=21_000, rate=0.1))
    before, after = (
        np.median([student.fit(seen.image(index), box).confidence for index, box in enumerate(seen.boxes)])
        for student in (native, tuned)
    )
    assert before < 0.5 < after
    assert tuned.fit(np.zeros((99, 99), np.uint8), (9, 9, 90, 90)).confidence < 0.2


def test_frontal_faces_do_not_make_it_forget_profiles(branched, heads):
    faces, yaws = heads
    profiles = faces.take(600 + np.flatnonzero(abs(yaws[600:]) > 55))
    tuned = fine_tune(branched, faces.take(abs(yaws) < 15), TuningSettings(views=600, samples=4200))
    assert error(tuned, profiles) < 1.1 * error(branched, profiles)


def test_it_keeps_its_points_whatever_the_labels_have(native, faces, unseen):
    five = Schemes()["five"]
    jawless = replace(faces, points=np.where(np.arange(68)[:, None] < 17, np.nan, faces.points))
    for labelled in (jawless, replace(faces, points=IBUG.convert(faces.points, five), scheme=five)):
        tuned = fine_tune(native, labelled, replace(BRIEF, rate=0.01))
        assert tuned.scheme == IBUG
        assert error(tuned, unseen) < 1.1 * error(native, unseen)

    eyes = train_student(faces, tiny(views=300, samples=1500), IBUG.select("eyes"))
    assert fine_tune(eyes, faces, BRIEF).scheme == eyes.scheme
    with pytest.raises(CuratorError, match="starting model's points"):
        fine_tune(eyes, replace(faces, points=faces.points[:, :17], scheme=IBUG.subset(list(range(17)))), BRIEF)


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
def test_stored_leaves_come_back_as_the_same_steps(dtype):
    rng = np.random.default_rng(0)
    axes = np.pad(np.linalg.qr(rng.normal(size=(32, 20)))[0].T, ((0, 12), (0, 0))).astype(np.float32)
    leaves = rng.normal(size=(64, 32)).astype(np.float32) * (np.arange(32) < 19)
    again, own_axes = dequantise(*quantise(leaves, axes, dtype))
    assert np.allclose(again @ own_axes, leaves @ axes, atol=0.03)
