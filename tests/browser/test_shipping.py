"""What needs a browser on the app's pages for tracking and trying a model: uploads, playback and the webcam."""

import pytest
from playwright.sync_api import expect

from landmarks.images import encode_image
from tests.browser.actions import button, press, settle
from tests.browser.warm import warm_app
from tests.browser.webcam import SIZE, browser  # noqa: F401
from tests.helpers import until
from tests.pipeline.conftest import scene, write_video


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with warm_app(tmp_path_factory.mktemp("app") / "workspace") as url:
        yield url


def test_track_takes_an_upload_and_plays_its_overlay(page, app, tmp_path):
    frames = [scene((1, at), size=SIZE) for at in range(8)]
    page.goto(f"{app}/track")
    settle(page)
    held = []
    page.route("**/upload_file/**", lambda route: held.append(route))
    page.locator("input[type=file]").set_input_files(write_video(tmp_path / "uploaded.avi", frames))
    expect(page.get_by_text("uploaded.avi")).to_be_visible()
    expect(button(page, "Track")).to_be_disabled()  # the name shows before the file has arrived
    until(lambda: held or page.wait_for_timeout(1))
    held[0].continue_()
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
