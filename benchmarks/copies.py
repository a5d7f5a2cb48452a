"""How many real copies are found, what 300-W holds back, and what a fixed camera's photos give."""

import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

import labeling
from benchmarks.common import DATA, base_workspace, publish
from curator_app.workflows.datasets import import_opening
from curator_app.workflows.datasets.duplicates import list_groups
from curator_app.workflows.datasets.importing import ImportRequest, import_dataset
from curator_app.workflows.labels.labelling import LabelRequest, label
from db.workspace import Workspace
from labeling.duplicates import FACES, PICTURES, distance, face_detail, face_signature, signature
from labeling.same_pixels import same_face, same_picture, thumbnail
from landmarks.files import write_whole
from landmarks.geometry import bounding_box
from landmarks.images import decode_picture, encode_image
from landmarks.schemes import IBUG
from tests.datasets.people import alter
from tests.helpers import rows_of

WAYS = ("resized", "darkened", "cropped", "padded", "rotated")
FRAMES = (200, 1000)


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
            fit = teacher.predict_batch([copy], [bounding_box(points)], best=False)[0]
            by_picture = distance(own[0], signature(copy)) <= PICTURES.max_distance
            by_picture &= same_picture(thumbnail(image), thumbnail(copy))
            by_face = distance(own[1], face_signature(copy, fit.points, IBUG), FACES) <= FACES.max_distance
            by_face &= same_face(face_detail(image, row.points, IBUG), face_detail(copy, fit.points, IBUG))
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


def write_frames(folder: Path, count: int) -> None:
    """A talking head, over and over, with fresh noise so that no two frames are the same."""
    video = cv2.VideoCapture(str(DATA / "video/obama.mp4"))
    frames = [cv2.resize(video.read()[1][..., ::-1], (384, 216)) for _ in range(50)]
    rng = np.random.default_rng(0)
    for index in range(count):
        frame = frames[7 * index % len(frames)]
        noisy = cv2.add(frame, rng.integers(0, 6, frame.shape, np.uint8))
        write_whole(folder / f"{index:05}.jpg", encode_image(noisy))


def imported(workspace: Workspace, folder: Path, labelled: bool) -> list[object]:
    """The photos, the import's CPU milliseconds for each, and the groups that span two people's folders."""
    began = time.process_time()
    photos = import_dataset(workspace, ImportRequest(str(folder), "camera", "photos"))["images"]
    milliseconds = 1000 * (time.process_time() - began) / photos
    if labelled:
        label(workspace, LabelRequest())
    groups = list_groups(workspace, limit=photos)
    mixed = sum(len({Path(copy.name).parent for copy in group}) > 1 for group in groups)
    return [f"{photos:,}", f"{milliseconds:.0f}", len(groups), mixed]


def fixed_cameras() -> None:
    import_opening._MANY_PHOTOS = 10**9  # in this process, so that its CPU time counts everything
    rows = []
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for title, folder in (("Pointing'04", "pitch"), ("Yale B", "lowlight/yale_b")):
            rows.append([f"{title}, labelled", *imported(Workspace(scratch / title), DATA / folder, labelled=True)])
        for count in FRAMES:
            write_frames(frames := scratch / f"frames-{count}", count)
            rows.append(["a talking head", *imported(Workspace(scratch / str(count)), frames, labelled=False)])
    publish("fixed-camera", ["", "photos", "import, CPU ms a photo", "groups of copies", "with two people"], rows)


if __name__ == "__main__":
    found_again()
    fixed_cameras()
