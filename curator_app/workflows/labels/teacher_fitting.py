"""Fitting an adapter to a workspace's labels, and registering it as a teacher."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.labels.anchors import network_key, network_origin, seen_by
from curator_app.workflows.models.registering import Recipe, Registered, Trained, make_and_register, train_and_register
from curator_app.workflows.models.resolved import NETWORK, ResolvedModel
from db import snapshots
from db.faces import FaceRow, batches
from db.outside import outside_ids
from db.workspace import Workspace
from labeling.own_points.adapter import Adapter, threshold_with
from labeling.own_points.fitting import FittedAdapter, fit_adapter
from labeling.own_points.promotion import errors_on
from labeling.own_points.reliability import FEWEST_FACES
from labeling.own_points.views import Example, View
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.schemes import IBUG, Scheme
from landmarks.vocabulary import ModelKind, Source
from training.metrics import known_mean
from training.model_file import read_model, write_model
from training.progress import Progress, part

_BATCH = 12
HELD_OUT = "held_out"  # in a teacher's report: [face, label, error] for each face that it learnt from


def teaching_schemes(workspace: Workspace, scheme: Scheme) -> list[str]:
    """Those whose labels teach it: with all its points, or with some of those that the network lacks."""
    new = [name for name in scheme.points if name not in IBUG.points and name not in IBUG.means]
    return [
        name
        for name, own in schemes_of(workspace).items()
        if own.shared_with(scheme) == len(scheme) or not set(own.points).isdisjoint(new)
    ]


def rule_for(workspace: Workspace, scheme: Scheme, datasets: Sequence[str] = ()) -> snapshots.SnapshotRule:
    """Which labels a teacher of the scheme learns from."""
    return snapshots.TeachingRule(
        scheme.name, teaching_schemes(workspace, scheme), snapshots.PEOPLE_ONLY, sorted(datasets)
    )


def teaching_rows(workspace: Workspace, rule: snapshots.SnapshotRule) -> list[FaceRow]:
    """The training faces whose points people or an outside model placed. The most instructive come first."""
    with workspace.read() as session:
        rows = snapshots.faces_taken(session, workspace.root, rule)
        outside = outside_ids(session)
    rows = [row for row in rows if row.by_people.any() or row.model_id in outside]

    def rank(row: FaceRow) -> tuple[bool, bool, int, str]:
        # Corrections go by age; imported faces by their pictures' digests, which is a fair sample.
        age = -(row.annotation_id or 0) if row.source == Source.EDITED else 0
        return row.scheme != rule.scheme, not row.by_people.any(), age, row.image.digest

    return sorted(rows, key=rank)


@dataclass(frozen=True)
class Examples:
    """Labelled faces, each with its view by one network."""

    rows: list[FaceRow]
    examples: list[Example]

    @classmethod
    def of(
        cls, workspace: Workspace, teacher: ResolvedModel, scheme: Scheme, rows: Sequence[FaceRow], progress: Progress
    ) -> "Examples":
        """Run the teacher on each face that can be read, and pair its view with the face's label in `scheme`."""
        schemes = schemes_of(workspace)
        with workspace.read() as session:
            outside = outside_ids(session)
        found = cls([], [])
        for some in batches(rows, _BATCH):
            progress(len(found.rows) / len(rows), "Looking at the labelled faces")
            for seen in seen_by(workspace, teacher, some):
                row = seen.row
                label = seen.label.placed_by(True) if row.model_id in outside else seen.label
                label = label.converted(schemes[str(row.scheme)], scheme)
                view = View.of(seen.image, seen.anchors, scheme)
                found.rows.append(row)
                found.examples.append(Example.of(view, label.points, label.by_people))
        return found

    def errors_of(self, adapter: Adapter) -> Array:
        """(N,) in % of the face's size."""
        return errors_on(self.examples, np.array([adapter.locate(example.view) for example in self.examples]))


@dataclass(frozen=True)
class FittedTeacher:
    """A teacher that is fitted, but not yet in the workspace."""

    start: ResolvedModel  # whose network it has
    learnt: Examples
    fit: FittedAdapter

    @classmethod
    def of(
        cls, workspace: Workspace, start: ResolvedModel, scheme: Scheme, rows: Sequence[FaceRow], progress: Progress
    ) -> "FittedTeacher":
        """Fit an adapter for `scheme` on top of the teacher `start`, from these faces' labels."""
        learnt = Examples.of(workspace, start, scheme, rows, part(progress, 0, 0.7))
        if rows and not learnt.rows:
            raise CuratorError("none of the labelled faces' pictures can be read")
        return cls(start, learnt, fit_adapter(learnt.examples, scheme, part(progress, 0.7, 1)))

    @property
    def scheme(self) -> Scheme:
        return self.fit.adapter.scheme

    def report(self) -> dict[str, Any]:
        """What is stored about the fit: its size, its held-out errors and its confidence threshold."""
        rows = self.learnt.rows
        examples = self.learnt.examples
        errors = errors_on(examples, self.fit.held_out).tolist()
        placed = [np.where(one.placed[:, None], one.points, np.nan) for one in examples]
        misses = known_mean(np.linalg.norm(placed - self.fit.held_out, axis=-1)) if rows else np.zeros(0)
        return {
            "scheme": self.scheme.name,
            "points": len(self.scheme),
            "faces": len(rows),
            "error": 100 * float(np.nanmean(misses)) if np.isfinite(misses).sum() >= FEWEST_FACES else None,
            "threshold": threshold_with(self.start.info),
            HELD_OUT: [
                [row.id, row.annotation_id, round(error, 4)]
                for row, error in zip(rows, errors, strict=True)
                if np.isfinite(error)
            ],
        }

    def save(self, path: Path) -> None:
        """Write the starting teacher's model file with the adapter added."""
        file = self.fit.adapter.added_to(read_model(self.start.path, ModelKind.TEACHER))
        write_model(path, replace(file, info=file.info | {NETWORK: network_key(self.start)}))

    def register(
        self, workspace: Workspace, name: str, rule: snapshots.SnapshotRule, cause: str, comparison: dict[str, object]
    ) -> Registered:
        """Store it as a teacher of the workspace, with a snapshot if it learnt from any face."""
        origin = network_origin(workspace, self.start)
        settings = {"scheme": self.scheme.name, "faces": len(self.learnt.rows)}
        images = sorted({row.image_id for row in self.learnt.rows})
        recipe = Recipe(name, ModelKind.TEACHER, settings, cause, [origin], mean_face=True, other_images=images)
        trained = Trained(self.save, self.report() | comparison)
        if not self.learnt.rows:
            return make_and_register(workspace, recipe, lambda: trained)
        return train_and_register(workspace, recipe, rule, lambda frozen: trained)
