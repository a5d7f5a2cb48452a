"""Video files for tests and benchmarks, written with PyAV itself rather than with our writer."""

from fractions import Fraction

import av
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
