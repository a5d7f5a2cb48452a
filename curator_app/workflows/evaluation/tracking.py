"""Tracking faces through a video or a camera, and sending the frames that teach most to be labelled."""

import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import TypedDict

from curator_app.workflows.datasets.import_frames import chosen_photos
from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.datasets.import_survey import found_frames
from curator_app.workflows.datasets.importing import check_import, import_found
from curator_app.workflows.evaluation.overlay import with_faces
from curator_app.workflows.evaluation.predicting import face_json, open_pipeline
from curator_app.workflows.evaluation.track_files import WRITERS
from curator_app.workflows.models import registry
from curator_app.workflows.models.outputs import check_writable, place_together
from curator_app.workflows.models.resolved import ResolvedModel
from curator_app.workflows.request import Request
from db.workspace import Workspace
from labeling.formats.records import PhotoRecord
from labeling.frames import DEFAULT_FRAMES
from labeling.frames.choosing import FrameChooser
from labeling.pipeline.face_landmarks import MEMORY
from landmarks.errors import CuratorError
from landmarks.files import expanded
from landmarks.video import Camera, Frame, VideoFile, WebmWriter, open_video
from landmarks.vocabulary import ModelKind
from training.predictor import Predictor
from training.progress import Progress, part, silent

SMOOTHINGS = {"off": 0, "light": 0.5, "normal": 1, "strong": 2}
_OVERLAY_SIDE = 960


@dataclass(frozen=True)
class TrackRequest(Request):
    job = "track"

    name: str
    source: str  # a file, or a camera's number
    outs: list[str]  # each ends in .csv or .json
    overlay: str | None = None
    score_maps: bool = False
    failures_to: str | None = None
    max_frames: int | None = None
    min_face: float | None = None
    detector: str | None = None
    smoothing: float = 1
    frames: int = DEFAULT_FRAMES  # the most that go to `failures_to`


class Cause(StrEnum):
    NO_FACE = "no face was found"
    LOST = "one of the faces was lost"
    DAMAGED = "the video is damaged"


class Failure(TypedDict):
    """A run of frames, counted from 0, that failed for one cause."""

    first: int
    last: int
    time: float
    cause: Cause


class TrackResult(TypedDict):
    video: str
    model: str
    frames: int
    faces: int
    failed_frames: list[int]
    failures: list[Failure]
    damage: str | None
    sent_for_labelling: int
    failures_to: str | None
    frames_a_second: int
    files: list[str]


@dataclass
class _Log:
    """What has been seen so far."""

    failures: list[Failure] = field(default_factory=list)
    frames: int = 0
    faces: set[int] = field(default_factory=set)
    busy_seconds: float = 0
    last_seen: dict[int, int] = field(default_factory=dict)  # by id, for as long as the pipeline looks for the face

    def add(self, frame: Frame, ids: Collection[int]) -> None:
        self.frames += 1
        self.faces.update(ids)
        remembered = {key: seen for key, seen in self.last_seen.items() if self.frames - seen <= MEMORY}
        self.last_seen = remembered | dict.fromkeys(ids, self.frames)
        if ids and len(ids) == len(self.last_seen):
            return
        cause = Cause.LOST if ids else Cause.NO_FACE
        if self.failures and (self.failures[-1]["last"], self.failures[-1]["cause"]) == (frame.number - 1, cause):
            self.failures[-1]["last"] = frame.number
        else:
            self.failures.append(Failure(first=frame.number, last=frame.number, time=frame.time, cause=cause))


def smoothing_named(word: str) -> float:
    """The strength that a word of `SMOOTHINGS`, or a number, stands for."""
    try:
        return float(SMOOTHINGS.get(word.lower(), word))
    except ValueError:
        raise CuratorError(f"smoothing is {', '.join(SMOOTHINGS)} or a number, not '{word}'") from None


def _source_of(request: TrackRequest) -> Path | int:
    is_camera = request.source.isdecimal() and not Path(request.source).exists()
    return int(request.source) if is_camera else expanded(request.source)


def _outputs_of(request: TrackRequest) -> list[Path]:
    """Checked before the first frame, so that no long run is wasted."""
    if any(Path(out).suffix.lower() not in WRITERS for out in request.outs):
        raise CuratorError("points are written to a .csv or a .json file")
    if request.overlay and not request.overlay.lower().endswith(".webm"):
        raise CuratorError("the overlay is written to a .webm file")
    outputs = [Path(out) for out in (*request.outs, request.overlay) if out]
    for path in outputs:
        if path.resolve() == expanded(request.source).resolve():
            raise CuratorError(f"{path} is the video that is being tracked; name another file")
        check_writable(path)
    return outputs


def _scorer(workspace: Workspace, model: ResolvedModel) -> Predictor:
    return (model if model.kind == ModelKind.POSE3D else registry.resolve(workspace, "pose3d")).load()


def _frames(video: VideoFile | Camera, limit: int | None, progress: Progress) -> Iterator[Frame]:
    for frame in islice(video, limit):
        by_time = frame.time / video.duration if video.duration else 0
        progress(min(1, max(by_time, frame.number / limit if limit else 0)), "Tracking")
        yield frame


class _Tracker:
    """Takes each frame in turn, and leaves its files in `scratch`. They are whole once `files` is closed."""

    def __init__(
        self, workspace: Workspace, model: ResolvedModel, request: TrackRequest, scratch: Path, files: ExitStack
    ) -> None:
        detector = registry.detector_path(workspace, request.detector)
        self.log = _Log()
        self._pipeline = open_pipeline(model, detector, request.min_face, request.smoothing)
        self._scheme = model.load().scheme
        self._scorer = _scorer(workspace, model) if request.score_maps else None
        self._tables = [
            files.enter_context(closing(WRITERS[suffix](scratch / f"tracked{suffix}", len(self._scheme))))
            for suffix in {Path(out).suffix.lower() for out in request.outs}
        ]
        self._overlay = None
        if request.overlay:
            self._overlay = files.enter_context(closing(WebmWriter(scratch / "tracked.webm", _OVERLAY_SIDE)))
        self.chooser = None
        if request.failures_to:
            self.chooser = FrameChooser(open_pipeline(model, detector, request.min_face, 0), request.frames, scratch)

    def add(self, video: str, frame: Frame) -> None:
        image = frame.pixels
        began = time.perf_counter()
        faces = {face.id or 0: face for face in self._pipeline.track(image)}
        self.log.busy_seconds += time.perf_counter() - began
        self.log.add(frame, faces)
        for key, face in faces.items():
            for table in self._tables:
                table.add({"frame": frame.number, "id": key, "time": frame.time, **face_json(face)})
        if self._overlay:
            self._overlay.add(with_faces(image, faces, self._scheme, self._scorer), frame.time, frame.duration)
        if self.chooser:
            self.chooser.watch(video, frame)


def _send_for_labelling(workspace: Workspace, sent: ImportRequest, chooser: FrameChooser, progress: Progress) -> int:
    videos = {sent.path: PhotoRecord(sent.path, None, subject=sent.path, subject_is_stated=True)}
    frames = chosen_photos(workspace, sent.name, chooser, videos, progress)
    return import_found(workspace, sent, found_frames(workspace, frames), silent)["images"] if frames else 0


def track(workspace: Workspace, request: TrackRequest, progress: Progress = silent) -> TrackResult:
    """Follow the faces in a video. No file is replaced before the last frame has been tracked."""
    outputs = _outputs_of(request)
    model = registry.resolve(workspace, request.name)
    with workspace.scratch() as scratch:
        with open_video(_source_of(request)) as video, ExitStack() as files:
            sent = ImportRequest(video.name, request.failures_to or "", frames=request.frames)
            if request.failures_to:
                check_import(workspace, sent)
            tracker = _Tracker(workspace, model, request, scratch, files)
            try:
                for frame in _frames(video, request.max_frames, part(progress, 0, 0.95)):
                    tracker.add(video.name, frame)
            except KeyboardInterrupt:
                if isinstance(video, VideoFile):  # a camera has no other end
                    raise
        log = tracker.log
        if not log.frames:
            raise CuratorError(f"{video.name} gave no frame")
        place_together({path: scratch / f"tracked{path.suffix.lower()}" for path in outputs})
        added = _send_for_labelling(workspace, sent, tracker.chooser, part(progress, 0.95, 1)) if tracker.chooser else 0
    damaged = [Failure(first=gap.first, last=gap.last, time=gap.time, cause=Cause.DAMAGED) for gap in video.gaps]
    return TrackResult(
        video=video.name,
        model=model.name,
        frames=log.frames,
        faces=len(log.faces),
        failed_frames=[number for run in log.failures for number in range(run["first"], run["last"] + 1)],
        failures=sorted(log.failures + damaged, key=lambda run: run["first"]),
        damage=video.damage,
        sent_for_labelling=added,
        failures_to=request.failures_to,
        frames_a_second=round(log.frames / log.busy_seconds),
        files=list(map(str, outputs)),
    )
