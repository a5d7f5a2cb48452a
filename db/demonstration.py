"""The demonstration's datasets, which stay out of the user's own work."""

from collections.abc import Collection

from sqlalchemy import select
from sqlalchemy.orm import Session

from db.tables.faces import Dataset

DEMONSTRATION_IDS = select(Dataset.id).where(Dataset.is_demonstration)


def demonstration_datasets(session: Session) -> list[str]:
    """Their names."""
    return list(session.scalars(select(Dataset.name).where(Dataset.is_demonstration).order_by(Dataset.name)))


def usual_datasets(session: Session) -> list[str]:
    """What training and scoring take when no dataset is named: the user's own, or `[]` where that is all there are."""
    if not demonstration_datasets(session):
        return []
    return list(session.scalars(select(Dataset.name).where(~Dataset.is_demonstration).order_by(Dataset.name)))


def is_demonstration(session: Session, datasets: Collection[str]) -> bool:
    """Whether these datasets, or all if there are none, are only the demonstration's."""
    names = datasets or session.scalars(select(Dataset.name)).all()
    return bool(names) and set(names) <= set(demonstration_datasets(session))
