"""The state of a workspace at a glance. It imports no algorithm, so it answers quickly."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypedDict

from db import models
from db.jobs import active_jobs
from db.tally import CachedTally, tally
from db.workspace import Workspace

if TYPE_CHECKING:
    from curator_app.jobs import JobSummary


class Status(TypedDict):
    workspace: str
    datasets: Mapping[str, Mapping[str, Any]]
    models: list[str]
    champion: str | None
    jobs: "list[JobSummary]"


def status(workspace: Workspace, kept: CachedTally | None = None) -> Status:
    """Each dataset's counts, the models, the champion and the active jobs. A server passes its `kept` tally."""
    with workspace.read() as session:
        champion = models.champion(session)
        state = Status(
            workspace=str(workspace.root),
            datasets=(kept or tally)(session),
            models=[model.name for model in reversed(models.newest_first(session))],
            champion=champion.name if champion else None,
            jobs=[],
        )
        busy = bool(active_jobs(session))
    if busy:
        from curator_app import jobs

        state["jobs"] = [jobs.to_json(job) for job in jobs.active(workspace)]
    return state
