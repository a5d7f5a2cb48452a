"""A face's history and a person's actions, in plain words."""

import time
from typing import NotRequired, TypedDict

import numpy as np

from db import reviews
from db.tables.faces import Annotation, Face
from db.tables.log import REVIEW_KINDS, ChangeKind, LogEntry
from db.tables.reviews import VerdictEvent
from db.workspace import Session
from landmarks.arrays import Array
from landmarks.geometry import present
from landmarks.vocabulary import Source, Verdict
from landmarks.wording import counted

Listed = list[list[float] | None]
_DOING = {
    ChangeKind.ACCEPT: "accepting",
    ChangeKind.ACCEPT_CONFIDENT: "accepting",
    ChangeKind.REJECT: "rejecting",
    ChangeKind.CLEAR: "clearing the verdict of",
    ChangeKind.EDIT: "editing",
    ChangeKind.LATE_EDIT: "editing",
    ChangeKind.KEEP_CURRENT: "keeping the newer label of",
    ChangeKind.RESTORE: "restoring the label of",
    ChangeKind.ADD_FACE: "adding",
    ChangeKind.SKIP: "skipping",
}
_BRINGING_BACK = {
    ChangeKind.UNDO: "undid a change to the label",
    ChangeKind.REDO: "redid a change to the label",
    ChangeKind.RESTORE: "restored an earlier label",
}
_NEW_LABEL = (ChangeKind.EDIT, ChangeKind.RESTORE)  # that such a label is unreviewed goes without saying

Event = TypedDict(
    "Event",
    {
        "when": str,
        "who": str,
        "what": str,
        "story": str,
        "label": NotRequired[int],
        "from": NotRequired[int | None],
        "passed_over": NotRequired[bool],
        "points": NotRequired[Listed],
        "scheme": NotRequired[str],
    },
)


def listed(points: Array) -> Listed:
    """For JSON, with None for a hidden point."""
    pairs = points.astype(float).tolist()
    return [pair if there else None for pair, there in zip(pairs, present(points), strict=True)]


def _edit_story(label: Annotation, parent: Annotation | None) -> str:
    after = label.label.points
    if parent and parent.scheme != label.scheme:
        return f"converted it to the scheme {label.scheme}"
    if not parent:
        return f"placed {counted(int(present(after).sum()), 'point')}"
    before = parent.label.points
    changed = (np.nan_to_num(after, nan=np.inf) != np.nan_to_num(before, nan=np.inf)).any(1)
    if not changed.any():
        return "moved the box" if label.box != parent.box else "changed which points are covered"
    if sorted(np.nan_to_num(after).tolist()) == sorted(np.nan_to_num(before).tolist()):
        return "swapped left and right"
    if not present(after)[changed].any():
        return f"hid {counted(int(changed.sum()), 'point')}"
    by_hand = changed & label.label.by_people
    fitted = int((changed & ~by_hand).sum())
    story = f"moved {counted(int(by_hand.sum()), 'point')}"
    return f"{story}, and assisted fit moved {fitted}" if fitted else story


def _label_story(label: Annotation, change: LogEntry | None, parent: Annotation | None) -> str:
    kind = change.kind if change else None
    if change and change.undoes and not change.author:
        return "Brought back by the undo of an import"
    if kind in _BRINGING_BACK:
        return f"{label.author} {_BRINGING_BACK[ChangeKind(kind)]}"
    if kind == ChangeKind.EDIT:
        return f"{label.author} {_edit_story(label, parent)}"
    if kind == ChangeKind.LATE_EDIT:
        return f"{label.author} {_edit_story(label, parent)} on an older version, which did not replace the label"
    if kind in REVIEW_KINDS and kind != ChangeKind.ADD_FACE:
        return f"{label.author} judged the label from before the model's newer one"
    if label.source == Source.TEACHER:
        return f"Labelled by the model '{label.made_by}'"
    return "Imported from a file"


def _verdict_story(event: VerdictEvent, change: LogEntry | None) -> str:
    if change and change.kind == ChangeKind.ADD_FACE:
        return f"{event.author} added the face"
    if change and change.author and change.undoes:
        did = "undid" if change.kind == ChangeKind.UNDO else "redid"
        return f"{event.author} {did} an action, which left it {event.value}"
    if event.value == Verdict.UNREVIEWED:
        return f"{event.author} cleared its verdict"
    return f"{event.author} {event.value} it" + (f" ({event.reason})" if event.reason else "")


def events_of(session: Session, face: Face, with_points: bool = False) -> list[Event]:
    """Oldest first."""
    stored = reviews.history(session, face.id)
    labels = {event.id: event for event, _ in stored if isinstance(event, Annotation)}
    events = []
    for event, change in stored:
        when = time.strftime("%F %T", time.localtime(event.created_at))
        if isinstance(event, Annotation):
            story = _label_story(event, change, labels.get(event.parent_id or 0))
            row: Event = {"when": when, "who": event.author, "what": f"{event.source} label", "story": story}
            row["label"] = event.id
            row["from"] = event.parent_id
            row["passed_over"] = event.passed_over
            if with_points:
                row["points"] = listed(event.label.points)
                row["scheme"] = event.scheme
            events.append(row)
        elif not change or change.kind not in _NEW_LABEL:
            what = f"{event.value}: {event.reason}" if event.reason else event.value.value
            events.append({"when": when, "who": event.author, "what": what, "story": _verdict_story(event, change)})
    return events


def what_changed(session: Session, face: Face) -> str:
    """For a person whose write came too late."""
    events = [event for event in events_of(session, face) if not event.get("passed_over")]
    story = events[-1]["story"] if events else "it is another face now"
    return f"{face.name} has changed since you saw it: {story}"


def action_story(session: Session, change: LogEntry | None) -> str | None:
    """Such as `accepting 60 faces`. An undo or a redo is told by the action that it concerns."""
    if not change:
        return None
    action = session.get_one(LogEntry, change.undoes or change.id)
    return f"{_DOING[ChangeKind(action.kind)]} {counted(reviews.count_judged(session, action) or 1, 'face')}"
