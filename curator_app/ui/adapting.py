"""Adapting on the Overview page: from a folder to a model to download."""

from itertools import count
from pathlib import Path
from typing import cast

import streamlit as st

from curator_app import jobs
from curator_app.ui import job_panel
from curator_app.ui.addresses import ids_text
from curator_app.ui.shipping import export_button, zip_contents
from curator_app.ui.widgets import Visit, action_button, path_input, plain, refusals, refuse, tooltip, upload_form
from curator_app.wording import adaptation as wording
from curator_app.workflows.adaptation.adapting import AdaptRequest, AdaptResult, Outcome, check_request, name_of_start
from curator_app.workflows.adaptation.teaching import FEWEST_CORRECTIONS, not_corrected
from curator_app.workflows.datasets.import_survey import keep_uploads
from curator_app.workflows.models import registry
from curator_app.workflows.models.kinds import STUDENTS
from labeling.frames import DEFAULT_FRAMES
from landmarks.files import expanded

UNDER_WAY = (
    "The footage is imported and labelled, and a model is fine-tuned on it and compared with its start. "
    "This goes on if you close the tab, and the result will be here."
)
_SHIPPED = {
    "student-cnn": "The shipped network: the most robust",
    "student": "The shipped cascade: the fastest, and it runs in C",
}
_NAME_HELP = "Under the name of an earlier model or of a dataset, the footage is added to what that has."


def _usual_name(visit: Visit, last: AdaptResult | None) -> str:
    """That of a run that was stopped, or of the result on show, or else a free one."""
    for job in jobs.recent(visit.workspace, AdaptRequest.job, limit=1):
        if not job.result and job.parameters["name"] in visit.datasets:
            return str(job.parameters["name"])
    if last:
        return last["model"]
    names = (f"my-camera-{number}".removesuffix("-1") for number in count(1))
    return next(name for name in names if name not in visit.datasets and name not in visit.state["models"])


def _form(visit: Visit, usual_name: str) -> None:
    workspace = visit.workspace
    fields = upload_form("adapt-form")
    left, right = fields.columns(2)
    typed = path_input(left, "A folder, a video or a zip on this machine", key="adapt-path")
    files = right.file_uploader("Or upload photos, videos or a zip", accept_multiple_files=True, key="adapt-files")
    left, middle, right = fields.columns([3, 5, 2])
    name = left.text_input("Name of the model", placeholder=usual_name, key="adapt-name", help=_NAME_HELP)
    name = name.strip() or usual_name
    own = [model.name for model in registry.list_models(workspace, *STUDENTS)]
    start = middle.selectbox(
        "Start from",
        [*_SHIPPED, *own],
        index=None,
        format_func=lambda name: _SHIPPED.get(name, name),
        placeholder="This model's last start, or else the shipped network" if own else _SHIPPED["student-cnn"],
        key="adapt-start",
    )
    frames = right.number_input("Video frames to keep", 1, 10**6, DEFAULT_FRAMES, key="adapt-frames")
    if not fields.form_submit_button("Adapt", key="adapt", type="primary"):
        return
    if not (typed or files or name in visit.datasets):
        refuse("Type the path of your footage, or upload it")
        return
    with refusals():
        paths = [expanded(typed).absolute()] if typed else []
        if files:
            paths.append(keep_uploads(workspace, ((file.name, file.getvalue()) for file in files)))
        request = AdaptRequest(list(map(str, paths)), name, start, frames)
        check_request(workspace, request)
        job_panel.start(visit, request)


def form(visit: Visit, last: AdaptResult | None = None) -> None:
    """The main action. After a result it folds away, and offers that model's name."""
    if last:
        with st.expander("Add footage, or adapt another model", expanded=last["next"] == "add"):
            _form(visit, _usual_name(visit, last))
        return
    with st.container(border=True):
        st.subheader("Adapt a model to your camera", anchor=False, help=tooltip("teacher", "student"))
        st.write("Give photos or video from your camera, and get a facial landmark model for it. They need no labels.")
        _form(visit, _usual_name(visit, None))


def latest_result(visit: Visit, kind: str = AdaptRequest.job) -> AdaptResult | None:
    """That of the last job of this kind to end well, if its student still has the name, and its footage is here."""
    job = next((job for job in jobs.recent(visit.workspace, kind) if job.result), None)
    if not job or job.result["model"] not in visit.datasets or job_panel.is_outdated(visit, job):
        return None
    return cast(AdaptResult, job.result)


def _correct_and_adapt(visit: Visit, result: AdaptResult) -> None:
    offered = result["to_correct"]
    left = not_corrected(visit.workspace, offered)
    done = len(offered) - len(left)
    is_time = not left or done >= FEWEST_CORRECTIONS
    if done:
        st.progress(done / len(offered), f"{done} of {len(offered)} done")
    with st.container(horizontal=True, vertical_alignment="center"):
        if left:
            visit.button_to("review", "Correct these faces", not is_time, faces=ids_text(left), back="overview")
        if result["next"] == "draw":
            visit.link("label", "Show the photos with no face")
        if action_button("Adapt again", "adapt-again", primary=is_time):
            with refusals():
                start = name_of_start(registry.by_id(visit.workspace, result["start_id"]), result["model"])
                job_panel.start(visit, AdaptRequest([], result["model"], start))


def _next_step(visit: Visit, result: AdaptResult) -> None:
    model = registry.resolve(visit.workspace, result["model"])
    is_shipped = result["next"] == "ship"
    st.markdown(f"**Next:** {plain(wording.next_step(result))}", help=zip_contents(model) if is_shipped else None)
    if result["next"] in ("correct", "draw"):
        _correct_and_adapt(visit, result)
    if result["next"] == "detector":
        visit.link("teachers", "Train a detector", view="Detector")
    if not is_shipped:
        st.markdown(plain(f"Or ship {model.name} as it is. {result['terms']}"), help=zip_contents(model))
    export_button(visit, model, primary=is_shipped)
    visit.link("models", "Try it on a photo", model=model.name, view="Try")


def show_result(visit: Visit, result: AdaptResult) -> None:
    """The answer, the faces before and after, and the next step."""
    st.subheader(plain(f"Your model: {result['model']}"), anchor=False, help=tooltip("teacher", "agreement"))
    if result["next"] != "ship":
        st.warning(plain(wording.answer(result)))
    else:
        (st.success if result["outcome"] == Outcome.IMPROVED else st.info)(plain(wording.answer(result)))
    pictured = result["picture"] and Path(result["picture"]).exists()
    left, right = st.columns([3, 2], gap="medium") if pictured else (st.container(), st.container())
    with left:
        if pictured:
            rows = f"Above: {result['start']}. Below: {wording.compared(result)}."
            st.image(str(result["picture"]), plain(f"The held-out faces that gained most. {rows}"))
        if notes := wording.notes(result):
            st.markdown(plain(" ".join(notes)))
    with right, st.container(border=True):
        _next_step(visit, result)
