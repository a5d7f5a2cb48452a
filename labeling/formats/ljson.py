"""menpo's `.ljson`, versions 1 to 3, whose points are [y, x]."""

import json

import numpy as np

from labeling.formats.listing import Listing
from labeling.formats.records import FaceRecord, Note, Records, stated_label
from landmarks.geometry import bounding_box, box_around, box_centre, box_ios, box_sides

_SAME_FACE = 0.8  # intersection over the smaller outline


def label_files(listing: Listing) -> list[str]:
    """The .ljson files."""
    return listing.files(".ljson")


def read(listing: Listing, name: str) -> Records:
    """The photo of one LJSON file. Of the groups that label the same face, the one with most points is kept."""
    stored = json.loads(listing.path(name).read_bytes())
    if isinstance(stored.get("groups"), list):  # version 1, whose groups are the parts of one face
        groups = {"": [landmark["point"] for part in stored["groups"] for landmark in part["landmarks"]]}
    else:
        groups = {key: group["landmarks"]["points"] for key, group in stored.get("groups", {"": stored}).items()}
    faces: list[FaceRecord] = []
    outlines = np.zeros((0, 4))
    for key, points in sorted(groups.items(), key=lambda group: -len(group[1])):
        face = FaceRecord(stated_label(np.array(points, float)[:, 1::-1] if points else ()))
        if face.points is not None:
            outline = bounding_box(face.points)
            outline = box_around(box_centre(outline), box_sides(outline) + 1)
            if (box_ios(outlines, outline) > _SAME_FACE).any():
                yield Note(name, f"left out the group '{key}', which labels the same face again")
            else:
                faces.append(face)
                outlines = np.vstack([outlines, outline])
    yield listing.photo_beside(name, faces)
