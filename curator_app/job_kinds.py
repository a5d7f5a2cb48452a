"""The kinds of job: one row each, under the name that its request gives as `job`."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class JobKind:
    """Functions are named by their paths in `workflows`, so that they are imported only when they run."""

    title: str  # the name of what it works on follows, if its request has one
    workflow: str
    models: tuple[str, ...] = ()  # the request's fields that name existing models
    is_quick: bool = False  # a person is waiting for it, so it does not queue
    trigger: str | None = None  # takes the workspace, and returns the requests that are due
    is_polled: bool = False  # the running app asks its trigger all the time, and not only after an action


KINDS = {
    "adapt": JobKind("Adapting", "adaptation.adapting:adapt", ("start",)),
    "import": JobKind("Import", "datasets.importing:import_dataset"),
    "export": JobKind("Export", "datasets.exporting:export_dataset"),
    "sample": JobKind("The demonstration", "sample:run_sample"),
    "label": JobKind("Labelling", "labels.labelling:label", ("teacher", "detector")),
    "rank": JobKind("Looking for wrong labels", "labels.ranking:rank", trigger="labels.ranking:score_new_labels"),
    "learn": JobKind(
        "Learning from corrections", "labels.learning:learn", is_quick=True, trigger="labels.learning:due_requests"
    ),
    "train": JobKind("Training", "training.students:train", ("start",)),
    "retrain": JobKind(
        "Retraining by a rule", "training.rules:retrain_if_due", trigger="training.rules:due_requests", is_polled=True
    ),
    "train teacher": JobKind("Training the teacher", "training.networks:train_teacher", ("start",)),
    "train scheme teacher": JobKind("Training the teacher", "labels.scheme_teachers:train_scheme_teacher", ("start",)),
    "add teacher": JobKind("Adding the teacher", "training.networks:add_teacher"),
    "train detector": JobKind("Training the detector", "training.networks:train_detector", ("start",)),
    "train pose3d": JobKind("Training the fitter", "training.pose3d:train_pose3d"),
    "evaluate": JobKind("Evaluating", "evaluation.evaluating:prepare", ("names",), is_quick=True),
    "experiment": JobKind("The experiment", "evaluation.experiments:run_experiment"),
    "track": JobKind("Tracking with", "evaluation.tracking:track", ("name", "detector")),
    "export model": JobKind("Exporting", "shipping.shipping:export_model", ("name", "detector"), is_quick=True),
}


def function_at(path: str) -> Callable[..., Any]:
    """A row's workflow or its trigger."""
    function: Callable[..., Any] = pkgutil.resolve_name(f"curator_app.workflows.{path}")
    return function
