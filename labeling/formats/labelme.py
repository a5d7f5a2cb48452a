"""labelme: a JSON file of shapes for each picture."""

import base64
import json
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from labeling.formats.extras import extras_of
from labeling.formats.listing import Listing
from labeling.formats.records import EDGE, FaceRecord, PhotoRecord, Records, stated_size, turned_box
from labeling.formats.shapes import Shape, names_a_face, with_faces
from landmarks.arrays import Array
from landmarks.geometry import bounding_box, box_around
from landmarks.label import State
from landmarks.schemes import Scheme

_VERSION = "5.5.0"  # labelme reads this key, and warns of a file from another major version
_COVERED = ("covered", "occluded")


def label_files(listing: Listing) -> list[str]:
    """The JSON files that begin like LabelMe's."""
    keys = ('"shapes"', '"imageData"')
    return [name for name in listing.files(".json") if any(key in listing.head(name) for key in keys)]


def _box(kind: str, label: str, points: Array) -> Array | None:
    """For the kinds of shape that mark a region. A mask's two points are its box's corners."""
    if kind in ("rectangle", "mask", "cuboid"):
        return bounding_box(points)
    if kind in ("oriented_rectangle", "rotation"):  # four corners; the second name is X-AnyLabeling's
        across, down = points[1] - points[0], points[2] - points[1]
        sides = np.linalg.norm([across, down], axis=1)
        return turned_box(points.mean(0), sides, np.degrees(np.arctan2(across[1], across[0])))
    if kind == "circle" and names_a_face(label):  # its centre, then a point of its rim
        return box_around(points[0], np.full(2, 2 * np.linalg.norm(points[1] - points[0])))
    return None


def _shape(stored: dict[str, Any]) -> Shape:
    kind = stored.get("shape_type") or "polygon"
    points = np.array(stored["points"], float).reshape(-1, 2)
    shape = Shape(str(stored["label"]), group=None if stored.get("group_id") is None else str(stored["group_id"]))
    shape.extras = dict(stored.get("attributes") or {})
    shape.box = _box(kind, shape.label, points)
    if shape.box is None:
        shape.points = points[:1] if kind == "circle" else points
        shape.is_polygon = kind not in ("point", "points", "linestrip", "circle")
        is_covered = any((stored.get("flags") or {}).get(flag) for flag in _COVERED)
        shape.covered = list(range(len(shape.points))) if is_covered else []
    return shape


def read(listing: Listing, name: str) -> Records:
    """The photo of one LabelMe file. The embedded picture is used if the named one is not found."""
    stored = json.loads(listing.path(name).read_bytes())
    photo = listing.photo_beside(name, [], listing.find_picture(stored.get("imagePath") or "", name))
    if not photo.path and stored.get("imageData"):
        photo.path = listing.spill(base64.b64decode(stored["imageData"]))
    photo.size = stated_size(stored.get("imageWidth"), stored.get("imageHeight"))
    yield from with_faces(name, [(photo, list(map(_shape, stored["shapes"])))])


def _shapes(group: int, face: FaceRecord, scheme: Scheme) -> Iterator[dict[str, Any]]:
    def shape(label: str, kind: str, points: Any, **flags: bool) -> dict[str, Any]:
        places = np.reshape(points, (-1, 2)).astype(float).round(4).tolist()
        return {"label": label, "points": places, "group_id": group, "shape_type": kind, "flags": flags}

    extras = {name: value for name, value in extras_of(face).items() if name != "covered"}
    yield shape("face", "rectangle", face.box) | {"attributes": extras}
    for name, point, state in zip(scheme.points, face.label.points + EDGE, face.label.states, strict=True):
        if state != State.HIDDEN:
            yield shape(name, "point", point, covered=bool(state == State.COVERED))


def write(photos: list[PhotoRecord], schemes: Mapping[str, Scheme], folder: Path) -> None:
    """Write a LabelMe file beside each photo, with a group of shapes for each face."""
    for photo in photos:
        faces = enumerate(photo.faces, 1)
        stored: dict[str, Any] = {
            "version": _VERSION,
            "flags": {},
            "shapes": [shape for group, face in faces for shape in _shapes(group, face, schemes[str(face.scheme)])],
            "imagePath": PurePosixPath(photo.name).name,
            "imageData": None,
        } | dict(zip(("imageWidth", "imageHeight"), photo.size or (), strict=False))
        (folder / photo.name).with_suffix(".json").write_text(json.dumps(stored))
