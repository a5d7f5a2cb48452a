"""Review sessions: named queues of faces, shared out among reviewers."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TypedDict

import numpy as np
from sqlalchemy import ColumnElement, Select, case, delete, func, insert, literal, select, update
from sqlalchemy.orm import Session

from db.engine import UNSYNCED
from db.faces import ORDERS, FaceFilter, ordering
from db.scores import UNSCORED
from db.tables.faces import Face
from db.tables.log import LogEntry
from db.tables.reviews import Queue, QueueItem, ReviewStatus, VerdictEvent
from db.tally import dataset_ids
from landmarks.errors import CuratorError
from landmarks.vocabulary import Source, Split, Verdict

HOLD_SECONDS = 600
TEST_SET = "for a test set"  # in place of the order of a session that builds one
_HEAD = 1000  # open faces among which holds are looked for: enough for 80 reviewers at once
_PAUSE_SECONDS = 120  # a longer gap between two faces is a break, and not part of the pace
_RECENT = 200  # verdicts that the pace is taken from
_PRIOR_FINDS = 2  # the scores' estimate counts as much as this many wrong labels found
_LONGEST_NAME = 100
_JUDGED = (ReviewStatus.ACCEPTED, ReviewStatus.CORRECTED, ReviewStatus.REJECTED)
_IS_OPEN = QueueItem.outcome == ReviewStatus.OPEN


class SessionSummary(TypedDict):
    name: str
    author: str
    order: str
    faces: int
    accepted: int
    corrected: int
    rejected: int
    skipped: int
    open: int
    unscored: int  # of the faces that are left; `wrong_left` knows nothing of these
    faces_a_minute: float | None
    wrong_left: float
    ended: bool


def get_queue(session: Session, name: str) -> Queue:
    """By its name. Raises `CuratorError` if there is none."""
    if not (queue := session.scalar(select(Queue).where(Queue.name == name))):
        raise CuratorError(f"there is no review session '{name}'")
    return queue


def find_queue(session: Session, queue_id: int | None) -> Queue | None:
    """By its id, or None if it has been removed."""
    return session.get(Queue, queue_id) if queue_id else None


def list_queues(session: Session) -> Sequence[Queue]:
    """The open ones first, and then the newest first."""
    return session.scalars(select(Queue).order_by(Queue.ended_at.is_not(None), Queue.id.desc())).all()


def checked_name(session: Session, name: str) -> str:
    """The name without outer spaces. Raises `CuratorError` if it is unfit or taken."""
    name = name.strip()
    if not name or not name.isprintable() or len(name) > _LONGEST_NAME:
        raise CuratorError(f"a review session needs a name of up to {_LONGEST_NAME} printable characters")
    if session.scalar(select(Queue.id).where(Queue.name == name)):
        raise CuratorError(f"there is already a review session '{name}'; choose another name")
    return name


def _wanted(session: Session, queue: Queue) -> list[ColumnElement[bool]]:
    """With no verdict in the filter, a queue takes the unreviewed faces."""
    where = FaceFilter(**queue.filter)
    unreviewed = [] if where.verdicts or where.ids else [Face.verdict == Verdict.UNREVIEWED]
    in_datasets = [Face.dataset_id.in_(queue.dataset_ids)] if queue.dataset_ids else []
    return [*where.conditions(session), *in_datasets, *unreviewed]


def _fill(session: Session, queue: Queue, wanted: Sequence[ColumnElement[bool]], limit: int | None) -> None:
    own = QueueItem.queue_id == queue.id
    last = session.scalar(select(func.max(QueueItem.position)).where(own)) or 0
    order = ordering(queue.order)
    chosen = select(literal(queue.id), Face.id, last + func.row_number().over(order_by=order), Face.score)
    chosen = chosen.where(*wanted, Face.id.not_in(select(QueueItem.face_id).where(own))).order_by(*order).limit(limit)
    session.execute(insert(QueueItem).from_select(["queue_id", "face_id", "position", "score"], chosen))


def _any_unscored(session: Session, wanted: Sequence[ColumnElement[bool]]) -> bool:
    return bool(session.scalar(select(Face.id).where(UNSCORED, *wanted).limit(1)))


def create_queue(
    session: Session, name: str, where: FaceFilter, order: str, limit: int | None = None, author: str = ""
) -> Queue:
    """Queue up to `limit` of a filter's faces, in this order."""
    queue = Queue(
        name=checked_name(session, name),
        filter=replace(where, datasets=[]).to_json(),
        dataset_ids=dataset_ids(session, where.datasets),
        order=order,
        author=author,
    )
    session.add(queue)
    session.flush()
    wanted = _wanted(session, queue)
    _fill(session, queue, wanted, limit)
    if not session.scalar(select(QueueItem.face_id).where(QueueItem.queue_id == queue.id).limit(1)):
        raise CuratorError("no face matches that filter, so there is nothing to review")
    queue.awaits_scores = _any_unscored(session, wanted)
    return queue


def take_up_scores(session: Session) -> None:
    """A queue that was made before its faces were scored chooses and orders them again, once they all are."""
    for queue in session.scalars(select(Queue).where(Queue.awaits_scores)).all():
        wanted = _wanted(session, queue)
        if _any_unscored(session, wanted):
            continue
        if queue.order in ORDERS and queue.ended_at is None:
            own = QueueItem.queue_id == queue.id
            unseen = delete(QueueItem).where(own, _IS_OPEN, QueueItem.held_until < time.time())
            _fill(session, queue, wanted, len(session.scalars(unseen.returning(QueueItem.face_id)).all()))
        queue.awaits_scores = False


def claim(session: Session, queue: Queue, holder: str, count: int) -> list[int]:
    """The open faces that this reviewer holds, made up to `count` from those that no one holds in any session."""
    now = time.time()
    own = QueueItem.queue_id == queue.id
    waiting = select(QueueItem.face_id, QueueItem.holder).where(own, _IS_OPEN).order_by(QueueItem.position)
    head = dict(session.execute(waiting.limit(_HEAD)).all())
    held_by_others = select(QueueItem.face_id).where(
        QueueItem.face_id.in_(head),
        QueueItem.queue_id.in_(select(Queue.id).where(Queue.ended_at.is_(None))),
        QueueItem.holder != holder,
        QueueItem.held_until > now,
        _IS_OPEN,
    )
    taken = set(session.scalars(held_by_others))
    free = [face_id for face_id in head if face_id not in taken]
    faces = sorted(free, key=lambda face_id: head[face_id] != holder)[:count]
    items = update(QueueItem).where(own, QueueItem.face_id.in_(faces))
    session.execute(items.values(holder=holder, held_until=now + HOLD_SECONDS))
    unedited = items.where(QueueItem.face_id == Face.id, Face.source != Source.EDITED)
    session.execute(unedited.values(score=Face.score), execution_options=UNSYNCED)
    return faces


def release(session: Session, holder: str) -> None:
    """Let others have the faces that a reviewer holds."""
    session.execute(update(QueueItem).where(QueueItem.holder == holder, _IS_OPEN).values(holder="", held_until=0))


def is_in_test_set() -> ColumnElement[bool]:
    """The condition that a face was set aside for a person to correct, as a test face."""
    chosen = select(QueueItem.face_id).join(Queue).where(Queue.order == TEST_SET)
    return (Face.split == Split.TEST) & Face.id.in_(chosen)


def follow_verdicts(session: Session, change: LogEntry, judged: Select[int]) -> None:
    """Bring sessions up to date with an entry's verdicts. One that has ended follows only what was done in it."""
    follows = Queue.ended_at.is_(None) | (Queue.id == (change.queue_id or 0))
    if change.undoes:
        follows |= Queue.ended_at >= session.get_one(LogEntry, change.undoes).created_at
    outcome = case(
        (Face.verdict == Verdict.REJECTED, ReviewStatus.REJECTED.value),
        (Face.verdict != Verdict.ACCEPTED, ReviewStatus.OPEN.value),
        (Face.source == Source.EDITED, ReviewStatus.CORRECTED.value),
        else_=ReviewStatus.ACCEPTED.value,
    )
    items = update(QueueItem).where(
        QueueItem.face_id == Face.id,
        Face.id.in_(judged),
        QueueItem.queue_id.in_(select(Queue.id).where(follows)),
    )
    session.execute(items.values(outcome=outcome, done_at=time.time()), execution_options=UNSYNCED)


def set_skipped(session: Session, queue_id: int, face_id: int, skipped: bool) -> None:
    """Mark an open face as skipped, or a skipped one as open."""
    before, after = (ReviewStatus.OPEN, ReviewStatus.SKIPPED) if skipped else (ReviewStatus.SKIPPED, ReviewStatus.OPEN)
    item = update(QueueItem).where(QueueItem.queue_id == queue_id, QueueItem.face_id == face_id)
    session.execute(item.where(QueueItem.outcome == before).values(outcome=after, done_at=time.time()))


def close(queue: Queue) -> None:
    """End a session so that only `reopen` starts it again."""
    queue.closed = True
    queue.ended_at = queue.ended_at or time.time()


def reopen(session: Session, queue: Queue) -> None:
    """Its skipped faces are dealt again, but for those that have had a verdict elsewhere since it ended."""
    own = QueueItem.queue_id == queue.id
    session.execute(
        update(QueueItem).where(own, QueueItem.outcome == ReviewStatus.SKIPPED).values(outcome=ReviewStatus.OPEN)
    )
    judged_since = select(Face.id).join(VerdictEvent, VerdictEvent.id == Face.verdict_id)
    judged_since = judged_since.where(VerdictEvent.created_at > (queue.ended_at or time.time()))
    for verdict in (Verdict.ACCEPTED, Verdict.REJECTED):
        faces = QueueItem.face_id.in_(judged_since.where(Face.verdict == verdict))
        settled = (
            update(QueueItem).where(own, _IS_OPEN, faces).values(outcome=ReviewStatus(verdict), done_at=time.time())
        )
        session.execute(settled, execution_options=UNSYNCED)
    queue.closed = False
    follow_progress(session)


def follow_progress(session: Session) -> None:
    """A session ends with its last open face, and goes on again if an undo opens one."""
    session.flush()
    waiting = select(QueueItem.face_id).where(QueueItem.queue_id == Queue.id, _IS_OPEN).exists()
    session.execute(update(Queue).where(Queue.ended_at.is_(None), ~waiting).values(ended_at=time.time()))
    session.execute(update(Queue).where(Queue.ended_at.is_not(None), ~Queue.closed, waiting).values(ended_at=None))


def _pace(session: Session, queue: Queue) -> float | None:
    judged = select(QueueItem.done_at).where(QueueItem.queue_id == queue.id, QueueItem.outcome.in_(_JUDGED))
    times = session.scalars(judged.order_by(QueueItem.done_at.desc()).limit(_RECENT)).all()
    gaps = -np.diff(np.array(times, float))
    gaps = gaps[(gaps > 0) & (gaps < _PAUSE_SECONDS)]
    return round(60 / float(gaps.mean()), 1) if len(gaps) else None


def queue_summary(session: Session, queue: Queue) -> SessionSummary:
    """Progress, pace, and how many wrong labels are likely to be left."""
    own = QueueItem.queue_id == queue.id
    totals = select(QueueItem.outcome, func.count(), func.sum(QueueItem.score)).where(own).group_by(QueueItem.outcome)
    rows = session.execute(totals).all()
    counts = Counter({outcome: count for outcome, count, _ in rows})
    # The scores say how many to expect; what the reviewers found so far corrects them.
    found = counts[ReviewStatus.CORRECTED] + counts[ReviewStatus.REJECTED]
    expected = sum(scores for outcome, _, scores in rows if outcome in _JUDGED)
    # Learning changes the labels that are left, so those count with their scores of now.
    left = (own, QueueItem.outcome.not_in(_JUDGED), QueueItem.face_id == Face.id)
    expected_left = session.scalar(select(func.sum(Face.score)).where(*left)) or 0
    wrong_left = expected_left * (found + _PRIOR_FINDS) / (expected + _PRIOR_FINDS)
    unscored = select(func.count()).where(*left, UNSCORED)
    return SessionSummary(
        name=queue.name,
        author=queue.author,
        order=queue.order,
        faces=counts.total(),
        accepted=counts[ReviewStatus.ACCEPTED],
        corrected=counts[ReviewStatus.CORRECTED],
        rejected=counts[ReviewStatus.REJECTED],
        skipped=counts[ReviewStatus.SKIPPED],
        open=counts[ReviewStatus.OPEN],
        unscored=(session.scalar(unscored) or 0) if queue.awaits_scores else 0,
        faces_a_minute=_pace(session, queue),
        wrong_left=round(min(counts[ReviewStatus.OPEN] + counts[ReviewStatus.SKIPPED], wrong_left), 1),
        ended=queue.ended_at is not None,
    )
