"""What an exported landmark model needs beside it to be a whole pipeline."""

from pathlib import Path

from labeling import is_yunet
from labeling.detector import network_graph, whole_graph
from labeling.pipeline.detector_graph import detector_graph, plain_detector_graph
from training.export.onnx_student import write_files

_COPIED = ("face_landmarks.py", "face_landmarks.js", "index.html", "page.js", "page.css")


def add_pipeline(folder: Path, detector: Path) -> list[Path]:
    """The graphs of a detector's file, ours or YuNet's, and the code that runs the folder. Returns the files made."""
    if is_yunet(detector):
        files = {"detector.onnx": whole_graph(detector)}
        if (licence := detector.with_name("LICENSE")).is_file():
            files["detector_licence.txt"] = licence.read_bytes()
    else:
        network = network_graph(detector)
        files = {"detector.onnx": detector_graph(network), "detector_plain.onnx": plain_detector_graph(network)}
    files |= {name: Path(__file__).with_name(name).read_bytes() for name in _COPIED}
    return write_files(folder, files)
