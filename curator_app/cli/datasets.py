"""Commands that split datasets, look into them, correct them, and undo."""

import sys
import time
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from curator_app.cli.common import Datasets, command, group, workspace
from curator_app.wording.changes import move_notes, undo_notes
from curator_app.wording.copies import kept_notes, separated_notes
from landmarks.errors import CuratorError
from landmarks.vocabulary import Split
from landmarks.wording import counted

if TYPE_CHECKING:
    from curator_app.workflows.datasets.copy_actions import KeepResult, Separated
    from curator_app.workflows.datasets.correcting import Corrected
    from curator_app.workflows.datasets.duplicates import Pair
    from curator_app.workflows.datasets.splitting import SplitResult
    from curator_app.workflows.datasets.undoing import ChangeRow, UndoResult

_dataset = group("dataset", "Correct a dataset after its import.")
_copies = group("copies", "Act on a group of copies that `duplicates` lists.")
_Photo = Annotated[int, Argument(help="One of the group's photos, by the number that `duplicates` shows.")]


@command("split", brief=lambda moved: {"notes": move_notes(moved), "change": moved["change"]})
def split(
    dataset: Annotated[str, Option(help="The dataset to split.")],
    test: Annotated[float | None, Option(help="The share of its photos to hold out; 0.2 if left out.")] = None,
    to: Annotated[Split | None, Option(help="Instead, move photos here: all, or those chosen below.")] = None,
    only: Annotated[Split | None, Option("--from", help="Only the photos that are in this split.")] = None,
    subject: Annotated[list[str] | None, Option(help="Only this subject's photos; repeat it for several.")] = None,
    image: Annotated[list[str] | None, Option(help="Only this image or folder, by its imported name.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would move, and move nothing.")] = False,
) -> "SplitResult":
    """Set test faces aside, or correct a split. Subjects, videos and copies stay on one side."""
    from curator_app.workflows.datasets.splitting import SplitRequest, split_photos

    if (to and test is not None) or (not to and (only or subject or image)):
        raise CuratorError("use either --test SHARE, or --to SPLIT with --from, --subject and --image")
    request = SplitRequest(dataset, SplitRequest.test if test is None else test, to, only, subject or [], image or [])
    return split_photos(workspace(), request, preview=dry_run)


@command("changes", brief=lambda rows: [row | {"made_at": time.ctime(row["made_at"])} for row in rows])
def changes(dataset: Annotated[str | None, Option(help="Only this dataset's.")] = None) -> list["ChangeRow"]:
    """List the imports, splits and other changes that can be undone, the newest first."""
    from curator_app.workflows.datasets.undoing import list_changes

    return list_changes(workspace(), dataset, limit=1000)


@command("undo", brief=lambda undone: {"undone": undone["undone"], "notes": undo_notes(undone)})
def undo(
    change: Annotated[int | None, Argument(help="Its number, from `changes`. The latest, if left out.")] = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask before removing the photos that an import added.")] = False,
) -> "UndoResult":
    """Take back an import, a split or another change to a dataset. For verdicts and edits, there is `review undo`."""
    from curator_app.workflows.datasets import undoing

    row = undoing.find_change(workspace(), change)
    if row and row["photos_added"] and not yes and sys.stdin.isatty():
        typer.confirm(
            f"{row['title']}: remove the {counted(row['photos_added'], 'photo')} it added?", abort=True, err=True
        )
    return undoing.undo(workspace(), row["change"] if row else change)


@command("edit", _dataset)
def edit(
    dataset: str,
    name: Annotated[str | None, Option(help="Its new name.")] = None,
    domain: Annotated[str | None, Option(help="The domain of all its photos.")] = None,
    terms: Annotated[str | None, Option(help="Its terms of use, which models' cards repeat.")] = None,
    own_subjects: Annotated[
        bool | None,
        Option(
            "--own-subjects/--shared-subjects", help="Whether its subjects differ from namesakes in other datasets."
        ),
    ] = None,
) -> "Corrected":
    """Change a dataset's name, domain or terms. Its splits are corrected by `split --to`."""
    from curator_app.workflows.datasets.correcting import correct_dataset

    return correct_dataset(workspace(), dataset, name, domain, terms, own_subjects)


def _pair_in_brief(pair: "Pair") -> dict[str, object]:
    sides = {"first": pair["first"], "second": pair["second"]}
    shown = {name: f"{side['dataset']}/{side['image']} ({side['split']})" for name, side in sides.items()}
    return {"photo": pair["first"]["photo"], **shown}


@command("duplicates", brief=lambda pairs: list(map(_pair_in_brief, pairs)))
def duplicates(limit: Annotated[int, Option(min=1)] = 1000) -> list["Pair"]:
    """List photos that are copies of each other, those that cross a split first."""
    from curator_app.workflows.datasets.duplicates import list_duplicates

    return list_duplicates(workspace(), limit)


@command("together", _copies, brief=lambda moved: {"notes": move_notes(moved), "change": moved["change"]})
def together(photo: _Photo) -> "SplitResult":
    """Move the whole group to the most held-out split that one of its photos is in."""
    from curator_app.workflows.datasets.copy_actions import put_on_one_side

    return put_on_one_side(workspace(), photo)


@command("keep", _copies, brief=lambda result: {"notes": kept_notes(result)})
def keep(photo: _Photo) -> "KeepResult":
    """Keep this photo's faces, reject the same faces on its copies, and skip its bare copies."""
    from curator_app.workflows.datasets.copy_actions import keep_one

    return keep_one(workspace(), photo)


@command("apart", _copies, brief=lambda result: {"notes": separated_notes(result)})
def apart(photo: _Photo) -> "Separated":
    """Say that the group's pictures are no copies of each other."""
    from curator_app.workflows.datasets.copy_actions import set_apart

    return set_apart(workspace(), photo)


@command("poses")
def poses(datasets: Datasets = None) -> list[dict[str, int]]:
    """Count the faces in each 10° cell of yaw against pitch."""
    from curator_app.workflows.datasets.poses import pose_map
    from db.faces import FaceFilter

    return pose_map(workspace(), FaceFilter(datasets or []))
