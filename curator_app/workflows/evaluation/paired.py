"""Two models' results on the same faces. Every figure and verdict of a comparison comes from this one table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.evaluation.scoring import (
    Group,
    Names,
    Scored,
    Shapes,
    VerdictRow,
    predict_rows,
    scored_alike,
)
from db.faces import FaceRow
from db.workspace import Workspace
from landmarks.errors import CuratorError
from training import metrics
from training.metrics import Change
from training.predictor import Predictor
from training.progress import Progress, part, silent


@dataclass(frozen=True)
class PairedResults:
    """Two columns from `scored_alike`. For face i: `rows[i]`, `first.errors[i]`, and `first.shape(i)` to draw."""

    first: Scored
    second: Scored

    @property
    def rows(self) -> Sequence[FaceRow]:
        """The faces, with their labels."""
        return self.second.rows

    @cached_property
    def main(self) -> Group:
        """The faces that the headline is for: those with people's labels and both eyes, if there are any."""
        if not (groups := self.second.pooled()):
            raise CuratorError("no face has a label with points that both models give")
        return groups[0]

    @cached_property
    def overall(self) -> VerdictRow:
        """The verdict on the `main` faces."""
        return self.verdict_on(self.main)

    def verdict_on(self, group: Group) -> VerdictRow:
        """Missing clearly more faces or points is worse too, whatever the error on the rest."""
        first = self.first.score(group)
        second = self.second.score(group)
        both = self.second.averaged_in(group)
        change = metrics.paired_difference(self.first.errors[both], self.second.errors[both]) if len(both) else None
        misses = metrics.paired_difference(
            self.first.missed_share[group.members], self.second.missed_share[group.members]
        )
        return {
            **self.second.basis(group),
            "faces": len(group.members),
            "first": first["mean"],
            "second": second["mean"],
            "difference": change.mean if change else None,
            "low": change.low if change else None,
            "high": change.high if change else None,
            "failure_rates": [first["failure_rate"], second["failure_rate"]],
            "missed": [first["missed"], second["missed"]],
            "missed_points": [first["missed_points"], second["missed_points"]],
            "verdict": Change.overall([misses.verdict, change.verdict if change else Change.UNCLEAR]),
        }

    def verdicts(self, names: Names) -> list[VerdictRow]:
        """A verdict on each named set."""
        return [self.verdict_on(group) for group in self.second.groups(names)]

    def most_improved(self) -> list[int]:
        """The indices of the main faces on which the second model is closer, the largest gain first."""
        both = self.second.averaged_in(self.main)
        gains = self.first.errors[both] - self.second.errors[both]
        order = np.argsort(-gains)
        return list(map(int, both[order[gains[order] > 0]]))

    def most_harmed(self) -> list[int]:
        """The indices of the main faces on which the second model is further off, the largest loss first."""
        return PairedResults(self.second, self.first).most_improved()


def compare_on(
    workspace: Workspace, first: Predictor, second: Predictor, rows: Sequence[FaceRow], progress: Progress = silent
) -> PairedResults:
    """Two loaded models on exactly these labelled faces, from their boxes. The caller keeps training faces out."""
    answers = [
        Shapes(predict_rows(first, rows, part(progress, 0, 0.5)), first.scheme),
        Shapes(predict_rows(second, rows, part(progress, 0.5, 1)), second.scheme),
    ]
    return PairedResults(*scored_alike(answers, rows, schemes_of(workspace)))
