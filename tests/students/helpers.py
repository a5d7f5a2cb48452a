import cv2
import numpy as np

from landmarks.geometry import bounding_box, box_around, box_centre, box_sides, box_size, transform
from landmarks.schemes import IBUG
from tests import made_up
from tests.helpers import TINY
from training.cascade.settings import preset
from training.faces import Faces


def tiny(method="ert", **changes):
    return preset(method, "fast", **TINY | {"tree_samples": 1500} | changes)


def made_up_faces(numbers):
    made = [made_up.face(number) for number in numbers]
    boxes = [made_up.detector_box(number) for number in numbers]
    return Faces(lambda index: made[index].image, np.array([face.points for face in made]), np.array(boxes))


def drawn(points):
    """A line drawing of a shape, with each part in a grey of its own kind."""
    image = np.full((128, 128), 40, np.uint8)
    for name, run in zip(IBUG.parts, IBUG.lines, strict=True):
        grey = 250 if "nose" in name else 110 if name == "jaw" else 180
        cv2.polylines(image, [np.rint(points[run] * 16).astype(np.int32)], False, grey, 2, cv2.LINE_AA, 4)
    return image


def miss(found, truth):
    """The mean distance, in % of the face's size."""
    return 100 * np.linalg.norm(found - truth, axis=-1).mean() / box_size(bounding_box(truth)).mean()


def error(student, faces, **options):
    found = np.array([student.predict(faces.image(index), box, **options) for index, box in enumerate(faces.boxes)])
    distances = np.linalg.norm(found - faces.scheme.convert(faces.points, student.scheme), axis=-1)
    return 100 * (distances.mean(1) / box_size(faces.boxes)).mean()


def rolled(image, box, points, degrees):
    """The picture, rotated counter-clockwise about its middle, with the face's box and points."""
    side = len(image)
    matrix = cv2.getRotationMatrix2D(((side - 1) / 2, (side - 1) / 2), degrees, 1)
    centre = transform(matrix, box_centre(box)[None])[0]
    picture = cv2.warpAffine(image, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)
    return picture, box_around(centre, box_sides(box)), transform(matrix, points)
