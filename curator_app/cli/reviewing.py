"""Commands for reviewing labels."""

import getpass
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from curator_app.cli.common import Datasets, command, group, run_job, workspace
from curator_app.cli.options import Domains, Fields, Sources, Tags, face_filter
from curator_app.wording.changes import plan_notes
from landmarks.errors import CuratorError

if TYPE_CHECKING:
    from curator_app.workflows.labels.history import Event
    from curator_app.workflows.labels.reviewing import ActionResult, Reviewer
    from db.queues import SessionSummary
    from db.scores import Outlier

Faces = Annotated[list[int] | None, Argument(help="Face numbers, as `curator outliers` gives them.")]
Order = Annotated[str, Option(help="'least trusted', 'most to learn from' or 'as imported'.")]
review = group("review", "Accept, reject and undo.")
sessions = group("session", "Review sessions: named queues for the editor.")


def _reviewer() -> "Reviewer":
    from curator_app.workflows.labels.reviewing import Reviewer

    return Reviewer(workspace(), getpass.getuser())


@command(
    "outliers",
    brief=lambda rows: [{key: row[key] for key in ("face", "image", "score", "reason")} for row in rows[:40]],
)
def outliers(
    datasets: Datasets = None, order: Order = "least trusted", limit: Annotated[int | None, Option(min=1)] = None
) -> "list[Outlier]":
    """Rank labels, the likeliest to be wrong first. Without --json, the first 40."""
    from curator_app.workflows.labels.ranking import RankRequest, outliers

    run_job(RankRequest(datasets=datasets))
    return outliers(workspace(), datasets, order, limit)


@command("accept", review)
def accept(
    faces: Faces = None,
    above: Annotated[
        float | None, Option(min=0, max=1, help="All unreviewed teacher labels above this confidence.")
    ] = None,
    datasets: Datasets = None,
) -> "ActionResult":
    """Accept faces' labels."""
    from db.faces import FaceFilter

    if (above is None) == (not faces):
        raise CuratorError("name some faces, or give --above")
    return (
        _reviewer().judge(dict.fromkeys(faces), "accepted")
        if faces
        else _reviewer().accept_confident(FaceFilter(datasets or []), above or 0)
    )


@command("reject", review)
def reject(faces: list[int], reason: str = "") -> "ActionResult":
    """Reject faces, which keeps them out of training and of exports."""
    return _reviewer().judge(dict.fromkeys(faces), "rejected", reason)


@command("undo", review)
def undo() -> "ActionResult":
    """Take back your latest action, however many faces it touched."""
    return _reviewer().undo()


@command("redo", review)
def redo() -> "ActionResult":
    """Do again what you have just undone."""
    return _reviewer().redo()


@command(
    "history",
    review,
    brief=lambda events: [{"when": one["when"], "what": one["story"], "label": one.get("label")} for one in events],
)
def history(face: int) -> "list[Event]":
    """List a face's labels and verdicts: who, when and from what."""
    from curator_app.workflows.labels.face_views import history

    return history(workspace(), face)


@command("restore", review)
def restore(label: Annotated[int, Argument(help="A label's number in a face's history.")]) -> "ActionResult":
    """Make an earlier label the current one, as a new version."""
    return _reviewer().restore(label)


@command("start", sessions)
def start(
    name: str,
    datasets: Datasets = None,
    domains: Domains = None,
    sources: Sources = None,
    tags: Tags = None,
    fields: Fields = None,
    order: Order = "least trusted",
    limit: Annotated[int | None, Option(min=1)] = None,
    test_set: Annotated[
        int | None, Option(min=1, help="Make this many varied faces a test set, and queue those.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what --test-set would take out of training.")] = False,
) -> Mapping[str, object]:
    """Make a queue from a filter and an order."""
    from curator_app.workflows.labels import face_views, guided_test_set, reviewing
    from curator_app.workflows.labels.ranking import RankRequest

    where = face_filter(fields, datasets=datasets, domains=domains, sources=sources, tags=tags)
    if dry_run and not test_set:
        raise CuratorError("--dry-run goes with --test-set")
    if test_set:
        plan = guided_test_set.plan_test_set(workspace(), where, test_set)
        if dry_run:
            return {"effects": plan_notes(plan), "faces": len(plan.ids)}
        started = guided_test_set.start_test_set(workspace(), name, where, test_set, getpass.getuser(), plan)
        return {**started, "effects": plan_notes(plan)}
    if order != "as imported" or face_views.count_unscored(workspace(), where):
        run_job(RankRequest(datasets=datasets))
    return reviewing.start_session(workspace(), name, where, order, limit, getpass.getuser())


@command("list", sessions)
def list_sessions() -> "list[SessionSummary]":
    """Show each session's progress, pace, and the wrong labels likely to be left."""
    from curator_app.workflows.labels.reviewing import sessions

    return sessions(workspace())


@command("end", sessions)
def end(name: str) -> "SessionSummary":
    """End a session, and show its summary."""
    from curator_app.workflows.labels.reviewing import end_session

    return end_session(workspace(), name)


@command("reopen", sessions)
def reopen(name: str) -> "SessionSummary":
    """Open an ended session again, with its skipped faces."""
    from curator_app.workflows.labels.reviewing import end_session

    return end_session(workspace(), name, resume=True)


@command("rename", sessions)
def rename(name: str, new_name: str) -> "SessionSummary":
    """Give a session another name."""
    from curator_app.workflows.labels.reviewing import rename_session

    return rename_session(workspace(), name, new_name)


@command("remove", sessions)
def remove(name: str) -> dict[str, str]:
    """Remove a session. The verdicts and edits that were made in it stay."""
    from curator_app.workflows.labels.reviewing import remove_session

    remove_session(workspace(), name)
    return {"removed": name}
