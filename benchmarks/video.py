"""What chosen frames teach, what still footage gives, and what choosing costs.

python -m benchmarks.video [teaching] [still] [cost]
"""

import json
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import numpy as np
import psutil

from benchmarks.cameras import CAMERAS
from benchmarks.common import DATA, publish
from benchmarks.labelled_sets import ibug_training
from labeling import load_pipeline, load_teacher
from labeling.frames.choosing import FrameChooser, KeptFrame
from landmarks.arrays import Array
from landmarks.images import read_image
from landmarks.schemes import IBUG
from landmarks.video import open_video
from tests.pipeline import acting
from tests.video.footage import placed, with_moving_window, write_clip
from training import load_student
from training.faces import Faces
from training.metrics import Normaliser, face_errors

SEEDS = (0, 1)
LONGEST_HOLD = 1500  # frames
STILL_FACES = 5
HOUR = 90_000  # frames


def chosen(videos: Sequence[Path], budget: int, folder: Path) -> list[KeptFrame]:
    """What an import of these videos into a new dataset keeps."""
    chooser = FrameChooser(load_pipeline(smoothing=0), budget, folder)
    for path in videos:
        chooser.start_video()
        with open_video(path) as video:
            for frame in video:
                chooser.watch(path.name, frame)
    return list(chooser.choose())


def photographed(camera: str, paths: Sequence[Path]) -> Iterator[Array]:
    """The photos through a camera, which is placed by the shipped student's points. Those with no face are left out."""
    photograph = runpy.run_path(str(DATA.parent / "trial/cameras.py"))[camera]
    pipeline = load_pipeline(min_face=60)
    for number, path in enumerate(paths):
        image = read_image(path)
        for face in pipeline.detect(image)[:1]:
            bgr = np.ascontiguousarray(image[..., ::-1])
            seen = photograph(bgr, face.box, face.points.astype(float), np.random.default_rng(number))[0]
            yield np.ascontiguousarray(seen[..., ::-1])


def labelled(images: Sequence[Array]) -> Faces:
    """The best face of each picture, where the teacher finds one and trusts its label."""
    from labeling.detection import label_photos
    from labeling.detector import load_detector

    teacher, detector = load_teacher(), load_detector()
    labels = [label_photos([image], detector, teacher, min_face=60)[0] for image in images]
    found = [(image, own[0]) for image, own in zip(images, labels, strict=True) if own]
    found = [(image, label) for image, label in found if label.confidence >= teacher.calibration.threshold]
    points = np.array([label.visible_points for _, label in found])
    return Faces(lambda index: found[index][0], points, np.array([label.box for _, label in found]))


def distance(student, test: Faces) -> float:
    """From the teacher's points, in % of the face's size."""
    points = np.array([student.predict(test.image(index), box) for index, box in enumerate(test.boxes)])
    return float(np.nanmean(face_errors(points, test.points, test.boxes, IBUG, Normaliser.OUTLINE)))


def redundant_footage(camera: str, folder: Path) -> dict[Path, int]:
    """A video of each person, with its length. Each photo is held for a log-normal time."""
    rng = np.random.default_rng(0)
    lengths = {}
    for person in sorted((DATA / "pitch/pool").glob("person*")):
        photos = list(photographed(camera, sorted(person.glob("*.jpg"))))
        holds = np.ceil(rng.lognormal(0.5, 2, len(photos))).clip(max=LONGEST_HOLD).astype(int)
        frames = (photo for photo, hold in zip(photos, holds, strict=True) for _ in range(hold))
        lengths[write_clip(folder / f"{person.name}.mp4", frames)] = int(holds.sum())
    return lengths


def evenly_spaced(lengths: dict[Path, int], count: int) -> list[Array]:
    wanted = set(np.linspace(0, sum(lengths.values()) - 1, count).round().astype(int).tolist())
    images, start = [], 0
    for path, length in lengths.items():
        with open_video(path) as video:
            images += [frame.pixels for frame in video if start + frame.number in wanted]
        start += length
    return images


def teaching(folder: Path) -> None:
    from training.cascade.settings import TuningSettings
    from training.cascade.tuning import fine_tune

    start, rows = load_student(), []
    for camera in CAMERAS:
        lengths = redundant_footage(camera, folder)
        test = labelled(list(photographed(camera, sorted((DATA / "pitch/test").glob("*/*.jpg"))[::2])))
        choices = {
            "100 evenly spaced": evenly_spaced(lengths, 100),
            "300 evenly spaced": evenly_spaced(lengths, 300),
            "100 chosen": [read_image(frame.path) for frame in chosen(list(lengths), 100, folder)],
        }
        row = [camera, f"{sum(lengths.values()):,}", len(test), distance(start, test)]
        for images in choices.values():
            faces = labelled(images)
            scores = [distance(fine_tune(start, faces, TuningSettings(seed=seed)), test) for seed in SEEDS]
            row.append(f"{np.mean(scores):.2f} ± {np.std(scores, ddof=1):.2f}")
        rows.append(row)
    publish("frames-teaching", ["camera", "frames", "test faces", "not adapted", *choices], rows)


def still(folder: Path) -> None:
    """A minute each of a still face that blinks 20 times, and of a frozen one beside a moving window."""
    faces = ibug_training()[1]
    shares = np.tile([0] * 71 + acting.QUICK, 20)
    small = [index for index in range(len(faces)) if max(faces.image(index).shape[:2]) <= 360]
    counts, with_shut_eyes, beside_window = [], 0, []
    for index in small[:STILL_FACES]:
        image, size, corner = faces.image(index), (640, 360), (0, 0)
        blinking = (placed(frame, size, corner) for frame, _ in acting.acted(image, faces.points[index], shares))
        kept = chosen([write_clip(folder / "blinks.mp4", blinking)], 300, folder)
        counts.append(len(kept))
        with_shut_eyes += any(shares[frame.number] == 1 for frame in kept)
        window = with_moving_window(placed(image, size, corner), len(shares))
        beside_window.append(len(chosen([write_clip(folder / "window.mp4", window)], 300, folder)))
    rows = [
        ["a still face that blinks 20 times", f"{min(counts)} to {max(counts)}", f"{with_shut_eyes} of {len(counts)}"],
        ["a frozen face beside a moving window", f"{min(beside_window)} to {max(beside_window)}", ""],
    ]
    publish("frames-still", ["a minute of", "frames kept", "faces with a frame of shut eyes"], rows)


def repeated(stretch: Path, path: Path, frames: int) -> Path:
    """A long video made of a short one's packets."""
    with av.open(str(path), "w") as out:
        stream, written = None, 0
        while written < frames:
            with av.open(str(stretch)) as source:
                stream = stream or out.add_stream_from_template(source.streams.video[0])
                shift = round(written / 25 / float(source.streams.video[0].time_base))
                for packet in (packet for packet in source.demux() if packet.size):
                    packet.pts += shift
                    packet.dts += shift
                    packet.stream = stream
                    out.mux(packet)
                    written += 1
    return path


def measure(task: str, path: str) -> None:
    """In a process of its own: print the CPU seconds of decoding or choosing, and the MB in use every ten minutes."""
    began, memory = time.process_time(), []
    with tempfile.TemporaryDirectory() as scratch, open_video(Path(path)) as video:
        chooser = FrameChooser(load_pipeline(smoothing=0), 300, Path(scratch)) if task == "choose" else None
        for frame in video:
            if chooser:
                chooser.watch(path, frame)
            if (frame.number + 1) % (HOUR // 6) == 0:
                memory.append(psutil.Process().memory_info().rss // 2**20)
        if chooser:
            chooser.choose()
    print(json.dumps([time.process_time() - began, memory]))


def cost(folder: Path) -> None:
    """A talking head that never rests, and then a scene with no face: no frame can be passed over as unchanged."""
    with open_video(DATA / "video/obama.mp4") as video:
        talking = [frame.pixels for frame in video]
    frames = [*(talking + talking[::-1]) * 4, *with_moving_window(np.full_like(talking[0], 90), 60)]
    stretch = write_clip(folder / "stretch.mp4", frames, preset="veryfast", crf="23")
    path = repeated(stretch, folder / "hour.mp4", HOUR)
    runs = [[sys.executable, "-m", __spec__.name, "measure", task, str(path)] for task in ("decode", "choose")]
    (decoding, _), (choosing, memory) = (json.loads(subprocess.check_output(run)) for run in runs)
    header = ["decoding, CPU s", "decoding and choosing", "ratio", "MB after 10 minutes", "after 60"]
    publish("frames-cost", header, [[round(decoding), round(choosing), choosing / decoding, memory[0], memory[-1]]])


if __name__ == "__main__":
    if sys.argv[1:2] == ["measure"]:
        measure(*sys.argv[2:])
    else:
        for benchmark in (teaching, still, cost):
            if benchmark.__name__ in (sys.argv[1:] or [benchmark.__name__]):
                with tempfile.TemporaryDirectory() as scratch:
                    benchmark(Path(scratch))
