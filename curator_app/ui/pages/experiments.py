"""Questions that several trainings answer, each with its time beforehand and its results so far."""

import streamlit as st

from curator_app import jobs
from curator_app.ui import charts, choices, job_panel
from curator_app.ui.downloads import download_link
from curator_app.ui.widgets import Visit, plain, table, tooltip
from curator_app.wording.experiments import conclusions, title_of
from curator_app.wording.models import duration_in_words
from curator_app.workflows.evaluation import experiments
from curator_app.workflows.evaluation.experiments import ExperimentRequest, ExperimentResult
from curator_app.workflows.evaluation.questions import QUESTIONS
from labeling.formats.tables import write_rows
from landmarks.errors import CuratorError
from landmarks.wording import counted
from training.cascade.settings import PRESETS

_TERMS = {
    "teacher": ("teacher", "ERT", "LBF", "GTX", "error"),
    "gtx": ("GTX", "ERT", "error"),
    "sizes": ("student", "LBF", "error"),
    "pose3d": ("pose3d", "student"),
}


def _choose(visit: Visit) -> ExperimentRequest:
    columns = st.columns([4, 2, 3])
    with columns[0]:
        kind = choices.one_of("Question", "question", {kind: own.title for kind, own in QUESTIONS.items()}, "teacher")
    if not QUESTIONS[kind].variants:
        return ExperimentRequest(kind)
    with columns[1]:
        preset = choices.one_of("Preset", "preset", {name: name for name in PRESETS}, "fast")
    with columns[2]:
        return ExperimentRequest(kind, preset, choices.several_of("Train on", "dataset", list(visit.datasets)))


def _outlook(visit: Visit, request: ExperimentRequest) -> tuple[bool, str]:
    """Whether it can run; and how long that takes, or why not."""
    try:
        expected = experiments.estimate(visit.workspace, request)
    except CuratorError as error:
        return False, f"It cannot run yet: {error}."
    work = f", for {counted(expected['trainings'], 'training')}" if expected["trainings"] else ""
    return True, f"{request.question.method} It takes {duration_in_words(expected['seconds'])}{work}."


def _offer(visit: Visit, request: ExperimentRequest) -> None:
    can_run, text = _outlook(visit, request)
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Run", type="primary", disabled=not can_run):
            job_panel.start(visit, request)
        st.markdown(plain(text), width="stretch", help=tooltip(*_TERMS[request.kind]))


def _result(result: ExperimentResult) -> None:
    st.info("\n\n".join(map(plain, conclusions(result))))
    sets = experiments.by_set(result["rows"])
    title = next(iter(sets))
    if len(sets) > 1:
        title = choices.one_of("Test set", "set", {name: name for name in sets}, title)
    unit = next(iter(sets[title].values()))["unit"]
    better = "lower" if result["preset"] else "higher"
    charts.bars({variant: score["mean"] for variant, score in sets[title].items()}, f"{unit}; {better} is better")
    rows = experiments.as_table(result)
    columns = list(dict.fromkeys(key for row in rows for key in row))
    with st.expander("Every figure"):
        table(rows, height="content")
    for cause, count in result["left_out"].items():
        st.caption(plain(f"{count:,} left out: {cause}"))
    download_link(
        "CSV",
        lambda: write_rows([columns, *([row.get(name) for name in columns] for row in rows)]),
        f"{result['experiment']}.csv",
    )


def show(visit: Visit) -> None:
    """Draw the Experiments page: the choice of experiment, its job and its stored results."""
    st.title("Experiments", help="Their students are measured on every test set, and do not become models here.")
    if visit.needs_data():
        return
    request = _choose(visit)
    _offer(visit, request)
    runs = [job for job in jobs.recent(visit.workspace, request.job) if job.parameters["kind"] == request.kind]
    job_panel.show_newest(visit, runs)
    if results := experiments.kept_results(visit.workspace, request.kind):
        numbered = {str(len(results) - index): result for index, result in enumerate(results)}
        titles = {number: f"{number}. {title_of(result)}" for number, result in numbered.items()}
        _result(numbered[choices.one_of("Result", "result", titles, str(len(results)))])
