"""Building a test set in one's own domain: varied faces leave training, and are queued for a person to correct."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from curator_app.workflows.datasets.duplicates import find_duplicates
from db import gallery, queues
from db.copies import families
from db.faces import FaceFilter, traits_of
from db.queues import SessionSummary
from db.splits import Move, apply_move, plan_move
from db.tables.faces import Face
from db.workspace import Session, Workspace
from labeling.quality.variety import varied_first
from landmarks.errors import CuratorError
from landmarks.vocabulary import Source, Split, Verdict

_POOL = 5000  # faces looked at
_CHOICE = 3  # candidates for each face that is wanted


class StartedTestSet(SessionSummary):
    change: int | None  # what `curator undo` takes back


@dataclass(frozen=True)
class PlannedTestSet:
    """Which faces a test set would take."""

    wanted: int
    matching: int
    ids: list[int]
    by_people: int  # how many of them have people's labels
    move: Move


def _eligible(where: FaceFilter) -> FaceFilter:
    """People's labels are worth more in training, so they are taken only from a filter that asks for them."""
    verdicts = [verdict for verdict in where.verdicts if verdict != Verdict.REJECTED]
    return replace(
        where,
        splits=[Split.TRAIN],
        verdicts=verdicts or [Verdict.UNREVIEWED, Verdict.ACCEPTED],
        sources=where.sources or ([] if where.datasets or where.ids else [Source.TEACHER]),
        labelled=True,
    )


def _candidates(session: Session, pool: Sequence[Face], count: int) -> list[Face]:
    """Whole subjects leave training, so the faces come from as few of them as will give a choice."""
    related = families(session, [face.photo_id for face in pool])
    family_of = {photo.id: number for number, family in enumerate(related) for photo in family}
    groups = defaultdict(list)
    for face in pool:
        groups[family_of[face.photo_id]].append(face)
    candidates: list[Face] = []
    for group in groups.values():
        if len(candidates) < _CHOICE * count and len(candidates) + len(group) <= len(pool) / 2:
            candidates += group
    return candidates


def _plan(session: Session, where: FaceFilter, count: int) -> PlannedTestSet:
    eligible = _eligible(where)
    pool = gallery.scattered(session, eligible, max(_POOL, 2 * count))
    if not pool:
        hint = "" if where.sources or where.datasets else "; to take people's labels, choose their dataset"
        labelled = "teacher-labelled" if eligible.sources == [Source.TEACHER] else "labelled"
        raise CuratorError(f"no {labelled} training face matches that filter{hint}")
    if not (candidates := _candidates(session, pool, count)):
        raise CuratorError("these faces are of one subject or video, which cannot be in both training and test")
    chosen = [candidates[index] for index in varied_first(traits_of(candidates), np.ones(len(candidates)), count)]
    return PlannedTestSet(
        wanted=count,
        matching=len(pool),
        ids=[face.id for face in chosen],
        by_people=sum(face.source != Source.TEACHER for face in chosen),
        move=plan_move(session, sorted({face.photo_id for face in chosen}), Split.TEST),
    )


def plan_test_set(workspace: Workspace, where: FaceFilter, count: int) -> PlannedTestSet:
    """It moves nothing, and the same workspace gives the same plan."""
    find_duplicates(workspace)
    with workspace.read() as session:
        return _plan(session, where, count)


def start_test_set(
    workspace: Workspace,
    name: str,
    where: FaceFilter,
    count: int,
    author: str = "",
    shown: PlannedTestSet | None = None,
) -> StartedTestSet:
    """If a plan was `shown`, it is that plan or nothing."""
    find_duplicates(workspace)
    with workspace.write() as session:
        plan = _plan(session, where, count)
        if shown and shown != plan:
            raise CuratorError("the faces have changed since this preview; look at it again")
        queue = queues.create_queue(session, name, FaceFilter(ids=plan.ids), "as imported", author=author)
        queue.order = queues.TEST_SET
        change = apply_move(session, plan.move, f"Test set '{queue.name}'", queue.id)
        return StartedTestSet(**queues.queue_summary(session, queue), change=change)
