"""A trained cascade: loading, saving and predicting."""

import math
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from landmarks.arrays import Array, BoxLike
from landmarks.errors import CuratorError
from landmarks.geometry import as_complex, as_points, bounding_box
from landmarks.inputs import checked_face
from landmarks.schemes import Scheme
from landmarks.vocabulary import ModelKind
from training.cascade.native import RouteArrays, Stages, fit_patch
from training.cascade.patch import PLANES, cut_face
from training.cascade.routes import Routes, branch_of, flat
from training.cascade.settings import StudentSettings
from training.cascade.simd import aligned, padded, spacious
from training.model_file import ModelFile, write_model
from training.predictor import Prediction
from training.student import Student, Tags

if TYPE_CHECKING:
    from training.cascade.library import LibraryCascade

# Each start's rotation and scale (as one complex factor) and shift, about the box's centre.
_STARTS = [
    (1, 0), (1 + 0.2j, 0.04), (1 - 0.2j, -0.04), (0.92, 0.05j), (1.08, -0.05j),
    (0.95 + 0.1j, -0.06), (0.95 - 0.1j, 0.06), (1.05 + 0.1j, 0.06j), (1.05 - 0.1j, -0.06j),
]  # fmt: skip


def _damaged(reason: str) -> CuratorError:
    return CuratorError(f"the model is damaged, since its arrays do not fit its settings: {reason}")


class CascadeStudent(Student):
    """An ERT or LBF cascade.

    `arrays` has the `mean` shape, and `offsets`, `tests`, `leaves` and `basis` with a table for each stage: the
    trunk's, then each branch's. A branched student adds `routes` and `branch_means`. Files of format 1 have neither
    `outline` nor `confidence`.
    """

    def __init__(
        self, settings: StudentSettings, scheme: Scheme, arrays: dict[str, Array], info: dict[str, Any]
    ) -> None:
        mean = arrays["mean"]
        super().__init__(scheme, info, mean, arrays.get("outline", bounding_box(mean)))
        self.settings = settings
        self.arrays = arrays | {"offsets": spacious(arrays["offsets"]), "leaves": aligned(arrays["leaves"])}
        self.branch_means = means = arrays.get("branch_means", mean[None])
        weights = arrays.get("routes", np.zeros((1, mean.size + 1), np.float32))
        self.branches = len(means)
        self.trunk = settings.trunk if self.branches > 1 else 0
        self._check(means, weights)

        self.centred = flat(mean - mean.mean(0))
        starts = [as_complex(mean - 0.5) * factor + shift for factor, shift in _STARTS[: settings.starts]]
        self.starts = flat(0.5 + as_points(np.stack(starts)))
        self.routes = routes = Routes.of(weights, means, scheme, self.trunk, settings.stages)
        self.route_arrays: RouteArrays = (routes.weights, routes.tables, routes.mirrored, routes.mirror, routes.centred)
        self.stages: Stages = (self.arrays["offsets"], arrays["tests"], self.arrays["leaves"], arrays["basis"])
        # (R, leaves): the log odds that a face is held is the sum over the last stage's leaves.
        self.confidence_weights: Array | None = None
        self._log_odds = np.zeros((len(weights), arrays["leaves"].shape[1]), np.float32)
        if "confidence" in arrays:
            self._log_odds = self.confidence_weights = arrays["confidence"][branch_of(np.arange(len(weights)))]

    def _check(self, means: Array, weights: Array) -> None:
        """The kernels trust these sizes and indices."""
        settings, points = self.settings, len(self.scheme)
        trees = settings.tree_count(points)
        tables = self.trunk + self.branches * (settings.stages - self.trunk)
        arrays = self.arrays | {"branch_means": means, "routes": weights}
        components = padded(arrays["leaves"].shape[-1])
        pool = arrays["offsets"].shape[-1]
        shapes = {
            "mean": (points, 2),
            "outline": (4,),
            "branch_means": (self.branches, points, 2),
            "routes": (2 * self.branches - 1, 2 * points + 1),
            "offsets": (tables, 2, points, pool),
            "tests": (tables, trees * (2**settings.depth - 1)),
            "leaves": (tables, trees << settings.depth, components),
            "basis": (tables, components, padded(2 * points)),
            "confidence": (self.branches, trees << settings.depth),
        }
        types = {"offsets": "float32", "tests": "uint32", "leaves": settings.weights, "basis": "float32"}
        for name, shape in shapes.items():
            if name in arrays and arrays[name].shape != shape:
                raise _damaged(f"{name} has the shape {arrays[name].shape}, not {shape}")
        for name, dtype in types.items():
            if arrays[name].dtype != dtype:
                raise _damaged(f"{name} holds {arrays[name].dtype}, not {dtype}")
        if self.trunk >= settings.stages:
            raise _damaged("its branches have no stages")
        stride = PLANES if settings.target == "native" else 1
        tests = arrays["tests"]
        if ((tests & 0xFFFF) + (tests >> 16 & 0xFF) * stride).max() >= points * pool * stride:
            raise _damaged("a tree tests a pixel that is not sampled")

    @classmethod
    def from_file(cls, file: ModelFile) -> Self:
        settings = StudentSettings.from_json(file.info.pop("settings"))
        return cls(settings, Scheme(**file.info.pop("scheme")), file.arrays, file.info)

    def save(self, path: Path | str) -> None:
        info = self.info | {"settings": self.settings.to_json(), "scheme": self.scheme.to_json()}
        write_model(path, ModelFile("student", self.arrays, info))

    @property
    def kind(self) -> ModelKind:
        return ModelKind(self.settings.method)

    @property
    def tags(self) -> Tags:
        has_confidence = self.confidence_weights is not None
        exports = [self.settings.target]
        if self.settings.target == "native":
            exports = ["onnx", "c"] if has_confidence else ["c"]
        return Tags((*exports, "native"), has_confidence, stages=self.settings.stages)

    @property
    def structure(self) -> str:
        return f"{self.settings.stages} stages of {self.settings.tree_count(len(self.scheme))} trees"

    @cached_property
    def library(self) -> "LibraryCascade":
        """A dlib or OpenCV student in that library's terms."""
        from training.cascade.library import LibraryCascade

        return LibraryCascade(self.settings, self.arrays)

    def _run(
        self, image: Array, box: tuple[float, float, float, float], roll: float, stages: int
    ) -> tuple[Array, float]:
        """The points, and the log odds that they hold a face."""
        if self.settings.target != "native":
            return self.library.predict(image, box, roll, stages), 0.0
        size = self.settings.patch
        levels = cut_face(image, box, roll, size)
        model = (self.centred, self.stages, self.route_arrays, self._log_odds)
        return fit_patch(levels, size, self.settings.gtx.normalise, box, roll, self.starts, stages, *model)

    def _fit(self, image: Array, box: tuple[float, float, float, float], roll: float) -> Prediction:
        points, log_odds = self._run(image, box, roll, self.settings.stages)
        return Prediction(points, None if self.confidence_weights is None else 0.5 + 0.5 * math.tanh(log_odds / 2))

    def predict(self, image: Array, box: BoxLike, stages: int | None = None) -> Array:
        """uint8 grey or RGB and `x0 y0 x1 y1` -> (L, 2) float32. `stages` stops the cascade early."""
        return self._run(image, checked_face(image, box), 0.0, len(range(self.settings.stages)[:stages]))[0]

    def points_by_stage(self, image: Array, box: BoxLike) -> Array:
        """The points (stages + 1, L, 2) in the picture's pixels: at the start, and after each stage."""
        return np.array([self.predict(image, box, stages) for stages in range(self.settings.stages + 1)])
