"""Fine-tuned students that follow each other under one name. The best has the name, and each other is `NAME-vN`.

Version 0 is a copy of the start, which has the name for as long as no fine-tuning does better.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

from filelock import FileLock

from curator_app.workflows.evaluation.scoring import VerdictRow
from curator_app.workflows.models import registry
from curator_app.workflows.models.registering import Recipe, Trained, make_and_register
from curator_app.workflows.models.resolved import ResolvedModel
from curator_app.workflows.models.snapshots import snapshot_rule
from curator_app.workflows.training import students
from curator_app.workflows.training.challenge import Challenge, challenge
from curator_app.workflows.training.champion import judge
from db import models
from db.faces import FaceRow
from db.tables.models import Model
from db.workspace import Session, Workspace
from landmarks.errors import CuratorError
from landmarks.files import write_whole
from training.metrics import Change
from training.progress import Progress, part, silent

_NUMBER = "version_number"  # in a model's report
_LIKELY_GAIN = 0.95  # of the rival's figure. A few held-out faces seldom make even a large gain certain.


@dataclass(frozen=True)
class TrainedVersion:
    has_name: bool
    took_name: bool  # in this run
    other: str | None  # the loser's name: the last version's if this one has the name, or else its own


def is_version(model: Model) -> bool:
    """Whether it was made here, as a version or as the copy of a start."""
    return _NUMBER in model.report


def number_of(model: Model | None) -> int:
    """A student that was not made here as a version counts as the first."""
    return int(model.report.get(_NUMBER, 1)) if model else 0


def _free_name(session: Session, name: str, first: int) -> str:
    names = (f"{name}-v{number}" for number in count(first))
    return next(derived for derived in names if not models.named(session, derived))


def ensure_version(workspace: Workspace, name: str, start: ResolvedModel, is_best: bool = False) -> None:
    """Give this name to a copy of the start. A trained student keeps it, unless the start `is_best`."""
    with workspace.write() as session:
        holder = models.named(session, name)
        if holder and (is_best or not number_of(holder)) and holder.digest != start.digest:
            holder.name = _free_name(session, name, number_of(holder))
    if not registry.find_model(workspace, name):
        settings = start.info["settings"] | {"target": start.info["settings"].get("target", "native")}
        recipe = Recipe(name, start.kind, settings, "a copy of its start", [start])
        report = {_NUMBER: 0, "points": len(start.load().scheme), "outliers": []}
        make_and_register(
            workspace, recipe, lambda: Trained(partial(write_whole, data=start.path.read_bytes()), report)
        )


def _train(workspace: Workspace, request: students.StudentRequest, holder: Model | None, progress: Progress) -> Model:
    """The version that this request means, under its derived name. A run that was stopped is taken up again."""
    family = re.compile(rf"{re.escape(request.name)}(-v\d+)?")
    alike = students.trained_alike(workspace, request)
    if earlier := next((model for model in reversed(alike) if family.fullmatch(model.name)), None):
        return earlier
    with workspace.read() as session:
        derived = _free_name(session, request.name, number_of(holder) + 1)
    return students.train_candidate(workspace, replace(request, name=derived), progress).model


def is_likely_better(verdicts: Sequence[VerdictRow]) -> bool:
    """The sets differ in size and unit, so each face counts once, with its set's ratio of errors."""
    ratios = [(row["second"] / row["first"], row["faces"]) for row in verdicts if row["first"] and row["second"]]
    return sum(ratio * faces for ratio, faces in ratios) < _LIKELY_GAIN * sum(faces for _, faces in ratios)


def _wins(outcome: Challenge) -> bool:
    return outcome["promoted"] or (outcome["change"] == Change.UNCLEAR and is_likely_better(outcome["verdicts"]))


def _hand_over(workspace: Workspace, name: str, new: Model, holder: Model | None) -> str | None:
    """The champion's title goes with the name. Returns the holder's new name, unless it is a start's copy."""
    with workspace.write() as session:
        older = models.named(session, name)
        if (older and older.id) != (holder and holder.id):
            raise CuratorError(f"the model '{name}' has just been made, renamed or deleted; run this again")
        if older:
            older.name = _free_name(session, name, number_of(older))
            session.flush()
        named = models.get(session, new.id)
        named.report = named.report | {_NUMBER: int(named.name.rpartition("-v")[2])}
        named.name = name
        if older and models.champion(session) == older:
            models.promote(session, new.id, "a better version")
        return older.name if older and number_of(older) else None


def train_version(
    workspace: Workspace,
    request: students.StudentRequest,
    start: ResolvedModel,
    held_out: Sequence[FaceRow],
    progress: Progress = silent,
) -> TrainedVersion:
    """Fine-tune the next version of `request.name`, which takes that name if it is better on the `held_out` faces.

    Asked for again with the same labels and settings, it trains nothing.
    """
    name = request.name
    with FileLock(workspace.folder("jobs") / "versions.lock"):
        holder = registry.find_model(workspace, name)
        new = _train(workspace, request, holder, part(progress, 0, 0.95))
        version = TrainedVersion(has_name=True, took_name=False, other=None)
        if not holder or new.id != holder.id:
            progress(0.95, "Comparing on the held-out faces")
            rival = registry.of_record(workspace, holder) if holder and number_of(holder) else start
            if rival.digest != start.digest and _wins(challenge(workspace, start, rival, held_out)):
                rival = start  # new footage has left the last version behind
            outcome = challenge(workspace, registry.of_record(workspace, new), rival, held_out)
            if not _wins(outcome):
                ensure_version(workspace, name, start, is_best=rival is start)
                return TrainedVersion(has_name=False, took_name=False, other=new.name)
            version = TrainedVersion(has_name=True, took_name=True, other=_hand_over(workspace, name, new, holder))
        if "promoted" not in new.report and (named := registry.find_model(workspace, name)):
            judge(workspace, named, snapshot_rule(workspace, request.datasets))
    return version
