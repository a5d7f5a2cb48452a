"""Making room for the demonstration in a workspace, and removing it again."""

from typing import TypedDict

from curator_app.workflows.datasets.erasing import erase
from curator_app.workflows.models import managing, registry
from db.demonstration import demonstration_datasets
from db.tables.faces import Dataset
from db.tables.models import Model
from db.tally import dataset_names
from db.workspace import Workspace
from landmarks.errors import CuratorError


def is_demonstration_model(model: Model) -> bool:
    """Whether it learnt from those faces alone. It is then the champion only until the user trains a student."""
    return bool(model.report.get("is_demonstration"))


def reserve_dataset(workspace: Workspace, name: str) -> None:
    """Make the dataset that the demonstration imports into. It never joins one of the user's."""
    with workspace.write() as session:
        if name not in dataset_names(session).values():
            session.add(Dataset(name=name, is_demonstration=True))
        elif name not in demonstration_datasets(session):
            raise CuratorError(f"the demonstration needs the name of your dataset '{name}'; rename that first")


class Parts(TypedDict):
    datasets: list[str]
    models: list[str]


def present(workspace: Workspace) -> Parts:
    """What `remove` would delete."""
    with workspace.read() as session:
        datasets = demonstration_datasets(session)
    models = [model.name for model in registry.list_models(workspace) if is_demonstration_model(model)]
    return Parts(datasets=datasets, models=models)


def remove(workspace: Workspace) -> Parts:
    """Delete the demonstration's datasets, and the students that learnt from nothing else."""
    found = present(workspace)
    for name in found["models"]:
        managing.delete_model(workspace, name)
    for name in found["datasets"]:
        erase(workspace, name)
    return found
