"""A model's speed, and how far its points move when the box trembles. Compared models get the same sample."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from curator_app.workflows.evaluation.answers import cache_path, cached, milliseconds_a_face, sample_of
from curator_app.workflows.evaluation.scoring import Units
from curator_app.workflows.models.resolved import ResolvedModel
from db.faces import FaceRow
from db.workspace import Workspace
from landmarks.arrays import Array
from landmarks.geometry import box_around, box_centre, box_sides
from landmarks.schemes import Scheme, Schemes
from landmarks.vocabulary import ModelKind
from training import stability
from training.model_file import ModelFile
from training.predictor import Predictor, predict_all

# Small enough to keep these measures to a part of an evaluation's time, even a teacher's.
_FACES = 24
_BOXES_A_FACE = 3
_STILL_FRAMES = 4
_STILL_CONTEXT = 3  # box sides across the part of a picture that gets noise


class Behaviour(TypedDict, total=False):
    """What needs the model itself, so an outside model has none of it."""

    milliseconds: float
    njs: float
    nfds: float
    la_msd: float
    steadiness_faces: int


def _on_still_video(model: Predictor, image: Array, box: Array) -> Array:
    x0, y0, x1, y1 = box_around(box_centre(box), _STILL_CONTEXT * box_sides(box)).clip(0).astype(int)
    video = stability.still_video(image[y0:y1, x0:x1], box - [x0, y0, x0, y0], _STILL_FRAMES)
    frames, boxes = zip(*video, strict=True)
    return predict_all(model, frames, boxes)


def _run(model: Predictor, rows: list[FaceRow]) -> ModelFile:
    """Under each measure's name, (faces, variations, L, 2) points."""
    rng = np.random.default_rng(0)
    found: dict[str, list[Array]] = {name: [] for name in (*stability.VARIATIONS, "la_msd")}
    for row in rows:
        image = row.image.pixels()
        found["la_msd"].append(_on_still_video(model, image, row.box))
        for name, variation in stability.VARIATIONS.items():
            boxes = stability.varied_boxes(row.box, variation, _BOXES_A_FACE, rng)
            found[name].append(predict_all(model, [image] * _BOXES_A_FACE, boxes))
    info = {"scheme": model.scheme.to_json(), "milliseconds": milliseconds_a_face(model, rows)}
    return ModelFile("predictions", {name: np.array(points) for name, points in found.items()}, info)


@dataclass(frozen=True)
class Sample:
    """A few of the scored faces, all in one unit."""

    rows: list[FaceRow]
    lengths: Array  # in pixels

    @classmethod
    def of(cls, rows: list[FaceRow], schemes: Schemes) -> "Sample":
        """It depends on the faces alone."""
        units = Units.of(rows, schemes)
        members = next((group.members for group in units.pooled(np.isfinite(units.lengths))), np.zeros(0, int))
        chosen = members[sample_of(len(members), _FACES)]
        return cls([rows[index] for index in chosen], units.lengths[chosen])

    def _can_run(self, model: ResolvedModel) -> bool:
        return bool(self.rows) and model.kind != ModelKind.OUTSIDE

    def is_cached(self, workspace: Workspace, model: ResolvedModel) -> bool:
        """Whether `behaviour` would return at once."""
        return not self._can_run(model) or cache_path(workspace, "steadiness", model, self.rows).exists()

    def behaviour(self, workspace: Workspace, model: ResolvedModel, scheme: Scheme) -> Behaviour:
        """On the points of `scheme`, which are those that the compared models share."""
        if not self._can_run(model):
            return {}
        kept = cached(cache_path(workspace, "steadiness", model, self.rows), lambda: _run(model.load(), self.rows))
        own = Scheme(**kept.info["scheme"])
        points = {name: own.convert(shapes, scheme) for name, shapes in kept.arrays.items()}
        return {
            "milliseconds": kept.info["milliseconds"],
            "njs": stability.steadiness(points["njs"], self.lengths),
            "nfds": stability.steadiness(points["nfds"], self.lengths),
            "la_msd": float(np.median([stability.la_msd(video) for video in points["la_msd"]])),
            "steadiness_faces": len(self.rows),
        }
