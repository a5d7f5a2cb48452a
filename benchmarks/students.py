"""Our students beside dlib and OpenCV: error, prediction time, training time and size, in one run."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import cv2
import dlib
import numpy as np
from matplotlib.figure import Figure

from benchmarks import dlib_peer
from benchmarks.common import (
    FIGURES,
    STOCK_DLIB,
    copy_of_base,
    faces_of,
    for_dlib,
    images_of,
    milliseconds,
    publish,
    timed,
)
from landmarks.images import to_grey
from tests.helpers import TINY_OPTIONS, curator, error_of
from training import load_student
from training.export import export_student
from training.library_models import DlibModel, OpenCvModel
from training.predictor import Predictor

FIRST_CALL = (
    "import sys, numpy, training; training.load_student(sys.argv[1]).predict(numpy.zeros((99, 99), 'uint8'), (9, "
    "9, 90, 90))"
)


@dataclass
class Result:
    name: str
    errors: list[float]  # common, challenging, full, low light
    predict_ms: float
    stock_ms: float  # dlib's stock model, timed just before
    train_seconds: float
    megabytes: float


class Bench:
    def __init__(self) -> None:
        self.sets = [
            faces_of("300w", "test", "common"),
            faces_of("300w", "test", "challenging"),
            faces_of("dark", "test"),
        ]
        self.faces = [pair for faces in self.sets[:2] for pair in zip(images_of(faces), faces.boxes, strict=True)]
        self.rectangles = [pair for faces in self.sets[:2] for pair in for_dlib(faces)]
        self.stock = dlib.shape_predictor(str(STOCK_DLIB))

    def library_ms(self, path: Path) -> float:
        """The library's own call, without our wrapper's conversions."""
        if path.suffix == ".dat":
            return milliseconds(dlib.shape_predictor(str(path)), self.rectangles, 3)
        model = cv2.face.createFacemarkLBF()
        model.loadModel(str(path))
        return milliseconds(
            model.fit,
            [
                (to_grey(image), np.array([[*box[:2], *(box[2:] - box[:2])]], np.int32))
                for image, box in self.faces[:100]
            ],
            1,
        )

    def measure(self, name: str, model: Predictor, path: Path, seconds: float) -> Result:
        common, challenging, dark = (float(error_of(model, faces)) for faces in self.sets)
        full = float(np.average([common, challenging], weights=[len(faces) for faces in self.sets[:2]]))
        stock = milliseconds(self.stock, self.rectangles, 3)
        own = milliseconds(model.predict, self.faces) if path.suffix == ".lcm" else self.library_ms(path)
        result = Result(name, [common, challenging, full, dark], own, stock, seconds, path.stat().st_size / 1e6)
        print(result, file=sys.stderr)
        return result


def plot(results: list[Result]) -> None:
    figure = Figure((7, 4), layout="tight")
    axes = figure.subplots()
    for prefix, colour in (("ERT", "#0072b2"), ("LBF", "#009e73"), ("dlib", "#d55e00")):
        own = [result for result in results if result.name.startswith(prefix)]
        axes.plot([r.predict_ms for r in own], [r.errors[2] for r in own], "o-", color=colour)
        for result in own:
            offset = (6, -12) if prefix == "LBF" else (6, 6)
            axes.annotate(
                result.name,
                (result.predict_ms, result.errors[2]),
                offset,
                textcoords="offset points",
                color=colour,
                size=9,
            )
    axes.axvline(
        np.median([result.stock_ms for result in results]),
        color="#d55e00",
        linestyle=":",
        label="the time of dlib's stock model",
    )
    axes.set(xscale="log", xlabel="milliseconds a face, one thread", ylabel="error on 300-W's test faces, %")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.15)
    axes.grid(alpha=0.25, which="both")
    axes.legend(loc="upper left")
    figure.savefig(FIGURES.with_name("speed-and-error.svg"), metadata={"Date": None, "Creator": None})


def main() -> None:
    if not dlib_peer.RECORD.exists():
        subprocess.run([sys.executable, "-m", dlib_peer.__name__], check=True, stderr=subprocess.DEVNULL)
    bench, peer_seconds = Bench(), json.loads(dlib_peer.RECORD.read_text())["seconds"]
    results = [bench.measure("dlib's trainer", DlibModel(dlib_peer.MODEL), dlib_peer.MODEL, peer_seconds)]
    with tempfile.TemporaryDirectory() as scratch:
        root = copy_of_base(scratch)
        for target in ("native", "dlib"):  # so that no timing includes compiling the kernels
            curator(root, "train", "ert", "--name", f"warm-up {target}", "--target", target, *TINY_OPTIONS)

        def trained(name: str, method: str, *options: str) -> tuple[Path, float]:
            seconds, _, result = timed(root, "train", method, "--name", name, "--dataset", "300w", *options)
            return Path(result["file"]), seconds

        def native(name: str, method: str, *options: str) -> Result:
            path, seconds = trained(name, method, *options)
            return bench.measure(name, load_student(path), path, seconds)

        results += [
            native(f"{method.upper()} {preset}", method, "--preset", preset)
            for method in ("ert", "lbf")
            for preset in ("fast", "default", "accurate")
        ]
        plot(results)
        results += [
            native(f"ERT fast, {weights}", "ert", "--preset", "fast", "--weights", weights)
            for weights in ("int16", "float32")
        ]
        for method, target, file, stock in (
            ("ert", "dlib", "model.dat", DlibModel),
            ("lbf", "opencv", "model.yaml.gz", OpenCvModel),
        ):
            path, seconds = trained(target, method, "--target", target)
            (exported,) = export_student(load_student(path), target, Path(scratch) / file)
            results.append(
                bench.measure(f"{method.upper()} default, in stock {target}", stock(exported), exported, seconds)
            )
    header = [
        "model",
        "common",
        "challenging",
        "full",
        "low light",
        "ms a face",
        "times dlib's speed",
        "training, s",
        "times dlib's speed",
        "MB",
    ]
    rows = [
        [
            r.name,
            *r.errors,
            f"{r.predict_ms:.3f}",
            f"{r.stock_ms / r.predict_ms:.1f}",
            f"{r.train_seconds:.0f}",
            f"{peer_seconds / r.train_seconds:.1f}",
            f"{r.megabytes:.1f}",
        ]
        for r in results
    ]
    publish("students", header, rows)

    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", FIRST_CALL, "student"], check=True)
    first, student = time.perf_counter() - began, load_student()
    batch = milliseconds(student.predict_batch, [tuple(zip(*bench.faces, strict=True))]) / len(bench.faces)
    others = [
        ["dlib's stock model, ms a face", f"{np.median([result.stock_ms for result in results]):.3f}"],
        ["the shipped student through `predict_batch`, ms a face", f"{batch:.3f}"],
        ["a new process that imports, loads it and predicts, s", first],
    ]
    publish("student calls", ["what", "time"], others)


if __name__ == "__main__":
    main()
