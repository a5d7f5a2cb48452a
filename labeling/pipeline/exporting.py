"""What an exported student needs beside it to be a whole pipeline."""

import shutil
from pathlib import Path

from labeling.detector import whole_graph

_COPIED = ("face_landmarks.py", "face_landmarks.js", "index.html", "page.js", "page.css")


def add_pipeline(folder: Path, detector: Path) -> list[Path]:
    (graph := folder / "detector.onnx").write_bytes(whole_graph(detector))
    return [graph, *(shutil.copyfile(Path(__file__).with_name(name), folder / name) for name in _COPIED)]
