"""AFLW's `aflw.sqlite`."""

import sqlite3
from collections import defaultdict
from contextlib import closing

import numpy as np

from labeling.formats.listing import Listing
from labeling.formats.prepare import own_subject
from labeling.formats.records import FaceRecord, PhotoRecord, Records, corner_box, stated_label, stated_size
from landmarks.arrays import Array
from landmarks.errors import CuratorError

POINTS = [
    "LeftBrowLeftCorner",
    "LeftBrowCenter",
    "LeftBrowRightCorner",
    "RightBrowLeftCorner",
    "RightBrowCenter",
    "RightBrowRightCorner",
    "LeftEyeLeftCorner",
    "LeftEyeCenter",
    "LeftEyeRightCorner",
    "RightEyeLeftCorner",
    "RightEyeCenter",
    "RightEyeRightCorner",
    "LeftEar",
    "NoseLeft",
    "NoseCenter",
    "NoseRight",
    "RightEar",
    "MouthLeftCorner",
    "MouthCenter",
    "MouthRightCorner",
    "ChinCenter",
]


def label_files(listing: Listing) -> list[str]:
    """The SQLite files with "aflw" in their name, or the one that was asked for."""
    return [name for name in listing.files(".sqlite") if listing.only or "aflw" in name.lower().rpartition("/")[2]]


def _rows(database: sqlite3.Connection, table: str) -> list[sqlite3.Row]:
    """Where a face has rows of several annotation types, the lowest comes last, and so wins."""
    if not database.execute("SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE", [table]).fetchone():
        return []
    rows = database.execute(f"SELECT * FROM {table}").fetchall()
    return sorted(rows, key=lambda row: -(dict(row).get("annot_type_id") or 0))


def read(listing: Listing, name: str) -> Records:
    """The photos of an AFLW database, each face with up to 21 points, its box and its pose in degrees."""
    try:
        with closing(sqlite3.connect(f"{listing.path(name).absolute().as_uri()}?immutable=1", uri=True)) as database:
            database.row_factory = sqlite3.Row
            faces = database.execute(
                "SELECT * FROM Faces JOIN FaceImages USING (file_id, db_id) ORDER BY face_id"
            ).fetchall()
            slots = {
                row["feature_id"]: POINTS.index(row["descr"])
                for row in _rows(database, "FeatureCoordTypes")
                if row["descr"] in POINTS
            }
            coordinates = _rows(database, "FeatureCoords")
            rectangles, poses, details = (
                {row["face_id"]: row for row in _rows(database, table)}
                for table in ("FaceRect", "FacePose", "FaceMetaData")
            )
    except sqlite3.Error as error:
        raise CuratorError(f"not an AFLW database ({error})") from error

    points: dict[int, Array] = defaultdict(lambda: np.full((len(POINTS), 2), np.nan))
    for row in coordinates:
        if row["feature_id"] in slots:
            points[row["face_id"]][slots[row["feature_id"]]] = row["x"], row["y"]
    photos: dict[str, PhotoRecord] = {}
    for row in faces:
        key = row["face_id"]
        file = f"{row['db_id']}/{row['filepath']}"
        box = corner_box(*(rectangles[key][side] for side in "xywh")) if key in rectangles else None
        face = FaceRecord(stated_label(points[key], box), "aflw21")
        if key in poses:
            face.fields |= {angle: float(np.degrees(poses[key][angle])) for angle in ("yaw", "pitch", "roll")}
        if key in details:
            face.fields |= {what: str(details[key][what]) for what in ("sex", "occluded", "glasses")}
        if file not in photos:
            # Its three folders are shelves, not people.
            photos[file] = PhotoRecord(
                file,
                listing.find_picture(file, name),
                subject=own_subject(file),
                size=stated_size(row["width"], row["height"]),
            )
        photos[file].faces.append(face)
    yield from photos.values()
