"""Describing a dataset, and correcting its name, domain, terms and subjects."""

from typing import TypedDict

from curator_app.workflows.datasets.duplicates import settle_leaks
from curator_app.workflows.pictures import brightened
from db import changes, datasets
from db.datasets import DatasetDetails
from db.tables.log import ChangeKind
from db.tally import dataset_ids
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.files import write_whole
from landmarks.geometry import similarity
from landmarks.images import encode_image, warp
from landmarks.wording import joined

_THUMBNAIL = 200  # pixels


class Corrected(TypedDict):
    dataset: str
    terms: str
    own_subjects: bool
    photos_given_the_domain: int
    change: int | None  # for `undo`, if anything changed


def details(workspace: Workspace, pictures: int = 4) -> dict[str, DatasetDetails]:
    """By each dataset's name, with so many photos to show."""
    with workspace.read() as session:
        return datasets.details(session, pictures)


def thumbnail(workspace: Workspace, photo_id: int) -> bytes | None:
    """The square in a photo's middle, brightened if it is dark. None if the photo is gone or cannot be read."""
    with workspace.read() as session:
        image = datasets.photo_image(session, workspace.root, photo_id)
    if not image:
        return None
    kept = workspace.cache_path("thumbnails", "photos", image.digest)
    if not kept.exists():
        try:
            pixels = image.pixels()
        except CuratorError:
            return None
        height, width = pixels.shape[:2]
        middle = complex(width - 1, height - 1) / 2
        matrix = similarity(_THUMBNAIL / min(height, width), middle, complex(_THUMBNAIL - 1, _THUMBNAIL - 1) / 2)
        write_whole(kept, encode_image(brightened(warp(pixels, matrix, _THUMBNAIL))))
    return kept.read_bytes()


def correct_dataset(
    workspace: Workspace,
    dataset: str,
    name: str | None = None,
    domain: str | None = None,
    terms: str | None = None,
    own_subjects: bool | None = None,
) -> Corrected:
    """What is None stays as it is. With `own_subjects`, its subjects differ from their namesakes elsewhere."""
    given = {"name": name and name.strip(), "terms": terms and terms.strip(), "own_subjects": own_subjects}
    with workspace.write() as session:
        row = datasets.get_dataset(session, dataset_ids(session, [dataset])[0])
        columns = {key: value for key, value in given.items() if value not in (None, getattr(row, key))}
        what = [key.removeprefix("own_") for key in columns] + ["domain"] * (domain is not None)
        title = f"Change of the {joined(what or ['details'])} of {dataset}"
        change = changes.begin_change(session, ChangeKind.DATASET_EDIT, title, [row.id])
        tied = datasets.edit_dataset(session, change, row.id, columns)
        photos = 0 if domain is None else datasets.set_domain(session, change, row.id, domain.strip())
        corrected = Corrected(
            dataset=row.name,
            terms=row.terms,
            own_subjects=row.own_subjects,
            photos_given_the_domain=photos,
            change=change if changes.finish_change(session, change) else None,
        )
    settle_leaks(workspace, tied)
    return corrected
