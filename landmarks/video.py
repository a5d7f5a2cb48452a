"""Reading and writing video. Frames come as a player shows them: upright, with square pixels, and HDR tone-mapped."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Protocol, cast

import av
import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc, VideoReformatter

from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.images import from_deep

_USUAL_RATE = 25  # frames a second, where a file states none
_LENGTH_SLACK = 0.02  # some containers only estimate their length
_FAULT_REACH = 1  # seconds after a bad packet within which a jump of the clock means lost frames, not a varying rate
_LONGEST_SMEAR = 10  # seconds for which frames are taken to show a fault, if no key frame comes sooner
_MOST_THREADS = 4  # each delays the report of a fault by a frame
_HDR = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
_WITH_LUMA_PLANE = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray")
_DEEP_GREY = ("gray16le", "gray16be")
_MILLISECOND = Fraction(1, 1000)


class Frame(Protocol):
    """One picture of a video. Its pixels are converted only when they are asked for."""

    number: int  # from 0; frames that are lost to damage keep their numbers
    time: float  # seconds since the first frame
    duration: float  # seconds
    is_intact: bool  # False from a fault until the next key frame

    @property
    def pixels(self) -> Array:
        """(H, W, 3) uint8 RGB."""

    @property
    def grey(self) -> Array:
        """(H, W) uint8 brightness, at a fraction of the cost. Its levels are the file's own, and it is read-only."""


class Gap(NamedTuple):
    """A run of frames that could not be decoded."""

    first: int
    last: int
    time: float


class _Converter:
    """Turns one stream's decoded frames into arrays. It keeps its scalers, which for HDR take seconds to set up."""

    def __init__(self, pixel_aspect: float) -> None:
        self._pixel_aspect = pixel_aspect
        self._to_rgb = VideoReformatter()
        self._to_grey = VideoReformatter()
        self._matrix: Array | None = None

    def note_orientation(self, frame: av.VideoFrame) -> None:
        """A stream states it once, or on its key frames."""
        if matrix := frame.side_data.get("DISPLAYMATRIX"):
            self._matrix = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2].astype(float)

    def _as_shown(self, stored: Array) -> Array:
        height, width = stored.shape[:2]
        if (shown_width := round(width * self._pixel_aspect)) != width:
            stored = cv2.resize(stored, (shown_width, height), interpolation=cv2.INTER_CUBIC)
        if self._matrix is None:
            return stored
        # The matrix takes a stored (x, y) row to the shown one.
        is_transposed = abs(self._matrix[0, 1]) > abs(self._matrix[0, 0])
        along_x, along_y = np.diag(self._matrix[::-1] if is_transposed else self._matrix)
        shown = cv2.transpose(stored) if is_transposed else stored
        shown = cv2.flip(shown, 1) if along_x < 0 else shown
        return cv2.flip(shown, 0) if along_y < 0 else shown

    def _from_deep_grey(self, frame: av.VideoFrame) -> Array:
        """A thermal or machine-vision camera's levels, treated as its photos' are."""
        levels = self._to_grey.reformat(frame, format="gray16le").to_ndarray()
        return self._as_shown(from_deep(levels))

    def rgb(self, frame: av.VideoFrame) -> Array:
        if frame.format.name in _DEEP_GREY:
            return cv2.cvtColor(self._from_deep_grey(frame), cv2.COLOR_GRAY2RGB)
        standard: dict[str, Any] = {"dst_color_trc": ColorTrc.BT709, "dst_color_primaries": ColorPrimaries.BT709}
        converted = self._to_rgb.reformat(frame, format="rgb24", **(standard if frame.color_trc in _HDR else {}))
        return np.ascontiguousarray(self._as_shown(converted.to_ndarray()))

    def grey(self, frame: av.VideoFrame) -> Array:
        if frame.format.name in _DEEP_GREY:
            return self._from_deep_grey(frame)
        if frame.format.name not in _WITH_LUMA_PLANE:
            frame = self._to_grey.reformat(frame, format="gray")
        plane = frame.planes[0]
        if plane.line_size < 0:  # stored from the bottom row up
            return cv2.cvtColor(self.rgb(frame), cv2.COLOR_RGB2GRAY)
        rows = np.frombuffer(cast(bytes, plane), np.uint8).reshape(frame.height, plane.line_size)
        return self._as_shown(rows[:, : frame.width])


@dataclass
class _FileFrame:
    number: int
    time: float
    duration: float
    is_intact: bool
    decoded: av.VideoFrame
    converter: _Converter

    @cached_property
    def pixels(self) -> Array:
        return self.converter.rgb(self.decoded)

    @cached_property
    def grey(self) -> Array:
        return self.converter.grey(self.decoded)


class VideoFile:
    """A file's frames, to be iterated once. It reads on past damage, of which `gaps` and `damage` then tell."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise CuratorError(f"there is no video at {path}")
        self.name = path.name
        unreadable = CuratorError(f"{path.name} is not a video that can be decoded")
        try:
            # A playlist under a video's name must not reach the network.
            self._container = av.open(str(path.absolute()), container_options={"protocol_whitelist": "file"})
        except av.FFmpegError:
            raise unreadable from None
        stream = self._container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or not stream.codec_context:
            self.close()
            raise unreadable
        stream.codec_context.thread_type = "AUTO"
        stream.codec_context.thread_count = min(os.cpu_count() or 1, _MOST_THREADS)
        self._stream = stream
        self._converter = _Converter(float(stream.sample_aspect_ratio or 1))
        self._interval = 1 / float(stream.guessed_rate or _USUAL_RATE)
        self.duration = self._stated_seconds()  # 0 for a raw stream
        self.gaps: list[Gap] = []
        self._decoded = 0
        self._first_fault: int | None = None
        self._suspect_until = -np.inf  # by the file's clock
        self._missing_seconds = 0.0

    def close(self) -> None:
        self._container.close()

    def _stated_seconds(self) -> float:
        """An index states the picture's own length. Without one, only that of the longest stream is known."""
        if self._stream.frames:
            ticks = max(self._stream.duration or 0, self._stream.frames)  # an AVI's tick is one frame
            return ticks * float(self._stream.time_base)
        return (self._container.duration or 0) / av.time_base

    def _packets(self) -> Iterator[Any]:
        """The picture's packets. Afterwards, `_missing_seconds` is how far the file falls short of its stated end."""
        reached = 0.0
        read = 0
        with suppress(av.FFmpegError):  # what cannot be read counts as missing
            for packet in self._container.demux(*([self._stream] if self._stream.frames else [])):
                if packet.is_corrupt and self._stream.frames:  # cut off; it would take the frames before it along
                    continue
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    reached = max(reached, (stamp + (packet.duration or 0)) * float(packet.time_base))
                if packet.size and packet.stream_index == self._stream.index:
                    read += 1
                    yield packet
        is_complete = 0 < self._stream.frames <= read
        if not is_complete and self.duration - reached > max(2 * self._interval, _LENGTH_SLACK * self.duration):
            self._missing_seconds = self.duration - reached

    def _decode(self, packet: Any) -> list[av.VideoFrame]:
        """What a packet yields, or with None what the decoder still holds. A fault is noted."""
        try:
            frames = self._stream.decode(packet)
            is_faulty = bool(packet and packet.is_corrupt)
        except av.FFmpegError:
            frames = []
            is_faulty = True
        if is_faulty:
            stamp = packet and packet.dts
            self._suspect_until = np.inf if stamp is None else stamp * float(packet.time_base) + _FAULT_REACH
        return frames

    def _pictures(self) -> Iterator[av.VideoFrame]:
        for packet in self._packets():
            yield from self._decode(packet)
        yield from self._decode(None)

    def _lose(self, first: int, start: float, seconds: float) -> int:
        """Note the frames that would have filled so many seconds, and return their count."""
        if lost := max(0, round(seconds / self._interval)):
            self.gaps.append(Gap(first, first + lost - 1, round(start, 4)))
            self._note_fault(first)
        return lost

    def _note_fault(self, number: int) -> None:
        self._first_fault = number if self._first_fault is None else self._first_fault

    def __iter__(self) -> Iterator[Frame]:
        tick = float(self._stream.time_base)
        number = 0
        origin = None  # the file's clock at time 0
        previous = due = smeared_until = 0.0
        for decoded in self._pictures():
            if decoded.key_frame or not self._decoded:
                self._converter.note_orientation(decoded)
            stamp = decoded.best_effort_timestamp
            if stamp is not None and (origin is None or stamp * tick - origin <= previous):
                origin = stamp * tick - due  # the first frame, or recordings that were joined end to end
            seconds = due if stamp is None or origin is None else stamp * tick - origin
            is_suspect = due + (origin or 0) <= self._suspect_until
            lost = self._lose(number, due, seconds - due) if is_suspect else 0
            number += lost
            if decoded.is_corrupt:
                self._note_fault(number)
            if decoded.is_corrupt or (lost and not decoded.key_frame):
                smeared_until = seconds + _LONGEST_SMEAR
            elif decoded.key_frame:
                smeared_until = 0
            duration = decoded.duration * tick or self._interval
            self._decoded += 1
            yield _FileFrame(number, round(seconds, 4), duration, seconds >= smeared_until, decoded, self._converter)
            number += 1
            previous = seconds
            due = seconds + duration
        if not self._decoded:
            raise CuratorError(f"{self.name} holds no frame that can be decoded")
        if self._missing_seconds or (self._stream.frames and due + (origin or 0) <= self._suspect_until):
            self._lose(number, due, self.duration - due)

    @property
    def damage(self) -> str | None:
        """What was wrong with the frames read so far, if anything."""
        if self._first_fault is None:
            return None
        whole = self._decoded + sum(gap.last - gap.first + 1 for gap in self.gaps)
        return (
            f"the video is damaged or cut short from frame {self._first_fault + 1} on; "
            f"{self._decoded:,} of its {whole:,} frames could be decoded"
        )


@dataclass
class _CameraFrame:
    number: int
    time: float
    pixels: Array
    duration: float = 1 / _USUAL_RATE
    is_intact: bool = True

    @cached_property
    def grey(self) -> Array:
        return cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY)


class Camera:
    """A camera's frames, timed by our clock. OpenCV opens it, since FFmpeg does not number cameras."""

    duration = 0.0
    damage = None

    def __init__(self, number: int) -> None:
        self.name = f"camera {number}"
        self.gaps: list[Gap] = []
        self._capture = cv2.VideoCapture(number)
        if not self._capture.isOpened():
            raise CuratorError(f"{self.name} cannot be opened")

    def close(self) -> None:
        self._capture.release()

    def __iter__(self) -> Iterator[Frame]:
        began = None
        for number in count():
            is_taken, picture = self._capture.read()
            if not is_taken:
                return
            began = began or time.monotonic()
            yield _CameraFrame(number, round(time.monotonic() - began, 4), cv2.cvtColor(picture, cv2.COLOR_BGR2RGB))


def open_video(source: Path | int) -> "closing[VideoFile | Camera]":
    """A file, or a camera by its number, for a `with` statement."""
    return closing(VideoFile(source) if isinstance(source, Path) else Camera(source))


class WebmWriter:
    """A WebM file in which each picture keeps its own time. It is whole once it is closed."""

    def __init__(self, path: Path, longest_side: int) -> None:
        self._longest_side = longest_side
        self._container = av.open(str(path.absolute()), "w", "webm")
        options: dict[str, Any] = {"deadline": "realtime", "cpu-used": "8", "crf": "16", "b": "4M"}
        self._stream = self._container.add_stream("libvpx", _USUAL_RATE, options=options, time_base=_MILLISECOND)
        self._last_stamp = -1

    def add(self, picture: Array, seconds: float, duration: float) -> None:
        """Show an (H, W, 3) RGB picture from this time on. All are scaled to the first one's size."""
        codec = self._stream.codec_context
        if self._last_stamp < 0:
            height, width = picture.shape[:2]
            scale = min(1, self._longest_side / max(height, width))
            codec.width = max(2, round(width * scale))
            codec.height = max(2, round(height * scale))
        small: Array = cv2.resize(picture, (codec.width, codec.height), interpolation=cv2.INTER_AREA)
        frame = av.VideoFrame.from_ndarray(small, "rgb24")
        self._last_stamp = max(round(seconds / _MILLISECOND), self._last_stamp + 1)
        frame.pts = self._last_stamp
        frame.time_base = _MILLISECOND
        for packet in self._stream.encode(frame):
            packet.duration = round(duration / _MILLISECOND)
            self._container.mux(packet)

    def close(self) -> None:
        """Flush the encoder, and close the file."""
        with self._container:
            if self._last_stamp >= 0:
                self._container.mux(self._stream.encode())
