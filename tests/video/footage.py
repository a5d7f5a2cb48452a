"""Video files for tests and benchmarks, written with PyAV itself rather than with our writer."""

from fractions import Fraction

import av
import cv2
import numpy as np

from landmarks.video import open_video

_OPTIONS = {
    "libx264": {"preset": "ultrafast", "crf": "20"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none"},
    "libsvtav1": {"preset": "12"},
}


def write_clip(path, pictures, codec="libx264", pixel_format="yuv420p", times=None, prepare=None, **options):
    """Grey or RGB pictures at 25 a second, or at `times` in milliseconds. `prepare` is given the stream."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        tick = Fraction(1, 1000 if times else 25)
        stream = container.add_stream(codec, 25, options=_OPTIONS.get(codec, {}) | options, time_base=tick)
        for number, picture in enumerate(pictures):
            if not number:
                stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
                stream.codec_context.pix_fmt = pixel_format
                if prepare:
                    prepare(stream)
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24" if picture.ndim == 3 else "gray")
            frame.pts = times[number] if times else number
            frame.time_base = tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def read_clip(path):
    """Its frames, and the closed reader."""
    with open_video(path) as video:
        return list(video), video


def placed(picture, size=(480, 270), at=(20, 10), ground=None):
    """A picture's top left corner at (x, y) in a frame, by default a grey one."""
    frame = np.full((size[1], size[0], *picture.shape[2:]), 90, np.uint8) if ground is None else ground.copy()
    frame[at[1] : at[1] + len(picture), at[0] : at[0] + picture.shape[1]] = picture
    return frame


def with_moving_window(frame, count, seed=0):
    """A frozen frame, in whose right third a blurred landscape goes by."""
    height, width = frame.shape[:2]
    noise = np.random.default_rng(seed).integers(0, 256, (12, 200, *frame.shape[2:]), np.uint8)
    landscape = cv2.resize(noise, (200 * height // 12, height), interpolation=cv2.INTER_CUBIC)
    for number in range(count):
        shown = frame.copy()
        shown[:, -(width // 3) :] = np.roll(landscape, -9 * number, axis=1)[:, : width // 3]
        yield shown
