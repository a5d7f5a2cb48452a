"""GTX's switches."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from landmarks.errors import CuratorError

PARTS = {
    "mirror": "Mirroring, with the scheme's index swap",
    "geometry": "Rotation, scale and crop",
    "pose": "3D turns of the head",
    "blink": "Closed eyelids, and trees set aside for them",
    "surroundings": "Made-up surroundings for tight crops",
    "light": "Brightness, contrast, low and back light",
    "normalise": "Normalisation of the sampled pixels",
    "noise": "Sensor noise",
    "blur": "Blur",
    "occlusion": "Occlusion",
    "worn": "Masks, glasses, hats, and things held before the face",
    "lens": "Lens distortion and keystone",
    "shadows": "Hard-edged shadows",
    "infrared": "Infrared tones and bright pupils",
    "resolution": "Low resolution, motion and compression",
    "boxes": "Box shifts and sizes",
    "shapes": "Varied initial shapes",
    "balance": "Balancing of rare poses",
    "datasets": "Equal shares for datasets, and one way of labelling",
    "outliers": "Outlier removal, by angle and by error",
    "teacher": "Teacher-labelled domain data at a set share",
    "mean-face": "The 3D mean face, which is for research only: 3D turns, pose balance and hidden points",
}
# The chances of each effect in a view through an unusual camera.
_WORN = {"mask": 0.25, "glasses": 0.15, "hat": 0.13, "object": 0.07}
_LENS = 0.4
_ANY_IMAGING = 0.6
_IMAGING = ("shadows", "infrared", "resolution")  # one at a time, since two leave nothing to see
_MOST_HIDDEN_TO_POSE = 2


@dataclass(frozen=True)
class Gtx:
    mirror: bool = True
    geometry: bool = True
    pose: bool = True
    blink: bool = True
    surroundings: bool = True
    light: bool = True
    normalise: bool = True
    noise: bool = True
    blur: bool = True
    occlusion: bool = True
    worn: bool = True
    lens: bool = True
    shadows: bool = True
    infrared: bool = True
    resolution: bool = True
    boxes: bool = True
    shapes: bool = True
    balance: bool = True
    datasets: bool = True
    outliers: bool = True
    teacher: bool = True
    mean_face: bool = True
    teacher_share: float = 0.15  # of the samples, at most
    max_angle: float = 110  # between the nose and the line of sight; labels beyond it face away, and are outliers
    roll: float = 14  # standard deviation of the added rotation
    strength: float = 1  # scales how often a picture is darkened, covered or turned
    unusual: float = 0.5  # the share of the views that go through an unusual camera

    def __post_init__(self) -> None:
        if not 0 <= self.teacher_share < 1:
            raise CuratorError(f"the teacher's share must be at least 0 and below 1, not {self.teacher_share}")

    @cached_property
    def milder(self) -> "Gtx":
        return replace(self, strength=self.strength / 3)

    def for_label(self, hidden_points: int) -> "Gtx":
        """Without 3D turns where a face's far side is a guess, which cannot be turned into view."""
        return self if hidden_points <= _MOST_HIDDEN_TO_POSE else self.without(["pose"])

    def draw_effects(self, rng: np.random.Generator) -> set[str]:
        """The names of the effects on one view; none, if its camera is an ordinary one."""
        if rng.random() >= self.unusual:
            return set()
        effects = {name for name, chance in _WORN.items() if rng.random() < chance and self.worn}
        if rng.random() < _LENS and self.lens:
            effects.add("lens")
        imaging = _IMAGING[rng.integers(len(_IMAGING))]
        if rng.random() < _ANY_IMAGING and getattr(self, imaging):
            effects.add(imaging)
        return effects

    def without(self, parts: Iterable[str]) -> "Gtx":
        """These settings with the named parts switched off. An unknown part is an error."""
        off = {part.replace("_", "-") for part in parts}
        if unknown := off - PARTS.keys():
            raise CuratorError(f"GTX has no part {', '.join(sorted(unknown))}; choose from {', '.join(PARTS)}")
        switches: dict[str, Any] = {part.replace("-", "_"): False for part in off}
        return replace(self, **switches)

    @classmethod
    def base(cls) -> "Gtx":
        """The paper's base model: mirroring, and other faces' shapes to start from."""
        return cls().without(PARTS.keys() - {"mirror"})
