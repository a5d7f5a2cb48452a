"""Deciding on validation faces whether a new student is the champion."""

from dataclasses import replace

from filelock import FileLock

from curator_app.workflows.datasets.schemes import schemes_of, working_scheme
from curator_app.workflows.evaluation.answers import milliseconds_a_face
from curator_app.workflows.evaluation.scoring import Scored, ScoreRow, predict_rows
from curator_app.workflows.evaluation.slices import Slice, slices_of
from curator_app.workflows.models import registry
from curator_app.workflows.models.demonstration import is_demonstration_model
from curator_app.workflows.models.snapshots import validation_rows
from curator_app.workflows.training.challenge import Challenge, Grounds, challenge, uncompared, unseen
from db import models
from db.demonstration import demonstration_datasets, is_demonstration, usual_datasets
from db.snapshots import SnapshotRule
from db.tables.models import Model
from db.workspace import Workspace
from training.metrics import NORMALISERS, usual_normaliser

_SHIPPED_STUDENT = "student"


class Judgement(Challenge):
    """Kept in the student's report."""

    validation: list[ScoreRow]  # by domain
    slices: list[Slice]
    normalised_by: str
    milliseconds: float | None
    working_scheme: str  # the workspace's, at the time
    against_id: int | None  # the champion's, if there was one
    against_shipped: Challenge | None  # only for the first student, which has no champion to be measured by
    is_demonstration: bool


def _holder(workspace: Workspace, new: Model, from_demonstration: bool) -> Model | None:
    """The champion, unless it is the demonstration's and the new student is the user's own."""
    holder = registry.champion(workspace)
    if not holder or holder.id == new.id or (is_demonstration_model(holder) and not from_demonstration):
        return None
    return holder


def judge(workspace: Workspace, record: Model, rule: SnapshotRule) -> Judgement:
    """Score a student on every domain's validation faces, and promote it if it has earned that."""
    new = registry.of_record(workspace, record)
    student = new.load()
    with workspace.read() as session:
        from_demonstration = is_demonstration(session, rule.datasets)
        datasets = demonstration_datasets(session) if from_demonstration else usual_datasets(session)
    rows = unseen(workspace, validation_rows(workspace, replace(rule, datasets=datasets)), new)
    scored = Scored.of(predict_rows(student, rows), student.scheme, rows, schemes_of(workspace))
    with FileLock(workspace.folder("jobs") / "champion.lock"):  # so that it is the champion that it was compared with
        holder = _holder(workspace, record, from_demonstration)
        against_shipped = None
        if not holder:
            against_shipped = challenge(workspace, new, registry.resolve(workspace, _SHIPPED_STUDENT), rows)
            outcome = uncompared(Grounds.FIRST)
        elif from_demonstration and not is_demonstration_model(holder):
            outcome = uncompared(Grounds.DEMONSTRATION)
        else:
            outcome = challenge(workspace, new, registry.of_record(workspace, holder), rows)
        judgement = Judgement(
            validation=scored.table([[row.domain] for row in rows]),
            slices=slices_of(workspace, scored),
            normalised_by=NORMALISERS[next((own.by for own in scored.pooled()), usual_normaliser(student.scheme))],
            milliseconds=milliseconds_a_face(student, rows) if rows else None,
            working_scheme=working_scheme(workspace).name,
            against_id=holder.id if holder else None,
            against_shipped=against_shipped,
            is_demonstration=from_demonstration,
            **outcome,
        )
        record.report = record.report | judgement
        with workspace.write() as session:
            models.set_report(session, record, record.report)
            if judgement["promoted"]:
                models.promote(session, record.id, judgement["verdict"])
    return judgement
