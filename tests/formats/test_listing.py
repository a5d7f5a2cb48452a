"""Each file of a folder or a zip is accounted for, and each label finds its own picture."""

import zipfile

import pytest

from tests.formats.saved import (
    BLANK,
    as_csv,
    as_pts,
    scene,
    scenes,
    surveyed,
    text,
    write_video,
)


def test_nothing_vanishes_unlisted(reader, folder):
    for name in ("a.jpg", "b.jfif", "c", "d.dat"):
        (folder / name).write_bytes(BLANK)
    write_video(folder / "e.avi", [scene(0)[0]] * 2).rename(folder / "e.mts")
    for name in ("f.raw", "g.json", "README.txt", ".DS_Store"):
        text(folder / name, "hello")
    found = surveyed(reader, folder)
    assert [photo.name[0] for photo in found.photos + found.videos] == list("abcde")
    assert [problem.file for problem in found.problems] == ["f.raw", "g.json"]


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_damaged_entry_costs_that_entry(reader, tmp_path, compression):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", compression) as archive:
        for name in "abc":
            archive.writestr(f"{name}.jpg", BLANK)
        start = archive.getinfo("b.jpg").header_offset + 35
    data = bytearray((tmp_path / "a.zip").read_bytes())
    data[start : start + 8] = b"\xff" * 8
    (tmp_path / "a.zip").write_bytes(data)
    found = surveyed(reader, tmp_path / "a.zip")
    assert ([photo.name for photo in found.photos], [one.file for one in found.problems]) == (
        ["a.jpg", "c.jpg"],
        ["b.jpg"],
    )


@pytest.mark.parametrize("layout", ["beside", "apart", "table", "table for each"])
def test_a_label_whose_picture_is_missing_takes_no_others(reader, folder, layout):
    for side in "ab":
        pictures = folder / (f"images/{side}" if layout == "apart" else side)
        labels = scenes(pictures, range(3))
        if layout.startswith("table"):
            prefix = f"{side}/" if layout == "table" else ""
            as_csv(folder, {prefix + name: points for name, points in labels.items()}, name=f"{side}.csv")
        else:
            as_pts(folder / f"labels/{side}" if layout == "apart" else pictures, labels)
    (pictures / "p0.jpg").unlink()
    found = surveyed(reader, folder)
    assert len(found.faces) == 5 and [len(photo.faces) for photo in found.photos if not photo.path] == [1]


def test_a_zip_from_macos_keeps_its_accents(reader, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr("Jos##.jpg", BLANK)
    path.write_bytes(path.read_bytes().replace(b"Jos##", "José".encode()))  # with no flag that says UTF-8
    assert [photo.name for photo in surveyed(reader, path).photos] == ["José.jpg"]
