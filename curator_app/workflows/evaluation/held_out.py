"""The test faces on which models can fairly be scored, and a count of the others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from curator_app.workflows.datasets.duplicates import find_duplicates
from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.evaluation import outside
from curator_app.workflows.models.recognising import seen_images
from curator_app.workflows.models.resolved import ResolvedModel
from db import snapshots
from db.demonstration import usual_datasets
from db.faces import FaceFilter, FaceRow, read_faces
from db.store import digest_of
from db.tally import dataset_names
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.geometry import bounding_box, box_iou, present
from landmarks.pose import face_box
from landmarks.schemes import Schemes
from landmarks.vocabulary import ModelKind, Source, Split, Verdict
from landmarks.wording import joined

SEEN = "faces that the model trained on before they became test faces"
_FEW = 20  # visible points; the outline of more is nearly the face's
_SAME_BOX = 0.7  # IoU
_SLACK = np.array([-1, -1, 1, 1])  # pixels, so that points in a row have an area


@dataclass
class TestFaces:
    __test__ = False

    labelled: list[FaceRow]  # whichever models are scored, so that their predictions serve every comparison
    kept: list[int]  # those of them that are scored
    titles: dict[int, str]  # of the datasets
    left_out: dict[str, int]
    left_out_ids: dict[str, list[int]]

    @cached_property
    def rows(self) -> list[FaceRow]:
        return [self.labelled[index] for index in self.kept]

    @cached_property
    def sets(self) -> list[list[str]]:
        """Each face's dataset, and its subset if it has one."""
        named = [(self.titles[row.dataset_id], row.subset) for row in self.rows]
        return [[title, f"{title} / {subset}"] if subset else [title] for title, subset in named]

    @cached_property
    def digest(self) -> str:
        return digest_of(repr([(row.image.digest, row.annotation_id, row.box.tolist()) for row in self.rows]).encode())

    def leave_out(self, cause: str, applies: Callable[[FaceRow], bool]) -> "TestFaces":
        """These faces without those to which `applies`, which are counted under `cause`."""
        dropped = {index for index in self.kept if applies(self.labelled[index])}
        if not dropped:
            return self
        ids = self.left_out_ids.get(cause, []) + [self.labelled[index].id for index in sorted(dropped)]
        kept = [index for index in self.kept if index not in dropped]
        return TestFaces(
            self.labelled, kept, self.titles, self.left_out | {cause: len(ids)}, self.left_out_ids | {cause: ids}
        )

    def causes(self) -> str:
        """Each cause for leaving faces out, with its count, for an error message."""
        return joined([f"{cause}: {count:,}" for cause, count in self.left_out.items()])

    def require_some(self) -> None:
        """Raise a `CuratorError` that says why, if no face is left to score on."""
        if not self.kept:
            why = (
                f"left out are {self.causes()}"
                if self.left_out
                else "import some into the test split, or split some off"
            )
            raise CuratorError(f"there are no labelled test faces to score on ({why})")


def _with_whole_box(row: FaceRow, schemes: Schemes) -> FaceRow:
    """A box that is only the outline of a few points gives way to one around the whole face."""
    points = np.asarray(row.points)
    visible = present(points).sum()
    if not row.label or visible == len(points) or visible > _FEW:
        return row
    if box_iou(row.box, bounding_box(points) + _SLACK) < _SAME_BOX:
        return row
    label = row.label.with_box(face_box(points, schemes[str(row.scheme)]), is_outline=True)
    return replace(row, label=label, box=np.asarray(label.box))


def _labelled(workspace: Workspace, datasets: list[str]) -> TestFaces:
    with workspace.read() as session:
        rows = read_faces(session, workspace.root, FaceFilter(datasets, splits=[Split.TEST]))
        titles = dataset_names(session)
        states = snapshots.bare_test_photos(session, datasets)
    schemes = schemes_of(workspace)
    ids = {
        "rejected faces": [row.id for row in rows if row.verdict == Verdict.REJECTED],
        "faces with no label": [row.id for row in rows if row.verdict != Verdict.REJECTED and row.points is None],
    }
    counts = {
        "photos not searched for faces yet": states.get("new", 0),
        "photos with no face found": states.get("no face", 0),
    } | {cause: len(own) for cause, own in ids.items()}
    labelled = [
        _with_whole_box(row, schemes) for row in rows if row.verdict != Verdict.REJECTED and row.points is not None
    ]
    left_out = {cause: count for cause, count in counts.items() if count}
    return TestFaces(labelled, list(range(len(labelled))), titles, left_out, ids)


def _known_to(workspace: Workspace, faces: TestFaces, model: ResolvedModel) -> TestFaces:
    covered = outside.imported_predictions(workspace, model, faces.rows).covered
    never_run = {row.id for row, run in zip(faces.rows, covered, strict=True) if not run}
    faces = faces.leave_out(f"faces that {model.name} was not run on", lambda row: row.id in never_run)
    return faces.leave_out(
        f"faces whose label is {model.name}'s own",
        lambda row: row.source == Source.TEACHER and row.model_id == model.id,
    )


def gather(workspace: Workspace, models: Sequence[ResolvedModel], datasets: list[str] | None = None) -> TestFaces:
    """The same faces for all these models: a face that one of them trained on is left out for each."""
    find_duplicates(workspace)
    with workspace.read() as session:
        datasets = datasets or usual_datasets(session)
    faces = _labelled(workspace, datasets)
    seen = seen_images(workspace, faces.rows, *models)
    faces = faces.leave_out(SEEN, lambda row: row.image_id in seen)
    for model in models:
        if model.kind == ModelKind.OUTSIDE:
            faces = _known_to(workspace, faces, model)
    return faces
