"""The models that a workspace has or has had, which of them are in use, and the results of its experiments."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from db.tables.models import Experiment, Model, ModelState, Promotion, Snapshot
from db.tables.predictions import OutsidePrediction
from landmarks.errors import CuratorError
from landmarks.vocabulary import ModelKind

RESERVED_NAMES = ("champion", "teacher", "detector", "student", "student-cnn", "pose3d")
_IS_OWN = Model.state == ModelState.OWN
_IS_TEACHER = Model.kind == ModelKind.TEACHER


def check_name(name: str) -> None:
    """Refuse a name that no model of the workspace may have."""
    if not name.strip() or not name.isprintable():
        raise CuratorError(f"{name!r} cannot name a model: a name is printable text")
    if name in RESERVED_NAMES:
        raise CuratorError(f"'{name}' cannot name a model: {', '.join(RESERVED_NAMES)} are taken")


def get(session: Session, model_id: int) -> Model:
    """In any state."""
    return session.get_one(Model, model_id)


def named(session: Session, name: str) -> Model | None:
    """The workspace's own model that has this name now."""
    return session.scalar(select(Model).where(Model.name == name, _IS_OWN))


def all_names(session: Session) -> set[str]:
    """Those of deleted and external models too."""
    return set(session.scalars(select(Model.name)))


def newest_first(session: Session, kinds: Sequence[ModelKind] = (), state: ModelState = ModelState.OWN) -> list[Model]:
    """With no `kinds`, those of every kind."""
    query = select(Model).where(Model.state == state).order_by(Model.id.desc())
    return list(session.scalars(query.where(Model.kind.in_(kinds)) if kinds else query))


def children(session: Session, model_id: int) -> list[Model]:
    """The models that started from this one, in any state."""
    return list(session.scalars(select(Model).where(Model.parent_id == model_id)))


def external(session: Session, name: str, digest: str | None = None) -> Model | None:
    """A file is known by the digest of its weights, and any other external model by its name."""
    known_by = Model.digest == digest if digest else Model.name == name
    query = select(Model).where(Model.state == ModelState.EXTERNAL, known_by)
    return session.scalar(query.order_by(Model.id.desc()).limit(1))


def id_of_name(session: Session, name: str, kind: ModelKind = ModelKind.TEACHER) -> int:
    """For a model that is known only by its name, as in an imported file. An unknown name gets an external row."""
    if not (model := named(session, name) or external(session, name)):
        model = Model(name=name, kind=kind, state=ModelState.EXTERNAL)
        session.add(model)
        session.flush()
    return model.id


def mark_deleted(session: Session, model: Model) -> None:
    """Free its name, and drop its predictions and its promotions. Its row stays, for the labels that it made."""
    model.state = ModelState.DELETED
    model.file = ""
    model.snapshot_id = None
    model.report = {}
    for table in (OutsidePrediction, Promotion):
        session.execute(delete(table).where(table.model_id == model.id))


def champion(session: Session) -> Model | None:
    """The student that was promoted last."""
    return session.scalar(select(Model).join(Promotion).where(~_IS_TEACHER).order_by(Promotion.id.desc()).limit(1))


def promotions(session: Session) -> list[Promotion]:
    """The students', oldest first."""
    return list(session.scalars(select(Promotion).join(Model).where(~_IS_TEACHER).order_by(Promotion.id)))


def chosen_teachers(session: Session) -> list[Model]:
    """Each teacher that has been chosen to label, the latest choice first."""
    query = select(Model).join(Promotion).where(_IS_TEACHER, Model.state != ModelState.DELETED)
    return list(session.scalars(query.order_by(Promotion.id.desc())).unique())


def promote(session: Session, model_id: int, reason: str) -> None:
    """Make a student the champion, or a teacher the one that labels."""
    model = get(session, model_id)
    if model.state == ModelState.DELETED:
        raise CuratorError(f"the model '{model.name}' has just been deleted")
    holders = chosen_teachers(session)[:1] if model.kind == ModelKind.TEACHER else [champion(session)]
    if model not in holders:
        session.add(Promotion(model_id=model_id, reason=reason))


def set_report(session: Session, model: Model, report: dict[str, Any]) -> None:
    """Replace what is recorded of a model's training and its scores."""
    session.execute(update(Model).where(Model.id == model.id).values(report=report))


def trained_on_labels(session: Session, digest: str | None) -> list[Model]:
    """The workspace's models of any snapshot with these contents, or those with no snapshot. Oldest first."""
    query = select(Model).outerjoin(Snapshot).where(_IS_OWN, Snapshot.digest == digest)
    return list(session.scalars(query.order_by(Model.id)))


def experiments(session: Session, kind: str | None = None) -> list[Experiment]:
    """Newest first."""
    query = select(Experiment).order_by(Experiment.id.desc())
    return list(session.scalars(query.where(Experiment.kind == kind) if kind else query))
