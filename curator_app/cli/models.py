"""Commands that train, evaluate, run and ship models."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from curator_app.cli.common import (
    Datasets,
    Detector,
    ModelName,
    Scheduler,
    command,
    full,
    given,
    group,
    model_or_file,
    progress_bar,
    run_job,
    workspace,
)
from landmarks.errors import CuratorError

Name = Annotated[str, Option(help="A name for the new model.")]
Steps = Annotated[int | None, Option(min=1, help="Training steps.")]
Batch = Annotated[int | None, Option(min=4, help="Pictures a step.")]
Seed = Annotated[int, Option(min=0)]
ImageNet = Annotated[bool, Option(help="Start from ImageNet's ResNet-18, downloaded once from huggingface.co.")]
Confidence = Annotated[
    float | None,
    Option(help="Take unreviewed teacher labels above this. The teacher's calibrated threshold, if left out."),
]
Normalise = Annotated[str | None, Option(help="pupil, ocular, box or midline.")]
Report = Annotated[list[Path] | None, Option("--report", help="Also write a .html or a .csv report.")]
training = group("train", "Train a student (ert, lbf), a teacher, a detector or pose3d.")
teachers = group("teacher", "Choose or add a teacher.")
rules = group("rule", "Rules that start a retraining.")


def _student_command(method: str) -> None:
    def train(
        name: Name,
        preset: Annotated[
            str, Option(help="fast, default, accurate, or a name from the paper such as LBF555.")
        ] = "default",
        datasets: Datasets = None,
        gtx: Annotated[bool, Option(help="--no-gtx trains the paper's base model.")] = True,
        without: Annotated[list[str] | None, Option(help="Leave out one part of GTX; repeat it for several.")] = None,
        teacher_share: Annotated[
            float | None, Option(help="The largest share of samples from teacher-labelled faces.")
        ] = None,
        target: Annotated[str, Option(help="native, or dlib or opencv to run in that library.")] = "native",
        scheme: Annotated[
            str | None, Option(help="The scheme to learn. 300-W's if any face has it, else the commonest.")
        ] = None,
        points: Annotated[
            str | None, Option(help="A subset: parts, names and indices, such as 'eyes' or '30,48-54'.")
        ] = None,
        min_confidence: Confidence = None,
        stages: int | None = None,
        trees: Annotated[int | None, Option(help="Trees a stage.")] = None,
        trees_per_point: int | None = None,
        depth: Annotated[int | None, Option(help="Tests from a tree's root to a leaf.")] = None,
        features: Annotated[int | None, Option(help="Candidate tests at each node.")] = None,
        radii: Annotated[
            str | None, Option(help="In box sizes: the first and the last, or one a stage, as 0.25,0.05.")
        ] = None,
        weights: Annotated[str | None, Option(help="int8, int16 or float32.")] = None,
        views: Annotated[int | None, Option(help="Augmented pictures.")] = None,
        samples: Annotated[int | None, Option(help="Initial shapes, over all views.")] = None,
        starts: Annotated[int | None, Option(help="Initial shapes at prediction.")] = None,
        seed: Seed = 0,
    ) -> dict[str, Any]:
        try:
            reach = [float(radius) for radius in radii.split(",")] if radii else None
        except ValueError:
            raise CuratorError(f"--radii takes numbers with commas between them, not '{radii}'") from None
        changes = given(
            stages=stages, trees=trees, trees_per_point=trees_per_point, depth=depth, features=features, radii=reach
        )
        changes |= given(target=target, weights=weights, views=views, samples=samples, starts=starts, seed=seed)
        chosen = given(
            datasets=datasets,
            without=without,
            teacher_share=teacher_share,
            scheme=scheme,
            points=points,
            min_confidence=min_confidence,
        )
        return run_job("train", method=method, name=name, preset=preset, gtx=gtx, changes=changes, **chosen)

    train.__doc__ = f"Train an {method.upper()} student from a snapshot, and compare it with the champion."
    command(method, training)(train)


_student_command("ert")
_student_command("lbf")


@command("teacher", training)
def train_teacher(
    name: Name,
    start: Annotated[str | None, Option("--from", help="Fine-tune this teacher instead of starting afresh.")] = None,
    datasets: Datasets = None,
    trunk: Annotated[str, Option(help="light, or paper for DAN's own VGG trunk.")] = "light",
    min_confidence: Annotated[float, Option(help="Below 1, also learn from unreviewed teacher labels above this.")] = 1,
    steps: Steps = None,
    batch: Batch = None,
    rate: float | None = None,
    imagenet: ImageNet = True,
    seed: Seed = 0,
) -> dict[str, Any]:
    """Train a DAN teacher. The same command resumes a stopped training."""
    changes = given(trunk=trunk, steps=steps, batch=batch, rate=rate, imagenet=imagenet, seed=seed)
    return run_job(
        "train teacher",
        name=name,
        start=start and model_or_file(start),
        datasets=datasets,
        min_confidence=min_confidence,
        changes=changes,
    )


@command("detector", training)
def train_detector(
    name: Name,
    datasets: Datasets = None,
    steps: Steps = None,
    batch: Batch = None,
    imagenet: ImageNet = True,
    seed: Seed = 0,
) -> dict[str, Any]:
    """Train a face detector. The same command resumes a stopped training."""
    return run_job(
        "train detector",
        name=name,
        datasets=datasets,
        changes=given(steps=steps, batch=batch, imagenet=imagenet, seed=seed),
    )


@command("pose3d", training)
def train_pose3d(
    name: Name, datasets: Datasets = None, views: Annotated[int | None, Option(min=10)] = None, seed: Seed = 0
) -> dict[str, Any]:
    """Train the seven local classifiers of the 3D pose fitter."""
    return run_job("train pose3d", name=name, datasets=datasets, changes=given(views=views, seed=seed))


@command("ranker", training)
def train_ranker(out: Annotated[Path, Option(help="The file to write.")]) -> dict[str, Any]:
    """Fit the outlier ranker on spoiled validation faces, as the shipped one was."""
    from curator_app.workflows.networks import fit_ranker

    with progress_bar() as progress:
        return fit_ranker(workspace(), progress, out)


@command("mean-face")
def mean_face(
    out: Annotated[Path, Option(help="The JSON file to write.")],
    datasets: Datasets = None,
    triangulate: Annotated[
        bool, Option("--triangulate", help="From Multi-PIE's views, not by structure from motion.")
    ] = False,
) -> dict[str, Any]:
    """Recover a mean 3D face from the training labels."""
    from curator_app.workflows.pose import recover_mean_face

    return recover_mean_face(workspace(), out, datasets, triangulate)


@command("use", teachers)
def use_teacher(model: ModelName) -> dict[str, str]:
    """Choose the teacher that labels and ranks in this workspace."""
    from curator_app.workflows.models import choose_teacher

    choose_teacher(workspace(), model_or_file(model))
    return {"teacher": model}


@command("add", teachers)
def add_teacher(file: Annotated[Path, Argument(help="DAN.npz or DAN-Menpo.npz.")], name: Name) -> dict[str, Any]:
    """Add the DAN authors' weights as a teacher."""
    return run_job("add teacher", path=full(file), name=name)


@command("snapshot")
def snapshot(
    datasets: Datasets = None,
    model: Annotated[str | None, Option(help="List the faces that this model was trained on instead.")] = None,
    min_confidence: Confidence = None,
) -> dict[str, Any]:
    """Say which faces a training would take, which stay out, and why."""
    from curator_app.workflows.snapshots import describe_plan, trained_on

    return trained_on(workspace(), model) if model else describe_plan(workspace(), datasets, min_confidence)


@command("models")
def list_models() -> list[dict[str, Any]]:
    """List every model, newest first, with its cause and its verdict."""
    from curator_app.workflows.models import timeline

    return timeline(workspace())


@command("promote")
def promote(model: Annotated[str, Argument(help="A student in the workspace.")]) -> dict[str, str]:
    """Make any student the champion."""
    from curator_app.workflows.models import promote

    promote(workspace(), model, "by request")
    return {"champion": model}


def _evaluations(
    names: list[str], datasets: list[str] | None, by: str | None, reports: list[Path] | None
) -> tuple[list[Any], Any]:
    from curator_app.workflows import evaluation
    from curator_app.workflows.reports import as_csv, as_html

    if any(report.suffix.lower() not in (".html", ".csv") for report in reports or []):
        raise CuratorError("a report's name ends in .html or .csv")
    names = [model_or_file(name) for name in names]
    run_job("evaluate", names=names, datasets=datasets)
    faces = evaluation.gather(workspace(), names, datasets)
    found = [evaluation.evaluation(workspace(), name, faces, by) for name in names]
    compared = evaluation.comparison(workspace(), found[0], found[1]) if len(found) > 1 else None
    for report in reports or []:
        report.write_text(as_csv(found) if report.suffix.lower() == ".csv" else as_html(found, compared), "utf-8")
    return found, compared


@command(
    "evaluate",
    brief=lambda result: {key: value for key, value in result.items() if key not in ("by_point", "by_stage", "poses")},
)
def evaluate(
    model: ModelName, datasets: Datasets = None, normalise: Normalise = None, reports: Report = None
) -> dict[str, Any]:
    """Measure a model on test faces. A dlib .dat or an OpenCV LBF file works too."""
    return _evaluations([model], datasets, normalise, reports)[0][0].to_json()


@command("compare")
def compare(
    first: ModelName, second: ModelName, datasets: Datasets = None, normalise: Normalise = None, reports: Report = None
) -> dict[str, Any]:
    """Say whether the second model is better than the first, on each test set."""
    return _evaluations([first, second], datasets, normalise, reports)[1]


@command(
    "predict",
    brief=lambda rows: [{key: row.get(key) for key in ("image", "box", "pose", "confidence")} for row in rows],
)
def predict(
    model: ModelName,
    images: list[str],
    boxes: Annotated[
        str | None, Option(help="A CSV of boxes (file, x0, y0, x1, y1) to use instead of detecting.")
    ] = None,
    detector: Detector = None,
    focal: Annotated[
        float | None, Option(min=1, help="The camera's focal length in pixels. The longer side, if left out.")
    ] = None,
) -> list[dict[str, Any]]:
    """Find the faces in photos, with their points and poses. --json has the points."""
    from curator_app.workflows.predicting import predict

    rows = []
    for path, faces in predict(workspace(), model, images, boxes, detector, focal):
        rows += faces
        if not faces:
            print(f"no face found in {path}", file=sys.stderr)
    return rows


@command("track", brief=lambda result: {key: value for key, value in result.items() if key != "tracks"})
def track(
    model: ModelName,
    video: Annotated[str, Argument(help="A video file, or a camera's number (Ctrl-C ends it).")],
    outs: Annotated[
        list[Path] | None, Option("--out", help="Write points and poses to a .csv or a .json file.")
    ] = None,
    overlay: Annotated[Path | None, Option(help="Write a .webm video with the points and the pose cube.")] = None,
    score_maps: Annotated[bool, Option("--score-maps", help="Also draw pose3d's score maps on it.")] = False,
    failures_to: Annotated[str | None, Option(help="Add frames where tracking failed to this dataset.")] = None,
    max_frames: Annotated[int | None, Option(min=1)] = None,
    min_face: Annotated[float | None, Option(min=12, help="The smallest face to look for, in pixels.")] = None,
) -> dict[str, Any]:
    """Follow the faces in a video."""
    with tempfile.TemporaryDirectory() as scratch:
        own, files = Path(scratch) / "tracks.json", [full(out) for out in outs or []]
        options = given(overlay=full(overlay), failures_to=failures_to, max_frames=max_frames, min_face=min_face)
        source = video if video.isdigit() else full(Path(video))
        result = run_job(
            "track", name=model_or_file(model), source=source, outs=[*files, str(own)], score_maps=score_maps, **options
        )
        return result | {
            "files": [file for file in result["files"] if file != str(own)],
            "tracks": json.loads(own.read_text()),
        }


@command("export-model")
def export_model(
    model: ModelName,
    out: Annotated[Path, Option(help="The file to write. A card goes beside it.")],
    format: Annotated[str, Option(help="native, dlib, opencv or c.")] = "native",
) -> dict[str, Any]:
    """Export a model to ship."""
    return run_job("export model", name=model_or_file(model), format=format, out=full(out))


@command("experiment")
def experiment(
    kind: Annotated[str, Argument(help="teacher (Table 14), gtx, sizes (Table 7) or pose3d (Table I).")],
    preset: str = "fast",
    datasets: Datasets = None,
    scheduler: Scheduler = None,
) -> list[dict[str, Any]]:
    """Run one of the papers' experiments on this workspace."""
    from curator_app.workflows.experiments import as_table

    return as_table(run_job("experiment", kind=kind, preset=preset, datasets=datasets, scheduler=scheduler))


@command("add", rules)
def add_rule(
    kind: Annotated[str, Argument(help="changes, session, labelling or schedule.")],
    amount: Annotated[float, Argument(help="How many verdicts or edits, or how many hours.")] = 1,
    method: str = "ert",
    preset: str = "default",
    datasets: Datasets = None,
) -> dict[str, Any]:
    """Add a rule. The app acts on it, and so does `curator retrain`."""
    from curator_app.workflows import triggers

    rule = triggers.add_rule(workspace(), kind, amount, given(method=method, preset=preset, datasets=datasets))
    return {"rule": rule.id, "when": triggers.describe(rule)}


@command("list", rules)
def list_rules() -> list[dict[str, Any]]:
    """List the rules, and whether each is due."""
    from curator_app.workflows import triggers

    return triggers.list_rules(workspace())


@command("remove", rules)
def remove_rule(rule: int) -> dict[str, int]:
    """Remove a rule."""
    from curator_app.workflows import triggers

    triggers.remove_rule(workspace(), rule)
    return {"removed": rule}


@command("retrain", brief=lambda result: result["runs"])
def retrain() -> dict[str, Any]:
    """Retrain if a rule is due, and otherwise do nothing. For cron or CI."""
    return run_job("retrain")
