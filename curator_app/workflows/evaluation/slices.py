"""Where a model fails: its scores by pose, light, dataset and domain."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

import numpy as np

from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.evaluation.scoring import Group, Measure, Names, Scored, ScoreRow, predict_rows
from curator_app.workflows.models import registry
from db.faces import FaceFilter, FaceRow, find_faces, read_faces
from db.tally import dataset_names
from db.workspace import Workspace
from landmarks.pose import LEVEL_PITCH
from training.metrics import clearly_higher

_BAND = 15  # degrees
_PROFILE = 60  # degrees of yaw, beyond which a nod looks like a roll and its angle is mostly noise
_WORST_FACES = 100  # that a link leads to: a few pages of the gallery, and still a short address
_LIGHTS = {"low_light": "low light", "back_light": "back light"}


class Slice(TypedDict):
    by: str  # pose, light, dataset or domain
    score: ScoreRow
    worst: list[int]  # its faces' ids, the worst first
    times_worse: NotRequired[float]  # its median error over that of the other faces, if it is clearly worse


def pose_bands(row: FaceRow) -> list[str]:
    """From the stored angles, which are to the line of sight."""
    if row.yaw is None or row.pitch is None:
        return []
    yaws = [f"yaw under {_BAND}°", f"yaw {_BAND}° to {2 * _BAND}°", f"yaw over {2 * _BAND}°"]
    yaw = yaws[min(int(abs(row.yaw) // _BAND), 2)]
    if abs(row.yaw) > _PROFILE:
        return [yaw]
    pitch = row.pitch - LEVEL_PITCH
    tilted = f"pitch over {_BAND}° {'up' if pitch > 0 else 'down'}"
    return [yaw, f"pitch within {_BAND}°" if abs(pitch) < _BAND else tilted]


def slice_names(workspace: Workspace, rows: Sequence[FaceRow]) -> dict[str, Names]:
    """For each way to slice the faces, each face's slices."""
    splits: list[str] = sorted({row.split for row in rows})
    with workspace.read() as session:
        titles = dataset_names(session)
        lights = {
            face_id: words
            for tag, words in _LIGHTS.items()
            for face_id in find_faces(session, FaceFilter(splits=splits, tags=[tag]))
        }
    return {
        "pose": [pose_bands(row) for row in rows],
        "light": [[lights.get(row.id, "ordinary light")] for row in rows],
        "dataset": [[titles[row.dataset_id]] for row in rows],
        "domain": [[row.domain] for row in rows],
    }


def worst_faces(scored: Scored, group: Group) -> list[int]:
    """The ids of a group's faces, the worst first."""
    return [scored.rows[index].id for index in scored.worst_first(group)]


def scored_faces(workspace: Workspace, name: str, face_ids: list[int]) -> Scored:
    """A model's results on those of these faces that still have a label, such as a recorded slice's worst."""
    with workspace.read() as session:
        rows = read_faces(session, workspace.root, FaceFilter(ids=face_ids, labelled=True))
    model = registry.resolve(workspace, name).load()
    return Scored.of(predict_rows(model, rows), model.scheme, rows, schemes_of(workspace))


def slices_of(workspace: Workspace, scored: Scored) -> list[Slice]:
    """Each slice's figures. It is compared with the other faces of the same measure and unit."""
    pooled = scored.pooled()
    found: list[Slice] = []
    for by, names in slice_names(workspace, scored.rows).items():
        for group in scored.groups(names):
            one: Slice = {"by": by, "score": scored.score(group), "worst": worst_faces(scored, group)[:_WORST_FACES]}
            alike = next(whole.members for whole in pooled if group.members[0] in whole.members)
            others = np.setdiff1d(alike, group.members)
            if ratio := clearly_higher(scored.errors[group.members], scored.errors[others]):
                one["times_worse"] = ratio
            found.append(one)
    return found


def weakest(slices: Sequence[Slice]) -> Slice | None:
    """The slice that is furthest behind the other faces, if any is clearly so. People's labels count first."""

    def weakness(one: Slice) -> tuple[bool, float, bool]:
        return one["score"]["measure"] == Measure.ERROR, one["times_worse"], one["by"] != "pose"

    return max((one for one in slices if "times_worse" in one), key=weakness, default=None)
