"""Earlier names, until their last two callers have moved."""

from labeling.detector import detector_file, whole_graph
from labeling.pipeline.face_landmarks import Detection, OnnxDetector, detections_in
from landmarks.arrays import Array

Find = Detection


class Detector(OnnxDetector):
    def find(self, image: Array) -> list[Detection]:
        return list(detections_in(image, self))


def load_detector() -> Detector:
    return Detector(whole_graph(detector_file(None)))
