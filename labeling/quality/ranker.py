"""From the evidence on a label to the chance that it is wrong, with the reason in plain words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from labeling import WEIGHTS
from labeling.quality.evidence import Case, Norms, Weigher, pose_terms, scaled_residual
from labeling.quality.spoil import FAULTS, spoil
from landmarks.arrays import Array
from landmarks.geometry import align, fit_similarity, present, transform
from landmarks.pose import rough_angles
from landmarks.schemes import IBUG
from landmarks.shape_model import ShapeModel
from training.model_file import ModelFile, read_model, write_model

_PRIOR = 0.1  # the share of wrong labels that a score assumes
_NETWORKS = 5
_EXTREME = 80  # degrees of yaw or pitch, at which 68 points cannot all be seen


@dataclass(frozen=True)
class Finding:
    score: float  # the chance that the label is wrong
    reason: str
    suspects: list[int]


class Ranker:
    """A few small networks vote on "right" against each fault."""

    def __init__(self, arrays: dict[str, Array]) -> None:
        self.arrays = arrays
        self.norms = Norms(
            ShapeModel(arrays["mean"], arrays["covariance"]),
            arrays["residual"],
            arrays["by_pose"],
            arrays["around_pose"],
        )
        self._weigher_of = lru_cache(50)(lambda known: Weigher(self.norms, np.array(known)))

    @classmethod
    def load(cls, path: Path = WEIGHTS / "ranker.lcm") -> "Ranker":
        return cls(read_model(path, "ranker").arrays)

    def save(self, path: Path) -> None:
        write_model(path, ModelFile("ranker", self.arrays, {}))

    def weigher(self, points: Array) -> Weigher:
        return self._weigher_of(tuple(present(points).tolist()))

    def judge(self, case: Case) -> Finding:
        features, explanations = self.weigher(case.points).weigh(case)
        arrays = self.arrays
        hidden = np.maximum(
            (features - arrays["centre"]) / arrays["scale"] @ arrays["hidden"] + arrays["hidden_bias"], 0
        )
        logits = (np.einsum("nh,nhc->nc", hidden, arrays["output"]) + arrays["output_bias"]).mean(0)
        odds = np.logaddexp.reduce(logits[1:]) - logits[0] + np.log(_PRIOR / (1 - _PRIOR))
        score, found = float(np.exp(-np.logaddexp(0, -odds))), explanations[FAULTS[int(np.argmax(logits[1:]))]]

        outside = np.flatnonzero(((case.points < -1) | (case.points > case.size)).any(1))
        if len(outside) > present(case.points).sum() / 2:
            return Finding(max(score, 0.99), f"{len(outside)} points lie off the image", outside.tolist())
        if score >= 0.1:
            return Finding(score, found.reason, found.suspects)
        if present(case.points).all() and np.abs(rough_angles(case.points[None], IBUG)[0, :2]).max() > _EXTREME:
            return Finding(0.1, "the head is turned too far for these points to be seen", [])
        return Finding(score, "nothing stands out", [])


def _error_covariance(cases: Sequence[Case], mean: Array) -> Array:
    """Of the teacher's and the student's errors on the mean shape, for assisted fit."""
    found = np.array([points for case in cases for points in (case.teacher, case.student)])
    frames, truth = fit_similarity(found, mean), np.repeat([case.points for case in cases], 2, 0)
    errors = transform(frames, truth) - transform(frames, found)
    errors = np.concatenate([errors, errors[:, IBUG.mirror] * [-1, 1]]).reshape(-1, 2 * len(IBUG))
    errors /= np.maximum(1, errors.std(1, keepdims=True) / 0.02)
    return errors.T @ errors / len(errors)


def fit_ranker(cases: Sequence[Case], shapes: Array, seed: int = 0) -> Ranker:
    """`cases` hold right labels of faces that the teacher did not train on; `shapes` are (N, 68, 2) training labels."""
    from sklearn.covariance import LedoitWolf
    from sklearn.linear_model import Ridge
    from sklearn.neural_network import MLPClassifier

    model, rng = ShapeModel.fit(shapes), np.random.default_rng(seed)
    aligned, poses = (align(shapes, model.mean) - model.mean).reshape(len(shapes), -1), pose_terms(shapes)
    by_pose = Ridge(1e-3, fit_intercept=False).fit(poses, aligned)
    parts = [scaled_residual(case, model.mean) for case in cases]
    residuals = np.array([((label - teacher) / spread[:, None]).ravel() for label, teacher, spread in parts])
    residuals /= np.maximum(
        1, residuals.std(1, keepdims=True)
    )  # a face that the teacher fails on must not set the norm
    covariance = LedoitWolf(assume_centered=True).fit(residuals).covariance_
    arrays = {
        "mean": model.mean,
        "covariance": model.covariance,
        # Few people stand behind the cases, so the covariance is trusted less than its estimator would.
        "residual": 0.85 * covariance + 0.15 * np.diag(covariance).mean() * np.eye(len(covariance)),
        "errors": _error_covariance(cases, model.mean),
        "by_pose": by_pose.coef_.T,
        "around_pose": LedoitWolf().fit(aligned - by_pose.predict(poses)).covariance_,
    }
    weigher = Ranker(arrays).weigher(model.mean)

    examples, classes = [], []
    for case in cases:
        for kind in rng.choice(len(FAULTS), 3, replace=False):
            points = spoil(case.points, FAULTS[kind], shapes[rng.integers(len(shapes))], rng)
            examples.append(weigher.weigh(replace(case, points=points))[0])
            classes.append(kind + 1)
        examples += [weigher.weigh(case)[0]] * 3
        classes += [0] * 3
    features = np.array(examples)
    centre, scale = features.mean(0), features.std(0) + 1e-2
    networks = [
        MLPClassifier((32,), alpha=0.1, learning_rate_init=3e-3, tol=1e-3, random_state=seed + index).fit(
            (features - centre) / scale, classes
        )
        for index in range(_NETWORKS)
    ]
    for layer, name in enumerate(("hidden", "output")):
        arrays[name] = np.stack([network.coefs_[layer] for network in networks])
        arrays[f"{name}_bias"] = np.stack([network.intercepts_[layer] for network in networks])
    return Ranker(arrays | {"centre": centre, "scale": scale})
