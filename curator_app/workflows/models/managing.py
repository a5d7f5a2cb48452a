"""Listing, renaming and deleting the workspace's models."""

from typing import Any, TypedDict

from curator_app.workflows.models import lineage, recognising, registry
from curator_app.workflows.models.kinds import library_named
from curator_app.workflows.models.resolved import ResolvedModel
from db import models
from db.faces import to_blob
from db.models import check_name
from db.tables.jobs import Setting
from db.tables.models import FormerName, Model, RetiredModel
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.vocabulary import ModelKind


def _own(workspace: Workspace, name: str) -> Model:
    """By its name alone: given an exported file, a user would expect that file to be renamed or deleted."""
    model = registry.champion(workspace) if name == registry.CHAMPION else registry.find_model(workspace, name)
    if not model:
        why = "ships with the package" if name in registry.SHIPPED else "is not one of this workspace's models"
        raise CuratorError(f"'{name}' {why}, so it cannot be renamed or deleted")
    return model


class Renamed(TypedDict):
    model: str
    was: str


def rename_model(workspace: Workspace, name: str, new_name: str) -> Renamed:
    old = _own(workspace, name).name
    check_name(new_name)
    is_teacher = registry.teacher_name(workspace) == old
    with workspace.write() as session:
        if new_name != old and models.named(session, new_name):
            raise CuratorError(f"there is already a model '{new_name}'; choose another name")
        if not (model := models.named(session, old)):
            raise CuratorError(f"the model '{old}' has just been renamed or deleted")
        session.add(FormerName(model_id=model.id, name=old))
        model.name = new_name
        models.rename_references(session, old, new_name)
        if is_teacher:
            session.merge(Setting(key=registry.TEACHER_SETTING, value=new_name))
    return {"model": new_name, "was": old}


def _remains(workspace: Workspace, record: Model) -> dict[str, Any]:
    """The columns of its `RetiredModel`."""
    model = registry.of_record(workspace, record)
    try:
        digest = model.digest
    except CuratorError:  # its file is lost or damaged, which is one reason to delete it
        digest = ""
        model = ResolvedModel(record.name, record.kind, None, record)
    target = record.settings.get("target", "")
    header = {"lineage": lineage.of_model(workspace, model)} | recognising.training_header(workspace, model)
    if "scheme" in model.info:
        header["scheme"] = model.info["scheme"]
    probe = to_blob(recognising.probe(model.load())) if digest and library_named(target) else None
    return {"kind": record.kind, "digest": digest, "target": target, "probe": probe, "header": header}


def what_deleting_does(workspace: Workspace, name: str) -> str:
    model = _own(workspace, name)
    what = "the imported predictions of" if model.kind == ModelKind.OUTSIDE else "the model"
    words = f"This deletes {what} {model.name} for good. Labels and exported files stay."
    with workspace.read() as session:
        holders = [promotion.model.name for promotion in models.promotions(session)]
    if holders[-1:] != [model.name]:
        return words
    earlier = [holder for holder in holders if holder != model.name]
    return f"{words} {f'{earlier[-1]} becomes the champion again' if earlier else 'There will be no champion'}."


class Deleted(TypedDict):
    deleted: str
    champion: str | None  # afterwards: the one before it takes over


def delete_model(workspace: Workspace, name: str) -> Deleted:
    """The labels that it made stay, and its exported files are still recognised."""
    record = _own(workspace, name)
    if registry.teacher_name(workspace) == record.name:
        raise CuratorError(f"'{record.name}' is the teacher that labels here; choose another teacher first")
    remains = _remains(workspace, record)
    with workspace.write() as session:
        if not (model := models.named(session, record.name)):
            raise CuratorError(f"the model '{record.name}' has just been renamed or deleted")
        session.add_all(RetiredModel(name=own, **remains) for own in models.names_of(session, model))
        models.rename_references(session, record.name, f"{record.name} (deleted)")
        session.delete(model)
    if record.file:
        registry.file_of(workspace, record).unlink(missing_ok=True)
    holder = registry.champion(workspace)
    return {"deleted": record.name, "champion": holder.name if holder else None}
