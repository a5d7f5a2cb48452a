"""Any right label goes through each format's export and import unchanged, as far as the format can hold it."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from labeling.formats import FORMATS, WRITABLE
from labeling.formats.own_schemes import write_own_schemes
from labeling.formats.records import FaceRecord, PhotoRecord
from landmarks.files import write_whole
from landmarks.geometry import bounding_box, present
from landmarks.images import encode_image
from landmarks.label import Label
from landmarks.mean_face import mean_face
from landmarks.pose import rotation_matrix
from landmarks.schemes import IBUG, Scheme, Schemes
from landmarks.vocabulary import Source
from tests.formats.saved import SIZE, WRITERS, read, scenes, surveyed

PICTURE = encode_image(np.full(SIZE[::-1], 128, np.uint8))
SCHEMES = [
    *(Schemes()[name] for name in ("300w", "five", "dlib5", "wflw", "aflw21", "aflw2000", "menpo39", "multipie39")),
    Scheme("pupils", ["left_pupil", "right_pupil"]),
    Scheme("hairline", [f"hair_{index}" for index in range(6)]),
    Scheme("dot", ["Tip of the nose"]),
    Scheme.numbered("mine-7", 7),
]


@st.composite
def labels(draw, scheme):
    """A head in any pose, anywhere on the picture or partly beyond it, with any of its points visible or covered."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    rotation = rotation_matrix(*rng.uniform([-90, -60, -180], [90, 60, 180]))
    head = (mean_face() @ rotation.T)[:, :2] * [1, -1] * rng.uniform(8, 60) + rng.uniform(0, SIZE)
    points = IBUG.convert(head, scheme)
    points = np.where(present(points)[:, None], points, head.mean(0) + rng.normal(0, 40, points.shape))
    count = min(len(scheme), draw(st.sampled_from([1, 2, 3, len(scheme) // 2 + 1, len(scheme)])))
    is_placed = rng.permutation(len(scheme)) < count
    return Label.of(
        np.where(is_placed[:, None], points, np.nan),
        covered=rng.random(len(scheme)) < draw(st.sampled_from([0, 0.3, 1])),
        by_people=rng.random(len(scheme)) < draw(st.sampled_from([0.5, 1])),
        box=bounding_box(head),
    )


@st.composite
def photos(draw):
    """A scheme, and the labels of each of one or two photos."""
    scheme = draw(st.sampled_from(SCHEMES))
    faces = st.lists(labels(scheme), min_size=1, max_size=2, unique_by=lambda label: label.points.tobytes())
    return scheme, draw(st.lists(faces, min_size=1, max_size=2))


def one_point(index, place):
    points = np.where(np.arange(68)[:, None] == index, [place, place], np.nan)
    return IBUG, [[Label.of(points, box=[0, 0, 50, 50])]]


@pytest.mark.parametrize("format", WRITABLE)
@settings(max_examples=25, phases=[Phase.explicit, Phase.generate])
@given(drawn=photos())
@example(drawn=one_point(3, 0))
@example(drawn=one_point(40, -1))
@example(drawn=one_point(67, -2))
def test_any_right_label_comes_back_unchanged(reader, format, drawn):
    scheme, by_photo = drawn
    row = FORMATS[format]
    if row.one_face_a_file:
        by_photo = [[label] for own in by_photo for label in own]
    written = [
        PhotoRecord(
            f"p{number}.jpg", None, [FaceRecord(one, scheme.name, source=Source.EDITED) for one in own], size=SIZE
        )
        for number, own in enumerate(by_photo)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "out"
        for photo in written:
            write_whole(folder / row.pictures_in.format(split="train", subset="train") / photo.name, PICTURE)
        row.module.write(written, {scheme.name: scheme}, folder)
        write_own_schemes([scheme], folder)
        found = surveyed(reader, folder)
        opened = [found.opener.foresee(photo, decode=False) for photo in found.photos]
    assert (found.problems, found.notes, found.schemes) == ([], [], {scheme.name: scheme})
    within = 0.501 if format == "dlib" else 1e-3  # it holds whole numbers
    for own, item in zip(by_photo, opened, strict=True):
        for before, face in zip(own, item.record.faces, strict=True):
            assert np.allclose(face.points, before.points, atol=within, equal_nan=True)
            assert np.allclose(face.box, before.box, atol=within)
            assert np.array_equal(face.label.states, before.states)
            assert np.array_equal(face.label.by_people, before.by_people)


@pytest.mark.parametrize(
    ("format", "content"),
    [
        ("cvat", '<annotations><image name="a.png"><points label="nose" points="5.5,5.5"/></image></annotations>'),
        ("labelme", '{"shapes": [{"label": "nose", "shape_type": "point", "points": [[5.5, 5.5]]}]}'),
        ("label-studio", '[{"image": "a.png", "kp": [{"x": 50, "y": 50, "keypointlabels": ["nose"]}]}]'),
        ("yolo", "0 0.5 0.5 1 1 0.5 0.5 2"),
    ],
)
def test_the_middle_of_an_eleven_pixel_picture_is_the_centre_of_pixel_five(folder, format, content):
    cv2.imwrite(str(folder / "a.png"), np.zeros((11, 11), np.uint8))
    (folder / {"cvat": "a.xml", "yolo": "a.txt"}.get(format, "a.json")).write_text(content)
    assert read(folder)[0].faces[0].points.tolist() == [[5, 5]]


@pytest.mark.parametrize("format", ["csv", "pts", "coco", "dlib", "ljson", "deeplabcut"])
def test_another_tools_file_with_few_visible_points_is_stored_as_written(reader, folder, format):
    rng = np.random.default_rng(0)
    whole = scenes(folder, range(3))
    sparse = {name: np.where(rng.permutation(68)[:, None] < 3, points, np.nan) for name, points in whole.items()}
    WRITERS[format](
        folder, {name: np.nan_to_num(points, nan=-1 - (format == "pts")) for name, points in sparse.items()}
    )
    found = surveyed(reader, folder)
    assert np.allclose([face.points for face in found.faces], list(sparse.values()), atol=0.01, equal_nan=True)
