"""The pipeline beside MediaPipe and dlib: its speed, its steadiness and its blinks.

`python -m benchmarks.tracking [speed] [steadiness] [blinks]`; all, if none is named.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import CACHE, DATA, STOCK_DLIB, publish
from curator_app.workflows.evaluation.predicting import open_pipeline
from curator_app.workflows.models.registry import SHIPPED
from curator_app.workflows.models.resolved import ResolvedModel
from labeling import load_pipeline
from labeling.pipeline.face_landmarks import FaceLandmarks, OnnxStudent
from labeling.pipeline.plugging import pipeline_of
from landmarks.arrays import Array
from landmarks.geometry import box_iou
from landmarks.images import read_image
from landmarks.schemes import IBUG
from landmarks.video import open_video
from tests.pipeline import acting
from training import load_student
from training.export import export_student
from training.library_models import DlibModel
from training.stability import jitter, still_video

ROUNDS = 5
STUDENTS = ("student", "student-cnn")
REAL_BLINK = slice(38, 41)  # the eyes are shut at frame 39 of obama.mp4
SEEN_DEPTH = 0.07  # a closure that a model sees as shallower than this is lost in its noise


@cache
def _mediapipe_python() -> str:
    """MEDIAPIPE_PYTHON, or else an environment that is made for it once."""
    python = Path(os.environ.get("MEDIAPIPE_PYTHON", CACHE / "mediapipe/bin/python"))
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", CACHE / "mediapipe"], check=True)
        subprocess.run([python, "-m", "pip", "install", "mediapipe==0.10.14"], check=True)
    return str(python)


def mediapipe(task: str, argument: object) -> Any:
    script = Path(__file__).with_name("mediapipe_peer.py")
    asked = json.dumps([task, argument])
    done = subprocess.run([_mediapipe_python(), "-I", script], input=asked, capture_output=True, text=True, check=True)
    return json.loads(done.stdout)


def exported(student: str) -> FaceLandmarks:
    """On the graphs that `export-model` writes."""
    with tempfile.TemporaryDirectory() as folder:
        export_student(load_student(student), "onnx", Path(folder))
        return pipeline_of(OnnxStudent(Path(folder)))


def decoded(name: str) -> Array:
    with open_video(DATA / "video" / name) as video:
        return np.array([frame.pixels for frame in video])


def labelled(folder: str, *subsets: str) -> list[tuple[Path, Array, Array]]:
    """Each face's photo, points (NaN if out of sight) and box."""
    faces = []
    for row in csv.DictReader((DATA / folder / "boxes.csv").read_text().splitlines()):
        if not subsets or row["subset"] in subsets:
            path = DATA / folder / row["file"]
            points = np.loadtxt(path.with_suffix(".pts"), skiprows=3, max_rows=len(IBUG))
            faces.append((path, np.where(points == -1, np.nan, np.abs(points) - 1), _box(row)))
    return faces


def _box(row: dict[str, str]) -> Array:
    return np.array([float(row[corner]) for corner in ("x0", "y0", "x1", "y1")])


def _milliseconds_a_frame(pipeline: FaceLandmarks, frames: Array) -> float:
    pipeline.reset()
    began = time.process_time()
    held = sum(bool(pipeline.track(frame)) for frame in frames)
    assert held == len(frames)
    return 1000 * (time.process_time() - began) / len(frames)


def speed() -> None:
    rows = []
    pipelines = [opened(student) for student in STUDENTS for opened in (load_pipeline, exported)]
    for name in ("demo-sbr.mp4", "obama.mp4"):
        frames = decoded(name)
        with tempfile.TemporaryDirectory() as scratch:
            np.save(path := f"{scratch}/frames.npy", frames)
            rounds = [
                [mediapipe("time", path), *(_milliseconds_a_frame(pipeline, frames) for pipeline in pipelines)]
                for _ in range(ROUNDS)
            ]
        peer, *ours = np.min(rounds, 0)
        rows.append([f"{len(frames)} frames of {frames.shape[2]}×{frames.shape[1]}", *(own / peer for own in ours)])
    publish(
        "pipeline speed",
        ["clip", "LBF, `load_pipeline`", "LBF, exported Python", "CNN, `load_pipeline`", "CNN, exported Python"],
        rows,
    )


def tracked(pipeline: FaceLandmarks, frames: Iterable[Array], box: Array) -> Array:
    """(F, L, 2): in each frame, the face that is nearest to a box."""
    pipeline.reset()
    return np.array([max(pipeline.track(frame), key=lambda face: box_iou(face.box, box)).points for frame in frames])


def steadiness() -> None:
    stock, smoothed, raw = DlibModel(STOCK_DLIB), load_pipeline(), load_pipeline(smoothing=0)
    jitters = []
    for path, _, box in labelled("300w", "common")[::56]:
        shaken = list(still_video(read_image(path), box, 120))
        runs = [np.array([stock.predict(*frame) for frame in shaken])]
        runs += [tracked(pipeline, (frame for frame, _ in shaken), box) for pipeline in (raw, smoothed)]
        jitters.append([jitter(run) for run in runs])
    peer, *ours = np.mean(jitters, 0)
    publish(
        "jitter", ["smoothing", "jitter, as a share of dlib's"], [["off", ours[0] / peer], ["normal", ours[1] / peer]]
    )


def _acted_depths(lips: bool) -> Array:
    """The share of each closure's depth that smoothing keeps, on ten test faces that are still, and that sway."""
    opening = acting.lip_opening if lips else acting.eye_opening
    faces = [face for face in labelled("300w", "common") if opening(face[1]) > (0.15 if lips else 0.27)]
    shares, spans = acting.script([acting.QUICK, acting.ONE_FRAME, acting.SLOW])
    pipelines = load_pipeline(smoothing=0), load_pipeline()
    kept = []
    for path, points, box in faces[:: len(faces) // 10][:10]:
        for sway in (0, 8):
            frames = [frame for frame, _ in acting.acted(read_image(path), points, shares, lips, sway)]
            seen, smoothed = (opening(tracked(pipeline, frames, box)) for pipeline in pipelines)
            kept += [ours / depth for depth, ours in acting.depths(seen, smoothed, spans) if depth > SEEN_DEPTH]
    return np.array(kept)


def blinks() -> None:
    rows = []
    for name, lips in (("blinks", False), ("lip closures", True)):
        kept = _acted_depths(lips)
        rows.append([name, len(kept), f"{kept.min():.0%}", f"{np.median(kept):.0%}"])
    publish("closures", ["acted", "count", "least depth kept", "median"], rows)
    frames = decoded("obama.mp4")
    rows = []
    for name in (*STUDENTS, "teacher"):
        pipeline = open_pipeline(ResolvedModel.of_file(SHIPPED[name]))
        openings = acting.eye_opening(np.array([pipeline.track(frame)[0].points for frame in frames]))
        rows.append([name, openings[REAL_BLINK].min() / np.median(openings)])
    publish("real blink", ["tracked by", "least opening, as a share of the usual"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, steadiness, blinks)}
    for name in sys.argv[1:] or parts:
        parts[name]()
