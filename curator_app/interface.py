"""The Python interface: a workspace whose methods run the same workflows as the commands and the pages."""

import getpass
import inspect
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import pandas as pd

from curator_app import jobs
from curator_app.wording import adaptation, scores
from curator_app.wording.imports import options_offered, with_options
from curator_app.wording.training import with_summary
from curator_app.workflows import overview
from curator_app.workflows.adaptation.adapting import AdaptRequest
from curator_app.workflows.datasets import exporting, importing
from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.evaluation import evaluating
from curator_app.workflows.labels import labelling, ranking, reviewing
from curator_app.workflows.models import reading
from curator_app.workflows.request import Request
from curator_app.workflows.shipping import shipping
from curator_app.workflows.training import networks, students
from db.faces import FaceFilter as FaceFilter
from db.workspace import Workspace
from labeling.frames import DEFAULT_FRAMES
from landmarks.errors import CuratorError as CuratorError
from landmarks.vocabulary import Verdict
from training.faces import Faces
from training.metrics import Normaliser
from training.progress import Progress, silent

Fields = ParamSpec("Fields")
SomeRequest = TypeVar("SomeRequest", bound=Request)
Result = TypeVar("Result")


def _job(
    request: Callable[Fields, SomeRequest],
    workflow: Callable[[Workspace, SomeRequest, Progress], Result],
    worded: Callable[[Result], Any] = lambda result: result,
) -> "Callable[Concatenate[Curator, Fields], Result]":
    """A method that takes a request's fields, and gives its workflow's result."""

    def method(self: "Curator", /, *arguments: Fields.args, **options: Fields.kwargs) -> Result:
        with options_offered():
            result: Result = worded(jobs.run(self.workspace, request(*arguments, **options), self.progress))
        return result

    # For `help` and a notebook's completion.
    fields = inspect.signature(request).parameters.values()
    first = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    vars(method)["__signature__"] = inspect.Signature([first, *fields])
    method.__doc__ = workflow.__doc__
    return method


class Curator:
    """A workspace, made on first use. Verdicts carry the name of `reviewer`, by default the logged-in user's."""

    def __init__(
        self, workspace: Path | str = "workspace", reviewer: str | None = None, progress: Progress = silent
    ) -> None:
        self.workspace = Workspace(workspace)
        self.progress = progress
        self._reviewer = reviewer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.workspace.engine.dispose()

    import_dataset = _job(ImportRequest, importing.import_dataset, with_options)
    export_dataset = _job(exporting.ExportRequest, exporting.export_dataset)
    label = _job(labelling.LabelRequest, labelling.label)
    train = _job(students.StudentRequest, students.train, with_summary)
    train_teacher = _job(networks.TeacherRequest, networks.train_teacher)
    export_model = _job(shipping.ShipRequest, shipping.export_model)

    def adapt(
        self,
        paths: Path | str | Iterable[Path | str],
        name: str,
        start: Path | str | None = None,
        frames: int = DEFAULT_FRAMES,
    ) -> dict[str, Any]:
        """From photos, folders, zips and videos to a student called `name` that is better on them than `start`."""
        given = [paths] if isinstance(paths, Path | str) else paths
        request = AdaptRequest(list(map(str, given)), name, str(start) if start else None, frames)
        return adaptation.worded(jobs.run(self.workspace, request, self.progress))

    def status(self) -> overview.Status:
        """The state of the workspace, as `curator status` reports it."""
        return overview.status(self.workspace)

    def faces(self, where: FaceFilter | None = None) -> pd.DataFrame:
        """A row a face, indexed by its number."""
        return reading.face_table(self.workspace, where or FaceFilter())

    def arrays(self, where: FaceFilter | None = None, scheme: str | None = None) -> Faces:
        """The labelled faces' points and boxes, in one scheme.

        Rejected faces, and those that are held back from a split that it names, come only if `where` asks for them.
        """
        where = where or FaceFilter()
        verdicts = where.verdicts or [Verdict.UNREVIEWED, Verdict.ACCEPTED]
        return reading.face_arrays(self.workspace, replace(where, verdicts=verdicts), scheme)

    def rank(self, datasets: list[str] | None = None) -> pd.DataFrame:
        """The labels that are not rejected, the likeliest to be wrong first, each with its score and the reason."""
        jobs.run(self.workspace, ranking.RankRequest(datasets), self.progress)
        columns = ["face", "image", "score", "reason", "points", "source", "verdict"]
        return pd.DataFrame(ranking.outliers(self.workspace, datasets), columns=columns).set_index("face")

    def judge(self, faces: Iterable[int], verdict: Verdict | str, reason: str = "") -> list[int]:
        """Accept or reject these faces' current labels, as one action. Returns the faces."""
        return self._as_reviewer().judge(dict.fromkeys(map(int, faces)), Verdict(verdict), reason)["faces"]

    def undo(self) -> list[int]:
        """Take back the reviewer's latest action. Returns the faces that it had changed."""
        return self._as_reviewer().undo()["faces"]

    def evaluate(
        self,
        model: Path | str,
        datasets: list[str] | None = None,
        normalise: Normaliser | None = None,
        end_to_end: bool | None = None,
    ) -> scores.WordedEvaluation:
        """A model's figures on the test faces that it did not train on. With `end_to_end` it finds them itself."""
        return scores.worded_evaluation(*self._evaluations([model], datasets, normalise, end_to_end))

    def compare(
        self,
        first: Path | str,
        second: Path | str,
        datasets: list[str] | None = None,
        normalise: Normaliser | None = None,
        end_to_end: bool | None = None,
    ) -> scores.WordedComparison:
        """Whether the second model is better than the first, on the same test faces and points.

        With `end_to_end`, the default against imported predictions, our models find the faces themselves.
        """
        return scores.worded_comparison(*self._evaluations([first, second], datasets, normalise, end_to_end))

    def _as_reviewer(self) -> reviewing.Reviewer:
        return reviewing.Reviewer(self.workspace, self._reviewer or getpass.getuser())

    def _evaluations(
        self,
        models: list[Path | str],
        datasets: list[str] | None,
        normalise: Normaliser | None,
        end_to_end: bool | None,
    ) -> list[evaluating.Evaluation]:
        request = evaluating.EvaluateRequest(list(map(str, models)), datasets, normalise, end_to_end)
        jobs.run(self.workspace, request, self.progress)
        return evaluating.evaluations(self.workspace, request)
