"""Check and repair, relinking, and the move to PostgreSQL."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from curator_app import jobs
from curator_app.workflows.datasets.duplicates import find_duplicates, settle_leaks
from db import store, upkeep
from db.engine import URL_FORM
from db.faces import batches
from db.importing import count_held_back
from db.moving import move_to
from db.tally import dataset_ids
from db.workspace import Workspace
from labeling.formats.listing import Listing
from landmarks.errors import CuratorError
from landmarks.files import is_partial
from training.model_file import read_model
from training.progress import Progress, part
from training.threads import in_threads

_MOST_LISTED = 1000  # images; a moved folder can lose a million at once
_IMAGES_AT_ONCE = 2000
_EXAMPLES = 20


class Leaks(TypedDict):
    held_back: int  # faces whose subject, picture or copy is on a more held-out side
    newly_found: int
    examples: list[str]
    models_trained_on_them: list[str]


class CheckResult(TypedDict, total=False):
    ok: bool
    images: int
    models: int
    problems: list[str]
    repaired: dict[str, int]
    leaks: Leaks


class Relinked(TypedDict):
    found: int
    still_missing: int


def _fault(kept: upkeep.ImageFile) -> str | None:
    try:
        kept.image.data()
    except CuratorError as error:
        return str(error)
    return None


def _read_images(
    workspace: Workspace, progress: Progress, dataset: str | None = None
) -> Iterator[tuple[upkeep.ImageFile, str | None]]:
    """Every picture, with what is wrong with its file."""
    with workspace.read() as session:
        chosen = dataset_ids(session, [dataset] if dataset else [])
        total = upkeep.count_images(session, chosen)
    after = done = 0
    while True:
        progress(min(1, done / max(total, 1)), "Checking pictures")
        with workspace.read() as session:
            some = upkeep.images_after(session, workspace.root, chosen, after, _IMAGES_AT_ONCE)
        if not some:
            return
        yield from zip(some, in_threads(_fault, some), strict=True)
        after = some[-1].id
        done += len(some)


def _sweep(workspace: Workspace) -> int:
    """Remove what stopped jobs left behind. Files that a live job may be about to name are left alone."""
    if jobs.active(workspace):
        return 0
    folders = ("images/*", "models", "checkpoints", "schemes", "backups")
    partial = [path for folder in folders for path in workspace.root.glob(f"{folder}/.*") if is_partial(path)]
    for path in partial:
        path.unlink()
    return len(partial) + workspace.sweep()


def _find_leaks(workspace: Workspace, image_ids: list[int], progress: Progress) -> Leaks:
    with workspace.read() as session:
        known = count_held_back(session)
    find_duplicates(workspace, progress)
    settle_leaks(workspace, image_ids)
    with workspace.read() as session:
        held_back = count_held_back(session)
        return Leaks(
            held_back=held_back,
            newly_found=max(0, held_back - known),
            examples=upkeep.held_back_names(session, _EXAMPLES),
            models_trained_on_them=upkeep.models_trained_on_held_out(session),
        )


def check(workspace: Workspace, progress: Progress) -> CheckResult:
    """Verify the database, every picture and every model, find leaks, and repair what can be made again."""
    with workspace.read() as session:
        problems = upkeep.integrity_problems(session)
        if problems:
            return CheckResult(ok=False, problems=[*problems, "restore the database from a backup"], repaired={})
        models = upkeep.model_files(session)
    image_ids = []
    faults = 0
    for kept, fault in _read_images(workspace, part(progress, 0, 0.6)):
        image_ids.append(kept.id)
        if fault and (faults := faults + 1) <= _MOST_LISTED:
            problems.append(fault)
    if faults > _MOST_LISTED:
        problems.append(f"and {faults - _MOST_LISTED:,} more images")
    for name, file in models.items():
        try:
            read_model(workspace.root / "models" / file)
        except CuratorError as error:
            problems.append(f"model {name}: {error}; delete that file and train it again")
    with workspace.write() as session:
        mended = upkeep.mend_faces(session)
    leaks = _find_leaks(workspace, image_ids, part(progress, 0.6, 1))
    return CheckResult(
        ok=not problems,
        images=len(image_ids),
        models=len(models),
        problems=problems,
        repaired={"faces": mended, "leftover files": _sweep(workspace)},
        leaks=leaks,
    )


def relink(workspace: Workspace, progress: Progress, folder: Path, dataset: str | None = None) -> Relinked:
    """Find lost or changed pictures below a folder, by their contents.

    Linked ones are pointed there, and copies are made again.
    """
    if not folder.is_dir():
        raise CuratorError(f"there is no folder at {folder}")
    lost = {
        kept.image.digest: kept for kept, fault in _read_images(workspace, part(progress, 0, 0.5), dataset) if fault
    }
    wanted = len(lost)
    with workspace.scratch() as scratch:
        listing = Listing(folder.absolute(), scratch)
        paths = [listing.root / name for name in listing.pictures()] if lost else []
    for some in batches(enumerate(paths)):
        progress(0.5 + 0.5 * some[0][0] / len(paths), "Looking for lost pictures")
        links = {}
        for _, path in some:
            data = path.read_bytes()
            kept = lost.pop(store.digest_of(data), None)
            if kept and kept.is_linked:
                links[kept.id] = path
            elif kept:
                store.keep(workspace.root, data, kept.image.digest)
        with workspace.write() as session:
            upkeep.set_links(session, links)
    return Relinked(found=wanted - len(lost), still_missing=len(lost))


def move_database(workspace: Workspace, url: str) -> dict[str, int]:
    """Move every row to an empty PostgreSQL database, and use that from now on. Returns each table's row count."""
    if not url.startswith("postgresql"):
        raise CuratorError(URL_FORM)
    return move_to(workspace, url)
