"""Models by name: in the workspace, in a file, or shipped in the package."""

from dataclasses import replace
from pathlib import Path

import labeling
import training
from curator_app.workflows.models.kinds import KINDS, STUDENTS
from curator_app.workflows.models.recognising import SHIPPED_AS, recognised
from curator_app.workflows.models.resolved import ResolvedModel
from db import models
from db.tables.models import Model
from db.workspace import Workspace
from labeling.finds import is_yunet
from landmarks.errors import CuratorError
from landmarks.files import expanded
from landmarks.vocabulary import ModelKind

SHIPPED = {
    "teacher": labeling.WEIGHTS / "teacher.lcm",
    "detector": labeling.WEIGHTS / "detector.lcm",
    "student": training.WEIGHTS / "student.lcm",
    "pose3d": training.WEIGHTS / "pose3d.lcm",
}
CHAMPION = "champion"
TEACHER_SETTING = "teacher"


def find_model(workspace: Workspace, name: str) -> Model | None:
    with workspace.read() as session:
        return models.named(session, name)


def list_models(workspace: Workspace, *kinds: ModelKind) -> list[Model]:
    with workspace.read() as session:
        return models.newest_first(session, kinds)


def champion(workspace: Workspace) -> Model | None:
    with workspace.read() as session:
        return models.champion(session)


def file_of(workspace: Workspace, model: Model) -> Path:
    return workspace.root / "models" / model.file


def of_record(workspace: Workspace, model: Model) -> ResolvedModel:
    return ResolvedModel(model.name, model.kind, file_of(workspace, model) if model.file else None, model)


def resolve(workspace: Workspace, name: str, *kinds: ModelKind) -> ResolvedModel:
    """A model's name, `champion`, a shipped model's name or a file. With `kinds`, any other kind is refused."""
    found = _resolve(workspace, name)
    if kinds and found.kind not in kinds:
        wanted = " or ".join(KINDS[kind].title for kind in kinds)
        raise CuratorError(f"'{name}' is a {KINDS[found.kind].title}, not a {wanted}")
    return found


def _shipped(name: str) -> ResolvedModel:
    return replace(ResolvedModel.of_file(SHIPPED[name], name), known_header={SHIPPED_AS: name})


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


def label_makers(workspace: Workspace, name: str) -> list[ResolvedModel]:
    """Each of the workspace's models that a label may mean by this name, renamed and deleted ones too."""
    with workspace.read() as session:
        found = [of_record(workspace, model) for model in models.ever_named(session, name)]
        gone = [model for model in models.retired(session) if model.name == name]
    return found + [ResolvedModel(name, model.kind, None, known_header=model.header) for model in gone]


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
    if not (model := resolve(workspace, name).record) or model.kind not in STUDENTS:
        raise CuratorError(f"there is no student '{name}' in the workspace")
    with workspace.write() as session:
        models.promote(session, model, reason)


def teacher_name(workspace: Workspace) -> str:
    return workspace.setting(TEACHER_SETTING, "teacher")


def choose_teacher(workspace: Workspace, name: str) -> None:
    workspace.set_setting(TEACHER_SETTING, resolve_teacher(workspace, name).name)


def default_confidence(workspace: Workspace) -> float:
    return float(resolve_teacher(workspace).info["calibration"]["threshold"])
