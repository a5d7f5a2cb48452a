"""Our face detector: a heatmap of face centres over a pyramid of the photo."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from scipy.special import expit

from labeling import WEIGHTS
from labeling.finds import SAME_FACE_IOU, SEARCHED_SIDE, Find, clear_of, nms
from labeling.networks.finder import Finder, local_contrast
from landmarks.arrays import Array
from landmarks.detector_boxes import LARGEST, SMALLEST, STRIDE, TYPICAL
from landmarks.geometry import box_around, box_sides
from landmarks.images import to_grey
from training.model_file import read_model
from training.networks.fitting import load_weights
from training.networks.running import best_device, fused, half_precision

_MIN_SCORE = 0.12  # low, since the teacher verifies each find
_SURE = 0.9  # weaker finds on such a face are its parts, or its head, and not worth the teacher's time
_MOST_FINDS = 300
_GAP = 16  # pixels between the pyramid's levels on their sheet
_SHEET_STEP = 32  # few distinct sizes keep torch's caches warm


def _sheet_of(levels: list[Array]) -> tuple[Array, Array]:
    """All levels on one picture, the largest at the left and the others in a column beside it, and each one's box."""
    corners = [(STRIDE, STRIDE)]
    top = STRIDE
    for level in levels[1:]:
        corners.append((STRIDE + levels[0].shape[1] + _GAP, top))
        top += len(level) + _GAP
    places = np.array(
        [(x, y, x + level.shape[1], y + len(level)) for (x, y), level in zip(corners, levels, strict=True)]
    )
    width, height = _SHEET_STEP * np.ceil((places[:, 2:].max(0) + STRIDE) / _SHEET_STEP).astype(int)
    sheet = np.zeros((height, width), np.float32)
    for (x0, y0, x1, y1), level in zip(places, levels, strict=True):
        sheet[y0:y1, x0:x1] = local_contrast(level)
    return sheet, places


def _peaks(maps: Array, places: Array, size: Array) -> Iterator[Find]:
    """The heatmap's local maxima, in the pixels of a photo of this width and height."""
    scores = expit(maps[0])
    for row, column in np.argwhere((scores > _MIN_SCORE) & (scores == cv2.dilate(scores, np.ones((3, 3))))):
        across, down, log_size, cosine, sine = maps[1:, row, column]
        centre = np.array([column + across, row + down]) * STRIDE
        for place in places[((centre >= places[:, :2]) & (centre < places[:, 2:])).all(1)]:
            scale = size / box_sides(place)
            box = box_around((centre - place[:2] + 0.5) * scale - 0.5, TYPICAL * np.exp(log_size) * scale)
            yield Find(box, -float(np.degrees(np.arctan2(sine, cosine))), float(scores[row, column]))


class OwnDetector:
    def __init__(self, path: Path | None = None, min_face: float | None = None) -> None:
        network = Finder()
        load_weights(network, read_model(path or WEIGHTS / "detector.lcm", "detector").arrays)
        self.network = fused(network)
        self.min_face = min_face

    def _levels(self, grey: Array) -> Iterator[Array]:
        scale = min(2, (SMALLEST + 2) / self.min_face) if self.min_face else min(1, SEARCHED_SIDE / max(grey.shape))
        while True:
            sides = np.maximum(np.rint(np.array(grey.shape[::-1]) * scale), 1).astype(int).tolist()
            grey = cv2.resize(grey, sides, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
            yield grey
            if min(sides) < 0.8 * LARGEST:  # a face that overflows the picture now fits the detector
                return
            scale = 0.5

    @torch.inference_mode()
    def find(self, image: Array) -> list[Find]:
        """The best first."""
        sheet, places = _sheet_of(list(self._levels(to_grey(image))))
        with half_precision():
            maps = self.network(torch.from_numpy(sheet)[None, None].to(best_device()))[0].cpu().numpy()
        finds = sorted(_peaks(maps, places, np.array(image.shape[1::-1])), key=lambda find: -find.score)[:_MOST_FINDS]
        finds = [finds[index] for index in nms([find.box for find in finds], SAME_FACE_IOU)]
        sure = [find for find in finds if find.score >= _SURE]
        return sure + clear_of(np.reshape([find.box for find in sure], (-1, 4)), finds[len(sure) :])
