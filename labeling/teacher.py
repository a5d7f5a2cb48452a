"""The teacher: a DAN, looked through several times, with hidden points and a calibrated confidence."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import expit

from labeling import load_teacher
from labeling.confidence import Calibration, Evidence
from labeling.networks.dan import Dan, Trunk
from labeling.networks.light_trunk import LightTrunk
from labeling.networks.paper_trunk import PaperTrunk, read_dan_npz
from landmarks.arrays import Array, BoxLike
from landmarks.geometry import (
    as_complex,
    bounding_box,
    box_centre,
    box_size,
    fit_similarity,
    invert,
    similarity,
    transform,
)
from landmarks.images import warp
from landmarks.inputs import checked_face
from landmarks.label import Label
from landmarks.schemes import IBUG, Scheme
from landmarks.shape_model import ShapeModel
from training.metrics import normalising_distance
from training.model_file import ModelFile, read_model, write_model
from training.networks.fitting import load_weights, stored_weights
from training.networks.running import fused, half_precision, placed
from training.predictor import Prediction

TRUNKS: dict[str, type[Trunk]] = {"light": LightTrunk, "paper": PaperTrunk}
# The looks after the first, at the re-aligned face: (zoom, roll in degrees, mirrored).
_FAST = [(1.0, 0, False), (1.0, 0, True)]
_BEST = [*_FAST, (1.1, 9, False), (1.1, 9, True), (1.1, -9, False), (1.1, -9, True)]
_BATCH = 24
# Mean grey levels over which confidence fades to nothing. The teacher has seen next to no face so dark.
_NEARLY_BLACK = (3, 7)
_UPRIGHT = 45  # degrees of roll that the first stage finds by itself
_SURE_FACE_LOGIT = 6  # more says nothing more about the points
_FEWEST_VISIBLE = 20  # a full profile shows 39 points; with fewer than this, the network is not looking at a face


@dataclass(frozen=True, kw_only=True)
class TeacherPrediction(Prediction):
    """A teacher's prediction. Its `points` hold a guess for each hidden point."""

    confidence: float = field()  # the chance that the label is no failure
    uncertainty: Array = field()  # (L,) each point's expected distance from the truth, in pixels
    hidden: Array = field()  # (L,) True where a point is out of sight, as on the far side of a profile
    face_logit: float  # the log odds that there is a face here at all
    evidence: Evidence  # what the confidence was made from
    base: "TeacherPrediction | None" = None  # the network's 68 points, if these points were made from them

    @property
    def ibug(self) -> "TeacherPrediction":
        """The network's own label of this face, whatever the teacher's scheme."""
        return self.base or self

    @property
    def box(self) -> Array:
        """The whole face's, even if the scheme has only a part of it."""
        return bounding_box(self.ibug.points)

    @property
    def visible_points(self) -> Array:
        """(L, 2), NaN where a point is out of sight, as labels are stored."""
        return np.where(self.hidden[:, None], np.float32(np.nan), self.points)

    def as_label(self) -> Label:
        """Its points as a model's label, in their outline."""
        return Label.of(
            self.visible_points,
            by_people=False,
            estimates=self.points,
            uncertainty=self.uncertainty,
            box=self.box,
            box_is_outline=True,
        )


@dataclass(frozen=True)
class Cut:
    canvas: Array
    frame: Array  # from the picture to the canvas

    @property
    def brightness(self) -> float:
        """The mean grey level in the middle of the face."""
        middle = slice(3 * len(self.canvas) // 8, 5 * len(self.canvas) // 8)
        return float(self.canvas[middle, middle].mean())


@dataclass(frozen=True)
class Looks:
    points: Array  # (B, 68, 2), in the pictures
    spread: Array  # (B, 68)
    hidden_logit: Array  # (B, 68)
    face_logit: Array  # (B,)

    def __getitem__(self, some: slice) -> "Looks":
        return Looks(**{name: values[some] for name, values in vars(self).items()})


@dataclass
class Teacher:
    """`look` and `refine` give the network's 68 points. A teacher of another scheme overrides `in_scheme`."""

    network: Dan
    trunk: str
    shapes: ShapeModel
    calibration: Calibration = field(default_factory=Calibration)
    info: dict[str, Any] = field(default_factory=dict)
    scheme: Scheme = IBUG
    # How its training labels lean to one side, on the mean shape. A network trained with mirroring cannot learn that.
    lean: Array = field(default_factory=lambda: np.zeros((len(IBUG), 2)))

    def __post_init__(self) -> None:
        self.refresh()

    def refresh(self) -> None:
        """Take up the network's weights as they are now."""
        self.runner = fused(self.network)

    def to_file(self) -> ModelFile:
        """The weights, shape model and calibration, as a model file's contents."""
        arrays = stored_weights(self.network) | {
            "lean": self.lean,
            "shapes/mean": self.shapes.mean,
            "shapes/covariance": self.shapes.covariance,
        }
        return ModelFile("teacher", arrays, self.info | {"trunk": self.trunk, "calibration": asdict(self.calibration)})

    def save(self, path: Path) -> None:
        """Write the teacher's model file."""
        write_model(path, self.to_file())

    @staticmethod
    def from_file(file: ModelFile) -> "Teacher":
        """The teacher that a model file's contents describe."""
        shapes = ShapeModel(file.arrays["shapes/mean"], file.arrays["shapes/covariance"])
        network = Dan(TRUNKS[file.info["trunk"]], torch.tensor(shapes.mean))
        # A teacher from before hidden points keeps the untrained layer, which calls every point visible.
        untrained = {name: array for name, array in stored_weights(network).items() if ".hidden." in name}
        load_weights(network, untrained | file.arrays)
        calibration = Calibration(**file.info["calibration"])
        return Teacher(network, file.info["trunk"], shapes, calibration, file.info, lean=file.arrays["lean"])

    @classmethod
    def load(cls, path: Path | str) -> "Teacher":
        """Read a teacher's model file."""
        return cls.from_file(read_model(path, "teacher"))

    @classmethod
    def from_dan_npz(cls, path: Path, shapes: ShapeModel) -> "Teacher":
        """A teacher from the original DAN's .npz weights. It cannot verify that a face is there."""
        return cls(placed(read_dan_npz(path)), "paper", shapes, info={"verifies": False})

    @cached_property
    def verifier(self) -> "Teacher":
        """Who tells faces from other things: this teacher, unless it never learnt to, as the DAN authors' did not."""
        return self if self.info.get("verifies", True) else load_teacher()

    def frame_of_box(self, box: Array, roll: float = 0) -> Array:
        """The transform that puts a box, with the face in it rolled so, upright on the canvas."""
        factor = self.network.canvas_face / box_size(box) * np.exp(1j * np.radians(roll))
        initial = bounding_box(self.network.initial.cpu().numpy())
        return similarity(factor, as_complex(box_centre(box)), as_complex(box_centre(initial)))

    def roll_of(self, points: Array) -> float:
        """The roll to give `frame_of_box` for a face with these of the 68 points: 0 if it is roughly upright."""
        roll = float(np.angle(as_complex(fit_similarity(points, self.shapes.mean)[:, 0]), deg=True))
        return roll if abs(roll) > _UPRIGHT else 0

    def frame_of_shape(self, points: Array, zoom: float = 1, roll: float = 0) -> Array:
        """The similarity (2, 3) that best puts points (68, 2) on the initial shape, zoomed and rolled (degrees)."""
        centre = (self.network.canvas - 1) / 2 * (1 + 1j)
        about_centre = similarity(zoom * np.exp(1j * np.radians(roll)), centre, centre)
        return fit_similarity(points, transform(about_centre, self.network.initial.cpu().numpy()))

    def cut(self, image: Array, frame: Array, mirrored: bool = False) -> Cut:
        """The grey canvas that `frame` (2, 3) takes from a picture, flipped left to right if `mirrored`."""
        if mirrored:
            frame = frame * [[-1], [1]] + [[0, 0, self.network.canvas - 1], [0, 0, 0]]
        return Cut(warp(image, frame, self.network.canvas, grey=True), frame)

    @torch.inference_mode()
    def look(self, cuts: Sequence[Cut], stages: int | None = None, exact: bool = False) -> Looks:
        """One pass over each cut, of all stages or the first few. `exact` keeps to full precision."""
        canvases = torch.from_numpy(np.stack([cut.canvas for cut in cuts])[:, None])
        parts = []
        for batch in torch.split(canvases, _BATCH):
            with half_precision(not exact):
                last = self.runner(batch.to(self.runner.initial.device).float(), stages)[-1]
            parts.append((last.points, last.spread, last.estimate.hidden_logit, last.face_logit))
        points, spread, hidden_logit, face_logit = (
            torch.cat(column).float().cpu().numpy() for column in zip(*parts, strict=True)
        )
        frames = np.stack([cut.frame for cut in cuts])
        areas = np.linalg.det(frames[:, :, :2])[:, None]
        unmirrored = np.arange(len(cuts))[:, None], np.where(areas < 0, np.asarray(IBUG.mirror), np.arange(len(IBUG)))
        return Looks(
            transform(invert(frames), points)[unmirrored],
            spread[unmirrored] / np.abs(areas) ** 0.5,
            hidden_logit[unmirrored],
            face_logit,
        )

    def refine(self, images: Sequence[Array], shapes: Sequence[Array] | Array, best: bool) -> list[TeacherPrediction]:
        """68-point labels from several looks at faces whose rough 68 points are known."""
        views = _BEST if best else _FAST
        cuts = [
            self.cut(image, self.frame_of_shape(shape, zoom, roll), mirrored)
            for image, shape in zip(images, shapes, strict=True)
            for zoom, roll, mirrored in views
        ]
        if not cuts:
            return []
        looks = self.look(cuts, exact=best)
        return [self._merge(looks[at : at + len(views)], cuts[at]) for at in range(0, len(cuts), len(views))]

    def _merge(self, looks: Looks, cut: Cut) -> TeacherPrediction:
        points = np.average(looks.points, 0, looks.spread.mean(1) ** -4.0)
        points = (points + self.lean @ fit_similarity(self.shapes.mean, points)[:, :2].T).astype(np.float32)
        hidden = expit(looks.hidden_logit).mean(0) > 0.5
        if (~hidden).sum() < _FEWEST_VISIBLE:
            hidden[:] = False
        spread = looks.spread.mean(0)
        face_logit = float(looks.face_logit.mean())
        # The first two looks are at either quality's disposal, so one calibration serves both.
        disagreement = np.linalg.norm(looks.points[0] - looks.points[1], axis=1)
        evidence = _evidence(points, hidden, spread, disagreement, face_logit)
        confidence = np.interp(cut.brightness, _NEARLY_BLACK, (0, 1)) * self.calibration.confidence(evidence)
        uncertainty = (self.calibration.spread_scale * np.hypot(spread, disagreement / 2)).astype(np.float32)
        return TeacherPrediction(
            points,
            confidence=float(confidence),
            uncertainty=uncertainty,
            hidden=hidden,
            face_logit=face_logit,
            evidence=evidence,
        )

    def in_scheme(self, images: Sequence[Array], labels: Sequence[TeacherPrediction]) -> list[TeacherPrediction]:
        """The network's labels as labels of this teacher's scheme."""
        return list(labels)

    def predict_ibug(
        self, images: Sequence[Array], boxes: Sequence[BoxLike] | Array, best: bool = True, rolls: Sequence[float] = ()
    ) -> list[TeacherPrediction]:
        """The network's 68 points in each box. Without `rolls`, the faces are taken to be roughly upright."""
        frames = [
            self.frame_of_box(np.array(checked_face(image, box)), roll)
            for image, box, roll in zip(images, boxes, rolls or [0] * len(images), strict=True)
        ]
        if not frames:
            return []
        first = self.look(list(map(self.cut, images, frames)), None if best else 1, exact=best)
        return self.refine(images, first.points, best)

    def predict_batch(
        self, images: Sequence[Array], boxes: Sequence[BoxLike] | Array, best: bool = True
    ) -> list[TeacherPrediction]:
        """A prediction in the teacher's scheme for each picture and its box (x0, y0, x1, y1), in pixels."""
        return self.in_scheme(images, self.predict_ibug(images, boxes, best))

    def predictions(self, images: Sequence[Array], boxes: Sequence[BoxLike] | Array) -> list[TeacherPrediction]:
        """`predict_batch` at its best quality, under the name that every model shares."""
        return self.predict_batch(images, boxes)

    def predict(self, image: Array, box: BoxLike) -> TeacherPrediction:
        """uint8 grey or RGB and `x0 y0 x1 y1` -> the label at the best quality."""
        return self.predict_batch([image], [box])[0]


def _evidence(points: Array, hidden: Array, spread: Array, disagreement: Array, face_logit: float) -> Evidence:
    """How unsure the network is of the visible points, for the face's size."""
    visible = ~hidden
    size = max(float(box_size(bounding_box(points[visible]))), 1e-3)
    eyes = float(np.fmax(normalising_distance(points, bounding_box(points), IBUG), 1e-3))
    return {
        "spread": float(np.log(spread[visible].mean() / size)),
        "disagreement": float(np.log(disagreement[visible].mean() / size + 1e-3)),
        "face_logit": min(face_logit, _SURE_FACE_LOGIT),
        # Teachers from before hidden points were calibrated on these two.
        "spread_per_eyes": float(np.log(spread.mean() / eyes)),
        "disagreement_per_eyes": float(np.log(disagreement.mean() / eyes + 1e-3)),
    }
