"""The frames that an import takes of its videos: chosen within one budget, given what the dataset already has."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from curator_app.workflows.datasets.import_request import ImportRequest
from db import importing
from db.store import StoredImage, digest_of
from db.workspace import Workspace
from labeling import load_pipeline
from labeling.formats.records import FrameOrigin, PhotoRecord, Problem
from labeling.formats.video import frame_name
from labeling.frames.choosing import FrameChooser
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.video import open_video
from training.progress import Progress, part

_MOST_COMPARED = 1000  # of the dataset's newest photos; each takes about 20 ms
_REPORT_EVERY = 25  # frames


def _pictures(images: Sequence[StoredImage], progress: Progress) -> Iterator[Array]:
    for done, image in enumerate(images):
        progress(done / len(images), "Comparing with the dataset's photos")
        with suppress(CuratorError):  # a lost file is for `curator check` to report
            yield image.pixels()


def chosen_photos(
    workspace: Workspace, dataset: str, chooser: FrameChooser, videos: Mapping[str, PhotoRecord], progress: Progress
) -> list[PhotoRecord]:
    """The frames of these watched videos that belong in the dataset, with those that an earlier import put there."""
    with workspace.read() as session:
        stored = importing.pictures_of(session, workspace.root, dataset)
    digests = {frame: digest_of(frame.path.read_bytes()) for frame in chooser.candidates}
    taken = {frame: stored.pop(digest)[1] or "" for frame, digest in digests.items() if digest in stored}
    others = [image for image, _ in stored.values()][-_MOST_COMPARED:]
    reasons = taken | chooser.choose(_pictures(others, progress), taken)
    return [
        replace(
            videos[frame.video],
            name=frame_name(frame.video, frame.number),
            path=frame.path,
            faces=[],
            subject_is_stated=frame not in taken,  # a stored frame keeps its own, though the file was renamed
            is_video=False,
            frame=FrameOrigin(frame.video, frame.time, str(reasons[frame])),
        )
        for frame in sorted(reasons, key=lambda frame: (frame.video, frame.number))
    ]


def _watch(chooser: FrameChooser, name: str, path: Path, progress: Progress) -> str | None:
    """Returns what was wrong with the video, if anything."""
    chooser.start_video()
    try:
        with open_video(path) as video:
            for frame in video:
                if frame.number % _REPORT_EVERY == 0:
                    progress(min(1, frame.time / video.duration) if video.duration else 0, "Choosing frames")
                chooser.watch(name, frame)
            return video.damage
    except CuratorError as error:
        return str(error)


def frames_of(
    workspace: Workspace, request: ImportRequest, videos: Sequence[PhotoRecord], scratch: Path, progress: Progress
) -> tuple[list[PhotoRecord], list[Problem]]:
    """The chosen frames, as files in `scratch`, and the videos' problems."""
    chooser = FrameChooser(load_pipeline(smoothing=0), request.frames, scratch)
    problems = []
    for done, video in enumerate(videos):
        share = part(progress, 0.9 * done / len(videos), 0.9 * (done + 1) / len(videos))
        if fault := _watch(chooser, video.name, Path(str(video.path)), share):
            problems.append(Problem(video.name, fault))
    named = {video.name: video for video in videos}
    return chosen_photos(workspace, request.name, chooser, named, part(progress, 0.9, 1)), problems
