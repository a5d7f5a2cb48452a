"""What GTX makes of a few training faces, to be shown before a training."""

from dataclasses import replace

import numpy as np

from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.models.snapshots import as_faces
from db import snapshots
from db.faces import FaceFilter, find_faces, read_faces
from db.workspace import Workspace
from landmarks.arrays import Array
from landmarks.geometry import from_box_units, to_box_units
from landmarks.vocabulary import Split
from training.gtx.boxes import initial_state
from training.gtx.settings import Gtx
from training.gtx.views import Source, View

_PREVIEW_FACES = 60  # to draw from
# In pixels: a preview's picture, the face in it, and the face as it is first cut out, with some to spare for zooming.
PREVIEW_SIDE = 160
PREVIEW_FACE = 100
_CUT_FACE = 140


def preview(
    workspace: Workspace, rule: snapshots.SnapshotRule, gtx: Gtx, seed: int, normalised: bool, count: int = 8
) -> list[tuple[View, Array]]:
    """Augmented views of a few training faces, each with an initial shape."""
    with workspace.read() as session:
        some = find_faces(session, FaceFilter(rule.datasets, splits=[Split.TRAIN], labelled=True), limit=_PREVIEW_FACES)
        rows = read_faces(session, workspace.root, FaceFilter(ids=some)) if some else []
    if not (rows := [row for row in rows if row.scheme == rule.scheme]):
        return []
    faces = as_faces(workspace, rows, schemes_of(workspace)[rule.scheme]).completed(gtx.mean_face)
    rng = np.random.default_rng(seed)
    views = [
        Source.cut(faces, index, _CUT_FACE).view(PREVIEW_SIDE, PREVIEW_FACE, gtx, rng)
        for index in rng.integers(len(faces), size=count)
    ]
    seen = to_box_units(faces.points, faces.boxes)
    boxes, starts = initial_state(np.array([view.box for view in views]), seen, seen.mean(0), gtx, rng)
    shown = [view.image for view in views]
    if normalised and gtx.normalise:
        from training.cascade.patch import tone

        shown = [tone(image.ravel().astype(np.uint16) << 8, len(image), True).reshape(image.shape) for image in shown]
    return [
        (replace(view, image=image, box=box), from_box_units(start, box))
        for view, image, box, start in zip(views, shown, boxes, starts, strict=True)
    ]
