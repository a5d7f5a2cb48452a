"""Students that follow each other under one name. The best has the name, and each other one is `NAME-vN`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import TypedDict

from filelock import FileLock

from curator_app.workflows.models import registry
from curator_app.workflows.models.kinds import STUDENTS
from curator_app.workflows.training import students
from curator_app.workflows.training.challenge import Challenge, challenge, uncompared
from db import models
from db.faces import FaceRow
from db.tables.models import Model
from db.workspace import Session, Workspace
from landmarks.errors import CuratorError
from training.progress import Progress, part, silent

_NUMBER = "version_number"  # in a model's report


class Version(TypedDict):
    model: str  # what the new version is called in the end
    number: int  # from 1
    trained: bool  # False if this very training had been done before
    has_name: bool
    previous: str | None  # what the model that had the name is called in the end
    challenge: Challenge  # against that model


def _free_name(session: Session, name: str, first: int) -> tuple[int, str]:
    number = next(number for number in count(first) if not models.named(session, f"{name}-v{number}"))
    return number, f"{name}-v{number}"


def _number_of(model: Model) -> int:
    return int(model.report.get(_NUMBER, 1))


def _hand_over(workspace: Workspace, name: str, new: Model, holder: Model) -> str:
    """The champion's title goes with the name. Returns the holder's new name."""
    with workspace.write() as session:
        if not (older := models.named(session, name)) or older.id != holder.id:
            raise CuratorError(f"the model '{name}' has just been renamed or deleted")
        number, older.name = _free_name(session, name, _number_of(older))
        older.report = older.report | {_NUMBER: number}
        session.flush()
        models.get(session, new.id).name = name
        if models.champion(session) == older:
            models.promote(session, new.id, f"a better version of {name}")
        return older.name


def _train(
    workspace: Workspace, request: students.StudentRequest, holder: Model, progress: Progress
) -> tuple[Model, bool]:
    """The new version, and whether it was trained just now. A run that was stopped is taken up again."""
    name = request.name
    family = (model for model in students.trained_alike(workspace, request) if model.name.startswith(f"{name}-v"))
    if earlier := next(family, None):
        number, derived = earlier.report.get(_NUMBER, _number_of(holder) + 1), earlier.name
    else:
        with workspace.read() as session:
            number, derived = _free_name(session, name, _number_of(holder) + 1)
    is_new = students.train(workspace, replace(request, name=derived), progress)["trained"]
    with workspace.write() as session:
        if not (model := models.named(session, derived)):
            raise CuratorError(f"the model '{derived}' has just been renamed or deleted")
        model.report = model.report | {_NUMBER: number}
    return model, is_new


def train_version(
    workspace: Workspace, request: students.StudentRequest, held_out: Sequence[FaceRow], progress: Progress = silent
) -> Version:
    """Train a student as the next version of `request.name`, which it takes if it is better on the `held_out` faces.

    Asked for again with the same labels and settings, it trains nothing.
    """
    name = request.name
    with FileLock(workspace.folder("jobs") / "versions.lock"):
        holder = registry.find_model(workspace, name)
        if holder and holder.kind not in STUDENTS:
            raise CuratorError(f"'{name}' is a model that is no student; choose another name")
        if not holder or holder.id in [model.id for model in students.trained_alike(workspace, request)]:
            is_new = students.train(workspace, request, progress)["trained"]
            outcome = uncompared("the first version" if is_new else "nothing has changed", is_better=is_new)
            number = _number_of(holder) if holder else 1
            return Version(model=name, number=number, trained=is_new, has_name=True, previous=None, challenge=outcome)
        new, is_new = _train(workspace, request, holder, part(progress, 0, 0.97))
        progress(0.97, "Comparing with the last version")
        outcome = challenge(
            workspace, registry.of_record(workspace, new), registry.of_record(workspace, holder), held_out
        )
        previous = _hand_over(workspace, name, new, holder) if outcome["is_better"] else name
    return Version(
        model=name if outcome["is_better"] else new.name,
        number=_number_of(new),
        trained=is_new,
        has_name=outcome["is_better"],
        previous=previous,
        challenge=outcome,
    )
