"""Training a student: its trunk, then each branch, then its confidence."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from threadpoolctl import threadpool_limits

from landmarks.arrays import Array
from landmarks.geometry import to_box_units
from landmarks.pose import rough_angles
from training.cascade.confidence import learn_confidence
from training.cascade.learner import EARLY_STAGES, Learner, Stage
from training.cascade.model import CascadeStudent
from training.cascade.routes import Split, branch_of, is_mirrored, unflat, upright
from training.cascade.samples import Samples, make_samples
from training.cascade.settings import StudentSettings
from training.faces import Faces
from training.learnable import MIN_FACES, Learnable, usual_outline
from training.progress import Progress, part, silent

_FEWEST_VIEWS = 20  # that the trunk must send down each branch


def _facing_the_camera(faces: Faces, settings: StudentSettings) -> Array:
    """False for labels that face away, as one with left and right exchanged does. A profile is not among them."""
    everyone = np.ones(len(faces), bool)
    if not (settings.gtx.outliers and settings.uses_mean_face):
        return everyone
    yaw, pitch, _ = np.radians(rough_angles(faces.points, faces.scheme)).T
    facing: Array = np.cos(yaw) * np.cos(pitch) >= np.cos(np.radians(settings.gtx.max_angle))
    return facing if facing.sum() >= max(MIN_FACES, len(faces) / 2) else everyone


def _even_out_labels(learner: Learner, datasets: Array) -> None:
    """Make all views follow one way of labelling: that of the first large dataset, as it is without a mirror.

    Labels often lean to one side (300-W's by 1% of the eye distance), and mirrored ones then lean to the other. A side
    branch sees faces both ways when it predicts, so it keeps the middle.
    """
    samples = learner.samples
    dataset = datasets[samples.face] if learner.settings.gtx.datasets else np.zeros(len(samples.face), int)
    mirrored = samples.mirrored & (learner.branch == 0)
    names, counts = np.unique(dataset, return_counts=True)
    first = names[counts >= counts.max() / 4][0]
    learner.even_out(2 * dataset + mirrored, (dataset == first) & ~mirrored)


def _learn_stages(learner: Learner, stages: range, datasets: Array, progress: Progress) -> list[Stage]:
    settings = learner.settings
    learnt: list[Stage] = []
    for stage in stages:
        progress(len(learnt) / len(stages), f"Stage {stage + 1} of {settings.stages}")
        learnt.append(learner.learn_stage(stage))
        if stage == max(EARLY_STAGES, settings.stages // 3, stages.start):  # good enough to judge labels
            _even_out_labels(learner, datasets)
            if settings.gtx.outliers:
                learner.drop_outliers()
    return learnt


def _in_branch(progress: Progress, branch: int) -> Progress:
    name = ("frontal faces", "faces seen from the side", "profiles")[branch]
    return lambda done, message: progress(done, f"{message}, for {name}")


def learn_cascade(
    samples: Samples, split: Split, datasets: Array, settings: StudentSettings, progress: Progress
) -> tuple[dict[str, Array], Array]:
    """A student's arrays, and the faces that were dropped as outliers."""
    arrays = {"mean": samples.mean}
    trunk = settings.trunk if split.branches > 1 else settings.stages
    shared = trunk / settings.stages
    learner = Learner(samples, settings)
    stages = _learn_stages(learner, range(trunk), datasets, part(progress, 0, shared))
    kept = [samples.face[learner.kept]]

    if split.branches > 1:
        # A view goes where its first sample would. Its other samples then teach a branch its neighbours' poses.
        split = replace(split, mean=samples.mean)
        routes = split.routes(unflat(samples.shapes[:: samples.per_view]))
        if np.bincount(branch_of(routes), minlength=split.branches).min() < _FEWEST_VIEWS:  # the trunk tells no poses
            routes = split.routes(unflat(samples.truth))
        samples.flip(is_mirrored(routes), split.mirror, settings.patch)
        kept, means = [], []
        for branch, (start, end) in enumerate(pairwise(np.linspace(shared, 1, split.branches + 1))):
            own = samples.of_views(branch_of(routes) == branch)
            own.mean = upright(unflat(own.truth), samples.mean).mean(0).astype(np.float32)
            learner = Learner(own, settings, branch)
            report = _in_branch(part(progress, start, end), branch)
            stages += _learn_stages(learner, range(trunk, settings.stages), datasets, report)
            kept.append(own.face[learner.kept])
            means.append(own.mean)
        arrays |= {"routes": split.weights, "branch_means": np.stack(means)}

    arrays |= dict(zip(Stage._fields, map(np.stack, zip(*stages, strict=True)), strict=True))
    return arrays, np.setdiff1d(samples.face, np.concatenate(kept))


def train_student(
    faces: Faces, settings: StudentSettings, points: list[int] | None = None, progress: Progress = silent
) -> CascadeStudent:
    """`points` picks a subset of the scheme. The result depends on the seed and not on the thread count."""
    learnable = Learnable.of(faces, points)
    points, usable, scheme = learnable.points, learnable.usable, learnable.scheme
    can_branch = settings.target == "native" and settings.gtx.mirror and settings.stages > settings.trunk

    with threadpool_limits(1):
        faces = learnable.faces.completed(settings.uses_mean_face)
        facing = _facing_the_camera(faces, settings)
        faces = faces.take(np.flatnonzero(facing))
        shapes = to_box_units(faces.points[:, points], faces.boxes)
        split = Split.fit(shapes, scheme.mirror, settings.branches if can_branch else 1)
        samples = make_samples(faces, branch_of(split.routes(shapes)), points, settings, part(progress, 0, 0.3))
        datasets = faces.datasets + faces.by_teacher * (faces.datasets.max() + 1)  # people's labels come first
        arrays, missed = learn_cascade(samples, split, datasets, settings, part(progress, 0.3, 0.92))
        arrays["outline"] = usual_outline(faces, points)
        info = {
            "samples": len(samples.shapes),
            "outliers": sorted([*usable[~facing].tolist(), *usable[facing][missed].tolist()]),
            "branches": split.branches,
            "mean_face": settings.uses_mean_face,
        }
        del samples
        student = CascadeStudent(settings, scheme, arrays, info)
        if settings.target == "native":
            arrays["confidence"] = learn_confidence(student, faces, points, part(progress, 0.92, 1))
            student = CascadeStudent(settings, scheme, arrays, info)
    return student
