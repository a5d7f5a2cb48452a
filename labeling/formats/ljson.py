"""menpo's `.ljson`, whose points are [y, x]."""

import json
from pathlib import PurePosixPath

import numpy as np

from labeling.formats.listing import Listing
from labeling.formats.records import FaceRecord, PhotoRecord, Records


def label_files(listing: Listing) -> list[str]:
    return listing.files(".ljson")


def read(listing: Listing, name: str) -> Records:
    stored = json.loads(listing.path(name).read_bytes())
    groups = stored["groups"].values() if "groups" in stored else [stored]
    # Further groups annotate the same face in less detail.
    points = max((group["landmarks"]["points"] for group in groups), key=len)
    path = listing.find_picture(PurePosixPath(name).stem, name)
    yield PhotoRecord(listing.name_of(path) if path else name, path, [FaceRecord(np.array(points, float)[:, 1::-1])])
