"""The exported page in Chromium, and the app's pages for tracking, shipping and trying a model."""

import io
import shutil
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from labeling import load_pipeline
from landmarks.images import encode_image
from tests.browser.actions import download, press, settle, view
from tests.browser.warm import warm_app
from tests.helpers import ROOT, chromium
from tests.pipeline.conftest import miss, scene, write_video

RUNTIME = ROOT / "node_modules/onnxruntime-web"
SIZE = (320, 240)

# Keeps what the page reports, with each picture that it saw.
RECORD = """() => {
  window.seen = [];
  document.getElementById("view").addEventListener("faces", ({ detail: { faces, picture } }) => {
    window.seen.push({ faces, height: picture.height, pixels: picture.data });
  });
}"""
RECORDED = """(count) => window.seen.slice(0, count).map(({ pixels, ...rest }) => (
  { ...rest, pixels: Array.from(pixels, (byte) => byte.toString(16).padStart(2, "0")).join("") }
))"""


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


@pytest.fixture
def site(exported, tmp_path):
    folder = shutil.copytree(exported, tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def recorded(page, count):
    page.wait_for_function(f"window.seen.length >= {count}")
    return [
        (np.frombuffer(bytes.fromhex(seen["pixels"]), np.uint8).reshape(seen["height"], -1, 4), seen["faces"])
        for seen in page.evaluate(RECORDED, count)
    ]


def test_the_exported_page_gives_our_points_on_a_webcam_and_a_photo(page, site):
    if not RUNTIME.exists():
        pytest.skip("needs onnxruntime-web: run `npm install`")
    folder, url = site
    page.goto(url)
    expect(page.get_by_role("status")).to_contain_text("Could not start")
    expect(page.get_by_text("npm install")).to_be_visible()
    (folder / "node_modules").symlink_to(RUNTIME.parent)
    page.reload()
    expect(page.get_by_role("status")).to_have_text("Ready")

    page.evaluate(RECORD)
    page.get_by_role("button", name="Use the webcam").click()
    page.wait_for_function("window.seen.length >= 12")
    page.get_by_role("button", name="Stop").click()
    ours = load_pipeline()
    misses = []
    for frame, (face,) in recorded(page, 12):
        (expected,) = ours.track(frame)
        assert face["id"] == expected.id
        misses.append(miss(face["points"], expected.points))
    # WebAssembly's last digit now and then sends a tree down another path, and later frames carry that on. One grey
    # level of noise moves our own points by up to 1.3. The photos below check that the arithmetic is the same.
    assert max(misses) < 2.5

    sideways = np.ascontiguousarray(np.rot90(scene((2, 0), size=SIZE)))
    page.reload()
    expect(page.get_by_role("status")).to_have_text("Ready")
    page.evaluate(RECORD)
    choose = page.get_by_label("Or a photo or a video").set_input_files
    misses = []
    for number, photo in enumerate([sideways, *(scene((number, 50), size=SIZE) for number in range(7))]):
        choose({"name": f"{number}.png", "mimeType": "image/png", "buffer": encode_image(photo, ".png")})
        _, (face,) = recorded(page, number + 1)[-1]
        misses.append(miss(face["points"], ours.detect(photo)[0].points))
    assert np.median(misses) < 0.01 and max(misses) < 2.5
    choose({"name": "a.mp4", "mimeType": "video/mp4", "buffer": b"no video"})
    expect(page.get_by_role("status")).to_contain_text("a.mp4 could not be used")


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with warm_app(tmp_path_factory.mktemp("app") / "workspace") as url:
        yield url


def test_track_takes_an_upload_and_plays_its_overlay(page, app, tmp_path):
    frames = [scene((1, at), size=SIZE) for at in range(8)]
    page.goto(f"{app}/track")
    settle(page)
    page.locator("input[type=file]").set_input_files(write_video(tmp_path / "uploaded.avi", frames))
    expect(page.get_by_text("uploaded.avi")).to_be_visible()
    press(page, "Track")
    page.wait_for_function("document.querySelector('video')?.duration > 0.3")


def test_models_tries_a_photo_and_the_webcam(page, app):
    page.goto(f"{app}/models?model=student&view=Try")
    upload = page.locator("input[type=file]").set_input_files
    upload({"name": "notes.jpg", "mimeType": "image/jpeg", "buffer": b"no picture"})
    expect(page.get_by_text("not a picture in a known format")).to_be_visible()
    upload({"name": "me.jpg", "mimeType": "image/jpeg", "buffer": encode_image(scene((1, 0), (2, 280)))})
    expect(page.get_by_text("student found 2 faces")).to_be_visible()
    page.get_by_text("Webcam", exact=True).click()
    page.wait_for_function("document.querySelector('video')?.currentTime > 0.2")
    press(page, "Take Photo")
    expect(page.get_by_text("student found 1 face.")).to_be_visible()


def test_models_ships_one_download(small, visit, page):
    visit(small, "models?view=Try")
    view(page, "Ship")
    press(page, "Export")
    names = zipfile.ZipFile(io.BytesIO(download(page, "Download mine.zip"))).namelist()
    assert {"onnx/face_landmarks.py", "c/mine.h", "native/mine.lcm"} <= set(names)
    link = page.get_by_role("link", name="Download mine.zip")
    earlier = link.get_attribute("href")
    press(page, "Export again")
    expect(link).not_to_have_attribute("href", earlier)
