"""What our exports add to a format, as text, so that importing one gives everything back."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from labeling.formats.records import FaceRecord
from labeling.formats.splits import split_of_word
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import present
from landmarks.label import Label, indices_of, mask_of
from landmarks.vocabulary import Source, Verdict

EXTRAS = (
    "scheme",
    "source",
    "confidence",
    "split",
    "domain",
    "subset",
    "rejected",
    "verdict",
    "subject",
    "made_by",
    "human",
    "covered",
    "estimates",
    "box_is_outline",
    "fields",
)
OFF_PICTURE = "off_picture"  # points that the format itself cannot hold
SPLIT_KEYS = ("split", "set", "partition", "data_split", "dataset_split")


def places_of(points: Array) -> dict[int, list[float]]:
    """The points that are there, by their index."""
    return {int(index): points[index].astype(float).round(4).tolist() for index in np.flatnonzero(present(points))}


def put_places(text: str, points: Array) -> Array:
    """Set the rows of `points` (L, 2) that a JSON object gives by index, in place, and return the array."""
    for index, place in json.loads(text).items():
        points[int(index)] = place
    return points


def extras_of(face: FaceRecord) -> dict[str, str]:
    """By the names of `EXTRAS`. What a reader would assume anyway is left out."""
    label = face.label
    has_usual_authors = (label.by_people == (face.source == Source.IMPORTED)).all()
    lists = {
        "human": None if has_usual_authors else indices_of(label.by_people),
        "covered": indices_of(label.covered) or None,
        "estimates": None if label.estimates is None else places_of(label.estimates),
        "fields": face.fields or None,
    }
    values = {
        "scheme": face.scheme,
        "source": face.source,
        "confidence": face.confidence,
        "split": face.split,
        "domain": face.domain,
        "subset": face.subset,
        "rejected": "1" if face.rejected else None,
        "verdict": face.verdict,
        "subject": face.subject,
        "made_by": face.made_by,
        "box_is_outline": "1" if label.box_is_outline else None,
    } | {name: json.dumps(value, separators=(",", ":")) for name, value in lists.items() if value is not None}
    return {name: str(value) for name, value in values.items() if value not in (None, "")}


def with_point_lists(label: Label, face: FaceRecord) -> Label:
    """A face's label in its scheme's order, with the authors, covered points and estimates that an export lists."""
    lists = face.point_lists

    def listed(name: str, usual: Array | bool) -> Array | bool:
        return mask_of(list(map(int, json.loads(lists[name]))), len(label)) if name in lists else usual

    if not lists:
        return label.placed_by(face.source == Source.IMPORTED)
    return Label.of(
        label.points,
        by_people=listed("human", face.source == Source.IMPORTED),
        covered=listed("covered", label.covered),
        estimates=put_places(lists.get("estimates", "{}"), np.full_like(label.points, np.nan)),
        box=label.box,
        box_is_outline=label.box_is_outline,
    )


def _take_our_own(face: FaceRecord, values: Mapping[str, str]) -> None:
    face.exported = True
    face.box_is_ours = True
    face.label = replace(face.label, box_is_outline=values["box_is_outline"] == "1")
    face.source = Source(values["source"])
    face.domain = values["domain"] or None
    face.made_by = values["made_by"] or None
    face.verdict = Verdict.REJECTED if values["rejected"] == "1" else Verdict(values["verdict"] or Verdict.UNREVIEWED)
    face.confidence = float(values["confidence"].replace(",", ".")) if values["confidence"] else None
    if not isinstance(fields := json.loads(values["fields"] or "{}"), dict):
        raise CuratorError(f"a face's fields are a JSON object, not {values['fields']}")
    face.fields = face.fields | fields
    face.point_lists = {name: values[name] for name in ("human", "covered", "estimates") if values[name]}


def with_extras(face: FaceRecord, extras: Mapping[str, Any]) -> FaceRecord:
    """Other tools use some of these names for other things, so most count only beside a scheme and a source of ours."""
    values = {name: "" if extras.get(name) is None else str(extras[name]).strip() for name in (*EXTRAS, *SPLIT_KEYS)}
    face.scheme = values["scheme"] or face.scheme
    face.subject = values["subject"] or face.subject
    face.split_word = next((values[key] for key in SPLIT_KEYS if values[key]), face.split_word)
    if split_of_word(values["subset"]):
        face.split_word = face.split_word or values["subset"]
    else:
        face.subset = values["subset"] or face.subset
    if values["scheme"] and values["source"] in list(Source):
        _take_our_own(face, values)
    return face
