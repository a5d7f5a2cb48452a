"""Where the work stands: the loop's steps, what to do next, and where the champion fails."""

import streamlit as st

from curator_app import jobs
from curator_app.ui import charts, demonstration, job_panel
from curator_app.ui.failures import failures_dialog, weak_spot
from curator_app.ui.widgets import Visit, explain, plain, tooltip
from curator_app.workflows.datasets.schemes import working_scheme
from curator_app.workflows.demonstration import DATASETS, SAME_PEOPLE
from curator_app.workflows.evaluation.scoring import Measure
from curator_app.workflows.evaluation.slices import weakest
from curator_app.workflows.overview import Step, steps_of
from curator_app.workflows.story import SampleRequest
from curator_app.workflows.training import history
from db.faces import FaceFilter
from db.tables.jobs import JobState
from landmarks.vocabulary import Verdict
from landmarks.wording import counted


def _welcome(visit: Visit) -> None:
    st.write("Import faces, have the hard ones labelled, fix the doubtful labels, and train a real-time model on them.")
    own, sample = st.columns(2, border=True)
    with own:
        st.subheader("Start with your faces")
        st.write("Plain photos and videos, or labelled datasets such as 300-W, AFLW, WFLW, COCO and CVAT files.")
        visit.button_to("import", "Import a dataset or photos")
    with sample:
        demonstration.offer(visit)


def _for_reviewers(visit: Visit) -> None:
    if not (waiting := visit.total("unreviewed")):
        st.info("No face is waiting for review. An administrator can import more.")
        return
    st.write(f"{counted(waiting, 'face is', 'faces are')} waiting for review. The least trusted labels come first.")
    visit.button_to("review", "Review faces", primary=True)
    for verdict in (Verdict.ACCEPTED, Verdict.REJECTED):
        if done := visit.total(verdict):
            visit.faces_link(f"{counted(done, 'face')} {verdict}", FaceFilter(verdicts=[verdict]))


def _next_step(visit: Visit, step: Step) -> None:
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(f"**Next:** {step.advice}", width="stretch")
        visit.button_to(step.page, step.page.capitalize(), primary=True)


def _loop(visit: Visit, steps: list[Step], following: Step) -> None:
    with st.container(horizontal=True):
        for number, step in enumerate(steps, 1):
            icon = "check_circle" if step.is_done else "arrow_circle_right" if step is following else "circle"
            with st.container(border=True, gap=None, width=160):
                st.page_link(visit.pages[step.page], label=f"{number} {step.page.title()}", icon=f":material/{icon}:")
                st.caption(step.state)


def _champion(visit: Visit, name: str) -> None:
    scores = history.champion_history(visit.workspace)
    if not scores:
        st.write(f"The champion is **{plain(name)}**. It has no validation faces to be measured on yet.")
        explain("champion", "student", "split")
        return
    over_time, weak = st.columns([3, 2], gap="large")
    with over_time:
        measures = dict.fromkeys("error" if score["measure"] == Measure.ERROR else "agreement" for score in scores)
        st.subheader("Is it getting better?", help=tooltip("champion", "domain", *measures))
        st.caption(f"Each champion on the validation faces, by domain. The latest is **{plain(name)}**.")
        charts.champions_over_time(scores)
        if visit.datasets.keys() & DATASETS:
            st.caption(SAME_PEOPLE)
    if slices := history.champion_slices(visit.workspace):
        with weak:
            st.subheader("Where does it fail?")
            found = weakest(slices)
            st.write(weak_spot(found))
            if st.button("See where it fails"):
                ids = found["worst"] if found else [key for one in slices for key in one["worst"]]
                failures_dialog(visit, name, ids)


def show(visit: Visit) -> None:
    st.title("Landmark Curator")
    if not visit.is_admin:
        _for_reviewers(visit)
        return
    latest = jobs.recent(visit.workspace, limit=1)
    ended_badly = [job for job in latest if job.state in (JobState.FAILED, JobState.CANCELLED)]
    running = jobs.active(visit.workspace)
    for job in running + ended_badly:
        job_panel.show_job(visit, job)
    if any(job.kind == "sample" for job in running):
        explain("student", "teacher")
        return
    if not visit.datasets:
        _welcome(visit)
        return
    if demonstration.story(visit):
        st.header("Your workspace")
    elif visit.datasets.keys() <= set(DATASETS) and st.button("Run the demonstration again"):
        job_panel.start(visit, SampleRequest())
    steps = steps_of(visit.state)
    following = next(step for step in steps if not step.is_done)
    _next_step(visit, following)
    _loop(visit, steps, following)
    if champion := visit.state["champion"]:
        _champion(visit, champion)
    else:
        explain("teacher", "student", "champion")
    scheme = working_scheme(visit.workspace)
    st.caption(f"This workspace works in the scheme **{plain(scheme.name)}**, of {counted(len(scheme), 'point')}.")
