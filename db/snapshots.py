"""Snapshots: which faces go into training, which stay out and why, frozen as exact annotations."""

import hashlib
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path

from sqlalchemy import Case, ColumnElement, case, exists, false, func, insert, literal, select, update
from sqlalchemy.orm import Session, aliased

from db.faces import FaceFilter, FaceRow, is_completed, read_faces
from db.outside import OUTSIDE_IDS
from db.tables.faces import Annotation, Face, Image, Photo
from db.tables.models import Model, Snapshot, SnapshotFace
from db.tally import dataset_ids, dataset_names
from landmarks.vocabulary import Source, Split, Verdict

PEOPLE_ONLY = 1.0  # as the least confidence: only labels that a person made or accepted
GOES_IN = {
    "imported": "imported labels",
    "edited": "labels that a person edited",
    "accepted": "teacher labels that a person accepted",
    "confident": "unreviewed teacher labels, weighted by their confidence",
    "outside": "unreviewed labels imported from another model",
}
STAYS_OUT = {
    "test": "test faces",
    "validation": "validation faces, on which models are compared",
    "rejected": "rejected in review",
    "unlabelled": "no points yet",
    "leak": "the same picture or subject as a test or validation face, or a copy",
    "scheme": "too few points in common with the scheme being trained",
    "unsure": "unreviewed teacher labels with too low a confidence",
}


def _is_by_outside_model() -> ColumnElement[bool]:
    label = aliased(Annotation)
    by_one = exists().where(label.id == Face.annotation_id, label.model_id.in_(OUTSIDE_IDS))
    return (Face.source == Source.TEACHER) & Face.confidence.is_(None) & by_one


@dataclass(frozen=True)
class SnapshotRule:
    scheme: str
    schemes: list[str]  # whose labels can stand in for it, through shared points
    min_confidence: float
    datasets: list[str] = field(default_factory=list)

    def settled_fates(self) -> list[tuple[ColumnElement[bool], str]]:
        """The fates of all but unreviewed model labels. The first that applies counts."""
        return [
            (Face.split == Split.TEST, "test"),
            (Face.split == Split.VALIDATION, "validation"),
            (Face.verdict == Verdict.REJECTED, "rejected"),
            (Face.source.is_(None), "unlabelled"),
            (Face.leaks.is_(True), "leak"),
            (Face.scheme.not_in(self.schemes), "scheme"),
            (Face.source == Source.EDITED, "edited"),
            (Face.source != Source.TEACHER, "imported"),
            (Face.verdict == Verdict.ACCEPTED, "accepted"),
        ]

    def is_confident(self) -> ColumnElement[bool]:
        """SQL: the label's confidence reaches the rule's minimum. Never true for people's labels only."""
        return Face.confidence >= self.min_confidence if self.min_confidence < PEOPLE_ONLY else false()

    def is_outside(self) -> ColumnElement[bool]:
        """An outside model's label, which has no confidence to go by."""
        return _is_by_outside_model() if self.min_confidence < PEOPLE_ONLY else false()

    def fate(self) -> Case[str]:
        """SQL: the name of the reason why a face goes into a snapshot or stays out."""
        return case(
            *self.settled_fates(), (self.is_confident(), "confident"), (self.is_outside(), "outside"), else_="unsure"
        )


class TeachingRule(SnapshotRule):
    """For a scheme's teacher. It takes the unreviewed labels with points that none of our teachers placed."""

    def is_confident(self) -> ColumnElement[bool]:
        return is_completed()

    def is_outside(self) -> ColumnElement[bool]:
        return _is_by_outside_model()


def plan(session: Session, rule: SnapshotRule) -> dict[str, int]:
    """How many faces meet each fate."""
    # Faces that agree in these columns share a fate, but for the last three; so an index alone answers most of this.
    columns = (Face.dataset_id, Face.split, Face.domain, Face.source, Face.verdict, Face.scheme, Face.leaks)
    query = select(
        case(*rule.settled_fates(), else_="unsure"),
        func.count(),
        func.count().filter(rule.is_confident()),
        func.count().filter(rule.is_outside()),
    )
    counts: Counter[str] = Counter()
    among = FaceFilter(rule.datasets).conditions(session)
    for fate, total, confident, outside in session.execute(query.where(*among).group_by(*columns)):
        if fate == "unsure":
            counts.update(confident=confident, outside=outside, unsure=total - confident - outside)
        else:
            counts[fate] += total
    return {name: counts[name] for name in GOES_IN | STAYS_OUT if counts[name]}


def faces_with_fate(session: Session, rule: SnapshotRule, fate: str, limit: int) -> list[int]:
    """The ids of the first faces with one of the fates in `GOES_IN` or `STAYS_OUT`."""
    query = select(Face.id).where(*FaceFilter(rule.datasets).conditions(session), rule.fate() == fate)
    return list(session.scalars(query.order_by(Face.id).limit(limit)))


def faces_taken(session: Session, root: Path, rule: SnapshotRule) -> list[FaceRow]:
    """What a snapshot would hold now."""
    return read_faces(session, root, FaceFilter(rule.datasets), rule.fate().in_(GOES_IN))


def schemes_taken(session: Session, rule: SnapshotRule) -> list[str]:
    """The schemes of the labels that a snapshot would hold now."""
    query = select(Face.scheme).where(*FaceFilter(rule.datasets).conditions(session), rule.fate().in_(GOES_IN))
    return [str(name) for name in session.scalars(query.distinct())]


def validation_faces(session: Session, root: Path, rule: SnapshotRule, by_people: bool) -> list[FaceRow]:
    """The validation faces with a label that a snapshot would trust."""
    trusted = (Face.source != Source.TEACHER) | (Face.verdict == Verdict.ACCEPTED)
    if not by_people:
        trusted = trusted | rule.is_confident() | rule.is_outside()
    where = FaceFilter(
        rule.datasets, splits=[Split.VALIDATION], verdicts=[Verdict.UNREVIEWED, Verdict.ACCEPTED], labelled=True
    )
    return read_faces(session, root, where, trusted, ~Face.leaks, Face.scheme.in_(rule.schemes))


def bare_test_photos(session: Session, datasets: list[str]) -> dict[str, int]:
    """How many test photos have no face, by their state."""
    query = select(Photo.state, func.count()).where(
        Photo.dataset_id.in_(dataset_ids(session, datasets) or list(dataset_names(session))),
        Photo.state.in_(["new", "no face"]),
        Photo.split == Split.TEST,
    )
    return dict(session.execute(query.group_by(Photo.state)).all())


def _digest(session: Session, scheme: str, taken: list[ColumnElement[bool]]) -> str:
    """A sum of hashes ignores the order, so the same labels give the same digest in any workspace."""
    columns = (Image.digest, Annotation.points, Annotation.box, Annotation.scheme, Annotation.source)
    labels = select(*columns).select_from(Face).join(Image, Image.id == Face.image_id)
    labels = labels.join(Annotation, Annotation.id == Face.annotation_id)
    total = 0
    for row in session.execute(labels.where(*taken)):
        content = row.points + repr((row.digest, row.box, row.scheme, row.source)).encode()
        total += int.from_bytes(hashlib.sha256(content).digest())
    return hashlib.sha256(f"{scheme} {total}".encode()).hexdigest()


def freeze(session: Session, rule: SnapshotRule) -> Snapshot:
    """The snapshot of today's labels. One with the same labels and rule is used again."""
    taken = [*FaceFilter(rule.datasets).conditions(session), rule.fate().in_(GOES_IN)]
    digest = _digest(session, rule.scheme, taken)
    counts = plan(session, rule)
    for earlier in session.scalars(select(Snapshot).where(Snapshot.digest == digest)):
        same = (
            select(func.count()).select_from(SnapshotFace).join(Face, Face.annotation_id == SnapshotFace.annotation_id)
        )
        same = same.where(SnapshotFace.snapshot_id == earlier.id, SnapshotFace.face_id == Face.id, *taken)
        if (earlier.rule, earlier.counts) == (asdict(rule), counts) and session.scalar(same) == size_of(counts):
            return earlier
    snapshot = Snapshot(digest=digest, scheme=rule.scheme, rule=asdict(rule), counts=counts)
    session.add(snapshot)
    session.flush()
    members = select(literal(snapshot.id), Face.id, Face.annotation_id).where(*taken)
    session.execute(insert(SnapshotFace).from_select(["snapshot_id", "face_id", "annotation_id"], members))
    return snapshot


def size_of(counts: dict[str, int]) -> int:
    """How many faces go in, from the counts by fate."""
    return sum(counts.get(fate, 0) for fate in GOES_IN)


def members(session: Session, snapshot_id: int | None) -> dict[int, int]:
    """Face -> annotation."""
    query = select(SnapshotFace.face_id, SnapshotFace.annotation_id).where(SnapshotFace.snapshot_id == snapshot_id)
    return dict(session.execute(query).all())


def get(session: Session, snapshot_id: int) -> Snapshot:
    """The snapshot of this id, which must exist."""
    return session.get_one(Snapshot, snapshot_id)


def image_ids(session: Session, snapshot_id: int) -> list[int]:
    """The pictures of the snapshot's faces that have not been deleted."""
    query = select(Face.image_id).join(SnapshotFace).where(SnapshotFace.snapshot_id == snapshot_id)
    return list(session.scalars(query.distinct().order_by(Face.image_id)))


def fingerprints(session: Session, snapshot_id: int) -> str | None:
    """The hashes of the snapshot's pictures, if they have been taken."""
    return session.scalar(select(Snapshot.fingerprints).where(Snapshot.id == snapshot_id))


def keep_fingerprints(session: Session, snapshot_id: int, text: str) -> None:
    """Store the hashes, which outlive the pictures."""
    session.execute(update(Snapshot).where(Snapshot.id == snapshot_id).values(fingerprints=text))


def without_fingerprints(session: Session) -> list[int]:
    """Of the snapshots that a model was trained on."""
    query = select(Snapshot.id).where(Snapshot.fingerprints.is_(None), Snapshot.id.in_(select(Model.snapshot_id)))
    return list(session.scalars(query))


def difference(session: Session, first: int | None, second: int | None) -> dict[str, int]:
    """How many faces were added, removed and relabelled from the first snapshot to the second."""
    before, after = members(session, first), members(session, second)
    changed = sum(after[face] != before[face] for face in before.keys() & after.keys())
    return {
        "added": len(after.keys() - before.keys()),
        "removed": len(before.keys() - after.keys()),
        "relabelled": changed,
    }
