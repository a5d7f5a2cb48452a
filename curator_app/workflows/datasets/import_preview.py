"""A look at what an import would do, for the Import page and for `import --dry-run`."""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import TypedDict

import numpy as np

from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.datasets.import_survey import Found, survey, take_frames
from curator_app.workflows.datasets.importing import ImportEffects, describe, preview_import
from curator_app.workflows.pictures import ORANGE, draw_shape, drawn, in_colour, shrunk
from db.workspace import Workspace
from labeling.formats.check.ledger import sample_of
from labeling.formats.records import FaceRecord, PhotoRecord, Problem
from landmarks.errors import CuratorError
from landmarks.images import read_image
from landmarks.schemes import Scheme
from landmarks.video import open_video
from landmarks.vocabulary import Split
from training.progress import Progress, silent

_MOST_STAMPED = 20_000  # files, so that a page is redrawn quickly; the import itself always reads afresh
_SIDE = 280  # pixels of a picture in the preview


class Summary(TypedDict):
    format: str
    photos: int
    videos: int
    faces: dict[str, int]  # by the split that is asked for or declared
    schemes: list[str]
    boxes_used: int
    effects: ImportEffects
    changes: list[str]  # what it would replace or move, in sentences
    notes: list[str]
    problems: list[dict[str, str]]


@dataclass(frozen=True)
class Preview:
    summary: Summary
    pictures: list[tuple[str, bytes]]  # each photo's name, and a JPEG of it as it would come in
    refused: list[tuple[str, bytes]]  # labels that the check turned away, drawn as their files state them


def _as_imported(found: Found, photo: PhotoRecord) -> bytes:
    pixels = found.opener.settle(photo)[1].pixels
    if not photo.faces:
        return shrunk(pixels, _SIDE)
    face = photo.faces[0]
    shapes = [] if face.points is None else [(face.points, found.schemes[str(face.scheme)])]
    return drawn(pixels, np.asarray(face.box), shapes, _SIDE)


def _as_stated(photo: PhotoRecord, face: FaceRecord) -> bytes:
    canvas = in_colour(read_image(str(photo.path)))
    points = np.asarray(face.box)[[[0, 1], [2, 1], [2, 3], [0, 3]],] if face.points is None else face.points
    draw_shape(canvas, points, Scheme.numbered("stated", len(points)), ORANGE)
    return shrunk(canvas, _SIDE)


def _summary(workspace: Workspace, request: ImportRequest, found: Found) -> Summary:
    effects = preview_import(workspace, request, found)
    there = [photo for photo in found.photos if photo.path]
    absent = [Problem(photo.name, "a label with no image") for photo in found.photos if not photo.path]
    sides = Counter(request.split or face.split or Split.TRAIN for photo in there for face in photo.faces)
    return {
        "format": found.format,
        "photos": len(there),
        "videos": len(found.videos),
        "faces": {str(split): sides[split] for split in Split if sides[split]},
        "schemes": [
            f"{scheme.name} ({scheme.title})" if scheme.title else scheme.name for scheme in found.schemes.values()
        ],
        "boxes_used": found.boxes_used,
        "effects": effects,
        "changes": describe(effects),
        "notes": found.notes,
        "problems": [asdict(problem) for problem in found.problems + absent],
    }


def stamp_of(workspace: Workspace, request: ImportRequest) -> int:
    """A number that changes when one of the files behind a preview does."""
    source = Path(request.path)
    folders = (source if source.is_dir() else source.parent, workspace.root / "schemes")
    files = (os.path.join(top, name) for folder in folders for top, _, names in os.walk(folder) for name in names)
    outside = (file for file in files if not file.startswith(str(workspace.root)) or file.endswith(".toml"))
    stamps = []
    for file in (request.path, request.boxes or "", *islice(outside, _MOST_STAMPED)):
        with suppress(OSError):
            status = os.stat(file)
            stamps.append((file, status.st_mtime_ns, status.st_size))
    return hash(tuple(stamps))


def dry_run(workspace: Workspace, request: ImportRequest, progress: Progress = silent) -> Summary:
    """As `preview`, but videos are watched, so their chosen frames count among the photos."""
    with survey(workspace, request, progress) as found, take_frames(workspace, request, found, progress):
        return _summary(workspace, request, found)


def preview(workspace: Workspace, request: ImportRequest, pictures: int = 0, progress: Progress = silent) -> Preview:
    """Videos are only counted, and shown by their first frames."""
    with survey(workspace, request, progress) as found:
        result = Preview(_summary(workspace, request, found), [], [])
        for video in found.videos[:pictures]:
            with suppress(CuratorError), open_video(Path(str(video.path))) as frames:
                result.pictures.append((Path(video.name).name, shrunk(next(iter(frames)).pixels, _SIDE)))
        for photo in sample_of([photo for photo in found.photos if photo.path], pictures):
            with suppress(CuratorError, OSError):  # the import lists it, with its cause
                result.pictures.append((Path(photo.name).name, _as_imported(found, photo)))
        for photo, face in found.refused[:pictures]:
            with suppress(CuratorError, OSError):
                result.refused.append((Path(photo.name).name, _as_stated(photo, face)))
        return result
