"""The workspace's models, which of them is the champion, and the results of its experiments."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from db.tables.models import Experiment, FormerName, Model, Promotion, RetiredModel, Snapshot
from landmarks.errors import CuratorError
from landmarks.vocabulary import ModelKind

RESERVED_NAMES = ("champion", "teacher", "detector", "student", "student-cnn", "pose3d")


def check_name(name: str) -> None:
    """Refuse a name that no model of the workspace may have."""
    if not name.strip() or not name.isprintable():
        raise CuratorError(f"{name!r} cannot name a model: a name is printable text")
    if name in RESERVED_NAMES:
        raise CuratorError(f"'{name}' cannot name a model: {', '.join(RESERVED_NAMES)} are taken")


def named(session: Session, name: str) -> Model | None:
    return session.scalar(select(Model).where(Model.name == name))


def newest_first(session: Session, kinds: Sequence[ModelKind] = ()) -> list[Model]:
    query = select(Model).order_by(Model.id.desc())
    return list(session.scalars(query.where(Model.kind.in_(kinds)) if kinds else query))


def champion(session: Session) -> Model | None:
    return session.scalar(select(Model).join(Promotion).order_by(Promotion.id.desc()).limit(1))


def promotions(session: Session) -> list[Promotion]:
    return list(session.scalars(select(Promotion).order_by(Promotion.id)))


def promote(session: Session, model: Model, reason: str) -> None:
    holder = champion(session)
    if not holder or holder.id != model.id:
        session.add(Promotion(model_id=model.id, reason=reason))


def set_report(session: Session, model: Model, report: dict[str, Any]) -> None:
    session.execute(update(Model).where(Model.id == model.id).values(report=report))


def trained_on_labels(session: Session, digest: str) -> list[Model]:
    """The models of any snapshot with these contents."""
    return list(session.scalars(select(Model).join(Snapshot).where(Snapshot.digest == digest).order_by(Model.id)))


def retired(session: Session) -> list[RetiredModel]:
    return list(session.scalars(select(RetiredModel).order_by(RetiredModel.id)))


def names_of(session: Session, model: Model) -> list[str]:
    """Its name, and those that it had before."""
    return list(dict.fromkeys([model.name, *session.scalars(select(FormerName.name).filter_by(model_id=model.id))]))


def ever_named(session: Session, name: str) -> list[Model]:
    renamed = select(FormerName.model_id).where(FormerName.name == name)
    return list(session.scalars(select(Model).where((Model.name == name) | Model.id.in_(renamed)).order_by(Model.id)))


def rename_references(session: Session, old: str, new: str) -> None:
    """In other models' reports and settings."""
    for model in newest_first(session):
        if model.report.get("against") == old:
            model.report = model.report | {"against": new}
        if model.settings.get("start") == old:
            model.settings = model.settings | {"start": new}


def experiments(session: Session, kind: str | None = None) -> list[Experiment]:
    """Newest first."""
    query = select(Experiment).order_by(Experiment.id.desc())
    return list(session.scalars(query.where(Experiment.kind == kind) if kind else query))
