"""A student's settings, and the presets."""

import re
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from landmarks.errors import CuratorError
from training.gtx.settings import Gtx


@dataclass(frozen=True)
class Target:
    """Whose rules for sampling pixels a student follows."""

    title: str
    summary: str
    changes: dict[str, int]  # to every preset


METHODS = ("ert", "lbf")  # they differ only in how a stage's trees are chosen
# dlib and OpenCV run one cascade from one start, read one plane, and store every leaf in full.
_FOR_LIBRARIES = {"starts": 1, "branches": 1, "pool": 48, "depth": 4}
TARGETS = {
    "native": Target("Native", "Python, C and ONNX, with pose branches and a confidence", {}),
    "dlib": Target("dlib", "the stock dlib.shape_predictor", _FOR_LIBRARIES),
    "opencv": Target("OpenCV", "the stock cv2.face.FacemarkLBF", _FOR_LIBRARIES),
}
WEIGHT_TYPES = ("int8", "int16", "float32")
# More of the same few faces teach nothing.
MOST_VIEWS_A_FACE = 100
MOST_SAMPLES_A_FACE = 400
_MOST_RATE = 0.5
_SECONDS_A_VIEW = 4e-4
_SECONDS_A_TREE_AND_SAMPLE = 1e-8
_LIMITS = {
    "stages": (1, 40),
    "trees": (1, 5000),
    "depth": (1, 8),
    "features": (1, 4096),
    "pool": (8, 128),
    "components": (1, 256),
    "views": (1, 10**6),
    "samples": (1, 10**7),
    "starts": (1, 9),
    "branches": (1, 3),
    "trunk": (1, 40),
    "patch": (48, 256),
    "epochs": (1, 20),
    "seed": (0, 2**32),
}


def _check_limits(settings: "StudentSettings | TuningSettings") -> None:
    for name, (low, high) in _LIMITS.items():
        if not low <= (value := getattr(settings, name, low)) <= high:
            raise CuratorError(f"{name} must be from {low} to {high}, not {value}")


@dataclass(frozen=True)
class StudentSettings:
    method: str = "lbf"
    target: str = "native"
    stages: int = 9
    trees: int = 510  # a stage; shared out evenly among the points
    trees_per_point: int | None = None  # in place of `trees`, as the paper counts them
    depth: int = 5  # tests from the root to a leaf
    features: int = 128  # candidate tests tried at each node
    radii: tuple[float, ...] = (0.25, 0.05)  # in box sizes: one a stage, or the first and the last
    pool: int = 16  # pixels sampled around each point
    components: int = 32
    weights: str = "int8"
    views: int = 24_000  # augmented pictures
    samples: int = 144_000  # initial shapes, over all views
    tree_samples: int = 6000  # on which one tree chooses its tests
    epochs: int = 1
    rate: float = 0.03
    starts: int = 1  # initial shapes at prediction
    branches: int = 3  # at most: frontal, half profile and profile; made only from enough profiles
    trunk: int = 3  # the first stages, which all poses share
    patch: int = 128
    seed: int = 0
    gtx: Gtx = field(default_factory=Gtx)

    def __post_init__(self) -> None:
        for name, allowed in (("method", METHODS), ("target", TARGETS), ("weights", WEIGHT_TYPES)):
            if getattr(self, name) not in allowed:
                raise CuratorError(f"unknown {name} '{getattr(self, name)}'; choose from {', '.join(allowed)}")
        _check_limits(self)
        if self.trees_per_point is not None and not 1 <= self.trees_per_point <= 64:
            raise CuratorError(f"trees per point must be from 1 to 64, not {self.trees_per_point}")
        object.__setattr__(self, "radii", tuple(self.radii))
        if len(self.radii) not in (1, 2, self.stages) or not all(0 < radius <= 1 for radius in self.radii):
            raise CuratorError(
                f"radii lie between 0 and 1: give the first and the last, or one for each of {self.stages} stages"
            )
        if self.target != "native" and self.starts > 1:
            raise CuratorError(f"{self.target} runs one start only")

    @property
    def uses_mean_face(self) -> bool:
        """Whether training may draw on the shipped 3D mean face, which is for research only."""
        return self.gtx.mean_face

    @property
    def is_boosted(self) -> bool:
        return self.method == "ert"

    def seconds(self, faces: int) -> float:
        """A rough time for training on so many faces of 68 points, on two cores."""
        views = min(self.views, MOST_VIEWS_A_FACE * faces)
        samples = min(self.samples, MOST_SAMPLES_A_FACE * faces)
        return views * _SECONDS_A_VIEW + samples * self.stages * self.tree_count(68) * _SECONDS_A_TREE_AND_SAMPLE

    def radius(self, stage: int) -> float:
        """A stage's sampling radius in box sizes: its own, or on a geometric scale from first to last."""
        if len(self.radii) == self.stages:
            return self.radii[stage]
        return float(self.radii[0] * (self.radii[-1] / self.radii[0]) ** (stage / max(1, self.stages - 1)))

    def tree_count(self, points: int) -> int:
        """The trees in a stage, for this many points. OpenCV needs the same number for each point."""
        if self.trees_per_point:
            return self.trees_per_point * points
        return max(1, round(self.trees / points)) * points if self.target == "opencv" else self.trees

    def to_json(self) -> dict[str, Any]:
        """The settings by name, as a model file stores them."""
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "StudentSettings":
        values: dict[str, Any] = stored | {"gtx": Gtx(**stored["gtx"])}
        return cls(**values)


@dataclass(frozen=True)
class TuningSettings:
    """How a cascade is fine-tuned. Its sizes are those of its start."""

    views: int = 6000
    samples: int = 42_000
    rate: float = 0.05  # a higher one learns more of the new faces, and forgets more of the old
    start_share: float = 0.37  # of the starting leaves, mixed into the result so that it forgets less
    seed: int = 0
    gtx: Gtx = field(default_factory=Gtx)

    def __post_init__(self) -> None:
        _check_limits(self)
        if not 0 < self.rate <= _MOST_RATE:
            raise CuratorError(f"the rate must be above 0 and at most {_MOST_RATE}, not {self.rate}")
        if not 0 <= self.start_share < 1:
            raise CuratorError(f"the start's share must be at least 0 and below 1, not {self.start_share}")

    def to_json(self) -> dict[str, Any]:
        """The settings by name."""
        return asdict(self)


TUNING_PRESETS: dict[str, dict[str, Any]] = {
    "fast": {"views": 2500, "samples": 15_000},
    "default": {},
    "accurate": {"views": 30_000, "samples": 150_000},
}
PRESETS: dict[str, dict[str, Any]] = {
    "fast": {"stages": 8, "trees": 238, "views": 10_000, "samples": 55_000, "tree_samples": 4000, "patch": 96},
    "default": {},
    "accurate": {
        "stages": 10,
        "trees": 1088,
        "features": 256,
        "pool": 24,
        "views": 90_000,
        "samples": 450_000,
        "tree_samples": 9000,
        "starts": 5,
    },
}


def paper_sizes(name: str) -> dict[str, Any]:
    """LBF686 has 6 stages and 8 trees a point, with 2^(6-1) leaves each. Empty for any other kind of name."""
    found = re.fullmatch(r"(?:lbf|ert)-?(\d)(\d)(\d)", name.lower())
    if not found:
        return {}
    return {"stages": int(found[1]), "trees_per_point": int(found[2]), "depth": int(found[3]) - 1, "branches": 1}


def preset(method: str, name: str = "default", **changes: Any) -> StudentSettings:
    """A preset, or one of the paper's names, with changes."""
    if paper_sizes(name):
        values = paper_sizes(name)
    elif name.lower() in PRESETS:
        values = PRESETS[name.lower()]
    else:
        raise CuratorError(f"unknown preset '{name}'; choose from {', '.join(PRESETS)}, or a name such as LBF555")
    if unknown := changes.keys() - StudentSettings.__dataclass_fields__.keys():
        raise CuratorError(f"a cascade has no setting {', '.join(sorted(unknown))}")
    if "trees" in changes:
        values = values | {"trees_per_point": None}
    if target := TARGETS.get(changes.get("target", "native")):
        values = values | target.changes | paper_sizes(name)
    return replace(StudentSettings(method), **values | changes)
