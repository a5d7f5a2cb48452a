"""Adapting under a name that a dataset or a model already has."""

import pytest

from curator_app import Curator
from curator_app.workflows.models import registry
from tests import made_up
from training import methods


@pytest.fixture
def curator(empty):
    return Curator(empty.root)


def test_a_trained_student_is_its_own_start_and_its_dataset_keeps_its_domain(curator, tmp_path, monkeypatch):
    photos = made_up.write_folder(tmp_path / "night", range(14))
    curator.import_dataset(photos, name="night", domain="low light")
    curator.train("cnn", name="night", changes={"steps": 1, "batch": 2, "views": 4})
    monkeypatch.setitem(methods._CNN_PRESETS, "default", {"steps": 2, "rate": 0.05, "batch": 4, "views": 8})  # ruins it

    result = curator.adapt(photos, "night")
    assert (result["start"], result["outcome"], result["is_adapted"]) == ("night", "not better", False)
    assert result["held_out"]["second"] > result["held_out"]["first"]
    assert set(curator.faces().domain) == {"low light"}


def test_the_copy_that_holds_a_name_follows_the_latest_start(curator, tmp_path):
    curator.adapt(made_up.write_folder(tmp_path / "few", range(3)), "few")
    curator.adapt([], "few", start="student")
    assert registry.resolve(curator.workspace, "few").kind == "lbf"
    assert curator.adapt([], "few")["start"] == "student"
