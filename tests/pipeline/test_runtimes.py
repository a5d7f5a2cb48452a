"""The exported graphs in other runtimes, and in Python where our packages are not."""

import json
import logging
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.tools.mobile_helpers import usability_checker

from curator_app.workflows.shipping.shipping import ShipRequest, export_model
from labeling import load_pipeline, load_teacher
from labeling.pipeline import face_landmarks
from landmarks.geometry import box_iou
from tests import made_up
from tests.pipeline.conftest import STUDENTS, assert_agree, miss, moving_face, scene
from training import load_student


def test_the_folder_holds_standard_graphs_without_float64_our_very_file_and_both_models_terms(exported):
    for name in STUDENTS:
        for path in (exported / name).glob("*.onnx"):
            model = onnx.shape_inference.infer_shapes(onnx.load(path), strict_mode=True)
            onnx.checker.check_model(model)
            assert [opset.domain for opset in model.opset_import] == [""]
            assert onnx.TensorProto.DOUBLE not in {value.type.tensor_type.elem_type for value in model.graph.value_info}
    assert (exported / "student/face_landmarks.py").read_bytes() == Path(face_landmarks.__file__).read_bytes()
    student, detector = (exported / "student/card.md").read_text().split("### The detector (")
    assert "300-W" in student
    assert "WIDER" in detector


def test_the_javascript_has_the_pythons_constants(exported):
    python, script = (
        re.findall(r"^(?:const )?([A-Z_]+) = ([\d./ -]*\d)", path.read_text(), re.MULTILINE)
        for path in (exported / "student/face_landmarks.py", exported / "student/face_landmarks.js")
    )
    assert len(python) > 15
    assert script == python


def test_the_exported_python_agrees_with_only_numpy_and_onnxruntime(exported, tmp_path):
    """Python runs without its site-packages, on a folder that holds those two libraries alone."""
    (libraries := tmp_path / "libraries").mkdir()
    for module in (np, onnxruntime):
        for path in Path(module.__file__).parents[1].glob(f"{module.__name__}*"):
            (libraries / path.name).symlink_to(path)
    frames = moving_face()
    np.save(tmp_path / "frames.npy", frames)
    script = f"""
import importlib.util, json, sys
sys.path += [{str(libraries)!r}, {str(exported / "student")!r}]
sys.dont_write_bytecode = True
assert not any(map(importlib.util.find_spec, ["labeling", "landmarks", "cv2", "numba", "onnx"]))
import numpy
from face_landmarks import FaceLandmarks
frames = numpy.load("frames.npy")
for folder in sys.argv[1:]:
    landmarks = FaceLandmarks(folder)
    found = [*map(landmarks.detect, frames), *map(landmarks.track, frames)]
    print(json.dumps([vars(face) for face, in found], default=numpy.ndarray.tolist))
"""
    arguments = [sys.executable, "-I", "-S", "-c", script, *(exported / name for name in STUDENTS)]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    for name, line in zip(STUDENTS, done.stdout.splitlines(), strict=True):
        assert_agree(json.loads(line), name, frames)


def test_the_mobile_checker_reads_every_graph_and_accepts_the_plain_ones(exported, caplog):
    caplog.set_level(logging.INFO)
    for path in [*(exported / "student-cnn").glob("*.onnx"), exported / "student/student.onnx"]:
        caplog.clear()
        usability_checker.analyze_model(path)
        answers = dict(re.findall(r"perform well with (.+) as is: (\w+)", caplog.text))
        assert list(answers) == ["NNAPI", "CoreML NeuralNetwork", "CoreML MLProgram"]
        if "plain" in path.name:
            assert set(answers.values()) == {"YES"}


@pytest.mark.parametrize("roll", [0, 25])
def test_the_cards_examples_run_the_plain_graphs_in_opencv(exported, monkeypatch, roll):
    monkeypatch.chdir(exported / "student-cnn")
    _, finding, fitting = re.findall(r"```python\n(.*?)```", Path("card.md").read_text(), re.DOTALL)
    image = scene((1, 100))
    names = {"image": image}
    exec(finding, names)
    ((box, _),) = names["detections"]
    assert box_iou(np.array(box), load_pipeline().detect(image)[0].box) > 0.7

    names = {"image": image, "roll": roll} | dict(zip(("x0", "y0", "x1", "y1"), box, strict=True))
    exec(fitting, names)
    ours = load_student("student-cnn").fit(image, box, roll)
    assert miss(names["points"], ours.points) < 0.2
    assert names["confidence"] == pytest.approx(ours.confidence, abs=0.02)


def test_the_teacher_exports_to_the_same_folder(empty, tmp_path):
    export_model(empty, ShipRequest("teacher", "onnx", str(tmp_path / "out")))
    image = made_up.face(1).image
    (face,) = face_landmarks.FaceLandmarks(tmp_path / "out").detect(image)
    assert miss(face.points, load_teacher().predict(image, face.box).points) < 0.6
    assert face.confidence > 0.9
    assert abs(face.pose.yaw - load_pipeline().detect(image)[0].pose.yaw) < 6


def test_yunet_takes_our_detectors_place_and_its_terms_go(empty, data, tmp_path):
    out = tmp_path / "out"
    for detector in ("detector", str(data / "detector")):
        files = export_model(empty, ShipRequest("student-cnn", "onnx", str(out), detector))["files"]
    assert sorted(map(str, out.iterdir())) == sorted(files)
    assert not (out / "detector_plain.onnx").exists()
    assert (out / "detector_licence.txt").read_bytes() == (data / "detector/LICENSE").read_bytes()
    assert "research" not in (out / "card.md").read_text().split("### The detector (")[1]
    (face,) = face_landmarks.FaceLandmarks(out).detect(made_up.face(1).image)
    assert miss(face.points, made_up.face(1).points) < 4
