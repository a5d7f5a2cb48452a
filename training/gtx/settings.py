"""GTX's switches."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from landmarks.errors import CuratorError

PARTS = {
    "mirror": "Mirroring, with the scheme's index swap",
    "geometry": "Rotation, scale and crop",
    "pose": "3D turns of the head",
    "light": "Brightness, contrast, low and back light",
    "normalise": "Normalisation of the sampled pixels",
    "noise": "Sensor noise",
    "blur": "Blur",
    "occlusion": "Occlusion",
    "boxes": "Box shifts and sizes",
    "shapes": "Varied initial shapes",
    "balance": "Balancing of rare poses",
    "outliers": "Outlier removal, by angle and by error",
    "teacher": "Teacher-labelled domain data at a set share",
}


@dataclass(frozen=True)
class Gtx:
    mirror: bool = True
    geometry: bool = True
    pose: bool = True
    light: bool = True
    normalise: bool = True
    noise: bool = True
    blur: bool = True
    occlusion: bool = True
    boxes: bool = True
    shapes: bool = True
    balance: bool = True
    outliers: bool = True
    teacher: bool = True
    teacher_share: float = 0.15  # of the samples, at most
    max_angle: float = 80  # of yaw or pitch; labels beyond it are outliers
    roll: float = 14  # standard deviation of the added rotation
    strength: float = 1  # scales how often a picture is darkened, covered or turned

    def __post_init__(self) -> None:
        if not 0 <= self.teacher_share < 1:
            raise CuratorError(f"the teacher's share must be at least 0 and below 1, not {self.teacher_share}")

    def without(self, parts: Iterable[str]) -> "Gtx":
        off = dict.fromkeys(parts, False)
        if unknown := off.keys() - PARTS.keys():
            raise CuratorError(f"GTX has no part {', '.join(sorted(unknown))}; choose from {', '.join(PARTS)}")
        return replace(self, **off)

    @classmethod
    def base(cls) -> "Gtx":
        """The paper's base model: mirroring, and other faces' shapes to start from."""
        return cls().without(PARTS.keys() - {"mirror"})
