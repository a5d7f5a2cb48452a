"""Commands that train and fine-tune students."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from curator_app.cli.common import Datasets, command, given, model_or_file, run_job, training, workspace
from curator_app.cli.options import Batch, Confidence, Name, Seed, Steps
from landmarks.errors import CuratorError

if TYPE_CHECKING:
    from curator_app.workflows.models.snapshots import SnapshotMembers, SnapshotPlan
    from curator_app.workflows.training.students import StudentResult

Scheme = Annotated[str | None, Option(help="The scheme to learn. The one that the workspace works in, if left out.")]
Points = Annotated[str | None, Option(help="A subset: parts, names and indices, such as 'eyes' or '30,48-54'.")]
UseGtx = Annotated[bool, Option(help="--no-gtx trains the paper's base model.")]
Without = Annotated[list[str] | None, Option(help="Leave out one part of GTX; repeat it for several.")]
TeacherShare = Annotated[float | None, Option(help="The largest share of samples from teacher-labelled faces.")]
Views = Annotated[int | None, Option(help="Augmented pictures.")]
Rate = Annotated[float | None, Option(help="The learning rate. A higher one forgets more of the start.")]


def _training_lines(result: "StudentResult") -> dict[str, Any]:
    from curator_app.cli.evaluating import score_lines, verdict_lines

    return {
        "result": result["summary"],
        "file": result["file"],
        "validation": score_lines(result["validation"]),
        f"against {result['against']}": verdict_lines(result["verdicts"]),
    }


def _train(start: str | None, **request: Any) -> Any:
    from curator_app.wording.training import with_summary
    from curator_app.workflows.training.students import StudentRequest

    return with_summary(run_job(StudentRequest(start=start and model_or_file(start), **request)))


def _cascade_command(method: str) -> None:
    def train(
        name: Name,
        start: Annotated[
            str | None, Option("--from", help=f"Fine-tune this {method.upper()} student, which keeps its trees.")
        ] = None,
        preset: Annotated[
            str, Option(help="fast, default, accurate, or a name from the paper such as LBF555.")
        ] = "default",
        datasets: Datasets = None,
        target: Annotated[
            str | None, Option(help="native (the usual), or dlib or opencv to run in that library.")
        ] = None,
        scheme: Scheme = None,
        points: Points = None,
        min_confidence: Confidence = None,
        gtx: UseGtx = True,
        without: Without = None,
        teacher_share: TeacherShare = None,
        stages: int | None = None,
        trees: Annotated[int | None, Option(help="Trees a stage.")] = None,
        trees_per_point: int | None = None,
        depth: Annotated[int | None, Option(help="Tests from a tree's root to a leaf.")] = None,
        features: Annotated[int | None, Option(help="Candidate tests at each node.")] = None,
        radii: Annotated[
            str | None, Option(help="In box sizes: the first and the last, or one a stage, as 0.25,0.05.")
        ] = None,
        weights: Annotated[str | None, Option(help="int8, int16 or float32.")] = None,
        views: Views = None,
        samples: Annotated[int | None, Option(help="Initial shapes, over all views.")] = None,
        starts: Annotated[int | None, Option(help="Initial shapes at prediction.")] = None,
        branches: Annotated[int | None, Option(help="The most pose branches, from 1 to 3.")] = None,
        rate: Rate = None,
        seed: Seed = 0,
    ) -> Any:
        try:
            reach = [float(radius) for radius in radii.split(",")] if radii else None
        except ValueError:
            raise CuratorError(f"--radii takes numbers with commas between them, not '{radii}'") from None
        changes = given(stages=stages, trees=trees, trees_per_point=trees_per_point, depth=depth, features=features)
        changes |= given(radii=reach, target=target, weights=weights, views=views, samples=samples, starts=starts)
        changes |= given(branches=branches, rate=rate, seed=seed)
        faces = given(datasets=datasets, scheme=scheme, points=points, min_confidence=min_confidence)
        augmenting = given(gtx=gtx, without=without, teacher_share=teacher_share)
        return _train(start, method=method, name=name, preset=preset, changes=changes, **faces, **augmenting)

    train.__doc__ = f"Train or fine-tune an {method.upper()} student, and compare it with the champion."
    command(method, training, brief=_training_lines)(train)


_cascade_command("ert")
_cascade_command("lbf")


@command("cnn", training, brief=_training_lines)
def train_cnn(
    name: Name,
    start: Annotated[
        str | None, Option("--from", help="The CNN student to fine-tune, of any scheme. student-cnn, if left out.")
    ] = None,
    preset: Annotated[str, Option(help="fast, default or accurate: how long it trains.")] = "default",
    datasets: Datasets = None,
    scheme: Scheme = None,
    points: Points = None,
    min_confidence: Confidence = None,
    gtx: UseGtx = True,
    without: Without = None,
    teacher_share: TeacherShare = None,
    from_scratch: Annotated[
        bool, Option("--from-scratch", help="Start from random weights, which needs tens of thousands of steps.")
    ] = False,
    steps: Steps = None,
    batch: Batch = None,
    views: Views = None,
    rate: Rate = None,
    seed: Seed = 0,
) -> Any:
    """Fine-tune a small convolutional student, and compare it with the champion."""
    from curator_app.workflows.training.students import FROM_SCRATCH

    if start and from_scratch:
        raise CuratorError("give --from or --from-scratch, not both")
    changes = given(steps=steps, batch=batch, views=views, rate=rate, seed=seed)
    faces = given(datasets=datasets, scheme=scheme, points=points, min_confidence=min_confidence)
    augmenting = given(gtx=gtx, without=without, teacher_share=teacher_share)
    start = FROM_SCRATCH if from_scratch else start
    return _train(start, method="cnn", name=name, preset=preset, changes=changes, **faces, **augmenting)


@command("snapshot")
def snapshot(
    datasets: Datasets = None,
    model: Annotated[str | None, Option(help="List the faces that this model was trained on instead.")] = None,
    min_confidence: Confidence = None,
    scheme: Scheme = None,
) -> "SnapshotMembers | SnapshotPlan":
    """Say which faces a training would take, which stay out, and why."""
    from curator_app.workflows.models.snapshots import describe_plan, trained_on

    if model:
        return trained_on(workspace(), model_or_file(model))
    return describe_plan(workspace(), datasets, min_confidence, scheme)
