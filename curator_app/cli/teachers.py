"""Commands that label with a teacher, and that train teachers, detectors and the 3D pose fitter."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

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
    run_job,
    training,
    workspace,
)
from curator_app.cli.options import Batch, ImageNet, Name, Seed, Steps

if TYPE_CHECKING:
    from curator_app.workflows.labels.labelling import ChosenTeacher, LabelResult
    from curator_app.workflows.labels.scheme_teachers import SchemeTeacherResult
    from curator_app.workflows.training.mean_face import MeanFaceResult
    from curator_app.workflows.training.networks import AddedTeacher, NetworkResult
    from curator_app.workflows.training.pose3d import Pose3dResult

Rate = Annotated[float | None, Option(help="The highest learning rate.")]
Scenes = Annotated[
    list[str] | None,
    Option(help="A dataset of whole photos with every face boxed, to learn what is no face; repeat it for several."),
]
Workers = Annotated[
    int | None, Option(min=0, help="Processes that prepare batches. With a GPU, one for each spare core, if left out.")
]

teachers = group("teacher", "Choose or add a teacher.")


@command("teacher", training)
def train_teacher(
    name: Name,
    start: Annotated[str | None, Option("--from", help="Fine-tune this teacher instead of starting afresh.")] = None,
    scheme: Annotated[str | None, Option(help="Fit a teacher of this scheme's points on top of the network.")] = None,
    datasets: Datasets = None,
    scenes: Scenes = None,
    trunk: Annotated[str | None, Option(help="light (the usual), or paper for DAN's own VGG trunk.")] = None,
    min_confidence: Annotated[
        float, Option(min=0, max=1, help="Below 1, also learn from unreviewed teacher labels above this.")
    ] = 1,
    steps: Steps = None,
    batch: Batch = None,
    rate: Rate = None,
    imagenet: ImageNet = True,
    seed: Seed = 0,
    workers: Workers = None,
) -> "NetworkResult | SchemeTeacherResult":
    """Train the teacher's network, or with --scheme a teacher of your own points. A stopped training resumes."""
    from curator_app.workflows.training.networks import NetworkChanges, TeacherRequest

    changes = cast(
        NetworkChanges, given(trunk=trunk, steps=steps, batch=batch, rate=rate, imagenet=imagenet, seed=seed)
    )
    start = start and model_or_file(start)
    request = TeacherRequest(name, start, datasets, min_confidence, changes, scenes, workers, scheme)
    result: NetworkResult | SchemeTeacherResult = run_job(request)
    return result


@command("detector", training)
def train_detector(
    name: Name,
    start: Annotated[str | None, Option("--from", help="Fine-tune this detector instead of starting afresh.")] = None,
    datasets: Datasets = None,
    scenes: Scenes = None,
    steps: Steps = None,
    batch: Batch = None,
    rate: Rate = None,
    imagenet: ImageNet = True,
    seed: Seed = 0,
    workers: Workers = None,
) -> "NetworkResult":
    """Train a face detector. The same command resumes a stopped training."""
    from curator_app.workflows.training.networks import DetectorRequest, NetworkChanges

    changes = cast(NetworkChanges, given(steps=steps, batch=batch, rate=rate, imagenet=imagenet, seed=seed))
    request = DetectorRequest(name, datasets, changes, start and model_or_file(start), scenes, workers)
    result: NetworkResult = run_job(request)
    return result


@command("pose3d", training)
def train_pose3d(
    name: Name,
    datasets: Datasets = None,
    views: Annotated[int | None, Option(min=10, help="Augmented pictures to learn from.")] = None,
    seed: Seed = 0,
) -> "Pose3dResult":
    """Train the seven local classifiers of the 3D pose fitter."""
    from curator_app.workflows.training.pose3d import Pose3dChanges, Pose3dRequest

    request = Pose3dRequest(name, datasets, cast(Pose3dChanges, given(views=views, seed=seed)))
    result: Pose3dResult = run_job(request)
    return result


@command("mean-face")
def mean_face(
    out: Annotated[Path, Option(help="The JSON file to write.")],
    datasets: Datasets = None,
    triangulate: Annotated[
        bool, Option("--triangulate", help="From Multi-PIE's views, not by structure from motion.")
    ] = False,
) -> "MeanFaceResult":
    """Recover a mean 3D face from the training labels."""
    from curator_app.workflows.training.mean_face import recover_mean_face

    return recover_mean_face(workspace(), out, datasets, triangulate)


@command("use", teachers)
def use_teacher(model: ModelName) -> "ChosenTeacher":
    """Choose the teacher that labels and ranks in this workspace, and so the scheme that it works in."""
    from curator_app.workflows.labels import labelling

    return labelling.use_teacher(workspace(), model_or_file(model))


@command("add", teachers)
def add_teacher(file: Annotated[Path, Argument(help="DAN.npz or DAN-Menpo.npz.")], name: Name) -> "AddedTeacher":
    """Add the DAN authors' weights as a teacher."""
    from curator_app.workflows.training.networks import AddTeacherRequest

    request = AddTeacherRequest(path=full(file), name=name)
    result: AddedTeacher = run_job(request)
    return result


@command("label")
def label(
    datasets: Datasets = None,
    teacher: Annotated[str | None, Option(help="The teacher to use. The workspace's choice, if left out.")] = None,
    detector: Detector = None,
    min_face: Annotated[float | None, Option(help="The smallest face to look for, in pixels; at least 12.")] = None,
    best: Annotated[bool, Option("--best", help="Seven looks at each face instead of three.")] = False,
    again: Annotated[
        bool, Option("--again", help="Also redo unreviewed teacher labels, and photos with no face.")
    ] = False,
    complete: Annotated[
        bool, Option("--complete", help="Also add the teacher's points to partial training labels.")
    ] = False,
    scheduler: Scheduler = None,
) -> "LabelResult":
    """Find the faces in unlabelled photos, and label them with the teacher."""
    from curator_app.workflows.labels.labelling import LabelRequest

    teacher = teacher and model_or_file(teacher)
    detector = detector and model_or_file(detector)
    request = LabelRequest(datasets, teacher, detector, min_face, best, again, complete, scheduler)
    result: LabelResult = run_job(request)
    return result
