"""Label Studio's JSON and JSON-MIN exports, whose places are in % of the picture's sides."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlsplit
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from labeling.formats.extras import extras_of
from labeling.formats.listing import Listing
from labeling.formats.records import EDGE, MALFORMED, FaceRecord, Note, PhotoRecord, Records, problem, turned_box
from labeling.formats.shapes import Shape, with_faces
from labeling.formats.tables import names_picture
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import box_sides
from landmarks.images import picture_size
from landmarks.schemes import Scheme
from landmarks.wording import counted

_UPLOAD_PREFIX = re.compile(r"(?<![^/])[0-9a-f]{8}-(?=[^/]+$)")  # which Label Studio puts before an upload's name
_LABEL_KEYS = ("keypointlabels", "rectanglelabels", "ellipselabels", "polygonlabels")
_SIGNS = (*(f'"{key}"' for key in _LABEL_KEYS), '"from_name"', '"file_upload"')


def label_files(listing: Listing) -> list[str]:
    """The JSON files that begin like an export of Label Studio."""
    return [name for name in listing.files(".json") if any(sign in listing.head(name) for sign in _SIGNS)]


def _file_at(address: str) -> str:
    parts = urlsplit(address)
    return parse_qs(parts.query).get("d", [unquote(parts.path)])[0].lstrip("/")


def photo_at(listing: Listing, name: str, address: str) -> PhotoRecord:
    """For the address of a local file or an upload, which Label Studio writes into its COCO exports too."""
    file = _file_at(address)
    uploaded = _UPLOAD_PREFIX.sub("", file)
    spellings = (file, uploaded, uploaded.replace("_", " "))  # an upload's spaces become underscores
    path = next(filter(None, (listing.find_picture(one, name) for one in spellings)), None)
    return PhotoRecord(listing.name_of(path) if path else file, path)


def _photo(listing: Listing, name: str, data: dict[str, Any]) -> PhotoRecord:
    for value in (data.get("image"), *data.values()):
        if isinstance(value, str) and names_picture(_file_at(value)):
            return photo_at(listing, name, value)
    raise CuratorError("its data names no picture")


def _by_people(task: dict[str, Any]) -> list[dict[str, Any]]:
    """The annotations that were not skipped, with the one that counts at the end: the ground truth, or the latest."""
    done = [one for one in task.get("annotations") or task.get("completions") or [] if not one.get("was_cancelled")]
    return sorted(done, key=lambda one: (bool(one.get("ground_truth")), str(one.get("updated_at") or "")))


def _regions(task: dict[str, Any]) -> tuple[list[dict[str, Any]], str | None]:
    """A task's regions, and the model that made them if no person did."""
    if "data" not in task:  # JSON-MIN
        lists = [value for value in task.values() if isinstance(value, list)]
        return [{"value": value} for values in lists for value in values if isinstance(value, dict)], None
    if done := _by_people(task):
        return done[-1]["result"], None
    predictions = [one for one in task.get("predictions") or [] if isinstance(one, dict)]
    if predictions:
        return predictions[-1]["result"], str(predictions[-1].get("model_version") or "Label Studio prediction")
    return [], None


def _box(value: dict[str, Any], scale: Array) -> Array | None:
    """A rectangle turns clockwise about its first corner, and an ellipse about its centre."""
    degrees = float(value.get("rotation") or 0)
    if "radiusX" in value:
        sides = 2 * np.array([value["radiusX"], value["radiusY"]], float) * scale
        return turned_box(np.array([value["x"], value["y"]], float) * scale, sides, degrees)
    if "height" in value:
        sides = np.array([value["width"], value["height"]], float) * scale
        to_centre = complex(*sides) / 2 * np.exp(1j * np.radians(degrees))
        corner = np.array([value["x"], value["y"]], float) * scale
        return turned_box(corner + np.array([to_centre.real, to_centre.imag]), sides, degrees)
    return None


def _shapes(task: dict[str, Any], size: tuple[int, int]) -> Iterator[Shape]:
    regions, made_by = _regions(task)
    scale = np.array(size) / 100
    parents = {region.get("parentID") for region in regions}
    apart = {region.get("id"): region["value"]["labels"] for region in regions if "labels" in region.get("value", {})}
    for region in regions:
        value = region.get("value", {})
        if not ("x" in value or "points" in value) or "labels" in value:
            continue
        labels = next(filter(None, map(value.get, _LABEL_KEYS)), None) or apart.get(region.get("id")) or ["face"]
        shape = Shape(str(labels[0]), box=_box(value, scale), made_by=made_by, extras=dict(task.get("data", task)))
        if shape.box is not None:
            shape.group = region.get("id") if region.get("id") in parents else None
            with suppress(*MALFORMED):  # other people's notes are not JSON
                shape.extras |= json.loads(region["meta"]["text"][0])
        else:
            shape.is_polygon = "points" in value
            places = value["points"] if shape.is_polygon else [value["x"], value["y"]]
            shape.points = np.array(places, float).reshape(-1, 2) * scale
            shape.group = region.get("parentID") or None
        yield shape


def _earlier_rows(tasks: dict[int, Any]) -> set[int]:
    """JSON-MIN repeats a task for each of its annotations, and only the latest counts."""
    rows = [
        number for number, task in tasks.items() if isinstance(task, dict) and {"id", "annotation_id"} <= task.keys()
    ]
    rows.sort(key=lambda number: str(tasks[number].get("updated_at") or ""))
    return set(rows) - set({str(tasks[number]["id"]): number for number in rows}.values())


def read(listing: Listing, name: str) -> Records:
    """A photo for each task. Of several annotations, the ground truth or else the latest is taken."""
    stored = json.loads(listing.path(name).read_bytes())
    tasks = dict(enumerate(stored if isinstance(stored, list) else [stored], 1))
    earlier = _earlier_rows(tasks)
    drawn = []
    repeated = len({str(tasks[number]["id"]) for number in earlier})
    for number in sorted(tasks.keys() - earlier):
        task = tasks[number]
        try:
            photo = _photo(listing, name, task.get("data", task))
            drawn.append((photo, list(_shapes(task, picture_size(photo.path))) if photo.path else []))
            repeated += "data" in task and len(_by_people(task)) > 1
        except MALFORMED as error:
            yield problem(f"{name}, task {number}", error)
    yield from with_faces(name, drawn)
    if repeated:
        some = counted(repeated, "task has", "tasks have")
        yield Note(name, f"{some} several annotations; the ground truth or else the latest was taken")


def _written(key: str, face: FaceRecord, scheme: Scheme, size: tuple[int, int]) -> Iterator[dict[str, Any]]:
    def region(kind: str, label: str, **value: float) -> dict[str, Any]:
        frame = {"original_width": size[0], "original_height": size[1], "image_rotation": 0}
        control = {"type": kind, "from_name": kind, "to_name": "image"}
        return (
            control
            | frame
            | {"value": {name: round(float(number), 7) for name, number in value.items()} | {kind: [label]}}
        )

    scale = 100 / np.array(size)
    box = np.asarray(face.box)
    x, y = box[:2] * scale
    width, height = box_sides(box) * scale
    notes = {"id": key, "meta": {"text": [json.dumps(extras_of(face))]}}
    yield notes | region("rectanglelabels", "face", x=x, y=y, width=width, height=height, rotation=0)
    for index, (x, y) in enumerate((face.label.points + EDGE) * scale):
        if not np.isnan(x):
            yield {"id": f"{key}-{index}", "parentID": key} | region(
                "keypointlabels", scheme.points[index], x=x, y=y, width=0.5
            )


def _interface(schemes: Mapping[str, Scheme]) -> str:
    view = Element("View")
    SubElement(view, "Image", name="image", value="$image", zoom="true")
    SubElement(SubElement(view, "RectangleLabels", name="rectanglelabels", toName="image"), "Label", value="face")
    points = SubElement(view, "KeyPointLabels", name="keypointlabels", toName="image")
    for index, name in enumerate(dict.fromkeys(name for scheme in schemes.values() for name in scheme.points)):
        SubElement(points, "Label", value=name, model_index=str(index))  # the order of its COCO and YOLO exports
    indent(view)
    return tostring(view, "unicode")


def write(photos: list[PhotoRecord], schemes: Mapping[str, Scheme], folder: Path) -> None:
    """Write tasks.json, and the labelling interface in interface.xml."""
    tasks = []
    for photo in photos:
        size = photo.size or picture_size(folder / "images" / photo.name)
        faces = enumerate(photo.faces, 1)
        regions = [one for key, face in faces for one in _written(f"face{key}", face, schemes[str(face.scheme)], size)]
        address = f"/data/local-files/?d={quote(f'images/{photo.name}')}"
        tasks.append({"data": {"image": address}, "annotations": [{"result": regions}]})
    (folder / "tasks.json").write_text(json.dumps(tasks))
    (folder / "interface.xml").write_text(_interface(schemes), "utf-8")
