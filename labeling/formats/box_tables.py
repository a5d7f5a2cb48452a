"""Giving an import's faces the boxes of a table: the user's own, or the `boxes.csv` of one of our exports."""

from dataclasses import replace

import numpy as np

from labeling.formats.boxes import BoxRow, BoxTable
from labeling.formats.check.boxes import BOX_SAMPLE, BoxesAs, check_against_labels
from labeling.formats.conversion import Converter
from labeling.formats.extras import with_extras
from labeling.formats.groups import sample_of
from labeling.formats.read_as import AS_IS, BOX_WORDS
from labeling.formats.readings import Reading
from labeling.formats.records import FaceRecord, PhotoRecord, stated_label
from labeling.formats.stops import stop_for_boxes
from landmarks.arrays import Array
from landmarks.geometry import bounding_box, box_iou
from landmarks.pose import face_box
from landmarks.schemes import Scheme

_SAME_FACE = 0.1  # the least IoU of a table's row with a label's outline


def take_export_table(photos: list[PhotoRecord], table: BoxTable) -> int:
    """Give the faces of one of our exports their boxes and extras back, before conversion. Returns the rows used."""
    used = 0
    for photo in photos:
        rows = table.rows_for(photo.name, photo.path)
        for index, face in enumerate(photo.faces if rows else []):
            if len(rows) == len(photo.faces):
                table.give(rows[index], face)
                used += 1
            elif face.points is not None:
                overlaps = box_iou(np.array([row.box for row in rows]), bounding_box(face.points))
                if overlaps.max() > _SAME_FACE:
                    table.give(rows[int(overlaps.argmax())], face)
                    used += 1
    return used


def _give_rows(photo: PhotoRecord, rows: list[BoxRow], boxes: Array, schemes: dict[str, Scheme]) -> int:
    labelled = [face for face in photo.faces if face.points is not None]
    if not labelled:
        faces = (FaceRecord(stated_label(box=box), box_is_ours=True) for box in boxes)
        photo.faces = [with_extras(face, row.cells) for face, row in zip(faces, rows, strict=True)]
        return len(rows)
    used = 0
    for face in labelled:
        is_only = len(rows) == len(labelled) == 1
        overlaps = np.ones(1) if is_only else box_iou(boxes, face_box(face.label.points, schemes[str(face.scheme)]))
        if overlaps.max() > _SAME_FACE:
            best = int(overlaps.argmax())
            with_extras(face, rows[best].cells | {"scheme": ""})
            face.label = face.label.with_box(boxes[best])
            face.box_is_ours = True
            used += 1
    return used


def take_table(photos: list[PhotoRecord], table: BoxTable, converter: Converter) -> int:
    """Give each labelled face the row that it overlaps; on an unlabelled photo each row is a face.

    Returns the rows used. If the table fails the check, `photos` is emptied, since any of them may need its boxes.
    """
    rows = {photo: own for photo in photos if (own := table.rows_for(photo.name, photo.path))}

    def boxes_as(photo: PhotoRecord) -> BoxesAs:
        return lambda form: np.array([form.box(row.box, converter.pictures.size(photo)) for row in rows[photo]])

    labelled = [(photo, face) for photo in rows for face in photo.faces if face.points is not None]
    reading = converter.read_as.of(table.name)
    if labelled and table.name not in converter.read_as.by_file:  # the other words are for the labels' own files
        reading = Reading(tuple(word for word in reading.words if word == AS_IS or word in BOX_WORDS))
    stop = None
    if labelled and not reading:
        sample = sample_of(labelled, BOX_SAMPLE)
        faces = [(face.label, converter.schemes[str(face.scheme)], boxes_as(photo)) for photo, face in sample]
        if (result := check_against_labels(faces, reading)).fails:
            stop = stop_for_boxes(result, reading, [(photo, boxes_as(photo)) for photo, _ in sample])
    elif not reading:
        stop = converter.check_lone(table.name, [(photo, boxes_as(photo)) for photo in rows], reading)
    if stop:
        faces_lost = sum(len(photo.faces) or len(rows.get(photo, ())) for photo in photos)
        converter.stops.append(replace(stop, file=table.name, faces=faces_lost))
        photos.clear()
        return 0
    return sum(_give_rows(photo, own, boxes_as(photo)(reading), converter.schemes) for photo, own in rows.items())
