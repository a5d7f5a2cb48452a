"""How many real copies are found, what 300-W holds back, and how an import's time grows with a video's length."""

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
from db.workspace import Workspace
from labeling.duplicates import FACES, PICTURES, distance, face_detail, face_signature, signature
from labeling.formats import video as videos
from labeling.same_pixels import same_face, same_picture, thumbnail
from landmarks.geometry import bounding_box
from landmarks.images import decode_picture, encode_image
from landmarks.schemes import IBUG
from tests.datasets.people import alter
from tests.helpers import rows_of

WAYS = ("resized", "darkened", "cropped", "padded", "rotated")
FRAMES = (300, 3000)  # a minute and ten, at the five frames a second that an import looks at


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


def write_video(path: Path, count: int) -> None:
    """A talking head, over and over, with fresh noise so that no two frames are the same."""
    with videos.opened(DATA / "video/obama.mp4") as source:
        frames = [cv2.resize(frame, (192, 108)) for frame in videos.frames(source)]
    rng = np.random.default_rng(0)
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 5, (192, 108))
    for index in range(count):
        frame = frames[7 * index % len(frames)]
        video.write(cv2.add(frame, rng.integers(0, 6, frame.shape, np.uint8)))
    video.release()


def video_times() -> None:
    import_opening._MANY_PHOTOS = 10**9  # in this process, so that its CPU time counts everything
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for run, count in enumerate((FRAMES[0], *FRAMES)):  # the first run warms up
            write_video(path := Path(scratch) / f"{run}.avi", count)
            workspace = Workspace(Path(scratch) / str(run))
            began = time.process_time()
            result = import_dataset(workspace, ImportRequest(str(path), "video"))
            rows.append((result["images"], time.process_time() - began, len(list_groups(workspace))))
    table = [[f"{photos:,}", f"{seconds / rows[1][1]:.1f}", groups] for photos, seconds, groups in rows[1:]]
    publish("video-import", ["frames imported", "CPU time, relative", "groups of copies"], table)


if __name__ == "__main__":
    found_again()
    video_times()
