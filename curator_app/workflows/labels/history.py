"""A face's history and a person's actions, in plain words."""

import time
from typing import NotRequired, TypedDict

import numpy as np

from db import reviews, undo
from db.tables.faces import Annotation, Face
from db.tables.reviews import Action, ActionKind, VerdictEvent
from db.workspace import Session
from landmarks.arrays import Array
from landmarks.geometry import present
from landmarks.vocabulary import Source, Verdict
from landmarks.wording import counted

Listed = list[list[float] | None]
_DOING = {
    ActionKind.ACCEPT: "accepting",
    ActionKind.ACCEPT_CONFIDENT: "accepting",
    ActionKind.REJECT: "rejecting",
    ActionKind.CLEAR: "clearing the verdict of",
    ActionKind.EDIT: "editing",
    ActionKind.RESTORE: "restoring the label of",
    ActionKind.ADD_FACE: "adding",
    ActionKind.SKIP: "skipping",
}
_BRINGING_BACK = {
    ActionKind.UNDO: "undid a change to the label",
    ActionKind.REDO: "redid a change to the label",
    ActionKind.RESTORE: "restored an earlier label",
}

Event = TypedDict(
    "Event",
    {
        "when": str,
        "who": str,
        "what": str,
        "story": str,
        "label": NotRequired[int],
        "from": NotRequired[int | None],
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
    if not parent or parent.scheme != label.scheme:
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


def _label_story(label: Annotation, kind: str | None, parent: Annotation | None) -> str:
    if kind in _BRINGING_BACK:
        return f"{label.author} {_BRINGING_BACK[ActionKind(kind)]}"
    if kind == ActionKind.EDIT:
        return f"{label.author} {_edit_story(label, parent)}"
    if label.source == Source.TEACHER:
        return f"Labelled by the model '{label.made_by}'"
    return "Imported from a file"


def _verdict_story(event: VerdictEvent, kind: str | None) -> str:
    if kind == ActionKind.ADD_FACE:
        return f"{event.author} added the face"
    if kind in (ActionKind.UNDO, ActionKind.REDO):
        return (
            f"{event.author} {'undid' if kind == ActionKind.UNDO else 'redid'} an action, which left it {event.value}"
        )
    if event.value == Verdict.UNREVIEWED:
        return f"{event.author} cleared its verdict"
    return f"{event.author} {event.value} it" + (f" ({event.reason})" if event.reason else "")


def events_of(session: Session, face: Face, with_points: bool = False) -> list[Event]:
    """Oldest first."""
    stored = reviews.history(session, face.id)
    labels = {event.id: event for event, _ in stored if isinstance(event, Annotation)}
    events = []
    for event, kind in stored:
        when = time.strftime("%F %T", time.localtime(event.created_at))
        if isinstance(event, Annotation):
            story = _label_story(event, kind, labels.get(event.parent_id or 0))
            row: Event = {"when": when, "who": event.author, "what": f"{event.source} label", "story": story}
            row["label"] = event.id
            row["from"] = event.parent_id
            if with_points:
                row["points"] = listed(event.label.points)
                row["scheme"] = event.scheme
            events.append(row)
        elif kind not in (ActionKind.EDIT, ActionKind.RESTORE):  # that a new label is unreviewed goes without saying
            what = f"{event.value}: {event.reason}" if event.reason else event.value.value
            events.append({"when": when, "who": event.author, "what": what, "story": _verdict_story(event, kind)})
    return events


def last_change(session: Session, face: Face) -> str:
    events = events_of(session, face)
    return events[-1]["story"] if events else "it is another face now"


def action_story(session: Session, action: Action | None) -> str | None:
    """Such as `accepting 60 faces`. An undo or a redo is told by the action that it concerns."""
    while action and action.undoes:
        action = session.get(Action, action.undoes)
    if not action:
        return None
    return f"{_DOING[ActionKind(action.kind)]} {counted(undo.size_of(session, action), 'face')}"
