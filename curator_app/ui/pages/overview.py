"""Where the work stands: the loop's steps, what to do next, and where the champion fails."""

import streamlit as st

from curator_app import jobs
from curator_app.ui import charts, demonstration, job_panel
from curator_app.ui.failures import failures_dialog, weak_spot
from curator_app.ui.steps import Step, steps_of
from curator_app.ui.widgets import Visit, plain, tooltip
from curator_app.workflows.datasets.schemes import working_scheme
from curator_app.workflows.demonstration import SAME_PEOPLE
from curator_app.workflows.evaluation.scoring import Measure
from curator_app.workflows.evaluation.slices import weakest
from curator_app.workflows.models import registry
from curator_app.workflows.models.demonstration import Parts, is_demonstration_model, present
from curator_app.workflows.story import SampleRequest
from curator_app.workflows.training import history
from db.faces import FaceFilter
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
        st.markdown(f"**Next:** {step.advice}", width="stretch", help=tooltip("teacher", "student", "champion"))
        visit.button_to(step.page, step.page.capitalize(), primary=True)


def _loop(visit: Visit, steps: list[Step], following: Step) -> None:
    with st.container(horizontal=True):
        for number, step in enumerate(steps, 1):
            icon = "check_circle" if step.is_done else "arrow_circle_right" if step is following else "circle"
            with st.container(border=True, gap=None, width=160):
                st.page_link(visit.pages[step.page], label=f"{number} {step.page.title()}", icon=f":material/{icon}:")
                st.caption(step.state)


def _champion(visit: Visit, name: str, is_demonstration: bool) -> None:
    scores = history.champion_history(visit.workspace)
    if not scores:
        sentence = f"The champion is **{plain(name)}**. It has no score on the validation faces that are here."
        st.markdown(sentence, help=tooltip("champion", "student", "split"))
        return
    over_time, weak = st.columns([3, 2], gap="large")
    with over_time:
        measures = dict.fromkeys("error" if score["measure"] == Measure.ERROR else "agreement" for score in scores)
        st.subheader("Is it getting better?", help=tooltip("champion", "domain", *measures))
        st.caption(f"Each champion on the validation faces, by domain. The latest is **{plain(name)}**.")
        charts.champions_over_time(scores)
        if is_demonstration:
            st.caption(SAME_PEOPLE)
    if slices := history.champion_slices(visit.workspace):
        with weak:
            st.subheader("Where does it fail?")
            found = weakest(slices)
            st.write(weak_spot(found))
            if st.button("See where it fails"):
                ids = found["worst"] if found else [key for one in slices for key in one["worst"]]
                failures_dialog(visit, name, ids)


def _progress(visit: Visit, hidden: Parts) -> None:
    """Where the work stands, without the demonstration's parts that are `hidden`."""
    datasets = [counts for name, counts in visit.datasets.items() if name not in hidden["datasets"]]
    champion = registry.champion(visit.workspace)
    if champion and champion.name in hidden["models"]:
        champion = None
    steps = steps_of(datasets, bool(champion))
    following = next(step for step in steps if not step.is_done)
    _next_step(visit, following)
    _loop(visit, steps, following)
    if champion:
        _champion(visit, champion.name, is_demonstration_model(champion))
    scheme = working_scheme(visit.workspace)
    st.caption(f"This workspace works in the scheme **{plain(scheme.name)}**, of {counted(len(scheme), 'point')}.")


def show(visit: Visit) -> None:
    st.title("Landmark Curator")
    if not visit.is_admin:
        _for_reviewers(visit)
        return
    batch = job_panel.latest_batch(jobs.recent(visit.workspace))
    for job in batch:
        job_panel.show_job(visit, job)
    if any(job.kind == SampleRequest.job and job.state in jobs.ACTIVE for job in batch):
        return
    sample = present(visit.workspace)
    if visit.datasets.keys() - sample["datasets"]:
        demonstration.offer_removal(visit, sample)
        _progress(visit, hidden=sample)
    elif visit.datasets:
        demonstration.story(visit, sample)
        _progress(visit, hidden=Parts(datasets=[], models=[]))
    else:
        _welcome(visit)
