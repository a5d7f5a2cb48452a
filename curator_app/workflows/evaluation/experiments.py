"""The papers' experiments, on any workspace. Each variant's result is kept, so a stopped one goes on where it was."""

import json
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from curator_app.workflows.admin.cluster import spread
from curator_app.workflows.datasets.fingerprints import snapshot_fingerprints
from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.evaluation import pose_table
from curator_app.workflows.evaluation.answers import milliseconds_a_face
from curator_app.workflows.evaluation.held_out import SEEN, TestFaces, gather
from curator_app.workflows.evaluation.questions import QUESTIONS, Question, Variant
from curator_app.workflows.evaluation.scoring import Scored, ScoreRow, predict_rows
from curator_app.workflows.models import recognising, registry
from curator_app.workflows.models.durations import on_this_machine
from curator_app.workflows.models.snapshots import as_faces, freeze, snapshot_rule
from curator_app.workflows.request import Request
from db import models, snapshots
from db.faces import FaceFilter, FaceRow, read_faces
from db.store import digest_of
from db.tables.models import Experiment
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.files import write_whole
from landmarks.vocabulary import Source
from training.cascade import settings as presets
from training.predictor import Predictor
from training.progress import Progress, silent

# Seconds that a test face takes on two cores, with reading its picture.
_STUDENT_SECONDS = 0.002
_TEACHER_SECONDS = 0.1
_POSE3D_SECONDS = 0.03


@dataclass(frozen=True)
class ExperimentRequest(Request):
    job = "experiment"

    kind: str
    preset: str = "fast"
    datasets: list[str] | None = None
    scheduler: str | None = None

    @property
    def question(self) -> Question:
        if self.kind not in QUESTIONS:
            raise CuratorError(f"unknown experiment '{self.kind}'; choose from {', '.join(QUESTIONS)}")
        return QUESTIONS[self.kind]

    def settings(self, variant: Variant) -> presets.StudentSettings:
        """The settings of a variant's student, at the request's preset."""
        return presets.preset(variant.method, self.preset, gtx=variant.gtx, **variant.changes)


class VariantRow(TypedDict):
    variant: str
    sets: list[ScoreRow]
    faces: NotRequired[int]
    teacher_labels: NotRequired[int]
    seconds: NotRequired[float]
    megabytes: NotRequired[float]
    milliseconds: NotRequired[float]


class ExperimentResult(TypedDict):
    experiment: str
    question: str
    made: str
    preset: str | None
    datasets: list[str]
    left_out: dict[str, int]
    rows: list[VariantRow]


def _with_at_most(rows: list[FaceRow], taught: int | None) -> list[FaceRow]:
    """So many teacher-labelled faces of each domain. A larger number takes the same ones, and more."""
    counts: Counter[str] = Counter()
    surplus = set()
    for row in sorted((row for row in rows if row.source == Source.TEACHER), key=lambda row: row.image.digest):
        counts[row.domain] += 1
        if taught is not None and counts[row.domain] > taught:
            surplus.add(row.id)
    return [row for row in rows if row.id not in surplus]


def _measured(workspace: Workspace, name: str, model: Predictor, tests: TestFaces) -> VariantRow:
    scored = Scored.of(predict_rows(model, tests.rows), model.scheme, tests.rows, schemes_of(workspace))
    return {
        "variant": name,
        "milliseconds": round(milliseconds_a_face(model, tests.rows), 3),
        "sets": scored.table([names[:1] for names in tests.sets]),
    }


@dataclass(frozen=True)
class _VariantTraining:
    """One variant, with all that a worker on another machine needs."""

    variant: Variant
    settings: presets.StudentSettings
    root: Path
    snapshot_id: int
    tests: TestFaces

    def _train(self, workspace: Workspace, rows: list[FaceRow], scheme: str) -> VariantRow:
        from training.cascade.trainer import train_student

        began = time.monotonic()
        student = train_student(as_faces(workspace, rows, schemes_of(workspace)[scheme]), self.settings)
        seconds = time.monotonic() - began
        with workspace.scratch() as scratch:
            student.save(file := scratch / "student.lcm")
            megabytes = file.stat().st_size / 1e6
        row = _measured(workspace, self.variant.name, student, self.tests)
        row["faces"] = len(rows)
        row["teacher_labels"] = sum(face.source == Source.TEACHER for face in rows)
        row["seconds"] = round(seconds, 1)
        row["megabytes"] = round(megabytes, 1)
        return row

    def run(self) -> VariantRow:
        workspace = Workspace(self.root)
        with workspace.read() as session:
            snapshot = snapshots.get(session, self.snapshot_id)
            rows = read_faces(session, self.root, FaceFilter(snapshot=self.snapshot_id))
        key = repr((snapshot.digest, self.tests.digest, self.tests.sets, self.settings, self.variant))
        if not (kept := workspace.cache_path(f"{digest_of(key.encode())[:24]}.json")).exists():
            row = self._train(workspace, _with_at_most(rows, self.variant.taught), snapshot.scheme)
            write_whole(kept, json.dumps(row).encode())
        return cast(VariantRow, json.loads(kept.read_text()))


def _tests(workspace: Workspace, request: ExperimentRequest) -> TestFaces:
    """Those that none of the experiment's finished models trained on."""
    finished = {"teacher": [registry.resolve_teacher(workspace)], "pose3d": pose_table.models_of(workspace)}
    tests = gather(workspace, finished.get(request.kind, []))
    tests.require_some()
    return tests


class TimeEstimate(TypedDict):
    question: str
    trainings: int
    seconds: int


def estimate(workspace: Workspace, request: ExperimentRequest) -> TimeEstimate:
    """A rough time for a first run. It refuses what the run would refuse."""
    question = request.question
    test_faces = len(_tests(workspace, request).rows)
    if not question.variants:
        return {"question": question.title, "trainings": 0, "seconds": round(_POSE3D_SECONDS * test_faces)}
    with workspace.read() as session:
        rows = snapshots.faces_taken(session, workspace.root, snapshot_rule(workspace, request.datasets))
    if not rows:
        raise CuratorError("there are no labelled training faces; import or label some first")
    variants = question.variants(rows)
    seconds = on_this_machine(workspace, sum(request.settings(variant).seconds(len(rows)) for variant in variants))
    seconds += test_faces * (len(variants) * _STUDENT_SECONDS + (_TEACHER_SECONDS if request.kind == "teacher" else 0))
    return {"question": question.title, "trainings": len(variants), "seconds": round(seconds)}


def _trained_rows(
    workspace: Workspace, request: ExperimentRequest, tests: TestFaces, progress: Progress
) -> tuple[list[VariantRow], TestFaces]:
    frozen = freeze(workspace, snapshot_rule(workspace, request.datasets))
    trained_on = snapshot_fingerprints(workspace, frozen.snapshot.id)
    seen = recognising.images_matching(workspace, [trained_on], tests.rows)
    tests = tests.leave_out(SEEN, lambda row: row.image_id in seen)
    tests.require_some()
    variants = request.question.variants(frozen.rows) if request.question.variants else []
    trainings = [
        _VariantTraining(own, request.settings(own), workspace.root, frozen.snapshot.id, tests) for own in variants
    ]
    rows: list[VariantRow] = []
    progress(0, f"Training {variants[0].name}")
    for row in spread(_VariantTraining.run, trainings, request.scheduler):
        rows.append(row)
        progress(len(rows) / (len(variants) + 1), f"Finished {row['variant']}")
    if request.kind == "teacher":
        rows.append(_measured(workspace, "teacher", registry.resolve_teacher(workspace).load(), tests))
    return rows, tests


def by_set(rows: list[VariantRow]) -> dict[str, dict[str, ScoreRow]]:
    """Each test set's scores by variant, under a title that says what was measured."""
    found: dict[str, dict[str, ScoreRow]] = {}
    for row in rows:
        for score in row["sets"]:
            found.setdefault(f"{score['name']}: {score['measure']}", {})[row["variant"]] = score
    return found


def run_experiment(workspace: Workspace, request: ExperimentRequest, progress: Progress = silent) -> ExperimentResult:
    """Train the experiment's variants, if it has any, measure on the test sets, and store the result."""
    question = request.question
    tests = _tests(workspace, request)
    rows: list[VariantRow]
    if question.variants:
        rows, tests = _trained_rows(workspace, request, tests, progress)
    else:
        rows = [{"variant": name, "sets": sets} for name, sets in pose_table.shares(workspace, tests, progress).items()]
    if not by_set(rows):
        raise CuratorError("the test faces' labels share no points with the models")
    result: ExperimentResult = {
        "experiment": request.kind,
        "question": question.title,
        "made": time.strftime("%Y-%m-%d %H:%M"),
        "preset": request.preset if question.variants else None,
        "datasets": (request.datasets or []) if question.variants else [],
        "left_out": tests.left_out,
        "rows": rows,
    }
    with workspace.write() as session:
        session.add(Experiment(kind=request.kind, result=result))
    return result


def kept_results(workspace: Workspace, kind: str | None = None) -> list[ExperimentResult]:
    """Newest first."""
    with workspace.read() as session:
        return [cast(ExperimentResult, kept.result) for kept in models.experiments(session, kind)]


def as_table(result: ExperimentResult) -> list[dict[str, Any]]:
    """A row a variant, with a column for each test set."""
    sets = by_set(result["rows"])
    return [
        {key: value for key, value in row.items() if key != "sets"}
        | {title: round(own[row["variant"]]["mean"] or 0, 2) for title, own in sets.items() if row["variant"] in own}
        for row in result["rows"]
    ]
