"""The convolutional student's fixed sizes, and how it is trained."""

from dataclasses import asdict, dataclass, field
from typing import Any

from landmarks.errors import CuratorError
from training.gtx.settings import Gtx

PATCH = 96  # pixels across the network's input
FACE_SHARE = 0.7  # of the patch's side that the box takes


@dataclass(frozen=True)
class CnnSettings:
    steps: int = 450
    batch: int = 32
    rate: float = 2e-4
    views: int = 4000  # augmented pictures, which the steps draw from with a shift and a flip
    start_share: float = 0.35  # of the starting weights, mixed into the result so that it forgets less
    seed: int = 0
    gtx: Gtx = field(default_factory=Gtx)

    def __post_init__(self) -> None:
        for name, least in (("steps", 1), ("batch", 2), ("views", 1), ("seed", 0)):
            if getattr(self, name) < least:
                raise CuratorError(f"{name} must be at least {least}, not {getattr(self, name)}")
        if not 0 < self.rate <= 1:
            raise CuratorError(f"the learning rate must be above 0 and at most 1, not {self.rate}")
        if not 0 <= self.start_share < 1:
            raise CuratorError(f"the start's share must be at least 0 and below 1, not {self.start_share}")

    def to_json(self) -> dict[str, Any]:
        """The method and the settings by name."""
        return {"method": "cnn"} | asdict(self)
