"""Renaming and deleting the workspace's models, and giving a row to a model from elsewhere."""

from dataclasses import replace
from typing import Any, TypedDict

from curator_app.workflows.models import lineage, recognising, registry
from curator_app.workflows.models.kinds import library_named
from curator_app.workflows.models.resolved import NETWORK, ResolvedModel
from db import models
from db.faces import to_blob
from db.tables.models import Model, ModelState
from db.workspace import Session, Workspace
from landmarks.errors import CuratorError
from landmarks.vocabulary import ModelKind


def _lasting_header(workspace: Workspace, model: ResolvedModel) -> dict[str, Any]:
    """What has to be known of a model when its file is gone."""
    header = {key: model.info[key] for key in ("scheme", NETWORK) if key in model.info}
    return header | {"lineage": lineage.of_model(workspace, model)} | recognising.training_header(workspace, model)


def id_of(workspace: Workspace, model: ResolvedModel) -> int:
    """The id by which labels and other models refer to it. A shipped model or a file gets a row on first use."""
    if model.id:
        return model.id
    shipped_as = model.info.get(recognising.SHIPPED_AS)
    name, digest = (shipped_as, None) if shipped_as else (model.name, model.digest)
    with workspace.read() as session:
        known = models.external(session, name, digest)
    if known and known.name == name:
        return known.id
    header = {} if shipped_as else _lasting_header(workspace, model)
    with workspace.write() as session:
        row = models.external(session, name, digest)
        row = row or Model(kind=model.kind, state=ModelState.EXTERNAL, digest=digest, header=header)
        row.name = name  # a file may have moved
        session.add(row)
    return row.id


def choose_teacher(workspace: Workspace, name: str) -> None:
    """Label with this teacher from now on."""
    teacher_id = id_of(workspace, registry.resolve_teacher(workspace, name))
    with workspace.write() as session:
        models.promote(session, teacher_id, "by request")


def _own(session: Session, name: str) -> Model:
    """By its name alone: given an exported file, a user would expect that file to be renamed or deleted."""
    model = models.champion(session) if name == registry.CHAMPION else models.named(session, name)
    if not model:
        why = "ships with the package" if name in registry.SHIPPED else "is not one of this workspace's models"
        raise CuratorError(f"'{name}' {why}, so it cannot be renamed or deleted")
    return model


class Renamed(TypedDict):
    model: str
    was: str


def rename_model(workspace: Workspace, name: str, new_name: str) -> Renamed:
    """Nothing else changes, since everything refers to the model's id."""
    models.check_name(new_name)
    with workspace.write() as session:
        model = _own(session, name)
        if models.named(session, new_name) not in (None, model):
            raise CuratorError(f"there is already a model '{new_name}'; choose another name")
        renamed = Renamed(model=new_name, was=model.name)
        model.name = new_name
    return renamed


class Deletion(TypedDict):
    deleted: str
    kind: ModelKind
    was_champion: bool
    champion: str | None  # afterwards: the one before it takes over


def _plan(session: Session, model: Model) -> Deletion:
    champions = [promotion.model for promotion in models.promotions(session)]
    remaining = [champion.name for champion in champions if champion != model]
    return Deletion(
        deleted=model.name,
        kind=model.kind,
        was_champion=champions[-1:] == [model],
        champion=remaining[-1] if remaining else None,
    )


def plan_deletion(workspace: Workspace, name: str) -> Deletion:
    """What `delete_model` would do."""
    with workspace.read() as session:
        return _plan(session, _own(session, name))


def delete_model(workspace: Workspace, name: str) -> Deletion:
    """The labels that it made stay, and its exported files are still recognised."""
    with workspace.read() as session:
        record = _own(session, name)
    model = registry.of_record(workspace, record)
    try:
        digest: str | None = model.digest
    except CuratorError:  # its file is lost or damaged, which is one reason to delete it
        digest = record.digest
        model = replace(model, file=None)
    header = _lasting_header(workspace, model)
    runs_in_library = model.file and library_named(record.settings.get("target"))
    probe = to_blob(recognising.probe(model.load())) if runs_in_library else None
    with workspace.write() as session:
        row = models.get(session, record.id)
        if row.state != ModelState.OWN:
            raise CuratorError(f"the model '{row.name}' has just been deleted")
        if models.chosen_teachers(session)[:1] == [row]:
            raise CuratorError(f"'{row.name}' is the teacher that labels here; choose another teacher first")
        deletion = _plan(session, row)
        row.digest = digest
        row.header = header
        row.probe = probe
        models.mark_deleted(session, row)
    if record.file:
        registry.file_of(workspace, record).unlink(missing_ok=True)
    return deletion
