"""The one test of whether a new student is better than the model whose place it would take."""

from collections.abc import Sequence
from typing import TypedDict

from curator_app.workflows.datasets.schemes import working_scheme
from curator_app.workflows.evaluation.paired import compare_on
from curator_app.workflows.evaluation.scoring import VerdictRow
from curator_app.workflows.models.recognising import seen_images
from curator_app.workflows.models.resolved import ResolvedModel
from db.faces import FaceRow
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.schemes import Scheme
from landmarks.vocabulary import Word
from training.metrics import Change

# A student that brings new points need not be better on the old ones, but "not clearly worse" is too weak where the
# faces are few. Its mean error may exceed the holder's by this much: a few times what a seed does.
_TOLERATED_LOSS = 1.1


class Grounds(Word):
    """On which a student won or lost. With the first three, the two were compared."""

    SAME_POINTS = "it has the same points"
    MORE_POINTS = "it has more points"
    FEWER_POINTS = "it lacks some of that model's points"
    FIRST = "the first student"
    DEMONSTRATION = "it learnt only from the demonstration's faces"
    NO_FACES = "there are no held-out faces that neither of them trained on"
    NO_POINTS = "the held-out faces have none of the points that they share"
    FAILED = "they could not be compared"


class Challenge(TypedDict):
    promoted: bool
    verdict: Grounds
    change: Change | None  # None if the two were not compared
    verdicts: list[VerdictRow]  # by domain; `first` is the holder's figure, and `second` the challenger's
    failure: str  # the error that stopped the comparison, if any


def uncompared(grounds: Grounds, failure: str = "") -> Challenge:
    """The outcome where there was nothing to measure. Only the first student wins so."""
    return Challenge(promoted=grounds == Grounds.FIRST, verdict=grounds, change=None, verdicts=[], failure=failure)


def unseen(workspace: Workspace, rows: Sequence[FaceRow], *models: ResolvedModel) -> list[FaceRow]:
    """The faces that none of these models trained on."""
    seen = seen_images(workspace, rows, *models)
    return [row for row in rows if row.image_id not in seen]


def _brings_points(workspace: Workspace, ours: Scheme, theirs: Scheme) -> bool:
    """It has all the holder's points and more, or the workspace's own where the holder has not."""
    wanted = set(working_scheme(workspace).points)
    return set(theirs.points) < set(ours.points) or (wanted <= set(ours.points) and not wanted <= set(theirs.points))


def has_higher_error(rows: Sequence[VerdictRow]) -> bool:
    """Whether the challenger's mean error in some domain is higher than new points make up for."""
    return any((row["second"] or 0) > _TOLERATED_LOSS * (row["first"] or 0) for row in rows)


def _compare(workspace: Workspace, new: ResolvedModel, holder: ResolvedModel, rows: Sequence[FaceRow]) -> Challenge:
    theirs, ours = holder.load(), new.load()
    paired = compare_on(workspace, theirs, ours, rows)
    if not (found := paired.verdicts([[row.domain] for row in rows])):
        return uncompared(Grounds.NO_POINTS)
    change = Change.overall(row["verdict"] for row in found)
    if set(ours.scheme.points) == set(theirs.scheme.points):
        grounds = Grounds.SAME_POINTS
        is_better = change == Change.BETTER
    elif _brings_points(workspace, ours.scheme, theirs.scheme):
        grounds = Grounds.MORE_POINTS
        is_better = not any(row["verdict"].loses for row in found) and not has_higher_error(found)
    else:
        grounds = Grounds.FEWER_POINTS
        is_better = False
    return Challenge(promoted=is_better, verdict=grounds, change=change, verdicts=found, failure="")


def challenge(workspace: Workspace, new: ResolvedModel, holder: ResolvedModel, rows: Sequence[FaceRow]) -> Challenge:
    """`new` is better if it is clearly better in some domain, or brings points, and is clearly worse in none.

    `rows` are labelled, held-out faces, of which any that either model trained on are left out. Against a model's
    labels the figures are agreement, and each row of `verdicts` says which it is.
    """
    try:
        if not (rows := unseen(workspace, rows, new, holder)):
            return uncompared(Grounds.NO_FACES)
        return _compare(workspace, new, holder, rows)
    except CuratorError as error:
        return uncompared(Grounds.FAILED, str(error))
