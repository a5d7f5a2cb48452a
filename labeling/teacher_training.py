"""Training a DAN teacher, from scratch or from another."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import torch

from labeling.networks.dan import Dan
from labeling.networks.dan_loss import Conventions, DanLoss
from labeling.networks.resnet import start_from_imagenet
from labeling.scenes import Scene
from labeling.teacher import TRUNKS, Teacher
from labeling.teacher_batches import GTX, TeacherBatches
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import bounding_box, box_size, fit_similarity, present
from landmarks.schemes import IBUG
from landmarks.shape_model import ShapeModel
from training.faces import Faces
from training.gtx.views import Source
from training.gtx.weights import face_weights
from training.metrics import known_mean, normalising_distance
from training.networks.fitting import Run, Schedule, fit_network
from training.progress import Progress, part, silent
from training.threads import in_threads

_CHUNK = 32  # faces read at once for a look
_MOST_VALIDATION_FACES = 1000
_LEAN_FACES = (300, 1000)  # fewer cannot tell a lean from noise, and more tell nothing new
_NEVER_HIDDEN_WEIGHT = 0.2  # a dataset that hides no point has guessed some, so its "in sight" counts less


@dataclass(frozen=True)
class TeacherSettings:
    trunk: str = "light"
    steps: int = 7500
    batch: int = 32
    rate: float = 1.2e-3
    imagenet: bool = True
    seed: int = 0
    start_share: float = 0  # of the starting teacher's weights, mixed into the result
    unusual: float = GTX.unusual  # the share of the views that go through an unusual camera

    def __post_init__(self) -> None:
        if self.trunk not in TRUNKS:
            raise CuratorError(f"unknown trunk '{self.trunk}'; choose from {', '.join(TRUNKS)}")
        if self.steps < 1 or self.batch < 2 or not self.rate > 0:
            raise CuratorError("a teacher needs at least 1 step, a batch of at least 2, and a rate above 0")


@dataclass(frozen=True)
class TeacherData:
    faces: Faces
    validation: Faces
    # (N, 68) False where a face's own scheme lacks the point, so that its absence says nothing of whether it is hidden.
    in_scheme: Array | bool = True
    scenes: Sequence[Scene] = ()


def cut_sources(faces: Faces, face_size: float, progress: Progress) -> list[Source]:
    """Each face's grey crop, with its box at most about `face_size` pixels across."""
    sources = []
    for source in in_threads(lambda index: Source.cut(faces, index, face_size), range(len(faces))):
        sources.append(source)
        progress(len(sources) / len(faces), "Reading faces")
    return sources


def reference_dataset(faces: Faces) -> int:
    """Whose way of labelling the teacher takes on: the dataset with the largest share of people's whole labels."""
    sizes = np.bincount(faces.datasets)
    by_people = np.bincount(faces.datasets, ~faces.by_teacher)
    whole = np.bincount(faces.datasets, ~faces.by_teacher & present(faces.points).all(1))
    return int(np.lexsort((by_people, whole / np.maximum(sizes, 1)))[-1])


def sight_weights(faces: Faces, in_scheme: Array | bool) -> Array:
    """(N, 68): how far each point's presence or absence says whether it is in sight."""
    known = np.broadcast_to(in_scheme, faces.points.shape[:2])
    hides = np.bincount(faces.datasets, (known & ~present(faces.points)).any(1)) > 0
    return np.asarray(known * np.where(hides[faces.datasets], 1, _NEVER_HIDDEN_WEIGHT)[:, None])


def _found(teacher: Teacher, faces: Faces, progress: Progress = silent) -> Array:
    """The teacher's (N, 68, 2) points."""
    found = []
    for start in range(0, len(faces), _CHUNK):
        progress(start / len(faces), "Filling in the points that the labels lack")
        images = [faces.image(index) for index in range(start, min(start + _CHUNK, len(faces)))]
        found += teacher.predict_ibug(images, faces.boxes[start : start + _CHUNK], best=False)
    return np.array(found)


def _filled(faces: Faces, start: Teacher | None, progress: Progress) -> Faces:
    """With every point. Those that no label has, as with WFLW's or AFLW's alone, only a teacher can supply."""
    unknown = ~present(faces.points).any(0)
    if not unknown.any():
        return faces.completed()
    if not start:
        raise CuratorError(
            f"no training face has {unknown.sum()} of the 68 points, so a new network cannot learn them; start from a "
            "teacher, or make a teacher of the labels' own scheme"
        )
    pairs = zip(faces.points, _found(start, faces, progress), strict=True)
    return replace(faces, points=np.array([start.shapes.complete(points, guess) for points, guess in pairs]))


def _lean(teacher: Teacher, faces: Faces) -> Array:
    """How these faces' labels sit beside the network's points, on the mean shape."""
    fewest, most = _LEAN_FACES
    if len(faces) < fewest:
        return teacher.lean
    faces = faces.take(np.arange(0, len(faces), 1 + len(faces) // most))
    found = _found(replace(teacher, lean=np.zeros_like(teacher.lean)), faces)
    gaps = (faces.points - found) @ fit_similarity(found, teacher.shapes.mean)[..., :2].swapaxes(1, 2)
    gaps[:, ~present(gaps).any(0)] = 0  # points that this dataset never has
    return np.asarray(np.nanmedian(gaps, 0))


def _validation_errors(teacher: Teacher, faces: Faces) -> dict[str, float]:
    """The NME of one look: in % of the face's size, and of the inter-pupil distance on the faces that have one."""
    if not len(faces):
        return {}
    teacher.refresh()
    cuts = [teacher.cut(faces.image(index), teacher.frame_of_box(box)) for index, box in enumerate(faces.boxes)]
    misses = 100 * known_mean(np.linalg.norm(teacher.look(cuts, exact=True).points - faces.points, axis=-1))
    errors = {
        "validation_error": known_mean(misses / normalising_distance(faces.points, faces.boxes, IBUG)),
        "validation_error_by_size": known_mean(misses / np.maximum(box_size(bounding_box(faces.points)), 1)),
    }
    return {name: float(error) for name, error in errors.items() if np.isfinite(error)}


def _untrained(faces: Faces, settings: TeacherSettings) -> Teacher:
    shapes = ShapeModel.fit(faces.points)
    network = Dan(TRUNKS[settings.trunk], torch.tensor(shapes.mean))
    if settings.imagenet:
        start_from_imagenet(network)
    return Teacher(network, settings.trunk, shapes)


def train_teacher(
    data: TeacherData,
    settings: TeacherSettings,
    start: Teacher | None = None,
    run: Run | None = None,
    progress: Progress = silent,
) -> Teacher:
    """A teacher with its start's calibration, or with none. `start` is changed in place."""
    if not len(data.faces) or not (start or len(data.validation)):
        raise CuratorError("a teacher needs labelled training faces, and a new one also labelled validation faces")
    faces = _filled(data.faces, start, part(progress, 0, 0.01))
    reference = reference_dataset(data.faces)
    torch.manual_seed(settings.seed)
    teacher = start or _untrained(faces.take(faces.datasets == reference), settings)
    network = teacher.network
    batches = TeacherBatches(
        sources=cut_sources(faces, 1.2 * network.canvas_face, part(progress, 0.01, 0.02)),
        shares=face_weights(faces, GTX),
        placed=present(data.faces.points),
        sight_weights=sight_weights(data.faces, data.in_scheme),
        datasets=faces.datasets,
        scenes=data.scenes,
        size=settings.batch,
        canvas=network.canvas,
        face=network.canvas_face,
        gtx=replace(GTX, unusual=settings.unusual),
    )
    loss = DanLoss(network, Conventions(int(faces.datasets.max()) + 1, reference, settings.rate * settings.steps))
    sample = data.validation.take(np.random.default_rng(0).permutation(len(data.validation))[:_MOST_VALIDATION_FACES])
    schedule = Schedule(
        settings.steps, settings.rate, settings.seed, keep_statistics=bool(start), start_share=settings.start_share
    )
    curve = fit_network(
        loss, batches, lambda: _validation_errors(teacher, sample), schedule, run or Run(), part(progress, 0.02, 1)
    )
    teacher.refresh()
    teacher.lean = _lean(teacher, data.faces.take((faces.datasets == reference) & ~faces.by_teacher))
    offsets = 100 * loss.conventions()[::2].norm(dim=-1).mean(1)
    teacher.info = {"settings": asdict(settings), "curve": curve, "dataset_offsets": offsets.tolist()}
    return teacher
