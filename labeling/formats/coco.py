"""COCO keypoints, and the faces of COCO-WholeBody."""

import json
from array import array
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from labeling.formats.extras import extras_of, with_extras
from labeling.formats.label_studio import photo_at
from labeling.formats.listing import Listing
from labeling.formats.records import (
    MALFORMED,
    FaceRecord,
    PhotoRecord,
    Problem,
    Records,
    corner_box,
    flagged_label,
    problem,
    share_inside,
    stated_size,
)
from labeling.formats.shapes import names_a_face, skipped
from labeling.formats.splits import subset_of
from landmarks.errors import CuratorError
from landmarks.geometry import box_sides
from landmarks.schemes import Scheme

_POINT_KEYS = ("face_kpts", "keypoints")  # where there are both, the second are the body's
_NOT_KEYPOINTS = ("captions_", "instances_", "panoptic_", "stuff_", "image_info_")  # COCO's other tasks


def label_files(listing: Listing) -> list[str]:
    """The JSON files that begin like COCO's. Those of other COCO tasks count only if there is no other."""
    keys = ('"images"', '"annotations"', '"keypoints"')
    names = [name for name in listing.files(".json") if any(key in listing.head(name) for key in keys)]
    names = [name for name in names if PurePosixPath(name).name != "notes.json"]  # of Label Studio's YOLO export
    return [name for name in names if not PurePosixPath(name).name.startswith(_NOT_KEYPOINTS)] or names


def _packed(item: dict[str, Any]) -> dict[str, Any]:
    """As a list of Python's numbers, a face's keypoints take four times the memory."""
    for key in _POINT_KEYS:
        if "image_id" in item and item.get(key):
            with suppress(*MALFORMED):  # `_Reader.face` meets the same fault, and it then costs one picture alone
                item[key] = array("d", item[key])
    return item


def _extras(annotation: dict[str, Any]) -> dict[str, Any]:
    attributes = annotation.get("attributes")
    return annotation | attributes if isinstance(attributes, dict) else annotation


@dataclass
class _Reader:
    annotations: list[dict[str, Any]]
    categories: dict[str, dict[str, Any]]

    def __post_init__(self) -> None:
        # Many files give every point a 1. It means "covered" only beside a 2.
        self._covered_at_one = any(2 in _values(annotation)[2::3] for annotation in self.annotations)
        with_points = {self._kind(annotation) for annotation in self.annotations if _values(annotation)}
        kinds = set(map(self._kind, self.annotations))
        self._pointed = set(filter(names_a_face, with_points)) or with_points
        are_faces = (kinds if len(kinds) == 1 else self._pointed) - {"person"}  # whose box is the whole body's
        self._boxed = are_faces | set(filter(names_a_face, kinds))
        self.left_out: Counter[str] = Counter()

    def _category(self, annotation: dict[str, Any]) -> dict[str, Any]:
        return self.categories.get(str(annotation.get("category_id")), {})

    def _kind(self, annotation: dict[str, Any]) -> str:
        return str(self._category(annotation).get("name", ""))

    def face(self, annotation: dict[str, Any]) -> FaceRecord | None:
        kind = self._kind(annotation)
        whole_body = "face_kpts" in annotation
        values = np.array(_values(annotation), float)
        if values.size % 3:
            raise CuratorError(f"{values.size} keypoint values are not triples of x, y and visibility")
        triples = values.reshape(-1, 3)
        box = annotation.get("face_box" if whole_body else "bbox")
        corners = corner_box(*np.array(box[:4], float)) if box else None
        face = FaceRecord(flagged_label(triples[:, :2], triples[:, 2], self._covered_at_one, corners))
        names = tuple(map(str, self._category(annotation).get("keypoints") or ()))
        face.names = names if len(names) == len(triples) and not whole_body else ()
        face.kind = kind
        with_extras(face, _extras(annotation))
        if annotation.get("iscrowd") and annotation["iscrowd"] != "0":
            self.left_out["crowd"] += 1
        elif whole_body and (face.points is None or not annotation.get("face_valid", True)):
            self.left_out["person with no face"] += 1
        elif face.exported or kind in (self._boxed if face.points is None else self._pointed):
            return face
        else:
            self.left_out[kind] += 1
        return None


def _values(annotation: dict[str, Any]) -> Any:
    return next((annotation[key] for key in _POINT_KEYS if key in annotation), None) or ()


def _has_unread_points(annotation: dict[str, Any]) -> bool:
    return any(_values(annotation)) or any("landmark" in key and value for key, value in annotation.items())


def _in_their_boxes(faces: list[FaceRecord]) -> list[FaceRecord]:
    """Label Studio writes a face's rectangle and its points as two annotations."""
    boxes = [face for face in faces if face.points is None and face.box is not None]
    labelled = [face for face in faces if face.points is not None]
    for face in labelled:
        shares = [share_inside(face.label.points, np.asarray(one.box)) for one in boxes]
        if max(shares, default=0) > 0.5:
            face.label = face.label.with_box_of(boxes.pop(int(np.argmax(shares))).label)
    return labelled + boxes


def read(listing: Listing, name: str) -> Records:
    """A photo for each image of a COCO file, with a face for each annotation of one, and any problems."""
    stored = json.loads(listing.path(name).read_bytes(), object_hook=_packed)
    if not isinstance(stored, dict):
        raise CuratorError("it is a list of results, which names no pictures; put it under a COCO file's annotations")
    # Scripts write an id as a number in one place and as text in another.
    reader = _Reader(stored["annotations"], {str(one["id"]): one for one in stored.get("categories") or []})
    owners = Counter(key for key, _ in {(str(one.get("id")), str(one.get("file_name"))) for one in stored["images"]})
    annotations = defaultdict(list)
    for annotation in reader.annotations:
        annotations[str(annotation["image_id"])].append(annotation)
    subset = PurePosixPath(name).stem.rpartition("_")[2]
    folders = (f"../images/{subset}", f"../{subset}", "../images") if _in_annotations(listing, name) else ()
    is_label_studios = "Label Studio" in str(stored.get("info"))
    found = 0
    has_points = False
    for image in stored["images"]:
        try:
            file = image["file_name"]
            key = str(image["id"])
            own = annotations.pop(key, [])
            if owners[key] > 1:
                raise CuratorError(f"another picture has its id, {key}, so their labels cannot be told apart")
            faces = list(filter(None, map(reader.face, own)))
            found += len(faces)
            has_points |= any(face.points is not None for face in faces)
            size = stated_size(image.get("width"), image.get("height"))
            photo = PhotoRecord(file, listing.find_picture(file, name, *folders))
            if not photo.path and is_label_studios:
                photo = photo_at(listing, name, file)
            yield replace(photo, faces=_in_their_boxes(faces) if is_label_studios else faces, size=size)
        except MALFORMED as error:
            yield problem(f"{name}: {image.get('file_name')}", error)
    for key in annotations:
        yield problem(name, CuratorError(f"it has annotations for image {key}, which it does not list"))
    if found and not has_points and any(map(_has_unread_points, reader.annotations)):
        yield Problem(name, "only its boxes came in; a point is read from `keypoints`, with a visibility above 0")
    yield from skipped(name, reader.left_out, found)


def _in_annotations(listing: Listing, name: str) -> bool:
    return (listing.root / name).parent.name.lower() == "annotations"


def _category(key: int, scheme: Scheme) -> dict[str, Any]:
    skeleton = [[first + 1, second + 1] for line in scheme.lines for first, second in pairwise(line)]
    return {"id": key, "name": scheme.name, "supercategory": "face", "keypoints": scheme.points, "skeleton": skeleton}


def _annotation(face: FaceRecord) -> dict[str, Any]:
    box = np.asarray(face.box)
    visibility = face.label.states
    places = np.nan_to_num(face.label.points.astype(float)).round(4).tolist()
    return {
        "iscrowd": 0,
        "keypoints": [
            value for place, flag in zip(places, visibility.tolist(), strict=True) for value in (*place, flag)
        ],
        "num_keypoints": int((visibility > 0).sum()),
        "bbox": [*box[:2], *box_sides(box)],
        "area": box_sides(box).prod(),
        "segmentation": [],
        "attributes": extras_of(face),
    }


def write(photos: list[PhotoRecord], schemes: Mapping[str, Scheme], folder: Path) -> None:
    """Write annotations/person_keypoints_SUBSET.json, with a category for each scheme."""
    keys = {name: key for key, name in enumerate(schemes, 1)}
    images = []
    annotations = list[dict[str, Any]]()
    for key, photo in enumerate(photos, 1):
        size = dict(zip(("width", "height"), photo.size or (), strict=False))
        images.append({"id": key, "file_name": photo.name} | size)
        for face in photo.faces:
            own = {"id": len(annotations) + 1, "image_id": key, "category_id": keys[str(face.scheme)]}
            annotations.append(own | _annotation(face))
    stored = {
        "info": {"description": "Exported by Landmark Curator"},
        "licenses": [],
        "categories": [_category(key, schemes[name]) for name, key in keys.items()],
        "images": images,
        "annotations": annotations,
    }
    (folder / "annotations").mkdir()
    (folder / f"annotations/person_keypoints_{subset_of(photos)}.json").write_text(json.dumps(stored))
