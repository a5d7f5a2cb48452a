"""Adapting on the Overview page."""

import re

from curator_app.workflows.datasets.erasing import erase
from training.cascade.settings import TUNING_PRESETS


def test_a_folder_becomes_a_model_without_the_words_of_the_full_loop(empty, footage, open_page, monkeypatch):
    monkeypatch.setitem(TUNING_PRESETS, "default", {"views": 400, "samples": 2800})
    page = open_page(empty)
    page.press("Adapt")
    assert "no footage" in page.text("error")
    page.type("adapt-path", f'"{footage / "first"}"')
    page.type("adapt-start", "student")
    page.type("Name of the model", "cab *1*")
    page.press("Adapt")
    assert "cab *1* is" in page.text("success")
    assert page.widget("Export")
    assert not re.search("snapshot|scheme|split", page.text(), re.IGNORECASE)
    erase(empty, "cab *1*")
    assert not open_page(empty).text("success")
