"""Training teachers and detectors, in runs of a few steps."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from curator_app.workflows.labels.labelling import LabelRequest, label
from curator_app.workflows.models import registry
from curator_app.workflows.training.networks import DetectorRequest, TeacherRequest, train_detector, train_teacher
from labeling import WEIGHTS, detector_training, teacher_training
from labeling.detector import load_detector
from labeling.detector_batches import Target, real_cut
from labeling.networks.dan_loss import Conventions, DanLoss
from labeling.pipeline.face_landmarks import Detection, detections_in
from labeling.scenes import Scene, mine
from labeling.teacher_training import TeacherData, TeacherSettings, reference_dataset, sight_weights
from landmarks.detector_boxes import STRIDE
from landmarks.errors import CuratorError
from landmarks.geometry import box_centre, box_iou
from landmarks.schemes import IBUG
from tests.helpers import rows_of
from tests.teachers.helpers import faces_of, import_scenes, scene
from training.model_file import read_model, write_model
from training.networks.fitting import Run
from training.progress import silent


def test_a_stopped_training_resumes_exactly_with_or_without_worker_processes(tmp_path):
    def trained(run, stop=2):
        def progress(done, message):
            if done > stop:
                raise KeyboardInterrupt

        settings = TeacherSettings(steps=3, batch=3, imagenet=False)
        return teacher_training.train_teacher(
            TeacherData(faces_of(range(4)), faces_of([5])), settings, None, run, progress
        )

    with pytest.raises(KeyboardInterrupt):
        trained(Run(tmp_path / "checkpoint"), stop=0.3)
    resumed, straight = trained(Run(tmp_path / "checkpoint", workers=2)), trained(Run())
    assert len(resumed.info["curve"]) == 3
    assert all(map(torch.equal, resumed.network.state_dict().values(), straight.network.state_dict().values()))


def test_the_dataset_of_whole_labels_sets_the_convention_and_only_hiding_teaches_what_is_hidden():
    faces = replace(faces_of(range(6)), datasets=np.array([0, 0, 0, 1, 2, 2]))
    faces.points[0, :5] = faces.points[4:, :17] = np.nan
    in_scheme = np.ones((6, 68), bool)
    in_scheme[4:, :17] = False  # the third dataset's scheme has no jaw
    assert reference_dataset(faces) == 1
    assert sight_weights(faces, in_scheme)[:, [0, 30]].tolist() == [[1, 1]] * 3 + [[0.2, 0.2]] + [[0, 0.2]] * 2


@pytest.fixture
def two_looks(teacher):
    """The loss of the shipped network on one face twice, and the arguments that give it."""
    faces = faces_of([1])
    cut = teacher.cut(faces.image(0), teacher.frame_of_box(faces.boxes[0]))
    images = torch.tensor(np.stack([cut.canvas] * 2))[:, None]
    network = teacher.network.eval()
    with torch.no_grad():
        results = network(images.float())
    loss = DanLoss(network, Conventions(2, reference=0, travel=0.09))
    loss.network = type("Frozen", (torch.nn.Module,), {"trunks": network.trunks, "forward": lambda *_: results})()
    return loss, images, results[-1].points.clone()


def test_a_guessed_point_weighs_a_tenth_and_its_hiding_is_learnt(two_looks):
    loss, images, truth = two_looks
    ways, everywhere = torch.zeros(2, dtype=torch.long), torch.ones(2, 68)
    placed, moved = everywhere.clone(), truth.clone()
    placed[:, 30] = 0
    moved[:, 30] += 12

    def cost(placed):
        return loss(images, moved, placed, everywhere, ways) - loss(images, truth, placed, everywhere, ways)

    assert (cost(placed) / cost(everywhere)).item() == pytest.approx(0.1, rel=0.02)
    assert loss(images, truth, placed, everywhere, ways) > loss(images, truth, placed, placed, ways) + 0.02


def test_a_datasets_habit_goes_into_its_offset_and_the_references_does_not(two_looks):
    loss, images, truth = two_looks
    truth[:, 8, 1] += 4  # both datasets put the chin lower
    optimiser = torch.optim.Adam(loss.conventions.parameters(), 0.09 / 60)
    for _ in range(60):
        optimiser.zero_grad()
        loss(images, truth, torch.ones(2, 68), torch.ones(2, 68), torch.tensor([0, 2])).backward()
        optimiser.step()
    offsets = loss.conventions().detach()
    assert offsets[2, 8, 1].item() == pytest.approx(4 / 104, abs=0.012)
    assert offsets[0, 8, 1] == 0
    assert torch.equal(offsets[3], offsets[2, IBUG.mirror] * torch.tensor([-1, 1]))


def test_mining_keeps_false_finds_and_brings_boxes_to_the_detectors_convention():
    image, boxes = scene(0)

    def fooled(image, min_face):
        return [Detection(box, 0, 0.9) for box in (*boxes, np.array([180.0, 0, 220, 40]))]

    with_foreheads = Scene.of(image, boxes - [0, 15, 0, 0], np.ones(2, bool))
    mined = mine([lambda: with_foreheads] * 5, fooled, silent)[0]
    assert [find.box[0] for find in mined.false_finds] == [180]
    assert box_iou(mined.boxes, boxes).min() > 0.9


@pytest.mark.parametrize("seed", range(4))
def test_a_real_cuts_target_lies_on_its_face_and_an_invalid_face_counts_neither_way(seed):
    image = np.full((300, 300), 100, np.uint8)
    image[147:153, 97:103] = 255
    box = np.array([[79.5, 129.5, 119.5, 169.5]])

    def cut(valid):
        return real_cut(Scene.of(image, box, np.array([valid])), box_centre(box[0]), 0.8, np.random.default_rng(seed))

    seen, target = cut(True)
    row, column = np.argwhere(target[Target.IS_CENTRE])[0]
    centre = STRIDE * (np.array([row, column]) + target[[Target.DOWN, Target.ACROSS], row, column])
    assert seen[tuple(np.rint(centre).astype(int))] > np.percentile(seen, 98)
    ignored = cut(False)[1]
    assert not ignored[Target.IS_CENTRE].any() and ignored[Target.BACKGROUND_WEIGHT, row, column] == 0


def test_a_detector_that_finds_nothing_learns_to_find_faces(tmp_path):
    image, boxes = scene(2)

    def found(file):
        write_model(tmp_path / "own.lcm", file)
        return np.reshape([find.box for find in detections_in(image, load_detector(tmp_path / "own.lcm"))], (-1, 4))

    start = read_model(WEIGHTS / "detector.lcm")
    del start.arrays["graph"]  # as in an earlier release's file
    start.arrays["head.2.weight"] = np.zeros_like(start.arrays["head.2.weight"])
    start.arrays["head.2.bias"] = np.array([-3, 0, 0, 0, 0, 0], np.float32)
    assert len(found(start)) == 0
    scenes = [Scene.of(*scene(number), np.ones(2, bool)) for number in (0, 1)]
    settings = detector_training.DetectorSettings(steps=32, batch=4, rate=3e-3)
    best = found(detector_training.train_detector(faces_of(range(4)), faces_of([7]), scenes, settings, start))[:2]
    assert (box_iou(best[:, None], boxes) > 0.4).any(0).all()


def test_fine_tuned_networks_learn_from_scenes_say_so_and_label(few_faces, tmp_path):
    import_scenes(few_faces, tmp_path / "scenes")
    tiny = {"changes": {"steps": 1, "batch": 4}, "scenes": ["scenes"]}
    request = TeacherRequest("tuned", "teacher", **tiny)
    result = train_teacher(few_faces, request)
    assert (result["faces"], result["scenes"], result["trained"]) == (6, 2, True)
    assert result["curve"][-1]["validation_error_by_size"] < 4
    assert not train_teacher(few_faces, request)["trained"]
    train_detector(few_faces, DetectorRequest("finder", start="detector", **tiny))
    for name in ("tuned", "finder"):
        assert "scenes" in [part["name"] for part in registry.resolve(few_faces, name).info["lineage"]]
    assert list(few_faces.folder("checkpoints").iterdir()) == []

    image, boxes = scene(3)
    finds = detections_in(image, load_detector(registry.resolve(few_faces, "finder").path))
    assert all(box_iou(np.array([find.box for find in finds]), box).max() > 0.5 for box in boxes)
    assert label(few_faces, LabelRequest(teacher="tuned", detector="finder"))["faces"] == 4
    assert {row.made_by for row in rows_of(few_faces, "scenes")} == {"tuned"}


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        (TeacherRequest("t", changes={"trunk": "vgg"}), "unknown trunk"),
        (TeacherRequest("t", scheme="wflw", changes={"steps": 5}), "takes no steps"),
        (TeacherRequest("t", scheme="wflw"), "no training face has people's points in the scheme wflw"),
        (TeacherRequest("t", "student"), "not a teacher"),
        (TeacherRequest("t", changes={"rate": 0}), "rate above 0"),
        (DetectorRequest("d", changes={"trunk": "light"}), "no setting 'trunk'"),
        (DetectorRequest("d", scenes=["typo"]), "no dataset 'typo'"),
    ],
)
def test_a_wrong_request_is_refused(empty, request_, words):
    with pytest.raises(CuratorError, match=words):
        (train_teacher if isinstance(request_, TeacherRequest) else train_detector)(empty, request_)
