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


def frames(capture: cv2.VideoCapture, every: int = 1) -> Iterator[Array]:
    while (read := capture.read())[0]:
        yield cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB)
        for _ in range(every - 1):
            capture.grab()


def frame_rate(capture: cv2.VideoCapture) -> float:
    rate = capture.get(cv2.CAP_PROP_FPS)
    return rate if 0 < rate < 1000 else 25


class Reel:
    """A video's frames by number. It reads on from the last one, since seeking is slow and can miss by a few."""

    def __init__(self, path: Path) -> None:
        self.path, self._last = path, -1
        self._frames = self._from_start()

    def _from_start(self) -> Iterator[tuple[int, Array]]:
        with opened(self.path) as capture:
            yield from enumerate(frames(capture))

    def frame(self, index: int) -> Array:
        if index <= self._last:
            self._frames = self._from_start()
        self._last = index
        for at, frame in self._frames:
            if at == index:
                return frame
        raise CuratorError(f"{self.path.name} has no frame {index + 1}")


def frame_record(listing: Listing, name: str, index: int, frame: Array) -> PhotoRecord:
    return PhotoRecord(f"{name}/{index + 1:06}.jpg", listing.spill(encode_image(frame, quality=95)), subject=name)


def label_files(listing: Listing) -> list[str]:
    return listing.files(*VIDEO_SUFFIXES)


def read(listing: Listing, name: str) -> Records:
    with opened(listing.root / name) as capture:
        every, last = max(1, round(frame_rate(capture) / _LOOKS_A_SECOND)), None
        for look, frame in enumerate(frames(capture, every)):
            small = cv2.resize(to_grey(frame), (48, 48), interpolation=cv2.INTER_AREA).astype(float)
            small = (small - small.mean()) / (small.std() + 2)
            if last is None or np.sort(np.abs(small - last), None)[-small.size // 20 :].mean() > _CHANGE:
                last = small
                yield frame_record(listing, name, look * every, frame)
        if last is None:
            raise CuratorError("it holds no frame that can be decoded")
