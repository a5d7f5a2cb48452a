"""Whole photos with every face boxed. Everything outside the boxes teaches a network what is no face."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from labeling.pipeline.face_landmarks import Detection, Detector, detections_in
from landmarks.arrays import Array
from landmarks.detector_boxes import fit_mapping, mapped
from landmarks.geometry import box_around, box_centre, box_ios, box_iou
from landmarks.images import to_grey
from training.progress import Progress
from training.threads import in_threads

MOST_SCENES = 2500  # they are kept in memory, at up to 1 MB each
_LONGEST_SIDE = 1024
_MOST_FALSE_FINDS = 12  # of one photo, so that one busy pattern does not stand for all
_SAME_FACE_IOU = 0.4
_CLEAR = 0.2  # IoU, or for a cut of scenery the share of the smaller box, below which a place is no face
_FEWEST_MATCHES = 10  # to tell how a dataset's boxes differ from ours
_TRIES = 20


@dataclass(frozen=True)
class Scene:
    image: Array  # grey
    boxes: Array  # (N, 4)
    valid: Array  # (N,) False where a box counts neither as a face nor as none
    false_finds: Sequence[Detection] = ()

    @classmethod
    def of(cls, image: Array, boxes: Array, valid: Array) -> "Scene":
        """A grey copy of a picture, shrunk if it is large, with its boxes (N, 4) in the copy's pixels."""
        scale = min(1, _LONGEST_SIDE / max(image.shape))
        sides = np.maximum(np.rint(scale * np.array(image.shape[1::-1])), 1).astype(int)
        small = cv2.resize(to_grey(image), sides.tolist(), interpolation=cv2.INTER_AREA)
        return cls(small, (boxes.reshape(-1, 4) + 0.5) * scale - 0.5, valid)

    def is_clear(self, box: Array) -> bool:
        """Whether a box is on no face."""
        centre = box_centre(box)
        around = ((centre > self.boxes[:, :2]) & (centre < self.boxes[:, 2:])).all(1)
        return not (around | (box_iou(self.boxes, box) >= _CLEAR)).any()

    def scenery(self, side: int, rng: np.random.Generator) -> Array | None:
        """A square piece with no face in its middle, if one turns up."""
        limits = np.array(self.image.shape[::-1])
        for _ in range(_TRIES):
            extent = max(1, int(limits.min() * 0.1 ** rng.random()))
            x, y = rng.integers(limits - extent + 1)
            middle = box_around(np.array([x, y]) + extent / 2, np.full(2, 0.6 * extent))
            if not (box_ios(self.boxes, middle) >= _CLEAR).any():
                return cv2.resize(self.image[y : y + extent, x : x + extent], (side, side))
        return None


def mine(readers: Sequence[Callable[[], Scene]], detector: Detector, progress: Progress) -> list[Scene]:
    """One dataset's scenes with the detector's false finds in them, and their boxes in the detector's convention."""

    def search(read: Callable[[], Scene]) -> tuple[Scene, Sequence[Detection]]:
        scene = read()
        return scene, detections_in(scene.image, detector)

    scenes = []
    theirs = []
    ours = []
    for scene, detections in in_threads(search, readers):
        false_finds = [one for one in detections if scene.is_clear(one.box)]
        scenes.append(replace(scene, false_finds=false_finds[:_MOST_FALSE_FINDS]))
        for box in scene.boxes[scene.valid]:
            if match := next((one for one in detections if box_iou(box, one.box) > _SAME_FACE_IOU), None):
                theirs.append(box)
                ours.append(match.box)
        progress(len(scenes) / len(readers), "Searching the scenes for false finds")
    if len(theirs) < _FEWEST_MATCHES:
        return scenes
    mapping = fit_mapping(np.array(theirs), np.array(ours))
    return [replace(scene, boxes=mapped(scene.boxes, *mapping)) for scene in scenes]
