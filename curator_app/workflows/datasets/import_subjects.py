"""Each incoming photo's subject, and from that its side."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from curator_app.workflows.datasets.import_request import ImportRequest
from db import importing
from db.splits import Place, decide_split, draw_footage, draw_validation, footage_subjects
from db.store import digest_of
from db.tables.faces import Dataset, Placed
from db.workspace import Session
from labeling.formats.prepare import own_subject
from labeling.formats.records import FaceRecord, FrameOrigin, PhotoRecord
from landmarks.vocabulary import Split

DEFAULT_DOMAIN = "general"
# (fewest numbered photos, photos a run): short enough to leave ten runs to split.
_RUN_LENGTHS = ((100, 10), (20, 2))
_NUMBERED = re.compile(r"(.*?)(\d+)")


def _join_runs(photos: Iterable[PhotoRecord]) -> None:
    """Bare photos with consecutive numbers are a camera's shots or a video's frames, so each run is one subject."""
    series = defaultdict(list)
    for photo in photos:
        if photo.path and not photo.faces and (numbered := _NUMBERED.fullmatch(own_subject(photo.name))):
            series[numbered[1]].append((int(numbered[2]), photo))
    for shots in series.values():
        length = next((length for fewest, length in _RUN_LENGTHS if len(shots) >= fewest), 1)
        first = min(number for number, _ in shots)
        runs = defaultdict(list)
        for number, photo in sorted(shots, key=lambda shot: shot[0]):
            runs[(number - first) // length].append(photo)
        for run in (run for run in runs.values() if len(run) > 1):
            # Another folder's photos may have the same names, but not the same sizes.
            sizes = [photo.path.stat().st_size for photo in run if photo.path]
            for photo in run:
                photo.subject = f"{own_subject(run[0].name)} and after ({digest_of(str(sizes).encode())[:6]})"


class SplitAssigner:
    """Settles the subjects of an import's photos, and then places each photo that is new."""

    def __init__(self, session: Session, request: ImportRequest, photos: list[PhotoRecord]) -> None:
        self._request = request
        dataset = importing.find_dataset(session, request.name)
        for photo in photos:
            photo.subject = request.subject or photo.subject
            photo.subject_is_stated |= bool(request.subject)
        frames = {photo: photo.frame for photo in photos if photo.frame and photo.frame.chosen_for}
        frames = {} if request.subject else frames
        drawn_footage = self._place_frames(session, dataset, frames)
        self._adopt_known_folders(session, dataset, photos)
        _join_runs(photo for photo in photos if photo.subject == own_subject(photo.name))
        self._named = {photo.subject for photo in photos if photo.subject != own_subject(photo.name)}
        self._places = importing.subject_places(session, dataset, {str(photo.subject) for photo in photos})
        for photo in photos:
            if (split := self.declared(photo)) and split != Split.TRAIN and self.is_named(photo):
                self._places.setdefault(str(photo.subject), set()).add(Place(split, Placed.DECLARED))
        self._drawn = self._draw(session, [photo for photo in photos if photo not in frames]).union(drawn_footage)

    def _place_frames(
        self, session: Session, dataset: Dataset | None, frames: dict[PhotoRecord, FrameOrigin]
    ) -> list[str]:
        """Give chosen frames their subjects, and return those that are drawn for validation."""
        training: dict[str, list[float]] = defaultdict(list)
        held_out: dict[str, list[float]] = defaultdict(list)
        for photo, frame in frames.items():
            times = training if self.declared(photo) in (None, Split.TRAIN) else held_out
            times[frame.video].append(frame.video_time)
        footage = draw_footage(session, dataset.id if dataset else None, training)
        subjects = footage.subjects | footage_subjects(session, held_out)
        for photo, frame in frames.items():
            photo.subject = subjects.get((frame.video, frame.video_time), frame.video)
        return footage.drawn

    def _adopt_known_folders(self, session: Session, dataset: Dataset | None, photos: list[PhotoRecord]) -> None:
        """One or two folders are too few to be taken for people, unless the workspace knows them as such."""
        root = Path(self._request.path).absolute().name
        alone = [photo for photo in photos if photo.subject == own_subject(photo.name)]
        folders = [PurePosixPath(root, photo.name).parent for photo in alone]
        names = [(folder.as_posix().partition("/")[2], folder.name) for folder in folders]
        known = importing.subject_places(session, dataset, {name for both in names for name in both})
        for photo, both in zip(alone, names, strict=True):
            photo.subject = next((name for name in both if known.get(name)), photo.subject)

    def _draw(self, session: Session, photos: list[PhotoRecord]) -> set[str]:
        """A domain that brings its own validation faces needs no more."""
        sizes: dict[str, Counter[str]] = defaultdict(Counter)
        for photo in photos:
            if photo.path and photo.subject not in self._places and self.declared(photo) in (None, Split.TRAIN):
                sizes[self.domain(photo) or DEFAULT_DOMAIN][str(photo.subject)] += 1
        for photo in photos:
            if self.declared(photo) == Split.VALIDATION:
                sizes.pop(self.domain(photo) or DEFAULT_DOMAIN, None)
        return {subject for domain, own in sizes.items() for subject in draw_validation(session, domain, own)}

    def is_named(self, photo: PhotoRecord) -> bool:
        """300-W's `image_3.jpg` is its own subject, and also that of `image_3_1.jpg`."""
        return photo.subject != own_subject(photo.name) or photo.subject in self._named

    def declared(self, record: PhotoRecord | FaceRecord) -> Split | None:
        """The split that the request states, or else the record's own, if any."""
        return Split(self._request.split) if self._request.split else record.split

    def domain(self, record: PhotoRecord | FaceRecord) -> str | None:
        """The domain that the request states, or else the first that the record's faces state, if any."""
        faces = record.faces if isinstance(record, PhotoRecord) else [record]
        return (self._request.domain or "").strip() or next((face.domain for face in faces if face.domain), None)

    def place(self, photo: PhotoRecord) -> Place:
        """A photo's split, from what is declared, its subject's other photos and the random draw."""
        relatives = self._places.get(str(photo.subject), ()) if self.is_named(photo) else ()
        return decide_split(self.declared(photo), relatives, photo.subject in self._drawn)

    def follows_subject(self, photo: PhotoRecord) -> bool:
        """Whether the subject's other photos put this one in a split that it would not get alone."""
        return self.place(photo).split != decide_split(self.declared(photo), (), photo.subject in self._drawn).split
