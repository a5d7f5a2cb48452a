"""Building a test set in one's own domain: varied faces leave training, and are queued for a person to correct."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from curator_app.workflows.datasets.duplicates import find_duplicates
from db import gallery, queues
from db.copies import families
from db.faces import FaceFilter, traits_of
from db.queues import Summary
from db.splits import Move, apply_move, plan_move
from db.tables.faces import Face
from db.workspace import Session, Workspace
from labeling.quality.variety import varied_first
from landmarks.errors import CuratorError
from landmarks.vocabulary import Source, Split, Verdict
from landmarks.wording import counted

_POOL = 5000  # faces looked at
_CHOICE = 3  # candidates for each face that is wanted


class StartedTestSet(Summary):
    effects: list[str]
    change: int | None  # what `curator undo` takes back


@dataclass(frozen=True)
class Plan:
    wanted: int
    matching: int
    ids: list[int]
    by_people: int  # how many of them have people's labels
    move: Move

    def effects(self) -> list[str]:
        """What it will take, in sentences."""
        move = self.move
        said = [f"It takes {counted(len(self.ids), 'varied face')} for you to correct."]
        if len(self.ids) < self.wanted:
            matching = counted(self.matching, "training face matches", "training faces match")
            said.append(
                f"That is fewer than {self.wanted:,} because only {matching}, at least half of them stay to be learnt "
                "from, and a subject's faces stay together."
            )
        said.append(f"{counted(move.faces, 'face')} in {counted(move.photos, 'photo')} will move to the test split.")
        if move.relatives:
            said.append(f"Of those photos, {move.relatives:,} come along as the same subjects or as copies.")
        if move.held_back:
            said.append(f"{counted(move.held_back, 'face')} of other datasets will be left out of training too.")
        if self.by_people:
            said.append(f"{counted(self.by_people, 'chosen face has', 'chosen faces have')} people's labels already.")
        return said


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


def _plan(session: Session, where: FaceFilter, count: int) -> Plan:
    eligible = _eligible(where)
    pool = gallery.scattered(session, eligible, max(_POOL, 2 * count))
    if not pool:
        hint = "" if where.sources or where.datasets else "; to take people's labels, choose their dataset"
        labelled = "teacher-labelled" if eligible.sources == [Source.TEACHER] else "labelled"
        raise CuratorError(f"no {labelled} training face matches that filter{hint}")
    if not (candidates := _candidates(session, pool, count)):
        raise CuratorError("these faces are of one subject or video, which cannot be in both training and test")
    chosen = [candidates[index] for index in varied_first(traits_of(candidates), np.ones(len(candidates)), count)]
    return Plan(
        wanted=count,
        matching=len(pool),
        ids=[face.id for face in chosen],
        by_people=sum(face.source != Source.TEACHER for face in chosen),
        move=plan_move(session, sorted({face.photo_id for face in chosen}), Split.TEST),
    )


def plan_test_set(workspace: Workspace, where: FaceFilter, count: int) -> Plan:
    """It moves nothing, and the same workspace gives the same plan."""
    find_duplicates(workspace)
    with workspace.read() as session:
        return _plan(session, where, count)


def start_test_set(
    workspace: Workspace, name: str, where: FaceFilter, count: int, author: str = "", shown: Plan | None = None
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
        return StartedTestSet(**queues.queue_summary(session, queue), effects=plan.effects(), change=change)
