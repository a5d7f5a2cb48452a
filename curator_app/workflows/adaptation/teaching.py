"""Getting usable labels for footage: from the teacher, which first learns from corrections where it fails."""

from dataclasses import dataclass, replace

import numpy as np

from curator_app.workflows.datasets.schemes import working_scheme
from curator_app.workflows.labels.labelling import LabelRequest, label
from curator_app.workflows.models import registry
from curator_app.workflows.models.snapshots import LEAST_CONFIDENCE, freeze, snapshot_rule
from curator_app.workflows.training.networks import TeacherRequest, train_network
from db import gallery, models
from db.faces import FaceFilter, FaceRow, read_faces, traits_of
from db.labelling import count_hand_boxed
from db.snapshots import PEOPLE_ONLY
from db.tally import dataset_ids, tally
from db.workspace import Workspace
from labeling.quality.variety import varied_first
from landmarks.schemes import IBUG
from landmarks.vocabulary import Source, Split, Verdict
from training.progress import Progress, part

FACES_TO_CORRECT = 30
FEWEST_CORRECTIONS = 10  # from which the teacher's network is fine-tuned
_LEAST_USABLE_SHARE = 0.6  # of the photos with a face; with fewer, the labels that pass are the easy or the lucky ones
_TUNED_FOR = "tuned_for"  # in a teacher's report: the id of the dataset that it labels
_POOL = 2000  # faces from which those to correct are chosen


@dataclass(frozen=True)
class LabelCoverage:
    """How well one dataset is labelled."""

    photos: int
    no_face: int  # photos
    rows: list[FaceRow]  # its labelled faces that are not rejected
    hand_boxed: int = 0  # photos whose only faces were added by people

    @classmethod
    def of(cls, workspace: Workspace, dataset: str) -> "LabelCoverage":
        """A dataset's counts of photos, and its labelled faces that are unreviewed or accepted."""
        kept = FaceFilter([dataset], verdicts=[Verdict.UNREVIEWED, Verdict.ACCEPTED], labelled=True)
        with workspace.read() as session:
            counts = tally(session)[dataset]
            rows = read_faces(session, workspace.root, kept)
            return cls(counts["images"], counts["no_face"], rows, count_hand_boxed(session, dataset))

    @property
    def missed(self) -> int:
        """How many photos the detector found no face in. Drawing boxes does not change that."""
        return self.no_face + self.hand_boxed

    @property
    def unreviewed(self) -> list[FaceRow]:
        return [row for row in self.rows if row.source == Source.TEACHER and row.verdict == Verdict.UNREVIEWED]

    @property
    def corrections(self) -> int:
        """How many training faces have a label that a person made or accepted."""
        unreviewed = {row.id for row in self.unreviewed}
        return sum(row.split == Split.TRAIN and row.id not in unreviewed for row in self.rows)

    @property
    def unsure(self) -> int:
        """How many photos have faces, but only labels that the teacher takes to be wrong."""
        wrong = {row.id for row in self.unreviewed if row.confidence is not None and row.confidence < LEAST_CONFIDENCE}
        usable = {row.photo_id for row in self.rows if row.id not in wrong}
        return len({row.photo_id for row in self.rows} - usable)

    @property
    def teacher_fails(self) -> bool:
        return self.unsure > (1 - _LEAST_USABLE_SHARE) * len({row.photo_id for row in self.rows})

    @property
    def needs_teaching(self) -> bool:
        """Whether the teacher fails on the photos that people have not labelled. Correcting some does not hide it."""
        unreviewed = {row.id for row in self.unreviewed}
        by_people = {row.photo_id for row in self.rows if row.id not in unreviewed}
        by_teacher = {row.photo_id for row in self.rows} - by_people
        return self.unsure > (1 - _LEAST_USABLE_SHARE) * len(by_teacher) or self.no_face > len(by_teacher)


def _tuned_teacher(workspace: Workspace, dataset: str, digest: str | None = None) -> str | None:
    """The latest that was fine-tuned for this dataset; with a `digest`, on a snapshot with those contents."""
    with workspace.read() as session:
        (dataset_id,) = dataset_ids(session, [dataset])
        found = models.trained_on_labels(session, digest)[::-1] if digest else models.newest_first(session)
    return next((model.name for model in found if model.report.get(_TUNED_FOR) == dataset_id), None)


def _fine_tune(workspace: Workspace, dataset: str, progress: Progress) -> str:
    """The same corrections are learnt once."""
    digest = freeze(workspace, snapshot_rule(workspace, [dataset], IBUG.name, PEOPLE_ONLY)).snapshot.digest
    if name := _tuned_teacher(workspace, dataset, digest):
        return name
    name = f"{dataset}-teacher-{digest[:6]}"
    if not registry.find_model(workspace, name):  # or a run was stopped just after training it
        request = TeacherRequest(name, registry.teacher_name(workspace), [dataset])
        train_network(workspace, request, lambda done, _: progress(done, "Fine-tuning the teacher on the corrections"))
    with workspace.write() as session:
        (dataset_id,) = dataset_ids(session, [dataset])
        if model := models.named(session, name):
            models.set_report(session, model, model.report | {_TUNED_FOR: dataset_id})
    return name


def label_footage(workspace: Workspace, dataset: str, progress: Progress) -> LabelCoverage:
    """Label the dataset's new photos. Where the teacher fails and people have corrected it, teach it and relabel."""
    has_68_points = working_scheme(workspace).points == IBUG.points  # other teachers learn during the review
    earlier = _tuned_teacher(workspace, dataset) if has_68_points else None
    label(workspace, LabelRequest([dataset], earlier), part(progress, 0, 0.5))
    labels = LabelCoverage.of(workspace, dataset)
    needs_teaching = earlier or labels.needs_teaching
    if not (has_68_points and needs_teaching and labels.corrections >= FEWEST_CORRECTIONS):
        return labels
    tuned = _fine_tune(workspace, dataset, part(progress, 0.5, 0.8))
    if tuned != earlier or any(row.made_by != tuned for row in labels.unreviewed):
        label(workspace, LabelRequest([dataset], tuned, again=True), part(progress, 0.8, 1))
    return LabelCoverage.of(workspace, dataset)


def faces_to_correct(workspace: Workspace, dataset: str) -> list[int]:
    """The ids of the unreviewed training faces that would teach most: doubtful, large, and unlike each other."""
    where = FaceFilter([dataset], sources=[Source.TEACHER], verdicts=[Verdict.UNREVIEWED], splits=[Split.TRAIN])
    with workspace.read() as session:
        if not (pool := gallery.scattered(session, replace(where, no_leaks=True), _POOL)):
            return []
        doubt = np.array([1.1 - (face.confidence or 0) for face in pool])
        widths = np.array([face.box[2] - face.box[0] for face in pool])
        worth = doubt * np.minimum(widths / np.median(widths), 1) ** 2  # a speck in the background teaches little
        return [pool[index].id for index in varied_first(traits_of(pool), worth, FACES_TO_CORRECT)]


def not_corrected(workspace: Workspace, ids: list[int]) -> list[int]:
    """Those of these faces that still have a teacher's unreviewed label, in the same order."""
    where = FaceFilter(ids=ids, sources=[Source.TEACHER], verdicts=[Verdict.UNREVIEWED])
    with workspace.read() as session:
        left = {row.id for row in read_faces(session, workspace.root, where)} if ids else set()
    return [face_id for face_id in ids if face_id in left]
