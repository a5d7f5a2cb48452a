"""YOLO pose: a text file for each picture, with a class, a box and points in fractions of its sides on each line."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

import numpy as np
import yaml

from labeling.formats.boxes import write_table
from labeling.formats.extras import OFF_PICTURE, places_of
from labeling.formats.listing import Listing
from labeling.formats.readings import LARGEST_FRACTION
from labeling.formats.records import (
    EDGE,
    MALFORMED,
    FaceRecord,
    PhotoRecord,
    Records,
    flagged_label,
    problem,
    share_inside,
)
from labeling.formats.shapes import names_a_face, skipped
from labeling.formats.splits import folder_of_split
from labeling.formats.yolo_yaml import Description, description_of
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import box_around, box_centre, box_sides
from landmarks.images import picture_size
from landmarks.schemes import Scheme

_LINE = re.compile(r"\s*\d+(?:[.,]0+)?(?:[ \t]+-?[\d.,]+(?:[eE][-+]?\d+)?){4,}[ \t]*(?:[\r\n]|$)")
_BOX_SLACK = 1.1
# The numbers of each point, and those after the last point, the likeliest first where several fit a line.
_LAYOUTS = ((2, 2), (2, 0), (3, 0), (2, 1), (3, 1), (3, 2))
_CLEAR_LEAD = 0.25  # in the share of points inside their box, for a less likely layout to be taken


def label_files(listing: Listing) -> list[str]:
    """The text files with YOLO's lines, and others in their folders that are named after a picture."""
    heads = {name: listing.head(name) for name in listing.files(".txt")}
    names = [name for name, head in heads.items() if _LINE.match(head)]
    folders = set(map(posixpath.dirname, names))
    # An empty file is a picture with no face, and a damaged one is to be listed.
    stems = {PurePosixPath(name).stem for name in listing.pictures()} if names else set()
    return [
        name
        for name, head in heads.items()
        if posixpath.dirname(name) in folders and (_LINE.match(head) or PurePosixPath(name).stem in stems)
    ]


def _picture(listing: Listing, name: str) -> Path | None:
    beside_images = re.sub(r"(^|.*/)labels/", r"\1images/", name, count=1)
    return listing.find_picture(PurePosixPath(name).stem, beside_images)


def _is_ending(box: Array, ending: Array, numbers: int) -> bool:
    """Whether a line's last numbers can be a prediction's confidence, its track's id, or the two."""
    is_confidence = (ending > 0) & (ending <= 1)
    is_id = (ending >= 1) & (ending % 1 == 0)
    if len(ending) < 2:
        return bool((is_confidence | is_id).all())
    is_point = numbers == 2 and share_inside(ending[None], box, _BOX_SLACK)
    return len(ending) == 2 and is_confidence[0] and is_id[1] and not is_point


def _points_in(box: Array, rest: Array, described: Description) -> Array:
    """(L, 2) or (L, 3), from the numbers after a line's box."""
    layouts = [
        rest[: len(rest) - spare].reshape(-1, numbers)
        for numbers, spare in _LAYOUTS
        if described.numbers in (None, numbers)
        and len(rest) >= spare
        and (len(rest) - spare) % numbers == 0
        and _is_ending(box, rest[len(rest) - spare :], numbers)
    ]
    if not layouts:
        each = described.numbers or "2 or 3"
        raise CuratorError(f"{len(rest) + 5} numbers are not a class, a box and points of {each} numbers each")
    if stated := [points for points in layouts if len(points) == described.points]:
        return stated[0]
    if flagged := [points for points in layouts if points[:, 2:].any() and np.isin(points[:, 2:], (0, 1, 2)).all()]:
        return flagged[0]

    def share_in_box(points: Array) -> float:
        return share_inside(points[(points[:, :2] > 0).any(1), :2], box, _BOX_SLACK) if len(points) else 1

    best = max(map(share_in_box, layouts))
    return next(points for points in layouts if share_in_box(points) > best - _CLEAR_LEAD)


def _face(values: Array, size: tuple[int, int], described: Description) -> FaceRecord:
    if len(values) < 5:
        raise CuratorError(f"{len(values)} numbers are not a class and a box")
    box = box_around(values[1:3], values[3:5])
    points = _points_in(box, values[5:], described)
    places = points[:, :2]
    visibility = points[:, 2] if points.shape[1] == 3 else np.where((places == 0).all(1), 0, 2)
    visibility = np.where((places == -1).all(1), 0, visibility)
    scale = np.array(size if values[1:5].max() <= LARGEST_FRACTION else (1, 1))
    label = flagged_label(places * scale - EDGE, visibility, 2 in visibility, box * np.tile(scale, 2))
    face = FaceRecord(label, origin=EDGE)
    if points.size < len(values) - 5 or (visibility % 1 > 0).any():
        face.credit_to("YOLO prediction")
    return face


def _values(line: str) -> Array:
    return np.array(line.replace(",", ".").split(), float)


def _pointed_classes(listing: Listing) -> set[int]:
    """The classes that have points somewhere in the dataset."""
    found = set()
    for name in label_files(listing):
        for line in listing.head(name).splitlines():
            with suppress(*MALFORMED):  # `read` lists it
                if (values := _values(line))[6:].any():
                    found.add(int(values[0]))
    return found


def _is_face(key: int, face: FaceRecord, listing: Listing) -> bool:
    """With no class called face, boxes of a class that never has points are other things, unless no class has any."""
    if called := [key for key, label in listing.once(description_of).classes.items() if names_a_face(label)]:
        return key in called
    return face.points is not None or key in (listing.once(_pointed_classes) or [key])


def read(listing: Listing, name: str) -> Records:
    """The photo of one YOLO file, with its faces in pixels. Objects of other classes are left out."""
    described = listing.once(description_of)
    path = _picture(listing, name)
    yield from described.problems
    described.problems = []  # said once
    if not path:
        yield PhotoRecord(name, None)
        return
    photo = listing.photo_beside(name, [], path)
    size = picture_size(path)
    split = described.split_of(photo.name)
    left_out: Counter[str] = Counter()
    for line, text in enumerate(listing.text(name).splitlines(), 1):
        try:
            if not (values := _values(text)).size:
                continue
            face = _face(values, size, described)
            key = int(values[0])
            if not _is_face(key, face, listing):
                left_out[described.classes.get(key, str(key))] += 1
                continue
            names = described.names.get(key, ())
            face.names = names if len(names) == len(face.label) else ()
            face.kind = str(key)
            face.split = split
            photo.faces.append(face)
        except (ValueError, OverflowError) as error:
            yield problem(f"{name}, line {line}", error)
    photo.split = split
    yield photo
    yield from skipped(name, left_out, 1)


def _line(face: FaceRecord, size: tuple[int, int]) -> tuple[str, dict[str, str]]:
    """The line, and the points that it cannot hold: Ultralytics drops a picture with any place outside it."""
    box = (np.asarray(face.box) / np.tile(size, 2)).clip(0, 1)
    fractions = (face.label.points.astype(float) + EDGE) / size
    outside = ((fractions < 0) | (fractions > 1)).any(1)
    visibility = np.where(outside, 0, face.label.states)
    points = [
        f"{x:.8f} {y:.8f} {flag}" if flag else "0 0 0" for (x, y), flag in zip(fractions, visibility, strict=True)
    ]
    line = " ".join(["0", *(f"{value:.8f}" for value in (*box_centre(box), *box_sides(box))), *points])
    beyond = places_of(np.where(outside[:, None], face.label.points, np.nan))
    return line, {OFF_PICTURE: json.dumps(beyond) if beyond else ""}


def write(photos: list[PhotoRecord], schemes: Mapping[str, Scheme], folder: Path) -> None:
    """Write a label file for each photo, the table of extras, and data.yaml. The faces must share a scheme."""
    if len(schemes) > 1:
        raise CuratorError(
            f"YOLO holds one scheme, but these faces have {', '.join(schemes)}; export each dataset by itself"
        )
    (scheme,) = schemes.values()
    rows = []
    sides = set()
    for photo in photos:
        side = folder_of_split(photo.split)
        picture = f"images/{side}/{photo.name}"
        lines = [_line(face, photo.size or picture_size(folder / picture)) for face in photo.faces]
        label = (folder / "labels" / side / photo.name).with_suffix(".txt")
        label.parent.mkdir(parents=True, exist_ok=True)
        label.write_text("".join(f"{line}\n" for line, _ in lines))
        rows += [(picture, face, cells) for face, (_, cells) in zip(photo.faces, lines, strict=True)]
        sides.add(side)
    write_table(rows, folder, OFF_PICTURE)
    # Ultralytics needs both keys, and validates on the test pictures where `val` is empty.
    stand_in = next(side for side in ("val", "train", "test") if side in sides)
    described: dict[str, object] = {"train": None, "val": f"images/{stand_in}"}
    described |= {side: f"images/{side}" for side in sorted(sides)}
    described |= {"names": {0: "face"}, "kpt_shape": [len(scheme), 3], "kpt_names": {0: scheme.points}}
    if scheme.mirror is not None:
        described["flip_idx"] = scheme.mirror.tolist()
    (folder / "data.yaml").write_text(yaml.safe_dump(described, default_flow_style=None, sort_keys=False), "utf-8")
