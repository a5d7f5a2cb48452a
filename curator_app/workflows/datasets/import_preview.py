"""A look at what an import would do, for the Import page and for `import --dry-run`."""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypedDict

import numpy as np

from curator_app.workflows.datasets.import_opening import OpenedPhoto
from curator_app.workflows.datasets.import_plan import ImportEffects, Planner, effects_of
from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.datasets.import_survey import Survey, survey, take_frames
from curator_app.workflows.datasets.importing import ProblemRow, check_import, listed, pictures_in
from curator_app.workflows.datasets.predictions import without_labelled
from curator_app.workflows.pictures import ORANGE, SKY, draw_lines, draw_shape, drawn, in_colour, shrunk
from db import importing
from db.faces import batches
from db.workspace import Workspace
from labeling.formats.groups import sample_of
from labeling.formats.records import PhotoRecord, Problem
from labeling.formats.stops import Example
from landmarks.errors import CuratorError
from landmarks.images import decode_picture, read_image
from landmarks.schemes import Scheme
from landmarks.video import open_video
from training.progress import Progress, silent
from training.threads import in_threads

_MOST_DECODED = 100 * 10**6  # bytes of pictures; of a larger import, only the headers are read
_BATCH = 400  # pictures a query
_MOST_STOPS_DRAWN = 3
_MOST_STAMPED = 20_000  # files, so that a page is redrawn quickly; the import itself always reads afresh
_SIDE = 280  # pixels of a picture in the preview


Pictures = list[tuple[str, bytes]]  # each photo's name, and a JPEG


class ImportSummary(TypedDict):
    format: str
    photos: int  # different pictures that can be imported
    videos: int
    faces: dict[str, int]  # the new ones, by split
    predictions: int  # of the model that `made_by` names
    schemes: list[str]
    boxes_used: int
    effects: ImportEffects
    notes: list[str]
    problems: list[ProblemRow]


@dataclass(frozen=True)
class StoppedFile:
    """A file that fails the check, with a few of its labels drawn."""

    problem: Problem
    as_read: Pictures
    as_proposed: Pictures  # under its first remedy, if another reading is proposed


@dataclass(frozen=True)
class Preview:
    summary: ImportSummary
    pictures: Pictures  # as they would come in
    stopped: list[StoppedFile]


def _as_imported(found: Survey, photo: PhotoRecord) -> bytes:
    picture = decode_picture(Path(str(photo.path)).read_bytes())
    faces = found.opener.settle(photo, picture)[0].faces
    if not faces:
        return shrunk(picture.pixels, _SIDE)
    shapes = [] if faces[0].points is None else [(faces[0].points, found.schemes[str(faces[0].scheme)])]
    return drawn(picture.pixels, np.asarray(faces[0].box), shapes, _SIDE)


def _on_whole_pictures(examples: list[Example], colour: tuple[int, int, int]) -> Pictures:
    pictures = []
    for photo, label, scheme in examples:
        with suppress(CuratorError, OSError):  # the import lists it, with its cause
            canvas = in_colour(read_image(str(photo.path)))
            if len(label):
                draw_shape(canvas, label.points, scheme or Scheme.numbered("stated", len(label)), colour)
            if label.box is not None:
                draw_lines(canvas, [label.box[[[0, 1], [2, 1], [2, 3], [0, 3], [0, 1]],]], colour)
            pictures.append((Path(photo.name).name, shrunk(canvas, _SIDE)))
    return pictures


def _size_on_disk(photo: PhotoRecord) -> int:
    return photo.path.stat().st_size if photo.path and photo.path.exists() else 0


def _summary(workspace: Workspace, request: ImportRequest, found: Survey) -> ImportSummary:
    """From the same plans as the import carries out."""
    with workspace.read() as session:
        planner = Planner(session, request, found)
    decode = sum(map(_size_on_disk, found.photos)) <= _MOST_DECODED
    foreseen = list(in_threads(partial(found.opener.foresee, decode=decode), found.photos))
    opened = [item for item in foreseen if isinstance(item, OpenedPhoto)]
    problems = found.problems + [item for item in foreseen if isinstance(item, Problem)]
    problems += [problem for item in opened for problem in item.problems]
    counts: Counter[str] = Counter()
    with workspace.read() as session:
        dataset = importing.find_dataset(session, request.name)
        wanted = opened
        if request.made_by:
            wanted = [item for batch in batches(opened, _BATCH) for item in without_labelled(session, batch)]
        pictures = pictures_in(wanted)
        for digests in batches(pictures, _BATCH):
            stored = importing.stored_photos(session, workspace.root, dataset, digests)
            for digest in digests:
                counts += planner.plan(pictures[digest], *stored.get(digest, ())).counts
    effects = effects_of(counts)
    labelled = sum(face.points is not None for item in opened for face in item.record.faces)
    return {
        "format": found.format,
        "photos": len({item.image["digest"] for item in opened}),
        "videos": len(found.videos),
        "faces": effects["splits"],
        "predictions": labelled if request.made_by else 0,
        "schemes": [f"{one.name} ({one.title})" if one.title else one.name for one in found.schemes.values()],
        "boxes_used": found.boxes_used,
        "effects": effects,
        "notes": found.notes,
        "problems": listed(problems),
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


def dry_run(workspace: Workspace, request: ImportRequest, progress: Progress = silent) -> ImportSummary:
    """As `preview`, but videos are watched, so their chosen frames count among the photos."""
    check_import(workspace, request)
    with survey(workspace, request, progress) as found, take_frames(workspace, request, found, progress):
        return _summary(workspace, request, found)


def preview(workspace: Workspace, request: ImportRequest, pictures: int = 0, progress: Progress = silent) -> Preview:
    """Videos are only counted, and shown by their first frames."""
    check_import(workspace, request)
    with survey(workspace, request, progress) as found:
        result = Preview(_summary(workspace, request, found), [], [])
        for video in found.videos[:pictures]:
            with suppress(CuratorError), open_video(Path(str(video.path))) as frames:
                result.pictures.append((Path(video.name).name, shrunk(next(iter(frames)).pixels, _SIDE)))
        for photo in sample_of([photo for photo in found.photos if photo.path], pictures):
            with suppress(CuratorError, OSError):  # the import lists it, with its cause
                result.pictures.append((Path(photo.name).name, _as_imported(found, photo)))
        for problem, stop in found.stops[: _MOST_STOPS_DRAWN if pictures else 0]:
            as_read = _on_whole_pictures(stop.as_read, ORANGE)
            result.stopped.append(StoppedFile(problem, as_read, _on_whole_pictures(stop.as_proposed, SKY)))
        return result
