"""CVAT XML 1.1, for images and for video tracks."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain, pairwise, starmap
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from labeling.formats.cvat_frames import Frames
from labeling.formats.extras import EXTRAS, extras_of
from labeling.formats.listing import Listing
from labeling.formats.markup import read_xml, text_elements, write_xml
from labeling.formats.records import (
    EDGE,
    MALFORMED,
    Note,
    PhotoRecord,
    Problem,
    Records,
    corner_box,
    problem,
    stated_size,
    turned_box,
)
from labeling.formats.shapes import Shape, with_faces
from landmarks.arrays import Array
from landmarks.geometry import bounding_box, box_centre, box_sides
from landmarks.label import State
from landmarks.schemes import Scheme
from landmarks.wording import counted

_SIDES = ("xtl", "ytl", "xbr", "ybr")
_SHAPES = ("box", "ellipse", "mask", "points", "polyline", "polygon", "skeleton")
_BOX_LABEL = "face box"
_AUTOMATIC = "CVAT auto-annotation"


def label_files(listing: Listing) -> list[str]:
    """The XML files that begin with CVAT's `annotations` element."""
    return [name for name in listing.files(".xml") if "<annotations" in listing.head(name)]


def _coordinates(element: Element) -> Array:
    points = np.array([pair.split(",") for pair in element.attrib["points"].split(";")], float).reshape(-1, 2)
    return points * np.nan if element.get("outside") == "1" else points


def _box(element: Element) -> Array | None:
    """For the kinds of shape that mark a region. They turn about their centres."""

    def numbers(*names: str) -> Array:
        return np.array([element.attrib[name] for name in names], float)

    degrees = float(element.get("rotation") or 0)
    if element.tag == "box":
        return turned_box(box_centre(numbers(*_SIDES)), box_sides(numbers(*_SIDES)), degrees)
    if element.tag == "ellipse":
        return turned_box(numbers("cx", "cy"), 2 * numbers("rx", "ry"), degrees)
    return corner_box(*numbers("left", "top", "width", "height")) if element.tag == "mask" else None


class _Reader:
    def __init__(self, listing: Listing, name: str) -> None:
        self.listing = listing
        self.name = name
        self.declared: dict[str, list[str]] = defaultdict(list)  # each skeleton's points
        self.subsets: dict[str | None, str] = {}  # by task
        self.frames: dict[tuple[str, int], list[Shape]] = defaultdict(list)  # by subset and number
        self.interpolated: list[tuple[str, int, str | None]] = []  # each such shape's subset, frame and group
        self.size: tuple[int, int] | None = None
        self.task = Frames()

    def take_meta(self, meta: Element) -> None:
        for label in meta.iterfind(".//label[parent]"):
            self.declared[label.findtext("parent", "")].append(label.findtext("name", ""))
        for task in chain(meta.iterfind("task"), meta.iterfind("job")):
            self.subsets[None] = task.findtext("subset", "")
            self.task = Frames.of(task)
        self.subsets |= {task.findtext("id"): task.findtext("subset", "") for task in meta.iterfind(".//tasks/task")}
        if len(sizes := meta.findall(".//original_size")) == 1:
            self.size = stated_size(sizes[0].findtext("width"), sizes[0].findtext("height"))

    def _subset(self, element: Element) -> str:
        subset = element.get("subset") or self.subsets.get(element.get("task_id")) or self.subsets.get(None, "")
        return subset.strip()

    def _shape(self, element: Element, owner: Element, subset: str, children: list[Element]) -> Shape:
        """`owner` is the element's track, or the element itself."""
        shape = Shape(owner.get("label", ""), is_polygon=element.tag == "polygon")
        shape.group = None if owner.get("group_id") == "0" else owner.get("group_id")
        shape.made_by = _AUTOMATIC if owner.get("source") == "auto" else None
        shape.extras = {"split": "" if subset.lower() == "default" else subset}
        shape.extras |= {item.get("name", ""): item.text for item in element.findall("attribute") if item.text}
        shape.box = _box(element)
        if element.tag == "skeleton":
            parts = {child.attrib["label"]: child for child in children}
            shape.names = tuple(dict.fromkeys([*self.declared[shape.label], *parts]))
            places = [_coordinates(parts[name])[0] if name in parts else [np.nan] * 2 for name in shape.names]
            shape.points = np.reshape(places, (-1, 2))
            shape.covered = [
                i for i, name in enumerate(shape.names) if name in parts and parts[name].get("occluded") == "1"
            ]
        elif shape.box is None:
            shape.points = _coordinates(element)
            shape.covered = [0] if shape.is_single and element.get("occluded") == "1" else []
        return shape

    def image(self, image: Element) -> tuple[PhotoRecord, list[Shape]]:
        file = image.attrib["name"]
        subset = self._subset(image)
        shapes = [self._shape(item, item, subset, item.findall("points")) for item in image if item.tag in _SHAPES]
        path = self.listing.find_picture(file, self.name, f"images/{subset}", subset, "images")
        in_subset = path and subset and path.as_posix().endswith(f"/{subset}/{file}")
        size = stated_size(image.get("width"), image.get("height"))
        return PhotoRecord(f"{subset}/{file}" if in_subset else file, path, size=size), shapes

    def take_track(self, track: Element) -> None:
        apart: dict[int, list[Element]] = defaultdict(list)  # some versions give each point a track of its own
        for child in track.findall("track"):
            for point in child.findall("points"):
                point.set("label", child.attrib["label"])
                apart[int(point.attrib["frame"])].append(point)
        for element in track:
            if element.tag in _SHAPES and element.get("outside") != "1":
                frame = int(element.attrib["frame"])
                subset = self._subset(track)
                children = element.findall("points") + apart[frame]
                placed = [item.get("keyframe", "1") == "1" for item in children if item.get("outside") != "1"]
                if all(placed) if placed else element.get("keyframe", "1") == "1":
                    self.frames[subset, frame].append(self._shape(element, track, subset, children))
                elif _box(element) is None:
                    self.interpolated.append((subset, frame, track.get("group_id")))

    def tracked(self) -> Iterator[tuple[PhotoRecord, list[Shape]]]:
        guessed = {place for place in self.interpolated if place[2] not in (None, "0")}
        pictures = self.task.pictures(self.listing, self.name, {frame for _, frame in self.frames})
        for (subset, frame), drawn in sorted(self.frames.items()):
            if not (shapes := [shape for shape in drawn if (subset, frame, shape.group) not in guessed]):
                continue
            wanted = f"frame_{frame:06}"
            path = pictures.get(frame) or self.listing.find_picture(f"{subset}/{wanted}".lstrip("/"), self.name)
            video = "/".join(filter(None, (self.listing.title, re.sub(r"\.\w+$", "", self.name), subset)))
            yield PhotoRecord(self.listing.name_of(path) if path else wanted, path, [], video, self.size), shapes


def read(listing: Listing, name: str) -> Records:
    """The photos of a CVAT file's images and tracks. Shapes that CVAT interpolated are left out."""
    reader = _Reader(listing, name)
    drawn = []
    problems = list[Problem]()
    for element in read_xml(listing.path(name), "meta", "image", "track"):
        try:
            if element.tag == "meta":
                reader.take_meta(element)
            elif element.tag == "track":
                reader.take_track(element)
            else:
                drawn.append(reader.image(element))
        except MALFORMED as error:
            problems.append(problem(f"{name}: {element.get('name') or element.tag}", error))
    yield from problems
    yield from with_faces(name, chain(drawn, reader.tracked()))
    if reader.interpolated:
        yield Note(
            name, f"left out {counted(len(reader.interpolated), 'shape')} that CVAT interpolated between key frames"
        )


def _sketch(scheme: Scheme, points: Array) -> str:
    """The SVG from which CVAT draws a skeleton, on a square of 100, after one of its faces."""
    outline = bounding_box(points)
    places = np.nan_to_num(50 + 90 * (points - box_centre(outline)) / max(box_sides(outline).max(), 1), nan=50)
    edges = [
        f'<line x1="{places[a, 0]:.2f}" y1="{places[a, 1]:.2f}" x2="{places[b, 0]:.2f}" y2="{places[b, 1]:.2f}" '
        f'data-type="edge" data-node-from="{a + 1}" data-node-to="{b + 1}"></line>'
        for line in scheme.lines
        for a, b in pairwise(line)
    ]
    nodes = [
        f'<circle r="0.75" cx="{x:.2f}" cy="{y:.2f}" data-type="element node" data-element-id="{key}" '
        f'data-node-id="{key}" data-label-name="{key}"></circle>'
        for key, (x, y) in enumerate(places, 1)
    ]
    return "".join(edges + nodes)


def _label_definitions(photos: list[PhotoRecord], schemes: Mapping[str, Scheme]) -> list[dict[str, Any]]:
    """What goes under a task's Raw labels. CVAT drops each attribute that is not declared there."""
    attributes = [
        {"name": name, "mutable": False, "input_type": "text", "default_value": "", "values": [""]} for name in EXTRAS
    ]
    labels: list[dict[str, Any]] = [{"name": _BOX_LABEL, "type": "rectangle", "attributes": attributes}]
    for name, scheme in schemes.items():
        shapes = (face.label.points for photo in photos for face in photo.faces if face.scheme == name)
        sketch = _sketch(scheme, min(shapes, key=lambda points: int(np.isnan(points).sum())))
        parts = [{"name": str(key), "type": "points", "attributes": []} for key in range(1, len(scheme) + 1)]
        labels.append({"name": name, "type": "skeleton", "attributes": attributes, "sublabels": parts, "svg": sketch})
    return labels


def _meta(labels: list[dict[str, Any]], size: int) -> Element:
    meta = Element("meta")
    task = text_elements(SubElement(meta, "task"), name="faces", size=str(size), mode="annotation")
    declared = SubElement(task, "labels")
    for label in labels:
        element = text_elements(SubElement(declared, "label"), name=label["name"], type=label["type"])
        attributes = SubElement(element, "attributes")
        for attribute in label["attributes"]:
            texts = {"name": attribute["name"], "mutable": "False", "input_type": "text", "default_value": ""}
            text_elements(SubElement(attributes, "attribute"), **texts, values="")
        if "svg" in label:
            text_elements(element, svg=label["svg"])
        for part in label.get("sublabels", []):
            text_elements(SubElement(declared, "label"), name=part["name"], type="points", parent=label["name"])
    return meta


def _image(key: int, photo: PhotoRecord) -> Element:
    size = dict(zip(("width", "height"), map(str, photo.size or ()), strict=False))
    image = Element("image", {"id": str(key), "name": photo.name} | size)
    for group, face in enumerate(photo.faces, 1):
        corners = dict(zip(_SIDES, map(str, np.asarray(face.box)), strict=True))
        box = SubElement(image, "box", corners, label=_BOX_LABEL, occluded="0", group_id=str(group))
        skeleton = SubElement(image, "skeleton", label=str(face.scheme), group_id=str(group))
        places = np.nan_to_num(face.label.points + EDGE).tolist()
        for index, ((x, y), state) in enumerate(zip(places, face.label.states, strict=True), 1):
            flags = {"outside": str(int(state == State.HIDDEN)), "occluded": str(int(state == State.COVERED))}
            SubElement(skeleton, "points", flags, label=str(index), points=f"{x:.4f},{y:.4f}")
        for name, value in extras_of(face).items():
            if name != "covered":  # which people can change in CVAT, as each point's own flag
                for shape in (box, skeleton):  # Datumaro knows no skeletons, and keeps only the box's
                    SubElement(shape, "attribute", name=name).text = value
    return image


def write(photos: list[PhotoRecord], schemes: Mapping[str, Scheme], folder: Path) -> None:
    """Write annotations.xml, and the label definitions for a task in cvat-labels.json."""
    labels = _label_definitions(photos, schemes)
    (folder / "cvat-labels.json").write_text(json.dumps(labels, indent=1))
    elements = chain([_meta(labels, len(photos))], starmap(_image, enumerate(photos)))
    write_xml(folder / "annotations.xml", "<annotations>\n<version>1.1</version>", elements, "</annotations>")
