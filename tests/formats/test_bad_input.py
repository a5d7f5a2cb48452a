"""Files as people save them read like clean ones; bad ones are named, and cost nothing else."""

import random
import zipfile

import numpy as np
import pytest
from PIL import Image

from curator_app.workflows.datasets import import_opening
from landmarks.errors import CuratorError
from landmarks.label import indices_of
from landmarks.schemes import IBUG
from tests import made_up
from tests.formats import built
from tests.formats.mangling import survives
from tests.formats.saved import BLANK, WRITERS, as_coco, imported, read, scene, scenes, surveyed, text, triples
from tests.helpers import rows_of


@pytest.mark.parametrize(
    "content", ["version: 1\nn_points: 2\n{\n2.5 3\n4 5\n}", "\ufeff2,5\t3\r\n\r\n4\t5\r\n", "2.5,3 # covered\n4,5"]
)
def test_a_pts_file_as_people_save_it(folder, content):
    (folder / "a.JPG").write_bytes(BLANK)
    text(folder / "a.PTS", content)
    assert read(folder)[0].faces[0].points.tolist() == [[1.5, 2], [3, 4]]


@pytest.mark.parametrize("frame", ["stored", "upright"])
@pytest.mark.parametrize("orientation", [3, 6])
def test_an_exif_rotated_photo_ends_upright_with_its_points_on_the_face(empty, folder, frame, orientation):
    (image, points), exif = scene(0), Image.Exif()
    stored, placed, exif[0x0112] = image, points, orientation
    for _ in range({6: 1, 3: 2}[orientation]):
        stored, placed = np.rot90(stored), np.column_stack([placed[:, 1], stored.shape[1] - 1 - placed[:, 0]])
    Image.fromarray(stored).save(folder / "a.png", exif=exif)
    np.savetxt(folder / "a.pts", (placed if frame == "stored" else points) + 1)
    assert imported(empty, folder)["problems"] == []
    (row,) = rows_of(empty)
    assert np.allclose(row.points, points, atol=1e-3) and np.array_equal(row.image.pixels(), image)


def test_a_mirroring_exif_tag_exchanges_the_twins_with_their_states(empty, folder):
    (image, points), exif = scene(0), Image.Exif()
    exif[0x0112] = 5  # the axes are exchanged
    Image.fromarray(image.swapaxes(0, 1)).save(folder / "a.png", exif=exif)
    flags = np.where(np.arange(68) == IBUG.mirror[36], 1, 2)
    as_coco(folder, {"a.png": points}, keypoints=triples(points[IBUG.mirror][:, ::-1], flags))
    assert imported(empty, folder)["problems"] == []
    (row,) = rows_of(empty)
    assert np.allclose(row.points, points, atol=1e-3) and indices_of(row.label.covered) == [36]


@pytest.mark.parametrize("many", [1000, 1], ids=["in threads", "in processes"])
def test_bad_files_are_named_with_their_causes_and_the_rest_go_in(empty, folder, monkeypatch, many):
    monkeypatch.setattr(import_opening, "_MANY_PHOTOS", many)
    names = sorted(made_up.write_folder(folder, range(10, 24)).glob("*.pts"))
    names[0].with_suffix(".jpg").write_bytes(names[0].with_suffix(".jpg").read_bytes()[:900])
    names[1].with_suffix(".jpg").unlink()
    names[2].write_text("\n".join(names[2].read_text().splitlines()[3:-5]))
    names[3].write_text(names[3].read_text().replace("68", "70", 1))
    names[4].write_text("1 one\n2 two")
    names[5].unlink()
    np.savetxt(names[6], made_up.face(16).points / 192)
    np.savetxt(names[7], made_up.face(17).points + 500)
    result = imported(empty, folder)
    assert result["faces"] == 6
    expected = [
        "truncated",
        "no image",
        "64 points, where the others have 68",
        "says 70 points",
        "'one' is not a number",
        "no label file",
        "too small for a face",
        "wholly outside",
    ]
    for problem, name, words in zip(result["problems"], names[:8], expected, strict=True):
        assert problem["file"].startswith(name.stem) and words in problem["cause"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("notes.doc", "hello", "no known format"),
        ("a.xml", "<dataset>" + "<a>" * 99, "nested deeper"),
        ("a.xml", '<!DOCTYPE d [<!ENTITY a "b">]><dataset>&a;</dataset>', "entities"),
        ("a.json", '{"images": [', "malformed"),
        ("a.json", '[{"image_id": 1, "keypoints": []}]', "list of results"),
        ("a.zip", "hello", "cannot be unpacked"),
        ("aflw.sqlite", "hello", "not an AFLW database"),
        ("a.tar.gz", "hello", "has to be unpacked"),
        ("a.xlsx", "hello", "saved as CSV"),
        ("data.yaml", "names: [face]", "import the folder"),
        ("a.csv", "file,point,x,y\na.jpg,0,1,2", "all of a face's x and y"),
        ("a.mp4", "hello", "not a video"),
    ],
)
def test_an_unreadable_source_is_refused_and_leaves_no_dataset(reader, folder, name, content, cause):
    with pytest.raises(CuratorError, match=cause):
        imported(reader, text(folder / name, content))
    with pytest.raises(CuratorError, match="no dataset"):
        rows_of(reader, "set")


def test_an_archive_stays_inside_its_limits_and_its_folder(empty, tmp_path):
    (tmp_path / "outside.jpg").write_bytes(BLANK)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../../../escaped.jpg", BLANK)
        archive.writestr("a.csv", f"{tmp_path}/outside.jpg,1,2,30,4,5,60\n../../../escaped.jpg,1,2,30,4,5,60")
    result = imported(empty, tmp_path / "a.zip", read_as="as-is")
    assert (result["faces"], [problem["file"] for problem in result["problems"]]) == (1, [f"{tmp_path}/outside.jpg"])
    assert not list(tmp_path.rglob("escaped.jpg"))
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.jpg", bytes(101 * 10**6))
    with pytest.raises(CuratorError, match="past the limit"):
        imported(empty, tmp_path / "bomb.zip")


@pytest.mark.parametrize("format", WRITERS)
def test_a_mangled_file_never_crashes_the_import(reader, folder, format):
    WRITERS[format](folder, scenes(folder, range(2)))
    rng = random.Random(0)
    assert all(survives(reader, folder, rng) for _ in range(8))


def test_a_matlab_file_that_crashes_scipy_costs_that_file_alone(reader, folder):
    built.build_multipie(folder, 3)
    (file,) = folder.glob("labels/140/*.mat")
    file.write_bytes(file.read_bytes().replace(b"pts\x00\x07", b"pts\x00\x7f"))  # no such type of number
    found = surveyed(reader, folder)
    assert sorted(found.schemes) == ["300w", "multipie39"]
    assert found.problems[0].file.endswith(file.name) and "not a readable MATLAB file" in found.causes
