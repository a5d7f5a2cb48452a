"""COCO keypoints."""

import json
from array import array
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from labeling.formats.listing import Listing
from labeling.formats.records import MALFORMED, FaceRecord, PhotoRecord, Records, corner_box, problem
from landmarks.errors import CuratorError
from landmarks.geometry import box_sides, present


def label_files(listing: Listing) -> list[str]:
    return [
        name
        for name in listing.files(".json")
        if any(f'"{key}"' in listing.head(name) for key in ("images", "annotations", "keypoints"))
    ]


def _face(annotation: dict[str, Any]) -> FaceRecord:
    values = np.array(annotation.get("keypoints") or [], float)
    if values.size % 3:
        raise CuratorError(f"{values.size} keypoint values are not triples of x, y and visibility")
    triples = values.reshape(-1, 3)
    box = corner_box(*annotation["bbox"]) if annotation.get("bbox") else None
    return FaceRecord(np.where(triples[:, 2:] > 0, triples[:, :2], np.nan), box).with_extras(annotation)


def _packed(item: dict[str, Any]) -> dict[str, Any]:
    """As a list of Python's numbers, a face's keypoints take four times the memory."""
    if "image_id" in item and item.get("keypoints"):
        with suppress(*MALFORMED):  # `_face` meets the same fault, and it then costs one picture alone
            item["keypoints"] = array("d", item["keypoints"])
    return item


def read(listing: Listing, name: str) -> Records:
    stored = json.loads(listing.path(name).read_bytes(), object_hook=_packed)
    annotations = defaultdict(list)
    for annotation in stored["annotations"]:
        annotations[annotation["image_id"]].append(annotation)
    for image in stored["images"]:
        try:
            file, size = image["file_name"], (image["width"], image["height"]) if "width" in image else None
            faces = [_face(annotation) for annotation in annotations.pop(image["id"], [])]
            yield PhotoRecord(file, listing.find_picture(file, name), faces, size=size)
        except MALFORMED as error:
            yield problem(f"{name}: {image.get('file_name')}", error)
    for key in annotations:
        yield problem(name, CuratorError(f"it has annotations for image {key}, which it does not list"))


def write(photos: list[PhotoRecord], folder: Path) -> None:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    categories: dict[str, dict[str, Any]] = {}
    for key, photo in enumerate(photos, 1):
        images.append(
            {"id": key, "file_name": photo.name} | dict(zip(("width", "height"), photo.size or (), strict=False))
        )
        for face in photo.faces:
            points, box = np.zeros((0, 2)) if face.points is None else face.points.astype(float), np.asarray(face.box)
            category = categories.setdefault(
                face.scheme or "face",
                {
                    "id": len(categories) + 1,
                    "name": face.scheme or "face",
                    "keypoints": list(map(str, range(len(points)))),
                    "skeleton": [],
                },
            )
            triples = np.column_stack([np.nan_to_num(points).round(4), 2 * present(points)])
            annotations.append(
                {"id": len(annotations) + 1, "image_id": key, "category_id": category["id"], "iscrowd": 0}
                | {"keypoints": triples.ravel(), "num_keypoints": int(present(points).sum())}
                | {"bbox": [*box[:2], *box_sides(box)], "area": box_sides(box).prod()}
                | face.extras()
            )
    (folder / "labels.json").write_text(
        json.dumps(
            {"images": images, "annotations": annotations, "categories": list(categories.values())},
            default=np.ndarray.tolist,
        )
    )
