"""The main action, which is adapting; then the loop's steps, and where the champion fails."""

import streamlit as st

from curator_app import jobs
from curator_app.ui import adapting, charts, demonstration, job_panel
from curator_app.ui.failures import failures_dialog, weak_spot
from curator_app.ui.steps import Step, steps_of
from curator_app.ui.widgets import Visit, plain, tooltip
from curator_app.workflows.adaptation.adapting import AdaptRequest
from curator_app.workflows.evaluation.scoring import Measure
from curator_app.workflows.evaluation.slices import weakest
from curator_app.workflows.models import registry
from curator_app.workflows.models.demonstration import Parts, present
from curator_app.workflows.sample import SampleRequest
from curator_app.workflows.shipping.shipping import ShipRequest
from curator_app.workflows.training import history
from db.faces import FaceFilter
from landmarks.vocabulary import Verdict
from landmarks.wording import counted


def _welcome(visit: Visit) -> None:
    adapting.form(visit)
    st.divider()
    with st.container(horizontal=True, vertical_alignment="center"):
        demonstration.offer(visit)
        visit.link("import", "Import a labelled dataset, such as 300-W")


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
            with st.container(border=True, gap=None, width=150):
                st.page_link(visit.pages[step.page], label=f"{number} {step.page.title()}", icon=f":material/{icon}:")
                st.caption(step.state)


def _champion(visit: Visit, name: str) -> None:
    scores = history.champion_history(visit.workspace)
    if not scores:
        sentence = f"The champion is **{plain(name)}**. It has no score on the validation faces that are here."
        st.markdown(sentence, help=tooltip("champion", "student"))
        return
    over_time, weak = st.columns([3, 2], gap="large")
    with over_time:
        measures = dict.fromkeys("error" if score["measure"] == Measure.ERROR else "agreement" for score in scores)
        st.subheader("Is it getting better?", help=tooltip("champion", "domain", *measures))
        st.caption(f"Each champion on the validation faces, by domain. The latest is **{plain(name)}**.")
        charts.champions_over_time(scores)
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
        _champion(visit, champion.name)


def show(visit: Visit) -> None:
    """Draw the first page, which depends on the visitor's role and on what the workspace holds."""
    st.title("Landmark Curator")
    if not visit.is_admin:
        _for_reviewers(visit)
        return
    batch = job_panel.latest_batch(jobs.recent(visit.workspace))
    for job in batch:
        if job.kind != ShipRequest.job:  # an export is shown in the place of its button
            job_panel.show_job(visit, job)
    if any(job.kind in (SampleRequest.job, AdaptRequest.job) and job.state in jobs.ACTIVE for job in batch):
        st.write(adapting.UNDER_WAY)
        return
    sample = present(visit.workspace)
    if not visit.datasets:
        _welcome(visit)
    elif visit.datasets.keys() <= set(sample["datasets"]):
        demonstration.show_result(visit, sample)
        adapting.form(visit)
    elif result := adapting.latest_result(visit):
        adapting.show_result(visit, result)
        adapting.form(visit, result)
        with st.expander("The full loop"):
            _progress(visit, hidden=sample)
        demonstration.offer_removal(visit, sample)
    else:
        adapting.form(visit)
        st.divider()
        _progress(visit, hidden=sample)
        demonstration.offer_removal(visit, sample)
