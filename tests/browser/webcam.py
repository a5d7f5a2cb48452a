"""A Chromium that has a webcam."""

import cv2
import numpy as np
import pytest

from tests.helpers import chromium
from tests.pipeline.conftest import scene

SIZE = (320, 240)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Its webcam shows a face that sways."""
    camera = tmp_path_factory.mktemp("camera") / "clip.y4m"
    frames = (cv2.cvtColor(scene((1, 50 + 12 * np.sin(at / 8)), size=SIZE), cv2.COLOR_RGB2YUV_I420) for at in range(50))
    camera.write_bytes(
        b"YUV4MPEG2 W320 H240 F25:1 C420jpeg\n" + b"".join(b"FRAME\n" + frame.tobytes() for frame in frames)
    )
    fake = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={camera}",
    ]
    with chromium(*fake) as started:
        yield started
