"""Fitting an adapter to a workspace's labels, judging it against the teacher in use, and registering it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.labels.anchors import network_key, network_origin, seen_by
from curator_app.workflows.models.managing import id_of
from curator_app.workflows.models.registering import Recipe, Registered, Trained, make_and_register, train_and_register
from curator_app.workflows.models.resolved import NETWORK, ResolvedModel
from curator_app.workflows.models.snapshots import validation_rows
from db import snapshots
from db.faces import FaceRow, batches
from db.outside import outside_ids
from db.workspace import Workspace
from labeling.own_points.adapter import ADAPTER, Adapter, threshold_with
from labeling.own_points.fitting import FEWEST_TO_JUDGE, Fit, errors_on, fit_adapter, is_better, unlearnt_adapter
from labeling.own_points.views import Example, View
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.schemes import IBUG, Scheme
from landmarks.vocabulary import ModelKind, Source
from landmarks.wording import counted
from training.metrics import known_mean
from training.model_file import read_model, write_model
from training.progress import Progress, part, silent

_BATCH = 12
_MOST_TO_JUDGE_ON = 100  # validation faces; each costs a look by the network
_HELD_OUT = "held_out"  # in a teacher's report: [face, label, error] for each face that it learnt from


def teaching_schemes(workspace: Workspace, scheme: Scheme) -> list[str]:
    """Those whose labels teach it: with all its points, or with some of those that the network lacks."""
    new = [name for name in scheme.points if name not in IBUG.points and name not in IBUG.means]
    return [
        name
        for name, own in schemes_of(workspace).items()
        if own.shared_with(scheme) == len(scheme) or not set(own.points).isdisjoint(new)
    ]


def rule_for(workspace: Workspace, scheme: Scheme, datasets: Sequence[str] = ()) -> snapshots.SnapshotRule:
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
    rows: list[FaceRow]
    examples: list[Example]

    @classmethod
    def of(
        cls, workspace: Workspace, teacher: ResolvedModel, scheme: Scheme, rows: Sequence[FaceRow], progress: Progress
    ) -> "Examples":
        schemes = schemes_of(workspace)
        with workspace.read() as session:
            outside = outside_ids(session)
        found = cls([], [])
        for some in batches(rows, _BATCH):
            progress(len(found.rows) / len(rows), "Looking at the labelled faces")
            for seen in seen_by(workspace, teacher, some):
                row = seen.row
                own = schemes[str(seen.row.scheme)]
                placed_in_own = row.by_people | (row.model_id in outside)
                placed = own.convert(placed_in_own[:, None].astype(float), scheme)[:, 0] > 0
                view = View.of(seen.image, seen.anchors, scheme)
                found.rows.append(row)
                found.examples.append(Example.of(view, own.convert(np.asarray(row.points), scheme), placed))
        return found

    def errors_of(self, adapter: Adapter) -> Array:
        return errors_on(self.examples, np.array([adapter.locate(example.view) for example in self.examples]))


@dataclass(frozen=True)
class Candidate:
    """A teacher that is fitted, but not yet in the workspace."""

    start: ResolvedModel  # whose network it has
    learnt: Examples
    fit: Fit

    @classmethod
    def fitted(
        cls, workspace: Workspace, start: ResolvedModel, scheme: Scheme, rows: Sequence[FaceRow], progress: Progress
    ) -> "Candidate":
        learnt = Examples.of(workspace, start, scheme, rows, part(progress, 0, 0.7))
        if rows and not learnt.rows:
            raise CuratorError("none of the labelled faces' pictures can be read; `curator check` says why")
        return cls(start, learnt, fit_adapter(learnt.examples, scheme, part(progress, 0.7, 1)))

    @property
    def scheme(self) -> Scheme:
        return self.fit.adapter.scheme

    def report(self) -> dict[str, Any]:
        rows = self.learnt.rows
        examples = self.learnt.examples
        errors = errors_on(examples, self.fit.held_out).tolist() if rows else []
        placed = [np.where(one.placed[:, None], one.points, np.nan) for one in examples]
        misses = known_mean(np.linalg.norm(placed - self.fit.held_out, axis=-1)) if rows else np.zeros(0)
        return {
            "scheme": self.scheme.name,
            "points": len(self.scheme),
            "faces": len(rows),
            "error": 100 * float(np.nanmean(misses)) if np.isfinite(misses).sum() >= FEWEST_TO_JUDGE else None,
            "threshold": threshold_with(self.start.info),
            _HELD_OUT: [
                [row.id, row.annotation_id, round(error, 4)]
                for row, error in zip(rows, errors, strict=True)
                if np.isfinite(error)
            ],
        }

    def save(self, path: Path) -> None:
        file = self.fit.adapter.added_to(read_model(self.start.path, ModelKind.TEACHER))
        write_model(path, replace(file, info=file.info | {NETWORK: network_key(self.start)}))

    def register(
        self, workspace: Workspace, name: str, rule: snapshots.SnapshotRule, cause: str, verdict: "Outcome"
    ) -> Registered:
        origin = network_origin(workspace, self.start)
        settings = {"scheme": self.scheme.name, "faces": len(self.learnt.rows)}
        images = sorted({row.image_id for row in self.learnt.rows})
        recipe = Recipe(name, ModelKind.TEACHER, settings, cause, [origin], mean_face=True, other_images=images)
        trained = Trained(self.save, self.report() | vars(verdict))
        if not self.learnt.rows:
            return make_and_register(workspace, recipe, lambda: trained)
        return train_and_register(workspace, recipe, rule, lambda frozen: trained)


def adapter_of(teacher: ResolvedModel) -> Adapter:
    """For a teacher that has none, one that changes nothing."""
    return Adapter.from_file(read_model(teacher.path)) if ADAPTER in teacher.info else unlearnt_adapter(IBUG)


@dataclass(frozen=True)
class Outcome:
    promoted: bool
    verdict: str
    against_id: int | None = None


def first_of(scheme: Scheme) -> Outcome:
    return Outcome(True, f"the first teacher of the scheme {scheme.name}")


def judge(workspace: Workspace, candidate: Candidate, holder: ResolvedModel, rule: snapshots.SnapshotRule) -> Outcome:
    """Both are measured only on faces that they did not learn from: by cross-validation, or on faces new to them."""
    scheme = candidate.scheme
    learnt = candidate.learnt
    holder_id = id_of(workspace, holder)
    validation = [row for row in validation_rows(workspace, rule, by_people=True) if row.by_people.any()]
    validation = [row for row in validation if row.source == Source.EDITED or scheme.points != IBUG.points]
    unseen = Examples.of(workspace, candidate.start, scheme, validation[:_MOST_TO_JUDGE_ON], silent)
    both = Examples(learnt.rows + unseen.rows, learnt.examples + unseen.examples)
    if len(both.rows) < FEWEST_TO_JUDGE:
        return Outcome(False, f"there are too few corrected faces to compare it with {holder.name}", holder_id)
    held_out = [*candidate.fit.held_out, *(candidate.fit.adapter.locate(example.view) for example in unseen.examples)]
    ours = errors_on(both.examples, np.array(held_out))
    theirs = _errors_of(workspace, holder, both, shares_network=network_key(holder) == network_key(candidate.start))
    known = np.isfinite(ours + theirs)
    if known.sum() < FEWEST_TO_JUDGE:
        return Outcome(False, f"{holder.name} learnt from nearly all the faces, so they cannot be compared", holder_id)
    faces = f"on {counted(int(known.sum()), 'face')} held out"
    # A network that was trained on thousands of faces is not given up for a gain that may be chance.
    if not is_better(ours, theirs, clearly=ADAPTER not in holder.info):
        return Outcome(False, f"not clearly better than {holder.name} {faces}", holder_id)
    gain = 1 - ours[known].mean() / theirs[known].mean()
    return Outcome(True, f"{gain:.0%} closer to people's points than {holder.name} {faces}", holder_id)


def _errors_of(workspace: Workspace, holder: ResolvedModel, faces: Examples, shares_network: bool) -> Array:
    """(N,), NaN for a face that it learnt from, unless it was cross-validated on this very label."""
    adapter = adapter_of(holder)
    if shares_network:
        errors = faces.errors_of(adapter)
    else:
        own = Examples.of(workspace, holder, adapter.scheme, faces.rows, silent)
        by_face = dict(zip([row.id for row in own.rows], own.errors_of(adapter), strict=True))
        errors = np.array([by_face.get(row.id, np.nan) for row in faces.rows])
    learnt: dict[int, tuple[int | None, float]] = {}
    origin = network_origin(workspace, holder).record
    if origin and origin.snapshot_id and _HELD_OUT not in origin.report:
        with workspace.read() as session:
            learnt = dict.fromkeys(snapshots.members(session, origin.snapshot_id), (None, np.nan))
    if holder.record:
        learnt |= {face: (label, error) for face, label, error in holder.record.report.get(_HELD_OUT, [])}
    for index, row in enumerate(faces.rows):
        if row.id in learnt:
            label, error = learnt[row.id]
            errors[index] = error if label == row.annotation_id else np.nan
    return errors
