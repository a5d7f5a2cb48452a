"""What an import does to each picture. The preview counts these plans, and the import carries them out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, TypedDict

from curator_app.workflows.datasets.import_matching import (
    FaceAction,
    FacePlan,
    IncomingFace,
    Matcher,
    is_from_same_file,
    last_part,
)
from curator_app.workflows.datasets.import_opening import key_of
from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.datasets.import_subjects import DEFAULT_DOMAIN, SplitAssigner
from curator_app.workflows.datasets.import_survey import Survey
from db import importing
from db.faces import FaceRow
from db.leaks import most_held_out
from db.splits import Place, decide_split
from db.tables.faces import Photo, Placed
from db.workspace import Session
from labeling.formats.records import PhotoRecord
from landmarks.vocabulary import Split, Verdict


class ImportEffects(TypedDict):
    images: int  # new photos
    faces: int  # new faces
    splits: dict[str, int]  # of the new faces
    already_there: int
    updated: int  # faces that get another label, box or scheme
    verdicts_reset: int
    kept: int  # faces whose label stays, being a person's work
    unmatched: int  # stored faces of a file of the same name, which stay beside new ones
    moved: int  # stored photos that go to a more held-out split
    stay_held_out: int  # stored photos that are not taken back to a less held-out one
    corrected: int  # stored photos that get another domain or subject
    followed: int  # new photos that join their held-out subject


def effects_of(counts: Counter[str]) -> ImportEffects:
    """An import's effects, from the summed counts of its photos' plans."""
    effects: Any = {key: counts[key] for key in ImportEffects.__annotations__}
    effects["splits"] = {str(split): counts[split] for split in Split if counts[split]}
    typed: ImportEffects = effects
    return typed


@dataclass
class IncomingPicture:
    """All that an import says of one picture, which several of its files may hold."""

    records: list[PhotoRecord] = field(default_factory=list)
    faces: list[IncomingFace] = field(default_factory=list)


@dataclass
class PhotoPlan:
    stored: Photo | None
    columns: dict[str, Any]  # all of a new photo's, or those of a stored one that change
    face_plans: list[FacePlan] = field(default_factory=list)
    new_faces: dict[str, dict[str, Any]] = field(default_factory=dict)  # their columns, by their labels' keys
    stored_faces: dict[int, dict[str, Any]] = field(default_factory=dict)  # the columns that change
    counts: Counter[str] = field(default_factory=Counter)


_COUNTED_AS = {
    FaceAction.ADD: "faces",
    FaceAction.LEAVE: "already_there",
    FaceAction.ADJUST: "updated",
    FaceAction.REPLACE: "updated",
    FaceAction.KEEP_EDIT: "kept",
    FaceAction.KEEP_PEOPLES: "kept",
}


def _changed(row: object, **values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None and value != getattr(row, name)}


def _revised_files(session: Session, dataset: str, stated: set[tuple[str, str]]) -> set[str | None]:
    """The label files of which an import repeats most of what is stored for its pictures."""
    pictures = {picture for picture, _ in stated}
    repeats: Counter[str | None] = Counter()
    for name, key, origin in importing.imported_labels(session, dataset):
        if last_part(name) in pictures:
            repeats[origin] += 1 if (last_part(name), key) in stated else -1
    return {origin for origin, lead in repeats.items() if lead > 0}


class Planner:
    def __init__(self, session: Session, request: ImportRequest, found: Survey) -> None:
        self._request = request
        self._sides = SplitAssigner(session, request, found.photos)
        stated = {(last_part(photo.name), key_of(face)) for photo in found.photos for face in photo.faces}
        revised = _revised_files(session, request.name, stated)
        self._matcher = Matcher(stated, revised, found.schemes, bool(request.scheme))

    def _held_out_first(self, new: IncomingFace) -> int:
        return -list(Split).index(self._sides.declared(new.face) or Split.TRAIN)

    def _new_photo(self, records: list[PhotoRecord]) -> PhotoPlan:
        sides = self._sides
        record = max(records, key=lambda record: list(Split).index(sides.place(record).split))
        place = sides.place(record)
        columns = {
            "name": record.name,
            "subject": record.subject,
            "subject_is_named": sides.is_named(record),
            "domain": sides.domain(record) or DEFAULT_DOMAIN,
            **place._asdict(),
            **(asdict(record.frame) if record.frame else {}),
        }
        return PhotoPlan(None, columns, counts=Counter(images=1, followed=int(sides.follows_subject(record))))

    def _stored_photo(self, records: list[PhotoRecord], photo: Photo) -> PhotoPlan:
        """An import takes a photo to a more held-out side, and never back: that would undo a split unasked."""
        sides = self._sides
        record = records[0]
        columns = _changed(photo, domain=sides.domain(record))
        is_own_file = last_part(record.name) == last_part(photo.name) or self._request.subject
        if record.subject_is_stated and is_own_file and sides.is_named(record):
            columns |= _changed(photo, subject=record.subject, subject_is_named=True)
        counts = Counter(corrected=int(bool(columns)))
        declared = most_held_out(map(sides.declared, records))
        if (split := most_held_out([declared, photo.split])) != photo.split:
            columns |= {"split": split, "placed": Placed.DECLARED}
        counts["stay_held_out"] = int(bool(self._request.split) and split != declared and photo.placed != Placed.DRAWN)
        return PhotoPlan(photo, columns, counts=counts)

    def plan(self, picture: IncomingPicture, photo: Photo | None = None, stored: Sequence[FaceRow] = ()) -> PhotoPlan:
        """What importing a picture would change, given its stored photo and faces, if any. Writes nothing."""
        sides = self._sides
        plan = self._stored_photo(picture.records, photo) if photo else self._new_photo(picture.records)
        now: dict[str, Any] = {
            name: getattr(photo, name, None) for name in ("split", "placed", "domain")
        } | plan.columns
        place = Place(now["split"], now["placed"])
        distinct: dict[str, IncomingFace] = {}
        for new in sorted(picture.faces, key=self._held_out_first):
            distinct.setdefault(new.key, new)
        plan.face_plans = list(self._matcher.face_plans(list(distinct.values()), stored))
        plan.counts["already_there"] += len(picture.faces) - len(distinct)
        listed = {}
        for planned in plan.face_plans:
            face = planned.incoming.face
            plan.counts[_COUNTED_AS[planned.step]] += 1
            if planned.stored:
                listed[planned.stored.id] = face
                plan.counts["verdicts_reset"] += planned.verdict == Verdict.UNREVIEWED
            else:
                split = decide_split(sides.declared(face), [place]).split
                plan.new_faces[planned.incoming.key] = {"split": split, "domain": sides.domain(face) or now["domain"]}
                plan.counts[split] += 1
        added = [planned.incoming for planned in plan.face_plans if not planned.stored]
        for row in stored:
            is_unlisted = row.id not in listed and (last_part(row.name), row.key) not in self._matcher.stated
            plan.counts["unmatched"] += is_unlisted and any(is_from_same_file(new, row) for new in added)
            if own := listed.get(row.id):
                split = most_held_out([row.split, sides.declared(own)])
                columns = _changed(row, split=split, domain=sides.domain(own), subset=own.subset or None)
            else:  # another file's face keeps its side; one that was found here goes with its photo
                goes_along = bool(self._request.split) or not row.key
                split = most_held_out([row.split, plan.columns.get("split") if goes_along else None])
                columns = _changed(row, split=split, domain=plan.columns.get("domain"))
            if columns:
                plan.stored_faces[row.id] = columns
        plan.counts["moved"] = int(
            bool(photo) and any("split" in own for own in (plan.columns, *plan.stored_faces.values()))
        )
        return plan
