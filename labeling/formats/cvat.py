"""CVAT XML 1.1, for images and for video tracks."""

import re
from collections import defaultdict
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from labeling.formats.listing import Listing
from labeling.formats.markup import read_xml, stated_size, write_xml
from labeling.formats.records import MALFORMED, FaceRecord, PhotoRecord, Records, problem
from landmarks.arrays import Array
from landmarks.geometry import present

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


def _tracked(root: Element, declared: dict[str, list[str]]) -> dict[int, list[FaceRecord]]:
    frames: dict[int, list[FaceRecord]] = defaultdict(list)
    for track in root.findall("track"):
        for shape in track.findall("points"):
            frames[int(shape.attrib["frame"])].append(FaceRecord(_coordinates(shape)))
        for shape in track.findall("skeleton"):
            children = {child.attrib["label"]: child for child in shape.findall("points")}
            for child in track.findall("track"):
                if (point := child.find(f"points[@frame='{int(shape.attrib['frame'])}']")) is not None:
                    children[child.attrib["label"]] = point
            if shape.get("outside") != "1":
                frames[int(shape.attrib["frame"])].append(
                    FaceRecord(_skeleton(children, declared[track.get("label", "")]))
                )
    return {
        frame: kept for frame, faces in frames.items() if (kept := [face for face in faces if face.points is not None])
    }


def read(listing: Listing, name: str) -> Records:
    root = read_xml(listing.path(name))
    declared: dict[str, list[str]] = defaultdict(list)
    for label in root.iterfind("meta//label[parent]"):
        declared[label.findtext("parent", "")].append(label.findtext("name", ""))
    for image in root.findall("image"):
        try:
            file = image.attrib["name"]
            yield PhotoRecord(file, listing.find_picture(file, name), _faces(image, declared), size=stated_size(image))
        except MALFORMED as error:
            yield problem(f"{name}: {image.get('name')}", error)
    for frame, faces in sorted(_tracked(root, declared).items()):
        path = listing.find_picture(f"frame_{frame:06}", name)
        yield PhotoRecord(
            listing.name_of(path) if path else f"frame_{frame:06}", path, faces, re.sub(r"\.\w+$", "", name)
        )


def write(photos: list[PhotoRecord], folder: Path) -> None:
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    for key, photo in enumerate(photos):
        size = dict(zip(("width", "height"), map(str, photo.size or ()), strict=False))
        image = SubElement(root, "image", {"id": str(key), "name": photo.name} | size)
        for group, face in enumerate(photo.faces, 1):
            corners = dict(zip(_SIDES, map(str, np.asarray(face.box)), strict=True))
            shape = SubElement(image, "box", corners, label="face box", occluded="0", group_id=str(group))
            if face.points is not None:
                shape = SubElement(image, "skeleton", label=face.scheme or "face", group_id=str(group))
                for index, ((x, y), there) in enumerate(
                    zip(np.nan_to_num(face.points), present(face.points), strict=True), 1
                ):
                    SubElement(
                        shape,
                        "points",
                        label=str(index),
                        outside=str(int(not there)),
                        occluded="0",
                        points=f"{x:.4f},{y:.4f}",
                    )
            for name, value in face.extras().items():
                SubElement(shape, "attribute", name=name).text = value
    write_xml(root, folder / "annotations.xml")
