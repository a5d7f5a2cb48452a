"""Commands that run the app and look after a workspace."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from curator_app.cli.common import app, chosen, command, group, progress_bar, run_job, workspace

job_commands = group("jobs", "List, cancel and run jobs again.")
users = group("user", "Accounts for a team's server.")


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
def list_jobs() -> list[dict[str, Any]]:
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
def rerun(job: int) -> dict[str, Any]:
    """Run a job again. What it had finished is not done twice."""
    from curator_app import jobs

    earlier = jobs.get(workspace(), job)
    return run_job(earlier.kind, **earlier.parameters)


@command("log", job_commands, brief=lambda result: [{"log": line} for line in result["log"].splitlines()])
def log(job: int) -> dict[str, str]:
    """Show a job's log."""
    from curator_app import jobs

    return {"log": jobs.log_path(workspace(), jobs.get(workspace(), job).id).read_text()}


@job_commands.command("work", hidden=True)
def work(job: int) -> None:
    from curator_app import jobs

    jobs.work(workspace(), job, take_turns=True)


@command("backup")
def backup(out: Annotated[Path, Argument(help="The zip to write.")]) -> dict[str, Any]:
    """Back the workspace up. Safe while the app runs."""
    from curator_app.workflows.backups import backup

    with progress_bar() as progress:
        return backup(workspace(), progress, out)


@command("restore")
def restore(archive: Path) -> dict[str, Any]:
    """Restore a backup into a new or empty workspace folder."""
    from curator_app.workflows.backups import restore

    return restore(archive, chosen["root"])


@command("check")
def check() -> dict[str, Any]:
    """Verify the database, the images and the models, and repair what can be made again."""
    from curator_app.workflows.upkeep import check

    with progress_bar() as progress:
        return check(workspace(), progress)


@command("relink")
def relink(folder: Annotated[Path, Argument(help="Where the images are now.")]) -> dict[str, int]:
    """Find moved or lost images again, by their contents."""
    from curator_app.workflows.upkeep import relink

    with progress_bar() as progress:
        return relink(workspace(), progress, folder)


@command("delete")
def delete(
    dataset: Annotated[str, Option()],
    image: Annotated[str | None, Option(help="One image, by its imported name, instead of the whole dataset.")] = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
) -> dict[str, Any]:
    """Delete a dataset or an image for good, with its pixels and its labels."""
    from curator_app.workflows import erasing

    if not yes:
        found = erasing.consequences(workspace(), dataset, image)
        print(f"Models trained on these faces: {', '.join(found['models_trained_on_it']) or 'none'}", file=sys.stderr)
        typer.confirm(f"Delete {found['images']} images and {found['faces']} faces for good?", abort=True, err=True)
    return erasing.erase(workspace(), dataset, image)


@command("move-database")
def move_database(
    url: Annotated[str, Argument(help="postgresql://user:password@host/name, of an empty database.")],
) -> dict[str, int]:
    """Copy the workspace's database to PostgreSQL, and use that from now on. Stop the app first."""
    from curator_app.workflows.upkeep import move_database

    return move_database(workspace(), url)


@command("add", users)
def add_user(name: str, role: Annotated[str, Option(help="reviewer or administrator.")] = "reviewer") -> dict[str, str]:
    """Make an account, or change its password and role. The password is asked for, or read from a pipe."""
    from curator_app.workflows.accounts import set_account

    ask = sys.stdin.isatty()
    password = (
        typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
        if ask
        else sys.stdin.readline().rstrip("\r\n")
    )
    set_account(workspace(), name, password, role)
    return {"name": name, "role": role}


@command("list", users)
def list_users() -> list[dict[str, str]]:
    """List the accounts."""
    from curator_app.workflows.accounts import list_accounts

    return [{"name": account.name, "role": account.role} for account in list_accounts(workspace())]


@command("remove", users)
def remove_user(name: str) -> dict[str, str]:
    """Remove an account. Its verdicts keep its name."""
    from curator_app.workflows.accounts import remove_account

    remove_account(workspace(), name)
    return {"removed": name}
