"""Every control of the Experiments page."""

from curator_app.wording.experiments import conclusions
from curator_app.workflows.datasets.erasing import erase
from curator_app.workflows.evaluation import experiments
from tests import made_up
from tests.models.conftest import few_faces, quick  # noqa: F401
from tests.models.helpers import add


def test_an_experiment_gives_its_time_first_and_keeps_its_results(empty, few_faces, quick, open_page, tmp_path):  # noqa: F811
    add(empty, few_faces, "few")
    for address in ("evaluate", "experiments"):
        assert "no labelled test faces" in open_page(empty, address).text()
    for number, name in enumerate(("held", "more")):
        add(empty, made_up.write_folder(tmp_path / name, [100 + number]), name, split="test")
    page = open_page(empty, "experiments")
    assert page.widget("Run").disabled
    for label, value in {"Question": "sizes", "Preset": "accurate", "Train on": ["few"]}.items():
        page.set(label, value)
    assert "10 trainings" in page.text()

    page.set("Question", "pose3d")
    for count in "12":
        page.press("Run")
        assert page.widget("Result").value == count
    first = experiments.kept_results(empty)[-1]
    page.set("Result", "1")
    page.set("Test set", list(experiments.by_set(first["rows"]))[-1])
    assert list(page.app.dataframe[0].value["variant"]) == [row["variant"] for row in first["rows"]]
    assert first["rows"][0]["variant"] in page.download("CSV")

    page.hold_jobs = True
    page.press("Run")
    for name in ("held", "more"):
        erase(empty, name)
    page.finish_jobs()
    assert page.text("error")
    assert len(conclusions(first)) == 2 and all(sentence in page.text("info") for sentence in conclusions(first))
