"""A rough time for training a student."""

from statistics import median

from curator_app.workflows.models.kinds import STUDENTS
from db import models
from db.workspace import Workspace

EXPECTED = "expected_seconds"  # in a student's report: what its training should have taken on two cores
_RECENT = 5  # students, whose times say how fast this machine is
_SPEED_RANGE = (0.2, 5)  # beyond which such a time says more about compiling or a busy machine


def on_this_machine(workspace: Workspace, seconds: float) -> float:
    """A training's expected time on two cores, corrected by how long the latest trainings took here."""
    with workspace.read() as session:
        recent = models.newest_first(session, STUDENTS)[:_RECENT]
    ratios = [model.seconds / model.report[EXPECTED] for model in recent if EXPECTED in model.report]
    return seconds * min(max(median(ratios or [1]), _SPEED_RANGE[0]), _SPEED_RANGE[1])
