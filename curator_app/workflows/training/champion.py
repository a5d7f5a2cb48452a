"""Deciding on validation faces whether a new student is the champion."""

from dataclasses import replace
from typing import TypedDict

from filelock import FileLock

from curator_app.workflows.datasets.schemes import schemes_of, working_scheme
from curator_app.workflows.evaluation.answers import milliseconds_a_face
from curator_app.workflows.evaluation.comparing import where_it_changed
from curator_app.workflows.evaluation.scoring import Scored, ScoreRow, VerdictRow, predict_rows, scored_alike, verdicts
from curator_app.workflows.evaluation.slices import Slice, slices_of
from curator_app.workflows.models import registry
from curator_app.workflows.models.recognising import seen_images
from curator_app.workflows.models.resolved import ResolvedModel
from curator_app.workflows.models.snapshots import validation_rows
from db import models
from db.faces import FaceRow
from db.snapshots import SnapshotRule
from db.tables.models import Model
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.schemes import Scheme
from landmarks.wording import counted
from training.metrics import NORMALISERS, Change, usual_normaliser

# A student that brings new points need not be better on the old ones, but "not clearly worse" is too weak where the
# validation faces are few. Its mean error may exceed the champion's by this much: a few times what a seed does.
_TOLERATED_LOSS = 1.1


class Decision(TypedDict):
    against_id: int | None
    verdicts: list[VerdictRow]
    change: Change | None  # None if the two were not compared
    promoted: bool
    verdict: str


class Judgement(Decision):
    validation: list[ScoreRow]  # by domain
    slices: list[Slice]
    normalised_by: str
    milliseconds: float | None
    working_scheme: str  # the workspace's, at the time


def _unseen(workspace: Workspace, rows: list[FaceRow], model: ResolvedModel) -> list[FaceRow]:
    seen = seen_images(workspace, rows, model)
    return [row for row in rows if row.image_id not in seen]


def _brings_points(workspace: Workspace, ours: Scheme, theirs: Scheme) -> bool:
    """It has all the champion's points and more, or the workspace's own where the champion has not."""
    wanted = set(working_scheme(workspace).points)
    return set(theirs.points) < set(ours.points) or (wanted <= set(ours.points) and not wanted <= set(theirs.points))


def _holds_its_own(row: VerdictRow) -> bool:
    return not row["verdict"].loses and (row["second"] or 0) <= _TOLERATED_LOSS * (row["first"] or 0)


def _decide(workspace: Workspace, new: ResolvedModel, holder: ResolvedModel, rows: list[FaceRow]) -> Decision:
    """A student takes over only if it gains something, and is clearly worse in no domain."""
    rows = _unseen(workspace, rows, holder)
    theirs, ours = holder.load(), new.load()
    predictions = [(predict_rows(model, rows), model.scheme) for model in (theirs, ours)]
    before, after = scored_alike(predictions, rows, schemes_of(workspace))
    found = verdicts(before, after, [[row.domain] for row in rows])
    change = Change.overall(row["verdict"] for row in found)
    words = where_it_changed(found) or str(Change.UNCLEAR)
    shared = f"on the {counted(len(after.scheme), 'point')} that they share"
    if not found:
        promoted = False
        words = "there are no validation faces that neither of them trained on"
    elif set(ours.scheme.points) == set(theirs.scheme.points):
        promoted = change == Change.BETTER
    elif _brings_points(workspace, ours.scheme, theirs.scheme):
        promoted = all(map(_holds_its_own, found))
        is_unclear = not promoted and not change.loses
        words = f"it has points that the champion lacks; {shared}: {'a higher error' if is_unclear else words}"
    else:
        promoted = False
        words = f"it lacks some of the champion's points; {shared}: {words}"
    return {
        "against_id": holder.id,
        "verdicts": found,
        "change": change if found else None,
        "promoted": promoted,
        "verdict": words,
    }


def _against_champion(workspace: Workspace, new: ResolvedModel, rows: list[FaceRow]) -> Decision:
    holder = registry.champion(workspace)
    if not holder or holder.id == new.id:
        return {"against_id": None, "verdicts": [], "change": None, "promoted": True, "verdict": "the first student"}
    try:
        return _decide(workspace, new, registry.of_record(workspace, holder), rows)
    except CuratorError as error:
        verdict = f"the champion could not be compared with it: {error}"
        return {"against_id": holder.id, "verdicts": [], "change": None, "promoted": False, "verdict": verdict}


def judge(workspace: Workspace, record: Model, rule: SnapshotRule) -> Judgement:
    """Score a student on every domain's validation faces, and promote it if it has earned that."""
    new = registry.of_record(workspace, record)
    student = new.load()
    rows = _unseen(workspace, validation_rows(workspace, replace(rule, datasets=[])), new)
    scored = Scored.of(predict_rows(student, rows), student.scheme, rows, schemes_of(workspace))
    with FileLock(workspace.folder("jobs") / "champion.lock"):  # so that it is the champion that it was compared with
        judgement: Judgement = {
            "validation": scored.table([[row.domain] for row in rows]),
            "slices": slices_of(workspace, scored),
            "normalised_by": NORMALISERS[next((own.by for own in scored.pooled()), usual_normaliser(student.scheme))],
            "milliseconds": milliseconds_a_face(student, rows) if rows else None,
            "working_scheme": working_scheme(workspace).name,
            **_against_champion(workspace, new, rows),
        }
        record.report = record.report | judgement
        with workspace.write() as session:
            models.set_report(session, record, record.report)
            if judgement["promoted"]:
                models.promote(session, record.id, judgement["verdict"])
    return judgement
