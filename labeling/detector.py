"""Face detectors from their files: ours, or YuNet's. Either runs as an ONNX graph, with no torch."""

from functools import lru_cache
from pathlib import Path

from google.protobuf.message import DecodeError
from onnx.version_converter import ConvertError
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidGraph

from labeling import WEIGHTS, is_yunet
from labeling.pipeline.detector_graph import detector_graph, yunet_graph
from labeling.pipeline.face_landmarks import OnnxDetector, open_graph
from landmarks.errors import CuratorError
from training.model_file import read_model

GRAPH = "graph"  # the array of a detector's file that holds its network's ONNX graph


def detector_file(path: Path | None) -> Path:
    """The shipped detector's by default. A folder stands for the `.onnx` file in it."""
    path = path or WEIGHTS / "detector.lcm"
    if path.is_dir():
        path = next(path.glob("*.onnx"), path)
    if not path.is_file():
        raise CuratorError(f"there is no detector file at {path}")
    return path


def network_graph(file: Path) -> bytes:
    """The network in one of our detector files. Formats 1 and 2 hold only its weights, which torch converts."""
    arrays = read_model(file, "detector").arrays
    if GRAPH in arrays:
        return arrays[GRAPH].tobytes()
    from labeling.networks.finder import graph_of

    return graph_of(arrays)


def whole_graph(file: Path) -> bytes:
    """`detector.onnx`, from our file or YuNet's."""
    if not is_yunet(file):
        return detector_graph(network_graph(file))
    try:
        graph = yunet_graph(file.read_bytes())
        open_graph(graph)
    except (
        DecodeError,
        LookupError,
        ValueError,
        RuntimeError,
        ConvertError,
        Fail,
        InvalidArgument,
        InvalidGraph,
    ) as error:
        raise CuratorError(f"{file} is not a YuNet model") from error
    return graph


@lru_cache(2)
def _loaded(file: Path, modified: int) -> OnnxDetector:
    return OnnxDetector(whole_graph(file))


def load_detector(path: Path | None = None) -> OnnxDetector:
    """The shipped one by default. An `.onnx` file, or a folder with one, is YuNet. Any threads may share it."""
    file = detector_file(path)
    return _loaded(file, file.stat().st_mtime_ns)
