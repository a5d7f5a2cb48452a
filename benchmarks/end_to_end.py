"""The shipped students' pipelines beside MediaPipe, on bare photos: faces found, error, eyes and pose.

`python -m benchmarks.end_to_end [photos] [eyes] [pose] [crowds]`; all, if none is named. MediaPipe's faces and our
detector's boxes are kept between runs.
"""

import csv
import hashlib
import json
import sys
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.cameras import CAMERAS, through
from benchmarks.common import CACHE, DATA, images_of, publish
from benchmarks.eyes import EYE_FOLDERS, aspect_ratios, eye_rates, labelled_eyes
from benchmarks.labelled_sets import boxed, scenes
from benchmarks.tracking import STUDENTS, mediapipe
from labeling import load_pipeline
from labeling.detector import detector_file, load_detector, whole_graph
from labeling.pipeline.face_landmarks import Detection, FaceLandmarks
from landmarks.arrays import Array
from landmarks.geometry import bounding_box, box_iou, box_size
from landmarks.images import encode_image, read_image
from landmarks.schemes import IBUG, Schemes
from training.faces import Faces
from training.pose3d.model import SEVEN

FOUND_WITHIN = 25  # % of the face's size: points that are further off than this are on something else
FALSE_UNDER_IOU = 0.2  # low, because WIDER's boxes take in the forehead
MODELS = (*(f"`{name}`" for name in STUDENTS), "MediaPipe")
MESH = Schemes()["mediapipe468"]


def _kept(*key: bytes) -> Path:
    (folder := CACHE / "end-to-end").mkdir(parents=True, exist_ok=True)
    return folder / f"{hashlib.sha256(b''.join(key)).hexdigest()}.json"


@cache
def _detector_digest() -> bytes:
    return hashlib.sha256(whole_graph(detector_file(None))).digest()


def _detections(image: Array, min_face: float) -> list[Detection]:
    path = _kept(_detector_digest(), image.tobytes(), repr((image.shape, min_face)).encode())
    if not path.exists():
        path.write_text(json.dumps(load_detector()(image, min_face), default=np.ndarray.tolist))
    return [Detection(np.array(box), roll, score) for box, roll, score in json.loads(path.read_text())]


@cache
def _pipeline(student: str) -> FaceLandmarks:
    pipeline = load_pipeline(student)
    pipeline.detector = _detections
    return pipeline


def _meshes(images: Sequence[Array]) -> list[Array]:
    """MediaPipe's (N, 468, 3) faces in each photo."""
    paths = [_kept(b"refined mesh", image.tobytes()) for image in images]
    with tempfile.TemporaryDirectory() as folder:
        new = {path: Path(folder) / f"{path.stem}.png" for path in paths if not path.exists()}
        for path, image in zip(paths, images, strict=True):
            if path in new:
                new[path].write_bytes(encode_image(image, ".png"))
        for path, faces in zip(new, mediapipe("find", list(map(str, new.values()))) if new else [], strict=True):
            path.write_text(json.dumps(faces))
    return [np.reshape(json.loads(path.read_text()), (-1, len(MESH), 3)) for path in paths]


def _errors(shapes: Array, truth: Array) -> Array:
    """Over the seven points of (..., 68, 2) shapes, in % of the labelled face's size."""
    distances = np.linalg.norm(IBUG.convert(shapes, SEVEN) - IBUG.convert(truth, SEVEN), axis=-1)
    return np.asarray(100 * np.nanmean(distances, -1) / box_size(bounding_box(truth)))


def _matches(faces: Faces) -> tuple[Array, Array]:
    """For each of `MODELS` and each labelled face: the nearest (68, 2) shape found, and its error. NaN for a miss."""
    images = images_of(faces)
    answers = [[[face.points for face in _pipeline(name).detect(image)] for image in images] for name in STUDENTS]
    answers.append([list(MESH.convert(meshes[..., :2], IBUG)) for meshes in _meshes(images)])
    shapes = np.full((len(MODELS), *faces.points.shape), np.nan)
    errors = np.full(shapes.shape[:2], np.nan)
    for model, index in np.ndindex(errors.shape):
        for shape in answers[model][index]:
            error = float(_errors(shape, faces.points[index]))
            if error < np.fmin(errors[model, index], FOUND_WITHIN):
                shapes[model, index], errors[model, index] = shape, error
    return shapes, errors


def photos() -> None:
    sets = {f"`{folder}`": boxed(folder)[0] for folder in ("lowlight/test", "aflw/test")}
    sets |= {f"300-W through `{camera}`": through(camera, boxed("300w")[0]) for camera in CAMERAS}
    rows = []
    for title, faces in sets.items():
        errors = _matches(faces)[1]
        found = np.isfinite(errors)
        means = errors[:, found.all(0)].mean(1)
        rows.append(
            [title, len(faces), *(f"{share:.1%}, {mean:.2f}" for share, mean in zip(found.mean(1), means, strict=True))]
        )
    publish("pipeline photos", ["photos", "faces", *MODELS], rows)


def eyes() -> None:
    folders = [labelled_eyes(folder) for folder in EYE_FOLDERS]
    shapes = np.concatenate([_matches(faces)[0] for faces, _ in folders], 1)
    ratios = np.array([aspect_ratios(own) for own in shapes])
    shared = np.isfinite(ratios).all((0, 2))
    labelled = np.concatenate([ratios for _, ratios in folders])[shared]
    rates = np.array([eye_rates(own[shared], labelled) for own in ratios]).T
    titles = ("open eyes read as shut", "shut eyes caught")
    rows = [[title, *(f"{rate:.1%}" for rate in own)] for title, own in zip(titles, rates, strict=True)]
    publish("pipeline eyes", [f"of {shared.sum():,} faces", *MODELS], rows)


def _mesh_angles(mesh: Array) -> tuple[float, float]:
    """Yaw and pitch, from the axes of MediaPipe's own 3D points."""
    left, right, root, chin = MESH.locate(mesh, ["left_eye_outer", "right_eye_outer", "nose_root", "chin"])
    away = np.cross(right - left, chin - root)
    x, y, z = away / np.linalg.norm(away)
    return float(np.degrees(np.arcsin(x))), float(np.degrees(np.arctan2(y, z)))


def pose() -> None:
    table = list(csv.DictReader((DATA / "pitch/test/poses.csv").read_text().splitlines()))
    images = [read_image(DATA / "pitch/test" / row["file"]) for row in table]
    told = np.array([[float(row["pan"]), float(row["tilt"])] for row in table])
    angles = np.full((len(MODELS), len(table), 2), np.nan)
    for index, (image, meshes) in enumerate(zip(images, _meshes(images), strict=True)):
        for model, name in enumerate(STUDENTS):
            if (faces := _pipeline(name).detect(image)) and faces[0].pose:
                angles[model, index] = faces[0].pose[:2]
        if len(meshes):
            angles[-1, index] = _mesh_angles(meshes[0])
    found = np.isfinite(angles[..., 0])
    shared = found.all(0)
    rows = [["faces found", *(f"{share:.1%}" for share in found.mean(1))]]
    for axis, title in enumerate(("yaw", "pitch")):
        correlations = [np.corrcoef(own[shared, axis], told[shared, axis])[0, 1] for own in angles]
        rows.append([f"correlation of {title}", *(f"{value:.3f}" for value in correlations)])
    publish("pipeline pose", [f"of {len(table)} photos", *MODELS], rows)


def crowds() -> None:
    rows = []
    for name in STUDENTS:
        overlaps = [
            box_iou(boxes, face.box).max()
            for path, (boxes, _) in scenes("test").items()
            for face in _pipeline(name).detect(read_image(path))
        ]
        false = sum(overlap < FALSE_UNDER_IOU for overlap in overlaps)
        rows.append([f"`{name}`", len(overlaps) - false, false])
    publish("pipeline scenes", [f"in {len(scenes('test'))} photos", "true faces", "false faces"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (photos, eyes, pose, crowds)}
    for part in sys.argv[1:] or parts:
        parts[part]()
