"""A student fails in the dark; the teacher labels dark photos; a wrong label is found; a retraining gains."""

from dataclasses import dataclass
from itertools import count
from typing import TypedDict

import numpy as np

from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.datasets.importing import import_dataset
from curator_app.workflows.demonstration import DARK, DATASETS, DAYLIGHT, HELD_BACK, SAME_PEOPLE
from curator_app.workflows.evaluation.evaluating import EvaluateRequest, Evaluation, evaluations
from curator_app.workflows.evaluation.paired import PairedResults
from curator_app.workflows.evaluation.scoring import VerdictRow
from curator_app.workflows.labels import labelling, ranking
from curator_app.workflows.labels.reviewing import Reviewer
from curator_app.workflows.models import registry
from curator_app.workflows.models.demonstration import reserve_dataset
from curator_app.workflows.pictures import drawn
from curator_app.workflows.request import Request
from curator_app.workflows.training import students
from db.faces import FaceFilter, FaceRow, read_faces
from db.labels import NewLabel, append_labels
from db.reviews import get_face
from db.workspace import Workspace
from landmarks.files import write_whole
from landmarks.geometry import box_size
from landmarks.images import encode_image
from landmarks.label import Label
from landmarks.schemes import IBUG
from landmarks.vocabulary import Source, Split, Verdict
from training.progress import Progress, part, silent

LOW_LIGHT = "low light"
_AUTHOR = "demonstration"
_TERMS = "made from public-domain portraits"
_SLIP = 0.15  # of the face's size: how far the planted label's mouth is off
_SMALL = {"stages": 6, "views": 600, "samples": 6000}  # two people's views need no more


@dataclass(frozen=True)
class _Photos:
    dataset: str
    split: Split | None
    domain: str
    count: int


_FIRST = [
    _Photos(DAYLIGHT, None, "daylight", 34),
    _Photos(DAYLIGHT, Split.VALIDATION, "daylight", 6),
    _Photos(HELD_BACK, Split.TEST, "daylight", 10),
    _Photos(HELD_BACK, Split.TEST, LOW_LIGHT, 10),
]
_LATER = [_Photos(DARK, None, LOW_LIGHT, 28), _Photos(DARK, Split.VALIDATION, LOW_LIGHT, 12)]  # enough to decide on


@dataclass(frozen=True)
class SampleRequest(Request):
    job = "sample"


class Example(TypedDict):
    """A dark test face, with each student's points."""

    face: int
    before: list[list[float]]
    after: list[list[float]]


class WrongLabel(TypedDict):
    face: int
    place: int  # in the ranking, from 1
    among: int
    reason: str


class SampleResult(TypedDict):
    dataset: str
    labelled: int
    before: str
    model: str
    faces: int  # that `model` trained on
    wrong_label: WrongLabel | None  # None once every dark face has been judged
    domains: list[VerdictRow]  # `before` against `model`, on views that neither trained on
    example: Example


def _import_and_label(workspace: Workspace, sets: list[_Photos], progress: Progress) -> int:
    from curator_app.workflows.demonstration.portraits import made_up_face

    for photos in sets:
        reserve_dataset(workspace, photos.dataset)
        stem = f"{photos.domain.replace(' ', '-')}-{photos.split or 'photo'}"
        rng = np.random.default_rng(list(stem.encode()))
        with workspace.scratch() as folder:
            for index in range(photos.count):
                face = made_up_face(rng, dark=photos.domain == LOW_LIGHT)
                write_whole(folder / f"{stem}-{index:02}.jpg", encode_image(face.image))
            request = ImportRequest(str(folder), photos.dataset, "photos", photos.split, photos.domain, terms=_TERMS)
            import_dataset(workspace, request, part(progress, 0, 0))
    datasets = list({photos.dataset for photos in sets})
    return labelling.label(workspace, labelling.LabelRequest(datasets, "teacher"), progress)["faces"]


def _train(workspace: Workspace, stem: str, datasets: list[str], progress: Progress) -> students.StudentResult:
    """Without GTX, which darkens faces itself, so that the gain is that of the new labels alone."""
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    name = next(name for name in names if not registry.find_model(workspace, name))
    request = students.StudentRequest("ert", name, "fast", datasets, gtx=False, scheme=IBUG.name, changes=_SMALL)
    return students.train(workspace, request, progress)


def _read(workspace: Workspace, where: FaceFilter) -> list[FaceRow]:
    with workspace.read() as session:
        return read_faces(session, workspace.root, where)


def _plant_and_find(workspace: Workspace, progress: Progress) -> WrongLabel | None:
    """Spoil one of the teacher's labels, see where the ranking puts it, and reject it."""
    unreviewed = FaceFilter([DARK], splits=[Split.TRAIN], sources=[Source.TEACHER], verdicts=[Verdict.UNREVIEWED])
    if not (rows := _read(workspace, unreviewed)):
        return None
    row = rows[0]
    points = np.array(row.points)
    points[IBUG.select("mouth"), 0] += _SLIP * box_size(row.box)
    spoilt = Label.of(points, by_people=False, box=row.box)
    label = NewLabel(spoilt, IBUG.name, Source.TEACHER, _AUTHOR, row.model_id, row.confidence)
    with workspace.write() as session:
        append_labels(session, [(get_face(session, row.id), label)])
    ranking.rank(workspace, ranking.RankRequest([DARK]), progress)
    ranked = ranking.outliers(workspace, [DARK])
    place = [found["face"] for found in ranked].index(row.id)
    Reviewer(workspace, _AUTHOR).judge({row.id: None}, Verdict.REJECTED, "the demonstration moved its mouth")
    return WrongLabel(face=row.id, place=place + 1, among=len(ranked), reason=ranked[place]["reason"])


def _example(before: Evaluation, after: Evaluation) -> Example:
    """The dark face with the largest gain."""
    dark = [index for index, row in enumerate(after.scored.rows) if row.domain == LOW_LIGHT]
    gains = np.nan_to_num(before.scored.errors - after.scored.errors)
    index = max(dark, key=gains.__getitem__)
    points = [one.scored.shape(index).points.astype(float).round(1).tolist() for one in (before, after)]
    return Example(face=after.scored.rows[index].id, before=points[0], after=points[1])


def run_sample(workspace: Workspace, request: SampleRequest, progress: Progress = silent) -> SampleResult:
    def step(start: float, end: float, title: str) -> Progress:
        return part(lambda done, message: progress(done, title), start, end)

    labelled = _import_and_label(workspace, _FIRST, step(0, 0.25, "Labelling the first photos"))
    first = _train(workspace, "demonstration-daylight", [DAYLIGHT], step(0.25, 0.5, "Training a student on daylight"))
    labelled += _import_and_label(workspace, _LATER, step(0.5, 0.65, "Labelling dark photos with the teacher"))
    wrong = _plant_and_find(workspace, step(0.65, 0.75, "Looking for a wrong label"))
    second = _train(
        workspace, "demonstration-ert", [DAYLIGHT, DARK], step(0.75, 0.95, "Training again, with dark faces")
    )
    names = [first["model"], second["model"]]
    before, after = evaluations(workspace, EvaluateRequest(names, [HELD_BACK]), step(0.95, 1, "Comparing the two"))
    return SampleResult(
        dataset=DAYLIGHT,
        labelled=labelled,
        before=first["model"],
        model=second["model"],
        faces=second["faces"],
        wrong_label=wrong,
        domains=PairedResults(before.scored, after.scored).verdicts([[row.domain] for row in after.scored.rows]),
        example=_example(before, after),
    )


def pictures_of(workspace: Workspace, result: SampleResult, size: int) -> dict[str, bytes]:
    """The story's faces that are still here: `before`, `wrong` and `after`."""
    example = result["example"]
    wrong = result["wrong_label"]
    ids = [example["face"], *([wrong["face"]] if wrong else [])]
    rows = {row.id: row for row in _read(workspace, FaceFilter(DATASETS, ids=ids))}
    shown = {}
    if row := rows.get(example["face"]):
        for name, points in (("before", example["before"]), ("after", example["after"])):
            shown[name] = drawn(row.image.pixels(), row.box, [(np.array(points), IBUG)], size)
    if wrong and (row := rows.get(wrong["face"])):
        shown["wrong"] = drawn(row.image.pixels(), row.box, [(np.asarray(row.points), IBUG)], size)
    return shown


def in_sentences(result: SampleResult) -> dict[str, str]:
    """The story, by the steps of `pictures_of`, with its `outcome` and its `limits`."""
    dark = next(row for row in result["domains"] if row["name"] == LOW_LIGHT)
    daylight = next(row for row in result["domains"] if row["name"] != LOW_LIGHT)
    found = "All its labels had been judged before."
    if wrong := result["wrong_label"]:
        found = (
            f"One label was then spoiled on purpose. The ranking put it in place {wrong['place']} of {wrong['among']} "
            f"({wrong['reason']}), and it was rejected."
        )
    return {
        "before": (
            f"A student trained on daylight photos is {dark['first']:.1f}% of the pupil distance from the teacher's "
            f"points in the dark, against {daylight['first']:.1f}% in daylight."
        ),
        "wrong": f"The teacher labelled dark photos. {found}",
        "after": (
            f"Trained again with the dark faces, it is {dark['second']:.1f}% off in the dark, and "
            f"{daylight['second']:.1f}% in daylight."
        ),
        "outcome": f"In the dark the student went from {dark['first']:.1f}% off to {dark['second']:.1f}% off.",
        "limits": SAME_PEOPLE,
    }
