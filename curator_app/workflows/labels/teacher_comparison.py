"""Whether a newly fitted teacher takes over from the one in use."""

from typing import TypedDict

import numpy as np

from curator_app.workflows.labels.anchors import adapter_of, network_key, network_origin
from curator_app.workflows.labels.teacher_fitting import HELD_OUT, Examples, FittedTeacher
from curator_app.workflows.models.managing import id_of
from curator_app.workflows.models.resolved import ResolvedModel
from curator_app.workflows.models.snapshots import validation_rows
from db import snapshots
from db.workspace import Workspace
from labeling.own_points.adapter import threshold_with
from labeling.own_points.promotion import FitVerdict, errors_on, relative_gain, verdict_on
from landmarks.arrays import Array
from landmarks.schemes import IBUG
from landmarks.vocabulary import Source
from training.progress import silent

_MOST_VALIDATION_FACES = 100  # each costs a pass of the network


class TeacherComparison(TypedDict):
    promoted: bool
    verdict: FitVerdict
    gain: float | None  # the share by which the error fell on held-out imported labels, if it clearly did


def uncompared(verdict: FitVerdict) -> TeacherComparison:
    """For a teacher that had no rival."""
    return TeacherComparison(promoted=verdict.promotes, verdict=verdict, gain=None)


def _validation(workspace: Workspace, new: FittedTeacher, rule: snapshots.SnapshotRule) -> Examples:
    rows = [row for row in validation_rows(workspace, rule, by_people=True) if row.by_people.any()]
    if new.scheme.points == IBUG.points:  # as in the fit, imported labels would drown a few corrections
        rows = [row for row in rows if row.source == Source.EDITED]
    return Examples.of(workspace, new.start, new.scheme, rows[:_MOST_VALIDATION_FACES], silent)


def _held_out_errors(workspace: Workspace, teacher: ResolvedModel, faces: Examples, shares_network: bool) -> Array:
    """(N,), NaN for a face that it learnt from, unless it was cross-validated on this very label."""
    adapter = adapter_of(teacher)
    own = faces if shares_network else Examples.of(workspace, teacher, adapter.scheme, faces.rows, silent)
    errors = dict(zip([row.id for row in own.rows], own.errors_of(adapter), strict=True))
    origin = network_origin(workspace, teacher).record
    if origin and origin.snapshot_id and HELD_OUT not in origin.report:
        with workspace.read() as session:
            errors |= dict.fromkeys(snapshots.members(session, origin.snapshot_id), np.nan)
    labels = {row.id: row.annotation_id for row in faces.rows}
    for face, label, error in teacher.record.report.get(HELD_OUT, []) if teacher.record else []:
        errors[face] = error if label == labels.get(face) else np.nan
    return np.array([errors.get(row.id, np.nan) for row in faces.rows])


def compare(
    workspace: Workspace, new: FittedTeacher, current: ResolvedModel | None, rule: snapshots.SnapshotRule
) -> TeacherComparison:
    """Both are measured only on faces that they did not learn from: by cross-validation, or on faces new to them."""
    if not current:
        return uncompared(FitVerdict.FIRST)
    validation = _validation(workspace, new, rule)
    faces = Examples(new.learnt.rows + validation.rows, new.learnt.examples + validation.examples)
    if not faces.rows:
        return uncompared(FitVerdict.TOO_FEW)
    ours = np.concatenate([errors_on(new.learnt.examples, new.fit.held_out), validation.errors_of(new.fit.adapter)])
    theirs = _held_out_errors(workspace, current, faces, network_key(current) == network_key(new.start))
    verdict = verdict_on(new.fit.adapter, ours, adapter_of(current), theirs, threshold_with(new.start.info))
    # People correct the faces on which the current teacher is worst, so any rival looks closer there than it is.
    fair = np.array([row.source != Source.EDITED and row.by_people.any() for row in faces.rows])
    return TeacherComparison(promoted=verdict.promotes, verdict=verdict, gain=relative_gain(ours[fair], theirs[fair]))


def report_of(workspace: Workspace, comparison: TeacherComparison, current: ResolvedModel | None) -> dict[str, object]:
    """What a registered teacher keeps of its comparison."""
    return {**comparison, "against_id": id_of(workspace, current) if current else None}
