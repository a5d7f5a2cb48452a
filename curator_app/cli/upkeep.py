"""Commands that look after a workspace."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from curator_app.cli.common import chosen, command, progress_bar, workspace
from curator_app.wording.changes import delete_notes, leak_notes
from landmarks.wording import counted

if TYPE_CHECKING:
    from curator_app.workflows.admin.backups import Restored
    from curator_app.workflows.admin.upkeep import CheckResult, Relinked
    from curator_app.workflows.datasets.erasing import Erased


@command("backup")
def backup(out: Annotated[Path, Argument(help="The zip to write.")]) -> dict[str, object]:
    """Back the workspace up. Safe while the app runs."""
    from curator_app.workflows.admin.backups import backup

    with progress_bar() as progress:
        result = backup(workspace(), progress, out)
    problems = [
        f"the backup was written without {counted(len(files), f'{fault} file')}, such as {files[0]}; "
        "run `curator check`, mend what it lists, and back up again"
        for fault, files in (("damaged", result["damaged"]), ("missing", result["missing"]))
        if files
    ]
    return {**result, "problems": problems}


@command("restore")
def restore(archive: Path) -> "Restored":
    """Restore a backup into the new or empty workspace folder that -w names."""
    from curator_app.workflows.admin.backups import restore

    return restore(archive, chosen["root"])


def _brief_check(result: "CheckResult") -> dict[str, object]:
    return {**result, "leaks": leak_notes(result["leaks"]) if "leaks" in result else []}


@command("check", brief=_brief_check)
def check() -> "CheckResult":
    """Verify the database, the images and the models, find leaks, and repair what can be made again."""
    from curator_app.workflows.admin.upkeep import check

    with progress_bar() as progress:
        return check(workspace(), progress)


@command("relink")
def relink(
    folder: Annotated[Path, Argument(help="Where the images are now.")],
    dataset: Annotated[str | None, Option(help="Only this dataset's images.")] = None,
) -> "Relinked":
    """Find moved, lost or changed images again, by their contents."""
    from curator_app.workflows.admin.upkeep import relink

    with progress_bar() as progress:
        return relink(workspace(), progress, folder, dataset)


@command("delete")
def delete(
    dataset: Annotated[str, Option(help="Other datasets keep their own copies and labels.")],
    image: Annotated[str | None, Option(help="One image, by its imported name, instead of the whole dataset.")] = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
) -> "Erased":
    """Delete a dataset or an image for good, with its pixels and its labels."""
    from curator_app.workflows.datasets import erasing

    if not yes:
        found = erasing.consequences(workspace(), dataset, image)
        print(*delete_notes(found, dataset), sep="\n", file=sys.stderr)
        typer.confirm("Delete?", abort=True, err=True)
    return erasing.erase(workspace(), dataset, image)


@command("move-database")
def move_database(
    url: Annotated[str, Argument(help="postgresql://user:password@host/name, of an empty database.")],
) -> dict[str, int]:
    """Move the workspace's database to PostgreSQL, and use that from now on. Stop the app first."""
    from curator_app.workflows.admin.upkeep import move_database

    return move_database(workspace(), url)
