"""Videos, sampled so that near-identical frames are skipped."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from labeling.formats.listing import Listing
from labeling.formats.records import PhotoRecord, Records
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.images import encode_image, to_grey

VIDEO_SUFFIXES = (".mp4", ".avi", ".mov", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".wmv")
_LOOKS_A_SECOND = 5
_CHANGE = 0.25  # in standard deviations of the frame, over its most changed twentieth


@contextmanager
def opened(source: Path | int) -> Iterator[cv2.VideoCapture]:
    """A file, or a camera by its number."""
    if isinstance(source, Path) and not source.is_file():
        raise CuratorError(f"there is no video at {source}")
    capture = cv2.VideoCapture(str(source.absolute())) if isinstance(source, Path) else cv2.VideoCapture(source)
    try:
        if not capture.isOpened():
            raise CuratorError(
                f"{source.name} is not a video that can be decoded"
                if isinstance(source, Path)
                else f"camera {source} cannot be opened"
            )
        yield capture
    finally:
        capture.release()


def frames(capture: cv2.VideoCapture) -> Iterator[Array]:
    while (read := capture.read())[0]:
        yield cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB)


def frame_rate(capture: cv2.VideoCapture) -> float:
    rate = capture.get(cv2.CAP_PROP_FPS)
    return rate if 0 < rate < 1000 else 25


def frame_at(path: Path, index: int) -> bytes:
    with opened(path) as capture:
        capture.set(cv2.CAP_PROP_POS_FRAMES, index)
        if (frame := next(frames(capture), None)) is None:
            raise CuratorError(f"{path.name} has no frame {index + 1}")
        return encode_image(frame, quality=95)


def label_files(listing: Listing) -> list[str]:
    return listing.files(*VIDEO_SUFFIXES)


def read(listing: Listing, name: str) -> Records:
    with opened(listing.root / name) as capture:
        every, last = max(1, round(frame_rate(capture) / _LOOKS_A_SECOND)), None
        for index, frame in enumerate(frames(capture)):
            if index % every:
                continue
            small = cv2.resize(to_grey(frame), (48, 48), interpolation=cv2.INTER_AREA).astype(float)
            small = (small - small.mean()) / (small.std() + 2)
            if last is None or np.sort(np.abs(small - last), None)[-small.size // 20 :].mean() > _CHANGE:
                last = small
                yield PhotoRecord(
                    f"{name}/{index + 1:06}.jpg", None, subject=name, data=encode_image(frame, quality=95)
                )
        if last is None:
            raise CuratorError("it holds no frame that can be decoded")
