"""How many real copies are found, and what 300-W holds back."""

import numpy as np

import labeling
from benchmarks.common import base_workspace, publish
from curator_app.workflows.datasets.duplicates import list_groups
from labeling.duplicates import FACES, PICTURES, distance, face_detail, face_signature, signature
from labeling.same_pixels import same_face, same_picture, thumbnail
from landmarks.geometry import bounding_box
from landmarks.images import decode_picture, encode_image
from landmarks.schemes import IBUG
from tests.datasets.people import alter
from tests.helpers import rows_of

WAYS = ("resized", "darkened", "cropped", "padded", "rotated")


def found_again() -> None:
    """The teacher labels each copy afresh, as it would a bare photo."""
    rows = rows_of(base_workspace(), "300w", splits=["test"])[::7]
    teacher = labeling.load_teacher()
    found = np.zeros((len(WAYS), 2))
    for row in rows:
        image = row.image.pixels()
        own = (signature(image), face_signature(image, row.points, IBUG))
        for index, how in enumerate(WAYS):
            copy, points = alter(image, row.points, how)
            copy = decode_picture(encode_image(copy, quality=75)).pixels
            label = teacher.predict_batch([copy], [bounding_box(points)], best=False)[0]
            by_picture = distance(own[0], signature(copy)) <= PICTURES.max_distance
            by_picture &= same_picture(thumbnail(image), thumbnail(copy))
            by_face = distance(own[1], face_signature(copy, label.points, IBUG), FACES) <= FACES.max_distance
            by_face &= same_face(face_detail(image, row.points, IBUG), face_detail(copy, label.points, IBUG))
            found[index] += by_picture, by_picture or by_face
    table = [[how, *(f"{count / len(rows):.0%}" for count in counts)] for how, counts in zip(WAYS, found, strict=True)]
    groups = list_groups(base_workspace(), "300w")
    among = [group for group in groups if sum(copy.dataset == "300w" for copy in group) > 1]
    held_back = rows_of(base_workspace(), "300w", leaks=True)
    below = (
        f"\nThat is of {len(rows)} faces. 300-W itself holds {len(among)} groups of copies, "
        f"for which {len(held_back)} of its faces are held back.\n"
    )
    publish("copies", ["the copy is", "found as a bare photo", "found once labelled"], table, below)


if __name__ == "__main__":
    found_again()
