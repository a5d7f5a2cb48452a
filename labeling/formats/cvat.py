"""CVAT XML 1.1, for images and for video tracks."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import starmap
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from labeling.formats.listing import Listing
from labeling.formats.markup import read_xml, stated_size, write_xml
from labeling.formats.records import MALFORMED, FaceRecord, PhotoRecord, Records, problem
from landmarks.arrays import Array

_SIDES = ("xtl", "ytl", "xbr", "ybr")


def label_files(listing: Listing) -> list[str]:
    return [name for name in listing.files(".xml") if "<annotations" in listing.head(name)]


def _coordinates(element: Element) -> Array:
    points = np.array([pair.split(",") for pair in element.attrib["points"].split(";")], float)
    return points * np.nan if element.get("outside") == "1" else points


def _skeleton(children: dict[str, Element], declared: list[str]) -> Array:
    """Points in the order of their labels' numbers, or else of the labels' declaration."""
    labels = list(dict.fromkeys([*declared, *children]))
    if all(label.isdigit() for label in labels):
        labels.sort(key=int)
    return np.array([_coordinates(children[label])[0] if label in children else [np.nan] * 2 for label in labels])


def _faces(image: Element, declared: dict[str, list[str]]) -> list[FaceRecord]:
    boxes = {box.get("group_id"): box for box in image.findall("box") if box.get("group_id")}
    faces = []
    for shape in image:
        if shape.tag == "skeleton":
            points = _skeleton(
                {child.attrib["label"]: child for child in shape.findall("points")}, declared[shape.get("label", "")]
            )
        elif shape.tag == "points":
            points = _coordinates(shape)
        else:
            continue
        faces.append((points, shape, boxes.pop(shape.get("group_id"), None)))
    faces += [(np.zeros((0, 2)), box, box) for box in boxes.values() if box.get("label") == "face box"]
    return [
        FaceRecord(points, None if box is None else np.array([box.attrib[side] for side in _SIDES], float)).with_extras(
            {attribute.get("name", ""): attribute.text for attribute in shape.findall("attribute")}
        )
        for points, shape, box in faces
    ]


def _tracked(track: Element, declared: dict[str, list[str]]) -> Iterator[tuple[int, FaceRecord]]:
    for shape in track.findall("points"):
        yield int(shape.attrib["frame"]), FaceRecord(_coordinates(shape))
    apart: dict[int, dict[str, Element]] = defaultdict(dict)  # some versions give each point a track of its own
    for child in track.findall("track"):
        for point in child.findall("points"):
            apart[int(point.attrib["frame"])][child.attrib["label"]] = point
    for shape in track.findall("skeleton"):
        frame = int(shape.attrib["frame"])
        children = {child.attrib["label"]: child for child in shape.findall("points")} | apart[frame]
        if shape.get("outside") != "1":
            yield frame, FaceRecord(_skeleton(children, declared[track.get("label", "")]))


def read(listing: Listing, name: str) -> Records:
    declared: dict[str, list[str]] = defaultdict(list)
    frames: dict[int, list[FaceRecord]] = defaultdict(list)
    for element in read_xml(listing.path(name), "meta", "image", "track"):
        if element.tag == "meta":
            for label in element.iterfind(".//label[parent]"):
                declared[label.findtext("parent", "")].append(label.findtext("name", ""))
        elif element.tag == "track":
            for frame, face in _tracked(element, declared):
                if face.points is not None:
                    frames[frame].append(face)
        else:
            try:
                file, faces = element.attrib["name"], _faces(element, declared)
                yield PhotoRecord(file, listing.find_picture(file, name), faces, size=stated_size(element))
            except MALFORMED as error:
                yield problem(f"{name}: {element.get('name')}", error)
    for frame, faces in sorted(frames.items()):
        path = listing.find_picture(f"frame_{frame:06}", name)
        yield PhotoRecord(
            listing.name_of(path) if path else f"frame_{frame:06}", path, faces, re.sub(r"\.\w+$", "", name)
        )


def _image(key: int, photo: PhotoRecord) -> Element:
    size = dict(zip(("width", "height"), map(str, photo.size or ()), strict=False))
    image = Element("image", {"id": str(key), "name": photo.name} | size)
    for group, face in enumerate(photo.faces, 1):
        corners = dict(zip(_SIDES, map(str, np.asarray(face.box)), strict=True))
        shape = SubElement(image, "box", corners, label="face box", occluded="0", group_id=str(group))
        if face.points is not None:
            shape = SubElement(image, "skeleton", label=face.scheme or "face", group_id=str(group))
            for index, (x, y) in enumerate(face.points.tolist(), 1):
                outside, place = ("1", "0.0000,0.0000") if math.isnan(x) else ("0", f"{x:.4f},{y:.4f}")
                SubElement(shape, "points", label=str(index), outside=outside, occluded="0", points=place)
        for name, value in face.extras().items():
            SubElement(shape, "attribute", name=name).text = value
    return image


def write(photos: list[PhotoRecord], folder: Path) -> None:
    images = starmap(_image, enumerate(photos))
    write_xml(folder / "annotations.xml", "<annotations>\n<version>1.1</version>", images, "</annotations>")
