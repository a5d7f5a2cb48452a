"""AFLW2000-3D: a `.mat` beside each picture. Its jaw follows the hidden 3D line, so it has a scheme of its own."""

import numpy as np

from labeling.formats.listing import Listing
from labeling.formats.matlab import read_mat
from labeling.formats.records import FaceRecord, Records, stated_label


def label_files(listing: Listing) -> list[str]:
    """The .mat files that have a picture of the same name, or the one that was asked for."""
    pictured = {name.rpartition(".")[0].lower() for name in listing.pictures()}
    return [name for name in listing.files(".mat") if listing.only or name[:-4].lower() in pictured]


def read(listing: Listing, name: str) -> Records:
    """The photo of one AFLW2000 file, with 68 points and the pose in degrees."""
    stored = read_mat(listing, name, ["pt3d_68", "Pose_Para"])
    pitch, yaw, roll = ((np.degrees(stored["Pose_Para"][:3].astype(float)) + 180) % 360 - 180).tolist()
    pose = {"yaw": yaw, "pitch": pitch, "roll": -roll}
    face = FaceRecord(stated_label(stored["pt3d_68"][:2].T), "aflw2000", fields=pose)
    yield listing.photo_beside(name, [face])
