"""The docs' commands run, and their links lead somewhere."""

import io
import re
import shlex
import shutil

import cv2
import numpy as np
import pytest

from curator_app.ui.glossary import GLOSSARY
from landmarks.geometry import present
from landmarks.images import encode_image
from landmarks.schemes import IBUG, Schemes
from tests import made_up
from tests.app.docs import blocks, write_docs_data
from tests.helpers import ROOT, SMALLEST, in_process
from training import methods
from training.cascade import settings

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
FROM_NOTHING = ("README.md", "docs/walkthrough.md")  # the other pages go on from the walk-through's workspace
FEW_STEPS = ["--steps", "1", "--batch", "4"]


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    words = [shlex.split(line, comments=True) for line in lines if line.startswith("curator ")]
    return [command[1:] for command in words if command[1] != "app"]  # the browser tests start that one


def run_page(page, folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name in settings.PRESETS:
            patch.setitem(settings.PRESETS, name, settings.PRESETS["fast"] | SMALLEST)
        patch.setitem(methods._CNN_PRESETS, "default", {"steps": 2, "batch": 4, "views": 16})
        for command in commands(page):
            patch.setattr("sys.stdin", io.StringIO("a long password\n"))
            is_network = command[:2] in (["train", "teacher"], ["train", "detector"]) and "--scheme" not in command
            print("curator", *command)
            in_process("workspace", *command, *(FEW_STEPS if is_network else []))


def in_scheme(number, name):
    """A made-up face in another scheme, whose own points lie between those that it shares with 300-W's."""
    points = IBUG.convert(made_up.face(number).points, Schemes()[name])
    shared = np.flatnonzero(present(points))
    return np.column_stack([np.interp(np.arange(len(points)), shared, axis) for axis in points[shared].T]).ravel()


def write_other_schemes(folder):
    for place, numbers in (("data/wflw/train", range(1300, 1312)), ("data/wflw/test", range(1320, 1323))):
        made_up.write_folder(folder / place, numbers, labelled=False)
        lines = [" ".join([*map(str, in_scheme(number, "wflw")), f"p{number}.jpg\n"]) for number in numbers]
        (folder / place / "labels.txt").write_text("".join(lines))
    for place, numbers in (("data/wflw/test", range(1320, 1323)), ("own-photos", range(1330, 1336))):
        made_up.write_folder(folder / place, numbers, labelled=False)
        header = ["file", *(f"{axis}{index}" for index in range(478) for axis in "xy")]
        rows = [header, *([f"p{number}.jpg", *map(str, in_scheme(number, "mediapipe"))] for number in numbers)]
        (folder / place / "mediapipe.csv").write_text("".join(",".join(row) + "\n" for row in rows))


def write_files(folder):
    write_other_schemes(folder)
    write_docs_data(folder)
    shutil.make_archive(folder / "night-photos", "zip", folder / "night-photos")
    photo = made_up.face(1200).image
    (folder / "photo.jpg").write_bytes(encode_image(photo))
    clip = cv2.VideoWriter(str(folder / "clip.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 25, photo.shape[:2])
    for _ in range(3):
        clip.write(photo[..., ::-1].copy())
    clip.release()


@pytest.fixture(scope="module")
def walked(built_once):
    def walk(folder):
        write_files(folder)
        run_page("docs/walkthrough.md", folder)

    return built_once("walked", walk)


def test_the_walkthrough_ends_with_a_model_to_ship(walked):
    assert all((walked / name).exists() for name in ("report.html", "pipeline/face_landmarks.py", "night.dat"))


def test_the_readmes_commands_run(tmp_path):
    write_files(tmp_path)
    run_page("README.md", tmp_path)
    assert (tmp_path / "pipeline/face_landmarks.py").exists()


@pytest.mark.parametrize("page", [page for page in PAGES if page not in FROM_NOTHING and commands(page)])
def test_a_pages_commands_run(walked, tmp_path, page):
    folder = shutil.copytree(walked, tmp_path / "walked", ignore=shutil.ignore_patterns("pipeline"))
    run_page(page, folder)
    assert in_process(folder / "workspace", "check")["ok"]


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"


def test_the_glossary_is_the_apps():
    assert all(sentence in (ROOT / "docs/glossary.md").read_text() for sentence in GLOSSARY.values())
