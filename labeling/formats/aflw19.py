"""AFLW-19's `AFLWinfo_release.mat`."""

import numpy as np

from labeling.formats.listing import Listing
from labeling.formats.matlab import read_mat
from labeling.formats.records import FaceRecord, PhotoRecord, Records, stated_label
from landmarks.vocabulary import Split

_TRAINING_FACES = 20_000


def label_files(listing: Listing) -> list[str]:
    """The .mat files with "aflwinfo" in their name."""
    return [name for name in listing.files(".mat") if "aflwinfo" in name.lower()]


def read(listing: Listing, name: str) -> Records:
    """A record for each face of an AFLW-19 file, with its 19 points, its box and the published split."""
    stored = read_mat(listing, name, ["nameList", "data", "mask_new", "bbox", "ra"])
    points = np.reshape(stored["data"], (-1, 2, 19)).transpose(0, 2, 1).astype(float)
    points[np.reshape(stored["mask_new"], (-1, 19)) == 0] = np.nan
    boxes = np.reshape(stored["bbox"], (-1, 4))[:, [0, 2, 1, 3]]
    training = set(np.ravel(stored["ra"])[:_TRAINING_FACES].astype(int) - 1)
    for index, file in enumerate(map(str, np.atleast_1d(stored["nameList"]))):
        split = Split.TRAIN if index in training else Split.TEST
        face = FaceRecord(stated_label(points[index], boxes[index]), "aflw19", split=split)
        yield PhotoRecord(file, listing.find_picture(file, name), [face])
