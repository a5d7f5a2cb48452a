"""The one test of whether a new student is better than the model whose place it would take."""

from collections.abc import Sequence
from typing import TypedDict

from curator_app.wording.scores import where_it_changed
from curator_app.workflows.datasets.schemes import working_scheme
from curator_app.workflows.evaluation.paired import compare_on
from curator_app.workflows.evaluation.scoring import VerdictRow
from curator_app.workflows.models.recognising import seen_images
from curator_app.workflows.models.resolved import ResolvedModel
from db.faces import FaceRow
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.schemes import Scheme
from landmarks.wording import counted
from training.metrics import Change

# A student that brings new points need not be better on the old ones, but "not clearly worse" is too weak where the
# faces are few. Its mean error may exceed the holder's by this much: a few times what a seed does.
_TOLERATED_LOSS = 1.1


class Challenge(TypedDict):
    is_better: bool
    change: Change | None  # None if the two were not compared
    verdicts: list[VerdictRow]  # by domain; `first` is the holder's figure, and `second` the challenger's
    verdict: str  # the reason, in a few words


def uncompared(verdict: str, is_better: bool = False) -> Challenge:
    """The outcome where there was nothing to measure."""
    return Challenge(is_better=is_better, change=None, verdicts=[], verdict=verdict)


def unseen(workspace: Workspace, rows: Sequence[FaceRow], *models: ResolvedModel) -> list[FaceRow]:
    """The faces that none of these models trained on."""
    seen = seen_images(workspace, rows, *models)
    return [row for row in rows if row.image_id not in seen]


def _brings_points(workspace: Workspace, ours: Scheme, theirs: Scheme) -> bool:
    """It has all the holder's points and more, or the workspace's own where the holder has not."""
    wanted = set(working_scheme(workspace).points)
    return set(theirs.points) < set(ours.points) or (wanted <= set(ours.points) and not wanted <= set(theirs.points))


def _holds_its_own(row: VerdictRow) -> bool:
    return not row["verdict"].loses and (row["second"] or 0) <= _TOLERATED_LOSS * (row["first"] or 0)


def _compare(workspace: Workspace, new: ResolvedModel, holder: ResolvedModel, rows: Sequence[FaceRow]) -> Challenge:
    theirs, ours = holder.load(), new.load()
    paired = compare_on(workspace, theirs, ours, rows)
    if not (found := paired.verdicts([[row.domain] for row in rows])):
        return uncompared("the held-out faces have none of the points that they share")
    change = Change.overall(row["verdict"] for row in found)
    words = where_it_changed(found) or str(Change.UNCLEAR)
    shared = f"on the {counted(len(paired.second.scheme), 'point')} that they share"
    if set(ours.scheme.points) == set(theirs.scheme.points):
        is_better = change == Change.BETTER
    elif _brings_points(workspace, ours.scheme, theirs.scheme):
        is_better = all(map(_holds_its_own, found))
        words = f"it has more points; {shared}: {words if is_better or change.loses else 'a higher error'}"
    else:
        is_better = False
        words = f"it lacks some of that model's points; {shared}: {words}"
    return Challenge(is_better=is_better, change=change, verdicts=found, verdict=words)


def challenge(workspace: Workspace, new: ResolvedModel, holder: ResolvedModel, rows: Sequence[FaceRow]) -> Challenge:
    """`new` is better if it is clearly better in some domain, or brings points, and is clearly worse in none.

    `rows` are labelled, held-out faces, of which any that either model trained on are left out. Against a model's
    labels the figures are agreement, and each row of `verdicts` says which it is.
    """
    try:
        if not (rows := unseen(workspace, rows, new, holder)):
            return uncompared("there are no held-out faces that neither of them trained on")
        return _compare(workspace, new, holder, rows)
    except CuratorError as error:
        return uncompared(f"they could not be compared: {error}")
