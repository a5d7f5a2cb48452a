"""Every control of the Experiments page."""

import re

from playwright.sync_api import expect

from curator_app import jobs
from curator_app.workflows.evaluation import experiments
from tests import made_up
from tests.browser.actions import (
    alert,
    button,
    download,
    go,
    jobs_held,
    pick,
    press,
    sees,
    table,
    tick,
)
from tests.models.helpers import add


def test_without_test_faces_evaluate_and_experiments_say_so(small, visit, page):
    visit(small, "evaluate")
    sees(page, "no labelled test faces")
    go(page, "Experiments")
    sees(page, "no labelled test faces")
    expect(button(page, "Run")).to_be_disabled()


def test_an_experiment_gives_its_time_first_and_keeps_its_results(tested, tiny_presets, visit, page, tmp_path):
    add(tested, made_up.write_folder(tmp_path / "more", [106]), "more", split="test")
    visit(tested, "experiments")
    sees(page, "needs both people's labels and teacher labels")
    pick(page, "Question", "How large does a student need to be?")
    pick(page, "Preset", "accurate")
    pick(page, "Train on", "few")
    sees(page, "for 10 trainings")

    pick(page, "Question", "Does fitting a 3D face help?")
    for count in (1, 2):
        press(page, "Run")
        expect(page.get_by_role("combobox", name="Result")).to_have_value(re.compile(rf"^{count}\. "))
    first = experiments.kept_results(tested)[-1]
    conclusion = " ".join(first["conclusion"])
    pick(page, "Result", f"1. {experiments.title_of(first)}")
    expect(alert(page, "Info")).to_have_text(conclusion, use_inner_text=True)
    last_set = list(experiments.by_set(first["rows"]))[-1]
    pick(page, "Test set", last_set)
    expect(page).to_have_url(re.compile("set="))
    expect(page.get_by_test_id("stVegaLiteChart")).to_be_visible()
    tick(page, "Every figure")
    expect(table(page)).to_contain_text(first["rows"][0]["variant"])
    assert first["rows"][0]["variant"].encode() in download(page, "CSV")

    with jobs_held(tested) as requests:
        press(page, "Run")
        requests(1)
        jobs.cancel(tested, jobs.active(tested)[0].id)
        sees(page, "was cancelled")
    expect(alert(page, "Info")).to_have_text(conclusion, use_inner_text=True)
