"""Commands that open the app, show the state of a workspace, and manage its jobs."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from curator_app.cli.common import app, command, group, run_job, workspace

if TYPE_CHECKING:
    from curator_app.jobs import JobSummary
    from curator_app.workflows.overview import Status


def _status_lines(state: "Status") -> dict[str, object]:
    shown = ("images", "faces", "labelled", "train", "validation", "test", "accepted", "rejected", "domains")
    datasets = {name: {what: counts[what] for what in shown} for name, counts in state["datasets"].items()}
    return {**state, "datasets": datasets}


@command("status", brief=_status_lines)
def status() -> "Status":
    """Show the datasets, the models and the running jobs."""
    from curator_app.workflows.overview import status

    return status(workspace())


def _sample_lines(result: dict[str, Any]) -> dict[str, Any]:
    from curator_app.workflows.demonstration import SAME_PEOPLE

    return result.get("removed") or {
        "answer": result["answer"],
        "notes": [SAME_PEOPLE],
        "before and after": result["picture"],
        "next": ["`curator adapt FOLDER --name NAME` does the same with your own footage."],
    }


@command("sample", brief=_sample_lines)
def sample(
    remove: Annotated[bool, Option("--remove", help="Delete its dataset and students instead.")] = False,
) -> Any:
    """Demonstrate adapting, on footage made from two public-domain portraits."""
    from curator_app.wording.adaptation import worded
    from curator_app.workflows.models import demonstration
    from curator_app.workflows.sample import SampleRequest

    return {"removed": demonstration.remove(workspace())} if remove else worded(run_job(SampleRequest()))


job_commands = group("jobs", "List, cancel and run jobs again.")


@app.command("app")
def serve(
    port: int = 8501,
    host: Annotated[str, Option(help="The address to listen on. Any but loopback requires accounts.")] = "127.0.0.1",
    names: Annotated[
        list[str] | None, Option("--public-name", help="A host name that people reach it by. Requires accounts.")
    ] = None,
    browser: Annotated[bool, Option(help="Open it in a browser.")] = True,
) -> None:
    """Open the app."""
    from curator_app.server.launch import serve

    serve(workspace(), host, port, names or [], browser)


@command("list", job_commands)
def list_jobs() -> "list[JobSummary]":
    """List the latest jobs."""
    from curator_app import jobs

    return [jobs.to_json(job) for job in jobs.recent(workspace())]


@command("cancel", job_commands)
def cancel(job: int) -> dict[str, int]:
    """Ask a job to stop."""
    from curator_app import jobs

    jobs.cancel(workspace(), job)
    return {"cancelling": job}


@command("rerun", job_commands)
def rerun(job: int) -> Any:
    """Run a job again. What it had finished is not done twice."""
    from curator_app import jobs

    earlier = jobs.get(workspace(), job)
    return run_job(jobs.request_today(workspace(), earlier))


@command("log", job_commands, brief=lambda result: [{"log": line} for line in result["log"].splitlines()])
def log(job: int) -> dict[str, str]:
    """Show a job's log."""
    from curator_app import jobs

    return {"log": jobs.log_path(workspace(), jobs.get(workspace(), job).id).read_text()}


@job_commands.command("work", hidden=True)
def work(job: int) -> None:
    from curator_app import jobs

    jobs.work(workspace(), job, queued=True)
