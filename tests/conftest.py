"""Made-up faces, and workspaces made from them once and copied for each test."""

import gc
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import settings

from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.datasets.importing import import_dataset
from curator_app.workflows.demonstration.camera import filmed
from curator_app.workflows.labels import labelling
from curator_app.workflows.labels.reviewing import Reviewer
from curator_app.workflows.training import students
from db.faces import FaceFilter, read_faces
from db.store import digest_of
from db.workspace import Workspace
from landmarks.files import write_whole
from landmarks.images import encode_image
from tests import made_up
from tests.helpers import ROOT, SMALLEST, TINY, running_postgres
from training.cascade import settings as settings_of_students
from training.faces import Faces

gc.set_threshold(100_000)  # as the command does: with torch imported, each full collection is slow
settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_terminal_summary(terminalreporter):
    if not os.environ.get("CURATOR_TEST_DATA"):
        terminalreporter.write_line(
            "The tests on real faces were skipped, since those faces may not be passed on. "
            "docs/figures.md says where to get them; CURATOR_TEST_DATA then names their folder."
        )


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("CURATOR_TEST_DATA"):
        pytest.skip("needs real faces: set CURATOR_TEST_DATA")
    return Path(os.environ["CURATOR_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    """`built_once(name, build)` gives a folder that `build(folder)` has filled, once for all the test processes.

    With CURATOR_TEST_CACHE set, such folders are kept there until the tables change.
    """
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if os.environ.get("PYTEST_XDIST_WORKER") else shared
    if kept := os.environ.get("CURATOR_TEST_CACHE"):
        shared = Path(kept) / digest_of(b"".join(map(Path.read_bytes, sorted(ROOT.glob("db/tables/*.py")))))[:12]

    def once(name, build):
        folder, done = shared / f"built-{name}", shared / f"built-{name}.done"
        with FileLock(shared / f"built-{name}.lock"):
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                build(folder)
                done.touch()
        return folder

    return once


@pytest.fixture(scope="session")
def small_300w(built_once):
    """300-W's layout with 160 made-up training faces and 40 test faces."""
    counts = {"afw": 40, "helen/trainset": 60, "lfpw/trainset": 60, "lfpw/testset": 30, "ibug": 10}
    return built_once("300w", lambda root: made_up.write_300w(root, counts))


@pytest.fixture(scope="session")
def dark_photos(built_once):
    """30 dark photos of made-up faces, with no labels."""
    return built_once("dark", lambda root: made_up.write_folder(root, range(20_000, 20_030), labelled=False, dark=True))


@pytest.fixture(scope="session")
def template(small_300w, dark_photos, built_once, tmp_path_factory):
    """The datasets `300w` and `dark` (teacher-labelled), and the student `first`. Tests must not change it."""

    def build(root):
        workspace = Workspace(root)
        import_dataset(workspace, ImportRequest(str(small_300w), "300w"))
        import_dataset(workspace, ImportRequest(str(dark_photos), "dark", domain="low light"))
        labelling.label(workspace, labelling.LabelRequest())
        students.train(workspace, students.StudentRequest("ert", "first", "fast", changes=TINY))
        workspace.engine.dispose()

    # Each process opens a copy, since another's open connection would leave half-written files to be copied.
    return Workspace(shutil.copytree(built_once("template", build), tmp_path_factory.mktemp("template") / "workspace"))


@pytest.fixture
def workspace(template, tmp_path):
    template.engine.dispose()
    return Workspace(shutil.copytree(template.root, tmp_path / "workspace"))


@pytest.fixture
def tiny_presets(monkeypatch):
    """Every preset trains in about a second, in this process."""
    for name in settings_of_students.PRESETS:
        monkeypatch.setitem(settings_of_students.PRESETS, name, settings_of_students.PRESETS["fast"] | SMALLEST)


@pytest.fixture
def empty(built_once, tmp_path):
    """A copy of a new workspace, which saves running the migrations for each test."""
    new = built_once("empty", lambda root: Workspace(root).engine.dispose())
    return Workspace(shutil.copytree(new, tmp_path / "empty"))


@pytest.fixture(scope="session")
def postgres_server():
    with running_postgres() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    """A function that makes a new database and returns its URL. Files deleted soon after never reach the disk."""
    with ExitStack() as databases:
        yield lambda: databases.enter_context(postgres_server())


@pytest.fixture(params=["sqlite", "postgresql"])
def any_workspace(request, workspace):
    """The same workspace on each kind of database."""
    if request.param == "postgresql":
        from curator_app.workflows.admin.upkeep import move_database

        move_database(workspace, request.getfixturevalue("postgres")())
        workspace = Workspace(workspace.root)
    yield workspace
    workspace.engine.dispose()


def _faces(workspace, split):
    with workspace.read() as session:
        rows = read_faces(session, workspace.root, FaceFilter(["300w"], splits=[split]))
    images = [row.image.pixels() for row in rows]
    return Faces(images.__getitem__, np.array([row.points for row in rows]), np.array([row.box for row in rows]))


@pytest.fixture(scope="session")
def train_faces(template):
    return _faces(template, "train")


@pytest.fixture(scope="session")
def held_out(template):
    return _faces(template, "test")


@pytest.fixture
def me(any_workspace):
    return Reviewer(any_workspace, "first reviewer")


@pytest.fixture(scope="session")
def footage(built_once):
    """`first` and `later`: 20 and 6 bare photos through the demonstration's camera."""

    def build(root):
        for number in range(26):
            image = filmed(made_up.face(300 + number), np.random.default_rng(number))
            write_whole(root / ("first" if number < 20 else "later") / f"{number}.jpg", encode_image(image))

    return built_once("footage", build)
