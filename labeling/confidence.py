"""A teacher's confidence: the chance, fitted on validation faces, that a label is no failure."""

from dataclasses import dataclass, field

import numpy as np

from landmarks.arrays import Array

_PRECISION = 0.95  # of the labels above the default threshold, on the validation trials


@dataclass(frozen=True)
class Calibration:
    weights: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    bias: float = 0
    threshold: float = 1  # until it is calibrated, a teacher is trusted for nothing
    spread_scale: float = 1

    def confidence(self, evidence: Array) -> float:
        return float(np.exp(-np.logaddexp(0, -(evidence @ self.weights + self.bias))))

    @classmethod
    def fit(cls, evidence: Array, good: Array, spread_scale: float) -> "Calibration":
        """Logistic regression on (N, 3) evidence and whether each label was good."""
        from sklearn.linear_model import LogisticRegression

        if good.all() or not good.any():
            return cls(bias=float(np.log((good.sum() + 1) / ((~good).sum() + 1))), spread_scale=spread_scale)
        model = LogisticRegression(C=10, max_iter=500).fit(evidence, good)
        chances = np.sort(model.predict_proba(evidence)[:, 1])[::-1]
        precise = np.cumsum(chances) / np.arange(1, len(chances) + 1) >= _PRECISION
        threshold = max(0.5, chances[precise][-1]) if precise.any() else 1
        return cls(model.coef_[0].tolist(), float(model.intercept_[0]), round(float(threshold), 2), spread_scale)
