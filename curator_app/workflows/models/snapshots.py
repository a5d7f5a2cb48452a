"""Snapshots, and the faces in them as arrays for a trainer."""

from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np

from curator_app.workflows.datasets.duplicates import find_duplicates
from curator_app.workflows.datasets.schemes import schemes_of, working_scheme
from curator_app.workflows.models.registry import resolve
from db import snapshots
from db.demonstration import usual_datasets
from db.faces import FaceFilter, FaceRow, read_faces
from db.tables.models import Snapshot
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.geometry import present
from landmarks.schemes import Scheme
from landmarks.vocabulary import Source, Split, Verdict
from training.faces import Faces

LEAST_CONFIDENCE = 0.5  # by default: an unreviewed label goes in if it is likelier right than wrong
_LEAST_WEIGHT = 0.05
_FEWEST_SHARED = 5  # points, from which a shape model can fill in the others
_MOST_LINKED = 5000  # faces behind one count, which is more than anyone looks through


def _can_teach(own: Scheme, target: Scheme) -> bool:
    return own.shared_with(target) >= min(_FEWEST_SHARED, len(target))


def snapshot_rule(
    workspace: Workspace,
    datasets: list[str] | None = None,
    scheme: str | None = None,
    min_confidence: float | None = None,
) -> snapshots.SnapshotRule:
    """With no scheme named, the one that the workspace is working in; with no datasets, all the user's own."""
    schemes = schemes_of(workspace)
    datasets = sorted(datasets or [])
    if min_confidence is None:
        min_confidence = LEAST_CONFIDENCE
    if not 0 <= min_confidence <= 1:
        raise CuratorError(f"a confidence lies between 0 and 1, not {min_confidence}")
    target = schemes[scheme] if scheme else working_scheme(workspace, datasets)
    with workspace.read() as session:
        datasets = datasets or usual_datasets(session)
    usable = [name for name, own in schemes.items() if _can_teach(own, target)]
    return snapshots.SnapshotRule(target.name, usable, min_confidence, datasets)


def learnable_schemes(workspace: Workspace, datasets: list[str] | None, min_confidence: float | None) -> list[str]:
    """The schemes whose every point is in the scheme of some training label."""
    schemes = schemes_of(workspace)
    rule = replace(snapshot_rule(workspace, datasets, None, min_confidence), schemes=list(schemes))
    with workspace.read() as session:
        labelled = [schemes[name] for name in snapshots.schemes_taken(session, rule)]

    def is_covered(target: Scheme) -> bool:
        given = [present(own.convert(np.zeros((len(own), 2)), target)) for own in labelled if _can_teach(own, target)]
        return bool(np.any(given, axis=0).all())

    return [name for name, target in schemes.items() if is_covered(target)]


def _weight(row: FaceRow) -> float:
    """An unreviewed teacher label counts as far as the teacher is sure of it, and any other label in full."""
    if row.source != Source.TEACHER or row.verdict == Verdict.ACCEPTED or row.confidence is None:
        return 1
    return max(row.confidence, _LEAST_WEIGHT)


def as_faces(workspace: Workspace, rows: list[FaceRow], target: Scheme) -> Faces:
    """The rows for a trainer: (N, L, 2) points in the target scheme, NaN where missing, with boxes and weights."""
    schemes = schemes_of(workspace)
    points = [schemes[str(row.scheme)].convert(np.asarray(row.points), target) for row in rows]
    taught = np.array([row.source == Source.TEACHER for row in rows], bool)
    return Faces(
        lambda index: rows[index].image.pixels(),
        np.array(points),
        np.array([row.box for row in rows]),
        target,
        taught,
        np.unique([row.dataset_id for row in rows], return_inverse=True)[1],
        np.array([_weight(row) for row in rows], float),
    )


@dataclass
class LoadedSnapshot:
    snapshot: Snapshot
    rows: list[FaceRow]
    faces: Faces


def freeze(workspace: Workspace, rule: snapshots.SnapshotRule) -> LoadedSnapshot:
    """Store which labels the rule takes now, and load them. Raises `CuratorError` if it takes none."""
    find_duplicates(workspace)
    with workspace.write() as session:
        snapshot = snapshots.freeze(session, rule)
    with workspace.read() as session:
        rows = read_faces(session, workspace.root, FaceFilter(snapshot=snapshot.id))
    if not rows:
        left_out = "; ".join(f"{count} {snapshots.STAYS_OUT[fate]}" for fate, count in snapshot.counts.items())
        raise CuratorError(f"there are no labelled training faces ({left_out or 'import or label some first'})")
    return LoadedSnapshot(snapshot, rows, as_faces(workspace, rows, schemes_of(workspace)[rule.scheme]))


def validation_rows(workspace: Workspace, rule: snapshots.SnapshotRule, by_people: bool = False) -> list[FaceRow]:
    """The validation faces with a label that a snapshot would trust."""
    find_duplicates(workspace)
    with workspace.read() as session:
        return snapshots.validation_faces(session, workspace.root, rule, by_people)


def fate_counts(workspace: Workspace, rule: snapshots.SnapshotRule) -> dict[str, int]:
    """How many faces go in or stay out, by the keys of `GOES_IN` and `STAYS_OUT`."""
    with workspace.read() as session:
        return snapshots.plan(session, rule)


def faces_by_fate(workspace: Workspace, rule: snapshots.SnapshotRule, counts: dict[str, int]) -> dict[str, FaceFilter]:
    """For a link from each of `fate_counts` to its faces. Those that no filter can tell are listed by number."""
    train = FaceFilter(rule.datasets, splits=[Split.TRAIN])
    usable = replace(train, verdicts=[Verdict.UNREVIEWED, Verdict.ACCEPTED], no_leaks=True)
    taught = replace(usable, sources=[Source.TEACHER])
    filters = {
        "test": replace(train, splits=[Split.TEST]),
        "validation": replace(train, splits=[Split.VALIDATION]),
        "rejected": replace(train, verdicts=[Verdict.REJECTED]),
    }
    if "scheme" not in counts:
        filters |= {
            "imported": replace(usable, sources=[Source.IMPORTED]),
            "edited": replace(usable, sources=[Source.EDITED]),
            "accepted": replace(taught, verdicts=[Verdict.ACCEPTED]),
            "confident": replace(taught, verdicts=[Verdict.UNREVIEWED], min_confidence=rule.min_confidence),
        }
    with workspace.read() as session:
        for fate in counts.keys() - filters.keys():
            most = min(counts[fate], _MOST_LINKED)
            filters[fate] = FaceFilter(ids=snapshots.faces_with_fate(session, rule, fate, most))
    return {fate: filters[fate] for fate in counts}


class SnapshotPlan(TypedDict):
    scheme: str
    min_confidence: float
    goes_in: dict[str, int]  # by the reason, in words
    stays_out: dict[str, int]


def describe_plan(
    workspace: Workspace, datasets: list[str] | None, min_confidence: float | None, scheme: str | None = None
) -> SnapshotPlan:
    """What a snapshot would hold now. Nothing is frozen."""
    find_duplicates(workspace)
    rule = snapshot_rule(workspace, datasets, scheme, min_confidence)
    counts = fate_counts(workspace, rule)
    return {
        "scheme": rule.scheme,
        "min_confidence": rule.min_confidence,
        "goes_in": {words: counts[fate] for fate, words in snapshots.GOES_IN.items() if fate in counts},
        "stays_out": {words: counts[fate] for fate, words in snapshots.STAYS_OUT.items() if fate in counts},
    }


class SnapshotMember(TypedDict):
    face: int
    image: str
    label: int | None
    source: Source | None


class SnapshotMembers(TypedDict):
    snapshot: int
    faces: list[SnapshotMember]


def trained_on(workspace: Workspace, name: str) -> SnapshotMembers:
    """The faces and labels in the snapshot of one of the workspace's models."""
    if not (model := resolve(workspace, name).record) or not model.snapshot_id:
        raise CuratorError(f"there is no model '{name}' that was trained in this workspace")
    with workspace.read() as session:
        rows = read_faces(session, workspace.root, FaceFilter(snapshot=model.snapshot_id))
    return {
        "snapshot": model.snapshot_id,
        "faces": [
            {"face": row.id, "image": row.name, "label": row.annotation_id, "source": row.source} for row in rows
        ],
    }
