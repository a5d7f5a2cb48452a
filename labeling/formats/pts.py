"""`.pts` files: 300-W, 300-VW, Menpo and MERL-RAV. Coordinates are 1-based."""

import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from labeling.formats.boxes import write_table
from labeling.formats.listing import Listing
from labeling.formats.matlab import read_mat
from labeling.formats.pairing import folded
from labeling.formats.records import FaceRecord, PhotoRecord, Records, stated_label
from labeling.formats.tables import number
from labeling.formats.video import VIDEO_SUFFIXES, FrameReader, frame_record
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.schemes import Scheme
from landmarks.vocabulary import Split

_TEST_SETS = {
    "helen/testset": "common",
    "lfpw/testset": "common",
    "ibug": "challenging",
    "01_indoor": "private",
    "02_outdoor": "private",
}
_PHOTO_SETS = ("afw", "helen", "ibug")  # which store a photo once for each face, as name_1, name_2, ...
_FACE_NUMBER = re.compile(r" ?_\d\d?$")


def label_files(listing: Listing) -> list[str]:
    """The .pts files."""
    return listing.files(".pts")


def parse(text: str) -> Array:
    """MERL-RAV's covered points stay negative here; `marks` tells them from points beyond a corner."""
    stated = re.search(r"n_points\s*:\s*(\d+)", text, re.IGNORECASE)
    body = text.rpartition("{")[2].partition("}")[0]
    lines = (line.partition("#")[0].replace(";", " ").split() for line in body.splitlines() if ":" not in line)
    rows = [row[0].split(",") if len(row) == 1 else [cell.rstrip(",") for cell in row] for row in lines if row]
    if not rows or any(len(row) != 2 for row in rows):
        raise CuratorError("each line between the braces must hold one x and one y" if rows else "it holds no points")
    if stated and int(stated[1]) != len(rows):
        raise CuratorError(f"its header says {stated[1]} points, but it holds {len(rows)}")
    points = np.array([[number(x), number(y)] for x, y in rows])
    points[(points == -1).all(1)] = np.nan
    return np.asarray(points - 1)


def _official_boxes(listing: Listing, name: str) -> dict[str, Array]:
    listing.used.add(name)
    entries = read_mat(listing, name, ["bounding_boxes"])["bounding_boxes"]
    return {folded(entry["imgName"]): np.array(entry["bb_detector"], float) - 1 for entry in np.atleast_1d(entries)}


def _frame_reader(listing: Listing) -> FrameReader:
    return listing.held_open.enter_context(closing(FrameReader()))


def _box_files(listing: Listing) -> dict[str, str]:
    return {Path(name).stem.lower(): name for name in listing.names if "bounding_boxes_" in name.lower()}


def _videos(listing: Listing) -> dict[PurePosixPath, str]:
    return {PurePosixPath(name).parent: name for name in listing.names if name.lower().endswith(VIDEO_SUFFIXES)}


def _label_stems(listing: Listing) -> set[str]:
    return {PurePosixPath(name).stem for name in listing.names if name.lower().endswith(".pts")}


def _frame(listing: Listing, label: PurePosixPath, face: FaceRecord) -> PhotoRecord:
    """300-VW keeps `annot/000006.pts` beside a video, or beside a folder of its frames."""
    clip = label.parent.parent
    video = listing.once(_videos).get(clip)
    try:
        photo = listing.photo_beside(str(label), [face])
    except CuratorError:  # other clips' frames have the same numbers
        photo = PhotoRecord(str(label), None, [face])
    if video:
        listing.used.add(video)
        if not (photo.path and photo.path.is_relative_to(listing.root / clip)):
            index = int(label.stem) - 1
            frame = listing.once(_frame_reader).frame(listing.root / video, index)
            return replace(frame_record(listing, video, frame), faces=[face])
    return replace(photo, subject=str(clip) if clip.name else listing.title)


def read(listing: Listing, name: str) -> Records:
    """The photo or video frame of one .pts file, with 300-W's test subset and official box where known."""
    label = PurePosixPath(name)
    face = FaceRecord(stated_label(parse(listing.text(name))), origin=1)
    face.scheme = "menpo39" if len(face.label) == 39 else None
    # The user may point at a folder inside 300-W's layout, so the root's own name and its parent's count too.
    folders = [part.lower() for part in (*listing.root.parts[-2:], *label.parent.parts)]
    face.subset = _TEST_SETS.get("/".join(folders[-2:])) or _TEST_SETS.get(folders[-1], "")
    face.split = Split.TEST if face.subset else None
    if label.parent.name.lower() == "annot":
        yield _frame(listing, label, face)
        return
    photo = listing.photo_beside(name, [face])
    shared = _FACE_NUMBER.sub("", label.stem)
    if not photo.path and shared not in listing.once(_label_stems):  # MERL-RAV numbers the faces of one picture
        photo = listing.photo_beside(name, [face], listing.find_picture(shared, name))
    for key in ("_".join(folders[-2:]), folders[-1]):
        if photo.path and (boxes := listing.once(_box_files).get(f"bounding_boxes_{key}")):
            face.label = replace(face.label, box=listing.once(_official_boxes, boxes).get(folded(photo.path.name)))
            face.box_is_ours = True
    if set(folders[-2:]) & set(_PHOTO_SETS):
        photo.subject = str(label.parent / shared)
    yield photo


def _stored(points: Array) -> Array:
    stored = points.astype(float) + 1
    stored[(stored == -1).all(1)] -= 1e-4  # or it would read as missing
    return np.asarray(np.nan_to_num(stored, nan=-1))


def write(photos: list[PhotoRecord], schemes: Mapping[str, Scheme], folder: Path) -> None:
    """Covered points are listed in the table, since most readers would take MERL-RAV's negative places as they are."""
    for photo in photos:
        points = photo.faces[0].label.points
        lines = "".join(f"{x:.4f} {y:.4f}\n" for x, y in _stored(points))
        (folder / photo.name).with_suffix(".pts").write_text(f"version: 1\nn_points: {len(points)}\n{{\n{lines}}}\n")
    write_table([(photo.name, photo.faces[0], {}) for photo in photos], folder)
