"""What an import does to each picture. The preview counts these plans, and the import carries them out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, TypedDict

from curator_app.workflows.datasets.import_matching import Incoming, Matcher, Outcome, Step, last_part
from curator_app.workflows.datasets.import_opening import key_of
from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.datasets.import_subjects import DEFAULT_DOMAIN, Sides
from curator_app.workflows.datasets.import_survey import Found
from db.faces import FaceRow
from db.leaks import most_held_out
from db.splits import Place, decide_split
from db.tables.faces import Photo, Placed
from db.workspace import Session
from labeling.formats.records import PhotoRecord
from landmarks.vocabulary import Split, Verdict
from landmarks.wording import counted


class ImportEffects(TypedDict):
    images: int  # new photos
    faces: int  # new faces
    already_there: int
    updated: int  # faces that get another label, box or scheme
    verdicts_reset: int
    kept: int  # faces whose label stays, being a person's work
    moved: int  # stored photos that go to a more held-out split
    stay_held_out: int  # stored photos that are not taken back to a less held-out one
    corrected: int  # stored photos that get another domain or subject
    followed: int  # new photos that join their held-out subject


# (key, the subject and verb for one and for several, the rest)
_SENTENCES = (
    (
        "updated",
        "stored label is",
        "stored labels are",
        "replaced by a newer version, and kept in the history",
    ),
    ("verdicts_reset", "verdict is", "verdicts are", "cleared, having been given on the old points"),
    ("kept", "face keeps", "faces keep", "what a person has edited, labelled or judged, though the file differs"),
    ("moved", "stored photo moves", "stored photos move", "to the test or validation split that this import names"),
    ("stay_held_out", "photo stays", "photos stay", "held out; only `curator split --to` takes photos back"),
    ("corrected", "stored photo gets", "stored photos get", "another domain or subject"),
    ("followed", "new photo joins", "new photos join", "the same subject's test or validation photos"),
    (
        "held_back",
        "more face stays",
        "more faces stay",
        "out of training or validation, for a held-out copy or subject",
    ),
)


def describe(effects: ImportEffects) -> list[str]:
    """What an import replaces or moves, for its preview and its report."""
    counts: dict[str, Any] = dict(effects)
    return [f"{counted(counts[key], one, many)} {rest}." for key, one, many, rest in _SENTENCES if counts.get(key)]


def effects_of(counts: Counter[str]) -> ImportEffects:
    effects: Any = {key: counts[key] for key in ImportEffects.__annotations__}
    typed: ImportEffects = effects
    return typed


@dataclass
class Picture:
    """All that an import says of one picture, which several of its files may hold."""

    records: list[PhotoRecord] = field(default_factory=list)
    faces: list[Incoming] = field(default_factory=list)


@dataclass
class Plan:
    stored: Photo | None
    columns: dict[str, Any]  # all of a new photo's, or those of a stored one that change
    outcomes: list[Outcome] = field(default_factory=list)
    new_faces: dict[str, dict[str, Any]] = field(default_factory=dict)  # their columns, by their labels' keys
    stored_faces: dict[int, dict[str, Any]] = field(default_factory=dict)  # the columns that change
    counts: Counter[str] = field(default_factory=Counter)


_COUNTED_AS = {
    Step.ADD: "faces",
    Step.LEAVE: "already_there",
    Step.ADJUST: "updated",
    Step.REPLACE: "updated",
    Step.KEEP_EDIT: "kept",
    Step.KEEP_PEOPLES: "kept",
}


def _changed(row: object, **values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None and value != getattr(row, name)}


class Planner:
    def __init__(self, session: Session, request: ImportRequest, found: Found) -> None:
        self._request = request
        self._sides = Sides(session, request, found.photos)
        stated = {
            (last_part(photo.name), key_of(face))
            for photo in found.photos
            for face in photo.faces
            if face.points is not None or face.box is not None
        }
        self._matcher = Matcher(stated, found.schemes, bool(request.scheme))

    def _held_out_first(self, new: Incoming) -> int:
        return -list(Split).index(self._sides.declared(new.face) or Split.TRAIN)

    def _new_photo(self, records: list[PhotoRecord]) -> Plan:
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
        return Plan(None, columns, counts=Counter(images=1, followed=int(sides.follows_subject(record))))

    def _stored_photo(self, records: list[PhotoRecord], photo: Photo) -> Plan:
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
        return Plan(photo, columns, counts=counts)

    def plan(self, picture: Picture, photo: Photo | None = None, stored: Sequence[FaceRow] = ()) -> Plan:
        sides = self._sides
        plan = self._stored_photo(picture.records, photo) if photo else self._new_photo(picture.records)
        now: dict[str, Any] = {
            name: getattr(photo, name, None) for name in ("split", "placed", "domain")
        } | plan.columns
        place = Place(now["split"], now["placed"])
        distinct: dict[str, Incoming] = {}
        for new in sorted(picture.faces, key=self._held_out_first):
            distinct.setdefault(new.key, new)
        plan.outcomes = list(self._matcher.outcomes(list(distinct.values()), stored))
        plan.counts["already_there"] += len(picture.faces) - len(distinct)
        listed = {}
        for outcome in plan.outcomes:
            face = outcome.incoming.face
            plan.counts[_COUNTED_AS[outcome.step]] += 1
            if outcome.stored:
                listed[outcome.stored.id] = face
                plan.counts["verdicts_reset"] += outcome.verdict == Verdict.UNREVIEWED
            else:
                split = decide_split(sides.declared(face), [place]).split
                plan.new_faces[outcome.incoming.key] = {"split": split, "domain": sides.domain(face) or now["domain"]}
        for row in stored:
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
