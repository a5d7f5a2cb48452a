"""How far an adapter can be trusted, from its misses on faces that it did not learn from."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from landmarks.arrays import Array
from training.metrics import OUTLINE_FAILURE

FAILURE = OUTLINE_FAILURE / 100  # a label's mean miss, in face sizes
POINT_FAILURE = 3 * FAILURE  # one point's miss; a point on the jaw slides further than a label misses on the whole
_LEAST_RATIO = 0.3  # a lucky hit would widen the spread, though it says nothing about large misses
FEWEST_FACES = 5  # fewer give no spread worth the name
PRIOR_FACES = 5  # how many faces a usual value counts for


@dataclass(frozen=True)
class Reliability:
    """How a miss follows from its uncertainty. Their ratio is taken as log-normal, which few faces can fit."""

    centre: float = 0  # of the ratio's logarithm
    spread: float = 1
    faces: int = 0  # that it was measured on

    @classmethod
    def fit(cls, ratios: Array, usual_spread: float) -> "Reliability":
        """From (N,) held-out misses over their uncertainties, NaN for a face that gives no evidence."""
        logs = np.log(ratios[np.isfinite(ratios)].clip(_LEAST_RATIO))
        if len(logs) < FEWEST_FACES:
            return cls(faces=len(logs))
        variance = (len(logs) * logs.var() + PRIOR_FACES * usual_spread**2) / (len(logs) - 1 + PRIOR_FACES)
        return cls(float(logs.mean()), float(np.sqrt(variance)), len(logs))

    @property
    def ceiling(self) -> float:
        """The highest confidence that so many faces can show: n / (n + 1), if none of them fails."""
        return self.faces / (self.faces + 1) if self.faces >= FEWEST_FACES else 0

    def confidence(self, uncertainty: float, limit: float) -> float:
        """The chance that a miss stays under `limit`, by Student's t. Both lengths are in face sizes."""
        if not self.ceiling:
            return 0
        spread = self.spread * np.sqrt(1 + 1 / self.faces)
        chance = stdtr(self.faces - 1, (np.log(limit / uncertainty) - self.centre) / spread)
        return float(min(chance, self.ceiling))
