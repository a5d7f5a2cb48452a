"""Storing the predictions that are imported for another tool's model."""

from collections.abc import Sequence

from curator_app import __version__
from curator_app.workflows.datasets.import_opening import OpenedPhoto
from db import models, outside
from db.tables.models import Model
from db.workspace import Session, Workspace
from landmarks.errors import CuratorError
from landmarks.vocabulary import ModelKind


def declare(workspace: Workspace, name: str, terms: str | None = None) -> None:
    """Enter an outside model, or give one that is there its terms."""
    models.check_name(name)
    with workspace.write() as session:
        model = models.named(session, name) or Model(
            name=name, kind=ModelKind.OUTSIDE, settings={"terms": ""}, version=__version__, cause="predictions imported"
        )
        if model.kind != ModelKind.OUTSIDE:
            raise CuratorError(f"'{name}' is a model that was trained here; give the outside model another name")
        if terms is not None:
            model.settings = model.settings | {"terms": terms.strip()}
        session.add(model)


def without_labelled(session: Session, batch: Sequence[OpenedPhoto]) -> list[OpenedPhoto]:
    """The pictures on which a model's predictions may become labels: those that no person has labelled."""
    labelled = outside.labelled_by_people(session, [item.image["digest"] for item in batch])
    return [item for item in batch if item.image["digest"] not in labelled]


def keep_predictions(session: Session, change_id: int, name: str, batch: Sequence[OpenedPhoto]) -> int:
    """Store what a declared model found on pictures that are in the workspace. Returns the number of faces."""
    if not (model := models.named(session, name)):
        raise CuratorError(f"the model '{name}' was deleted during the import")
    found = {
        item.image["digest"]: [(str(face.scheme), face.points) for face in item.record.faces if face.points is not None]
        for item in batch
    }
    return outside.add_predictions(session, change_id, model.id, found)
