import json
import shutil

import pytest

from curator_app.cli import common
from db.workspace import Workspace
from landmarks.errors import CuratorError
from tests import made_up
from tests.models.helpers import ROUGH, add, train
from training.cascade import settings


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setitem(settings.PRESETS, "fast", settings.PRESETS["fast"] | ROUGH)


@pytest.fixture(scope="session")
def few_faces(built_once):
    """Nine labelled faces: too few to set any aside for validation, so a model trains on them all."""
    return built_once("nine faces", lambda root: made_up.write_folder(root, range(9)))


@pytest.fixture
def small(few_faces, built_once, tmp_path):
    """The dataset `few`, and the champion `mine` that was trained on all of it."""

    def build(root):
        add(workspace := Workspace(root), few_faces, "few")
        train(workspace, "mine")
        workspace.engine.dispose()

    return Workspace(shutil.copytree(built_once("small", build), tmp_path / "small"))


@pytest.fixture
def run(capfd):
    """A command, in this process. Gives what it printed, read as JSON if it was asked for that, and its refusal."""
    from curator_app.cli import app

    def run_command(workspace, *arguments):
        common.workspace.cache_clear()
        capfd.readouterr()
        refusal = None
        try:
            app(["-w", str(workspace.root), *map(str, arguments)], standalone_mode=False)
        except CuratorError as error:
            refusal = str(error)
        printed = capfd.readouterr().out
        return json.loads(printed) if "--json" in arguments and printed else printed, refusal

    yield run_command
    common.workspace.cache_clear()
