"""The exported JavaScript and its page, in Chromium and in Firefox."""

import json
import queue
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from labeling import load_pipeline
from landmarks.images import encode_image
from tests.browser.webcam import browser  # noqa: F401
from tests.helpers import ROOT
from tests.pipeline.conftest import STUDENTS, assert_agree, miss, moving_face

RUNTIME = ROOT / "node_modules/onnxruntime-web"
PATIENCE = 300  # seconds
pytestmark = pytest.mark.skipif(not RUNTIME.exists(), reason="needs onnxruntime-web: run `npm install`")


class Handler(SimpleHTTPRequestHandler):
    def do_POST(self):
        if self.path == "/answers":
            self.server.answers.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_error(410)

    def log_message(self, *_):
        pass


@pytest.fixture
def site(exported, tmp_path):
    """A server of both students' folders, with `agreement.js` as its first page."""
    folder = shutil.copytree(exported, tmp_path / "site")
    for place in (folder, *(folder / name for name in STUDENTS)):
        (place / "node_modules").symlink_to(RUNTIME.parent)
    shutil.copy(Path(__file__).with_name("agreement.js"), folder)
    (folder / "index.html").write_text('<!doctype html><body><script type="module" src="agreement.js"></script>')
    (folder / "frames.rgb").write_bytes(moving_face().tobytes())
    (folder / "photo.png").write_bytes(encode_image(moving_face()[0], ".png"))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        server.folder = folder
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.answers = queue.Queue()
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def answers_of(site):
    answers = site.answers.get(timeout=PATIENCE)
    assert "error" not in answers, answers["error"]
    return answers


def test_the_module_agrees_with_python_in_the_webgpu_build(page, site):
    """That build has the fewest operators and types. The page's test runs the plain one."""
    frames = moving_face()
    shape = json.dumps(dict(zip(("count", "height", "width"), frames.shape, strict=False)))
    query = urlencode({"runtime": "ort.webgpu.min.mjs", "folder": STUDENTS, "frames": shape}, doseq=True)
    page.goto(f"{site.url}/?{query}")
    answers = answers_of(site)
    for name in STUDENTS:
        renamed = [
            face | {"eye_openness": face["eyeOpenness"], "mouth_openness": face["mouthOpenness"]}
            for face in answers[name]
        ]
        assert_agree(renamed, name, frames)


def test_the_page_follows_a_webcam_and_says_what_it_cannot_use(page, site):
    (link := site.folder / "student/node_modules").unlink()
    page.goto(f"{site.url}/student/")
    expect(page.get_by_role("status")).to_contain_text("Could not start")
    expect(page.get_by_text("npm install")).to_be_visible()
    link.symlink_to(RUNTIME.parent)
    page.reload()
    expect(page.get_by_role("status")).to_have_text("Ready")

    page.evaluate("""() => {
      window.ids = [];
      const view = document.getElementById("view");
      view.addEventListener("faces", ({ detail }) => ids.push(detail.faces.map(({ id }) => id)));
    }""")
    page.get_by_role("button", name="Use the webcam").click()
    page.wait_for_function("ids.length >= 6")
    page.get_by_role("button", name="Stop").click()
    assert page.evaluate("ids.slice(0, 6)") == [[1]] * 6
    expect(page.locator("#faces td")).to_have_count(7)

    page.locator("#file").set_input_files({"name": "a.mp4", "mimeType": "video/mp4", "buffer": b"no video"})
    expect(page.get_by_role("status")).to_contain_text("a.mp4 could not be used")


def test_the_page_shows_a_photos_signals_in_firefox(site, tmp_path):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    # Whatever Firefox would ask of other hosts goes to the test's own server.
    preferences = {"network.proxy.type": 1, "network.dns.disabled": True, "network.proxy.failover_direct": False}
    for protocol in ("http", "ssl"):
        preferences |= {f"network.proxy.{protocol}": "127.0.0.1", f"network.proxy.{protocol}_port": site.server_port}
    (profile := tmp_path / "profile").mkdir()
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    arguments = [program, "--headless", "--no-remote", "--profile", profile, f"{site.url}/?folder=student-cnn"]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as firefox:
        try:
            shown = answers_of(site)["student-cnn"]
        finally:
            firefox.terminate()
    (ours,) = load_pipeline("student-cnn").detect(moving_face()[0])
    (face,), (row,) = shown["faces"], shown["rows"]
    assert miss(face["points"], ours.points) < 0.1
    numbers = [float(cell.removesuffix("°")) for cell in row]
    assert numbers[1:4] == pytest.approx(ours.pose, abs=0.7)
    assert numbers[4:] == pytest.approx([*ours.eye_openness, ours.mouth_openness], abs=0.02)
