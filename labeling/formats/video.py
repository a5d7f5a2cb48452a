"""Videos. Reading one only lists it, since the frames of all an import's videos are chosen together."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from labeling.formats.listing import Listing
from labeling.formats.records import FrameOrigin, PhotoRecord, Records
from landmarks.errors import CuratorError
from landmarks.images import encode_image
from landmarks.video import Frame, open_video

VIDEO_SUFFIXES = (
    *(".mp4", ".avi", ".mov", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".wmv"),
    *(".mts", ".m2ts", ".3gp", ".flv", ".ogv", ".h264", ".mjpeg"),
)


class FrameReader:
    """Videos' frames by number. It reads on from the last one, since seeking is slow and can miss by a few."""

    def __init__(self) -> None:
        self._path: Path | None = None
        self._open = ExitStack()
        self._frames: Iterator[Frame] = iter(())
        self._last = -1

    def close(self) -> None:
        self._open.close()

    def frame(self, path: Path, number: int) -> Frame:
        """The frame of this number, from 0. Asking in rising order decodes a video only once."""
        if path != self._path or number <= self._last:
            self.close()
            self._path = None
            self._frames = iter(self._open.enter_context(open_video(path)))
            self._path = path
        self._last = number
        for frame in self._frames:
            self._last = frame.number
            if frame.number == number:
                return frame
            if frame.number > number:
                break
        raise CuratorError(f"{path.name} has no frame {number + 1}")


def frame_name(video: str, number: int) -> str:
    """The name of the photo that a frame, counted from 0, becomes."""
    return f"{video}/{number + 1:06}.jpg"


def frame_record(listing: Listing, video: str, frame: Frame) -> PhotoRecord:
    """A frame that a label file names."""
    path = listing.spill(encode_image(frame.pixels, quality=95))
    return PhotoRecord(frame_name(video, frame.number), path, subject=video, frame=FrameOrigin(video, frame.time))


def label_files(listing: Listing) -> list[str]:
    """The videos."""
    return listing.files(*VIDEO_SUFFIXES)


def read(listing: Listing, name: str) -> Records:
    """One record that stands for the whole video, once it is known to open."""
    with open_video(listing.root / name):
        yield PhotoRecord(name, listing.root / name, subject=name, is_video=True)
