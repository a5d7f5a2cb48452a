"""Fine-tuning a cascade. Its trees stay, and so do its size and speed; the descent on their leaves goes on."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import fit_similarity, present, transform
from training.cascade.confidence import learn_confidence
from training.cascade.learner import Learner, Stage
from training.cascade.model import CascadeStudent
from training.cascade.regression import dequantise, quantise
from training.cascade.routes import branch_of, is_mirrored, routes_of, unflat
from training.cascade.samples import make_samples
from training.cascade.settings import TuningSettings
from training.faces import Faces
from training.learnable import Learnable
from training.progress import Progress, part, silent

_FEWEST_SHARED = 2  # points, that fix a similarity


def _with_points_of(start: CascadeStudent, faces: Faces) -> tuple[Faces, list[int]]:
    """The faces in a scheme that has all the start's points, and the indices of those points there.

    A point that no face has is placed by the start, so that it stays where it was among the others.
    """
    if not set(start.scheme.points) <= set(faces.scheme.points):
        faces = replace(faces, points=faces.scheme.convert(faces.points, start.scheme), scheme=start.scheme)
    points = [faces.scheme.points.index(name) for name in start.scheme.points]
    labels = faces.points[:, points]
    labelled = np.asarray(present(labels).any(0))
    if labelled.sum() < _FEWEST_SHARED:
        raise CuratorError(f"the training faces have none of the starting model's points ({start.scheme.name})")
    if labelled.all():
        return faces, points
    own = np.array([start.predict(faces.image(index), box) for index, box in enumerate(faces.boxes)])
    own = transform(fit_similarity(own, labels), own)
    usable = present(labels).sum(1) >= _FEWEST_SHARED
    filled = faces.points.copy()
    filled[:, points] = np.where(labelled[:, None] | ~usable[:, None, None], labels, own)
    return replace(faces, points=filled), points


def _tune_tables(
    learner: Learner, arrays: dict[str, Array], tables: Array, first_stage: int, tuning: TuningSettings
) -> None:
    """Fine-tune a run of stages, whose tables in `arrays` are replaced."""
    for stage, table in enumerate(tables.tolist(), first_stage):
        old = Stage(*(arrays[name][table] for name in Stage._fields))
        tuned = learner.tune_stage(stage, old, tuning.rate)
        # A long descent that is then mixed with the start learns more, and forgets less, than a short one.
        before, axes = dequantise(old.leaves, old.basis)
        after, _ = dequantise(tuned.leaves, tuned.basis)
        mixed = tuning.start_share * before + (1 - tuning.start_share) * after
        arrays["leaves"][table], arrays["basis"][table] = quantise(mixed, axes, learner.settings.weights)


def fine_tune(
    start: CascadeStudent, faces: Faces, tuning: TuningSettings, progress: Progress = silent
) -> CascadeStudent:
    """The start, moved towards these faces. It keeps its points, whatever the faces' scheme."""
    # The start has seen other cameras already, so most views show these faces' own.
    gtx = replace(tuning.gtx, unusual=tuning.gtx.unusual / 5, strength=tuning.gtx.strength / 2)
    gtx = replace(gtx, normalise=start.settings.gtx.normalise)  # its trees were grown on such pixels
    settings = replace(start.settings, views=tuning.views, samples=tuning.samples, seed=tuning.seed, gtx=gtx)
    arrays = start.arrays | {name: start.arrays[name].copy() for name in ("leaves", "basis")}

    with threadpool_limits(1):
        learnable = Learnable.of(*_with_points_of(start, faces))
        faces, points = learnable.faces.completed(gtx.mean_face), learnable.points
        branches = np.zeros(len(faces), int)
        samples = make_samples(faces, branches, points, settings, part(progress, 0, 0.35), start.mean)
        info = {"samples": len(samples.shapes), "outliers": [], "branches": start.branches}

        progress(0.35, "Fine-tuning the first stages")
        _tune_tables(Learner(samples, settings), arrays, np.arange(start.trunk), 0, tuning)
        routes = routes_of(unflat(samples.shapes[:: samples.per_view]), start.mean, start.routes.weights)
        samples.flip(is_mirrored(routes), start.routes.mirror, settings.patch)
        for branch in np.unique(branch_of(routes)).tolist():
            progress(0.5 + 0.1 * branch, "Fine-tuning the later stages")
            own = samples.of_views(branch_of(routes) == branch)
            own.mean = start.branch_means[branch]
            tables = start.routes.tables[2 * branch]
            _tune_tables(Learner(own, settings, branch), arrays, tables, start.trunk, tuning)

        info["mean_face"] = gtx.mean_face or start.info.get("mean_face", True)
        student = CascadeStudent(settings, start.scheme, arrays, info)
        if settings.target == "native":
            arrays["confidence"] = learn_confidence(student, faces, points, part(progress, 0.8, 1))
            student = CascadeStudent(settings, start.scheme, arrays, info)
    return student
