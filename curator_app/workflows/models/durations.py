"""A rough time for training a student."""

from collections.abc import Sequence
from statistics import median

from db import models, snapshots
from db.workspace import Workspace
from landmarks.schemes import IBUG
from landmarks.vocabulary import ModelKind
from training.cascade.settings import METHODS, StudentSettings

# Fitted to the three presets' times on two cores.
_SECONDS_A_VIEW = 1e-3
_SECONDS_A_TREE_AND_SAMPLE = 5e-9
_MOST_VIEWS_A_FACE = 100
_MOST_SAMPLES_A_FACE = 400
_RECENT = 5  # students, whose times say how fast this machine is
_SPEED_RANGE = (0.2, 5)  # beyond which such a time says more about compiling or a busy machine


def _nominal(settings: StudentSettings, faces: int) -> float:
    views = min(settings.views, _MOST_VIEWS_A_FACE * faces)
    samples = min(settings.samples, _MOST_SAMPLES_A_FACE * faces)
    trees = settings.stages * settings.tree_count(len(IBUG))
    return views * _SECONDS_A_VIEW + samples * trees * _SECONDS_A_TREE_AND_SAMPLE


def seconds_to_train(workspace: Workspace, students: Sequence[StudentSettings], faces: int) -> float:
    ratios = []
    with workspace.read() as session:
        for model in models.newest_first(session, [ModelKind(method) for method in METHODS])[:_RECENT]:
            if model.snapshot_id:
                stored = {key: value for key, value in model.settings.items() if key not in ("preset", "points")}
                size = snapshots.size_of(snapshots.get(session, model.snapshot_id).counts)
                ratios.append(model.seconds / _nominal(StudentSettings.from_json(stored), size))
    slowness = min(max(median(ratios or [1]), _SPEED_RANGE[0]), _SPEED_RANGE[1])
    return slowness * sum(_nominal(settings, faces) for settings in students)


def in_words(seconds: float) -> str:
    if seconds < 50:
        return "under a minute"
    if seconds < 90:
        return "about a minute"
    return f"about {seconds / 60:.0f} minutes" if seconds < 2 * 3600 else f"about {seconds / 3600:.0f} hours"
