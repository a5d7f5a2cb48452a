"""Giving unreviewed faces the labels of a teacher that has learnt more, without running its network again."""

from collections.abc import Iterator

import numpy as np

from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.labels.anchors import relatives, seen_by
from curator_app.workflows.labels.opinions import keep_opinions
from curator_app.workflows.models.managing import id_of
from curator_app.workflows.models.resolved import ResolvedModel
from db.faces import FaceFilter, batches, read_faces
from db.labelling import store_labels
from db.learning import replaceable
from db.workspace import Workspace
from landmarks.vocabulary import Source
from training.progress import Progress

_BATCH = 16  # faces in one write, for which a reviewer's own write may have to wait


def relabel(workspace: Workspace, teacher: ResolvedModel, progress: Progress) -> Iterator[list[int]]:
    """Replace the labels of other teachers with its network, a batch at a time. Yields each batch's faces."""
    teacher_id = id_of(workspace, teacher)
    others = relatives(workspace, teacher).keys() - {teacher_id}
    with workspace.read() as session:
        faces = replaceable(session, others)
    if not faces:
        return
    from curator_app.workflows.labels.labelling_tasks import Labeller
    from labeling.teacher import TeacherPrediction

    labeller = Labeller(teacher, teacher_id, schemes_of(workspace), best=False)
    for done, some in enumerate(batches(faces, _BATCH)):
        progress(done * _BATCH / len(faces), "Improving the unreviewed labels")
        with workspace.read() as session:
            rows = read_faces(session, workspace.root, FaceFilter(ids=some, sources=[Source.TEACHER]))
        seen = seen_by(workspace, teacher, [row for row in rows if not row.by_people.any()])
        anchors = [TeacherPrediction(**vars(face.anchors), face_logit=np.nan, evidence={}) for face in seen]
        adapted = labeller.teacher.in_scheme([face.image for face in seen], anchors)
        labels = {
            face.row.id: labeller.stored(face.image, label, face.row.label)
            for face, label in zip(seen, adapted, strict=True)
        }
        with workspace.write() as session:
            stored = store_labels(session, labels, {row.id: row.annotation_id for row in rows})
            keep_opinions(session, teacher, [(face, label.opinion) for face, label in stored if label.opinion])
        yield [face.id for face, _ in stored]
