"""Training the 3D pose fitter."""

from dataclasses import asdict, dataclass
from typing import TypedDict

from curator_app.workflows.models.registering import Recipe, Trained, train_and_register
from curator_app.workflows.models.snapshots import LoadedSnapshot, as_faces, snapshot_rule, validation_rows
from curator_app.workflows.request import Request
from db.workspace import Workspace
from landmarks.vocabulary import ModelKind
from training.progress import Progress, silent


class Pose3dChanges(TypedDict, total=False):
    """Settings that differ from the usual ones."""

    views: int
    epochs: int
    penalties: tuple[float, ...]
    seed: int


@dataclass(frozen=True)
class Pose3dRequest(Request):
    job = "train pose3d"

    name: str
    datasets: list[str] | None = None
    changes: Pose3dChanges | None = None


class Pose3dResult(TypedDict):
    model: str
    trained: bool  # False if this very model existed already
    snapshot: int | None
    faces: int
    penalty: float
    displacement_by_penalty: list[float]  # on validation faces, in % of the facial mid-line


def train_pose3d(workspace: Workspace, request: Pose3dRequest, progress: Progress = silent) -> Pose3dResult:
    """Train a pose3d model on a snapshot of the training faces, and register it."""
    from training.pose3d import trainer

    settings = trainer.Pose3dSettings(**request.changes or {})
    rule = snapshot_rule(workspace, request.datasets)

    def train(frozen: LoadedSnapshot) -> Trained:
        validation = as_faces(workspace, validation_rows(workspace, rule), frozen.faces.scheme)
        fitted = trainer.train_pose3d(frozen.faces, validation, settings, progress)
        report = {"penalty": fitted.info["penalty"], "displacement_by_penalty": fitted.info["validation"]}
        return Trained(fitted.save, report)

    recipe = Recipe(request.name, ModelKind.POSE3D, asdict(settings), mean_face=True)
    made = train_and_register(workspace, recipe, rule, train)
    return Pose3dResult(
        model=request.name,
        trained=made.is_new,
        snapshot=made.model.snapshot_id,
        faces=made.faces,
        penalty=made.model.report["penalty"],
        displacement_by_penalty=made.model.report["displacement_by_penalty"],
    )
