"""A teacher's confidence: the chance, fitted on validation faces, that a label is no failure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from landmarks.arrays import Array

Evidence = Mapping[str, float]
_PRECISION = 0.9  # the share of good labels that the trials just above the threshold must show
_FEWEST_TRIALS = 30  # fewer cannot show such a share
_LOWEST_THRESHOLD = 0.5  # a label that is more likely wrong than right is never trusted


@dataclass(frozen=True)
class Calibration:
    weights: dict[str, float] = field(default_factory=dict)  # by the name of the evidence
    bias: float = 0
    threshold: float = 1  # until it is calibrated, a teacher is trusted for nothing
    spread_scale: float = 1  # from the network's own spread to the distance that its points are really off

    def confidence(self, evidence: Evidence) -> float:
        return float(expit(self.bias + sum(weight * evidence[name] for name, weight in self.weights.items())))

    @classmethod
    def fit(
        cls, evidence: Sequence[Evidence], good: Array, spread_scale: float = 1, precision: float = _PRECISION
    ) -> "Calibration":
        """Logistic regression from each trial's evidence to whether its label was good."""
        from sklearn.linear_model import LogisticRegression

        if good.all() or not good.any():
            return cls(bias=float(np.log((good.sum() + 1) / ((~good).sum() + 1))), spread_scale=spread_scale)
        names = list(evidence[0])
        values = np.array([[trial[name] for name in names] for trial in evidence])
        model = LogisticRegression(C=10, max_iter=500).fit(values, good)
        weights = dict(zip(names, model.coef_[0].tolist(), strict=True))
        threshold = threshold_from_outcomes(model.predict_proba(values)[:, 1], good, precision)
        return cls(weights, float(model.intercept_[0]), threshold, spread_scale)


def threshold_from_outcomes(confidences: Array, good: Array, precision: float = _PRECISION) -> float:
    """The lowest confidence from which on that share of the labels was good, counted and not predicted.

    The share is that of the labels at each confidence, by isotonic regression, so that a mass of easy faces
    cannot carry doubtful ones over the threshold.
    """
    from sklearn.isotonic import IsotonicRegression

    passing = confidences[IsotonicRegression().fit_transform(confidences, good.astype(float)) >= precision]
    if len(passing) < _FEWEST_TRIALS:
        return 1
    return max(_LOWEST_THRESHOLD, float(np.floor(100 * passing.min()) / 100))
