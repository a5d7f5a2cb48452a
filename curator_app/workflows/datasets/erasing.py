"""Deleting faces for good."""

from collections.abc import Collection
from typing import TypedDict

from curator_app.workflows.datasets.fingerprints import remember_training_pictures
from db import datasets
from db.store import stored_path
from db.tally import dataset_ids
from db.upkeep import DatabaseCopy
from db.workspace import Workspace


class Erased(TypedDict):
    images: int
    faces: int
    models_trained_on_it: list[str]
    also_in: list[str]  # other datasets that hold some of these pictures, and keep them


def consequences(workspace: Workspace, dataset: str, image: str | None = None) -> Erased:
    """What `erase` would remove, and what it would leave."""
    with workspace.read() as session:
        doomed = datasets.PhotosToDelete(session, dataset_ids(session, [dataset])[0], image)
        images, faces = doomed.counts()
        return Erased(images=images, faces=faces, models_trained_on_it=doomed.models(), also_in=doomed.other_datasets())


def remove_unused_pictures(workspace: Workspace, deleted_from: Collection[int]) -> None:
    """Rows go after their files, so that a delete that is stopped half-way leaves no pixels that nothing names."""
    with workspace.write() as session:
        unused = datasets.unused_images(session)
        for digest in unused.values():
            stored_path(workspace.root, digest).unlink(missing_ok=True)
        datasets.delete_images(session, unused)
    workspace.forget_pictures(deleted_from)
    with workspace.read() as session:
        datasets.empty_write_ahead_log(session)


def erase(workspace: Workspace, dataset: str, image: str | None = None) -> Erased:
    """A picture that another dataset also holds stays for that one. Linked originals are the user's, and stay."""
    report = consequences(workspace, dataset, image)
    remember_training_pictures(workspace)
    with workspace.write() as session:
        dataset_id = dataset_ids(session, [dataset])[0]
        doomed = datasets.PhotosToDelete(session, dataset_id, image)
        for path in workspace.old_databases():
            DatabaseCopy(path).erase(dataset_id, doomed.digests())
        doomed.delete()
    remove_unused_pictures(workspace, [dataset_id])
    return report
