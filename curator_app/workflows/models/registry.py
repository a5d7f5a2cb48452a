"""Finding a model by its id or its name: in the workspace, in a file, or shipped in the package."""

from dataclasses import replace
from pathlib import Path

import labeling
import training
from curator_app.workflows.models.kinds import KINDS, STUDENTS
from curator_app.workflows.models.recognising import SHIPPED_AS, recognised
from curator_app.workflows.models.resolved import ResolvedModel
from db import models
from db.tables.models import Model, ModelState
from db.workspace import Workspace
from labeling import is_yunet
from landmarks.errors import CuratorError
from landmarks.files import expanded
from landmarks.vocabulary import ModelKind
from training.lineage import SHIPPED as SHIPPED_LINEAGE
from training.lineage import to_json

SHIPPED = {
    "teacher": labeling.WEIGHTS / "teacher.lcm",
    "detector": labeling.WEIGHTS / "detector.lcm",
    **training.SHIPPED_STUDENTS,
    "pose3d": training.WEIGHTS / "pose3d.lcm",
}
CHAMPION = "champion"


def find_model(workspace: Workspace, name: str) -> Model | None:
    """The row of the workspace's own model of this name."""
    with workspace.read() as session:
        return models.named(session, name)


def list_models(workspace: Workspace, *kinds: ModelKind) -> list[Model]:
    """The workspace's own models of these kinds, or of all, newest first."""
    with workspace.read() as session:
        return models.newest_first(session, kinds)


def champion(workspace: Workspace) -> Model | None:
    """The student that was promoted last."""
    with workspace.read() as session:
        return models.champion(session)


def file_of(workspace: Workspace, model: Model) -> Path:
    """Where one of the workspace's own models is stored."""
    return workspace.root / "models" / model.file


def of_record(workspace: Workspace, model: Model) -> ResolvedModel:
    """For the row of one of the workspace's own models."""
    return ResolvedModel(model.name, model.kind, file_of(workspace, model) if model.file else None, model, id=model.id)


def by_id(workspace: Workspace, model_id: int) -> ResolvedModel:
    """Any model that the workspace refers to. One that is deleted, or was only a file, has a header but cannot run."""
    with workspace.read() as session:
        row = models.get(session, model_id)
        if row.state == ModelState.OWN:
            return of_record(workspace, row)
        if row.state == ModelState.EXTERNAL and row.name in SHIPPED:
            return replace(_shipped(row.name), id=row.id)
        return ResolvedModel(row.name, row.kind, None, None, row.header, row.id, row.digest or "")


def parent_of(workspace: Workspace, model: ResolvedModel) -> ResolvedModel | None:
    """The model whose weights it started from, if it was trained here."""
    return by_id(workspace, model.record.parent_id) if model.record and model.record.parent_id else None


def compared_with(workspace: Workspace, model: Model) -> str | None:
    """Today's name of the model that this one was compared with when it was trained."""
    if not (against_id := model.report.get("against_id")):
        return None
    with workspace.read() as session:
        other = models.get(session, against_id)
    return f"{other.name} (deleted)" if other.state == ModelState.DELETED else other.name


def resolve(workspace: Workspace, name: str, *kinds: ModelKind) -> ResolvedModel:
    """A model's name, `champion`, a shipped model's name or a file. With `kinds`, any other kind is refused."""
    found = _resolve(workspace, name)
    if kinds and found.kind not in kinds:
        wanted = "student" if set(kinds) == set(STUDENTS) else " or ".join(KINDS[kind].title for kind in kinds)
        raise CuratorError(f"'{name}' is a {KINDS[found.kind].title}, not a {wanted}")
    return found


def _shipped(name: str) -> ResolvedModel:
    header = {SHIPPED_AS: name, "lineage": to_json(SHIPPED_LINEAGE[name])}
    return replace(ResolvedModel.of_file(SHIPPED[name], name), known_header=header)


def _resolve(workspace: Workspace, name: str) -> ResolvedModel:
    if record := champion(workspace) if name == CHAMPION else find_model(workspace, name):
        return of_record(workspace, record)
    if name == CHAMPION:
        raise CuratorError("there is no champion yet; train a student first")
    if name in SHIPPED:
        return _shipped(name)
    path = expanded(name).absolute()
    if not path.is_file():
        known = [model.name for model in list_models(workspace)] + list(SHIPPED)
        raise CuratorError(f"'{name}' is neither a file nor a model; the models are {', '.join(known)}")
    own = [of_record(workspace, model) for model in list_models(workspace) if model.file]
    return recognised(workspace, ResolvedModel.of_file(path), [*own, *map(_shipped, SHIPPED)])


def resolve_teacher(workspace: Workspace, name: str | None = None) -> ResolvedModel:
    """The named teacher, or else the one that the workspace labels with."""
    return resolve(workspace, name or teacher_name(workspace), ModelKind.TEACHER)


def detector_path(workspace: Workspace, name: str | None) -> Path | None:
    """A detector of ours by its name or its file, or YuNet's file or folder. None stands for the shipped one."""
    if not name:
        return None
    path = expanded(name)
    is_named = name in SHIPPED or find_model(workspace, name)
    if not is_named and (is_yunet(path) or path.is_dir()):
        return path.absolute()
    return resolve(workspace, name, ModelKind.DETECTOR).path


def promote(workspace: Workspace, name: str, reason: str) -> None:
    """Make one of the workspace's students the champion."""
    if not (model := resolve(workspace, name).record) or model.kind not in STUDENTS:
        raise CuratorError(f"there is no student '{name}' in the workspace")
    with workspace.write() as session:
        models.promote(session, model.id, reason)


def chosen_teachers(workspace: Workspace) -> list[str]:
    """The names of the teachers that have been chosen to label, the latest choice first."""
    with workspace.read() as session:
        return [model.name for model in models.chosen_teachers(session)]


def teacher_name(workspace: Workspace) -> str:
    """Of the teacher that the workspace labels with."""
    return next(iter(chosen_teachers(workspace)), "teacher")


def default_confidence(workspace: Workspace) -> float:
    """The threshold, from 0 to 1, above which the teacher in use is confident."""
    return float(resolve_teacher(workspace).info["calibration"]["threshold"])
