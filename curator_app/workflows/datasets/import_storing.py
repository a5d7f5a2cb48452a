"""Carrying out an import's plans, with a record of each change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from curator_app.workflows.datasets.import_matching import FaceAction, FacePlan
from curator_app.workflows.datasets.import_plan import PhotoPlan
from db import changes, copies, importing, reviews
from db.labels import NewLabel, append_labels, new_face
from db.tables.faces import Face, Image, Photo
from db.workspace import Session
from landmarks.pose import pose_columns
from landmarks.schemes import Schemes
from landmarks.vocabulary import Verdict

_STATED = "marked so in the imported file"
_OUTDATED = "a newer label was imported"


@dataclass(frozen=True)
class Storer:
    """For one transaction."""

    session: Session
    dataset_id: int
    change_id: int
    author: str
    schemes: Schemes

    def _label(self, planned: FacePlan) -> NewLabel:
        record = planned.incoming.face
        label = record.label
        if (old := planned.stored) and planned.keeps_box:
            label = label.with_box_of(old.label) if old.label else label.with_box(old.box)
        scheme = str(planned.scheme or record.scheme)
        measured = planned.incoming.measured
        return NewLabel(label, scheme, record.source, self.author, record.made_by, record.confidence, measured)

    def _adjusted(self, face: Face, planned: FacePlan) -> NewLabel | None:
        """The face's current label, with the box or the scheme that the import gives it."""
        box = np.asarray(planned.incoming.face.box)
        if not face.annotation:
            face.box = box.tolist()
            face.key = planned.incoming.key
            return None
        label = NewLabel.like(face.annotation)
        if not planned.keeps_box:
            label = replace(label, label=label.label.with_box(box))
        if planned.scheme:
            pose = pose_columns(label.label.points, self.schemes[planned.scheme], (face.image.width, face.image.height))
            label = replace(label, scheme=planned.scheme, measured=pose)
        return label

    def _next_label(self, face: Face, planned: FacePlan) -> NewLabel | None:
        """Note on the face where its label came from, and return the label that becomes current, if any does."""
        if planned.step == FaceAction.ADJUST:
            return self._adjusted(face, planned)
        if planned.step in (FaceAction.LEAVE, FaceAction.KEEP_PEOPLES):
            return None
        new = planned.incoming
        face.key = new.key
        face.origin = new.origin
        if planned.step == FaceAction.KEEP_EDIT:
            reviews.pass_over(self.session, self.change_id, face, self._label(planned), face.annotation_id)
            return None
        face.fields = new.face.fields
        return None if new.face.points is None else self._label(planned)

    def _faces(self, photos: Sequence[Photo], plans: Sequence[PhotoPlan]) -> list[tuple[Face, FacePlan]]:
        """The faces, new or stored, whose label or verdict may change."""
        wanted = [
            (photo, plan, planned)
            for photo, plan in zip(photos, plans, strict=True)
            for planned in plan.face_plans
            if planned.verdict or planned.step not in (FaceAction.LEAVE, FaceAction.KEEP_PEOPLES)
        ]
        stored = importing.faces_by_id(self.session, (planned.stored.id for *_, planned in wanted if planned.stored))
        faces = []
        for photo, plan, planned in wanted:
            new = planned.incoming
            if planned.stored:
                faces.append((stored[planned.stored.id], planned))
            else:
                columns = {"name": new.photo.name, "subset": new.face.subset, **plan.new_faces[new.key], **new.measured}
                faces.append((new_face(photo, np.asarray(new.face.box), change_id=self.change_id, **columns), planned))
        return faces

    def store(self, images: Sequence[Image], plans: Sequence[PhotoPlan]) -> None:
        """Write each image's plan (photo, faces, labels and verdicts) as part of this import's change."""
        session = self.session
        own = {"dataset_id": self.dataset_id, "change_id": self.change_id, "state": "new"}
        photos = [
            plan.stored or Photo(image_id=image.id, **own, **plan.columns)
            for image, plan in zip(images, plans, strict=True)
        ]
        session.add_all(photos)
        moved = {plan.stored.id: plan.columns for plan in plans if plan.stored and plan.columns}
        changes.update_rows(session, self.change_id, Photo, moved)
        changes.update_rows(
            session, self.change_id, Face, {k: v for plan in plans for k, v in plan.stored_faces.items()}
        )
        faces = self._faces(photos, plans)
        with changes.recording(session, self.change_id, [face for face, planned in faces if planned.stored]):
            labels = [(face, label) for face, planned in faces if (label := self._next_label(face, planned))]
            session.add_all(face for face, _ in faces)
            append_labels(session, labels, change_id=self.change_id)
        verdicts = {
            face.id: (verdict, _OUTDATED if verdict == Verdict.UNREVIEWED else _STATED)
            for face, planned in faces
            if (verdict := planned.verdict)
        }
        # `find_duplicates` looks at their leaks again, even if this import is stopped.
        touched = [image.id for image, plan in zip(images, plans, strict=True) if plan.columns or plan.stored_faces]
        copies.mark_compared(session, Image, touched, compared=False)
        reviews.set_verdicts(session, self.change_id, verdicts)
