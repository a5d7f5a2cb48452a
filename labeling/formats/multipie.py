"""Multi-PIE. One label holds for all 20 lights of its shot, which gives people's labels for dark faces."""

import re
from collections import defaultdict

import numpy as np

from labeling.formats.listing import Listing
from labeling.formats.matlab import read_mat
from labeling.formats.records import FaceRecord, PhotoRecord, Records, stated_label
from landmarks.errors import CuratorError

_NAME = re.compile(r"(?:^|/)((\d{3})_(\d\d)_(\d\d)_(\d{3}))_(\d\d)(?:_lm)?\.\w+$", re.IGNORECASE)
_SCHEMES = {68: "300w", 66: "multipie66", 39: "multipie39"}
CAMERA_YAW = dict(
    zip(
        ["110", "120", "090", "080", "130", "140", "051", "050", "041", "190", "200", "010", "240"],
        range(90, -91, -15),
        strict=True,
    )
)


def label_files(listing: Listing) -> list[str]:
    """The files whose names end in _lm.mat."""
    return listing.files("_lm.mat")


def _shots(listing: Listing) -> dict[str, list[re.Match[str]]]:
    shots = defaultdict(list)
    for name in listing.names:
        if found := _NAME.search(name):
            shots[found[1]].append(found)
    return shots


def read(listing: Listing, name: str) -> Records:
    """A record for the labelled picture. A shot's first label also serves its unlabelled lightings."""
    if not (own := _NAME.search(name)):
        raise CuratorError("its name is not subject_session_recording_camera_light_lm.mat")
    points = np.asarray(read_mat(listing, name, ["pts"])["pts"], float).reshape(-1, 2) - 1
    if len(points) not in _SCHEMES:
        raise CuratorError(f"{len(points)} points, where Multi-PIE has 68, 66 or 39")
    shot, subject, session, recording, camera, light = own.groups()
    files = listing.once(_shots)[shot]
    labelled = sorted({found[6] for found in files if found.string.lower().endswith(".mat")})
    pictures = [found for found in files if not found.string.lower().endswith(".mat")]
    if not pictures:
        yield PhotoRecord(name, None, [FaceRecord(stated_label(points), _SCHEMES[len(points)])])
    for found in pictures:
        if found[6] == light or (found[6] not in labelled and light == labelled[0]):
            fields = {
                "subject": subject,
                "session": session,
                "recording": recording,
                "camera": camera,
                "light": found[6],
            }
            pose = {"yaw": float(CAMERA_YAW[camera]), "pitch": 0.0, "roll": 0.0} if camera in CAMERA_YAW else {}
            face = FaceRecord(stated_label(points), _SCHEMES[len(points)], fields=fields | pose)
            yield PhotoRecord(found.string, listing.root / found.string, [face], subject)
