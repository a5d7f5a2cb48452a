"""Adapting on the Overview page: from a folder to a model to download."""

from pathlib import Path
from typing import cast

import streamlit as st

from curator_app import jobs
from curator_app.ui import job_panel
from curator_app.ui.widgets import Visit, action_button, path_input, plain, refusals, tooltip
from curator_app.wording import adaptation as wording
from curator_app.workflows.adaptation.adapting import AdaptRequest, AdaptResult, check_request
from curator_app.workflows.datasets.import_survey import keep_uploads
from curator_app.workflows.models import registry
from curator_app.workflows.models.kinds import STUDENTS
from db.faces import FaceFilter
from landmarks.files import expanded

_SHIPPED = {
    "student-cnn": "The shipped network: the most robust",
    "student": "The shipped cascade: the fastest, and it runs in C",
}


def _form(visit: Visit, usual_name: str) -> None:
    workspace = visit.workspace
    typed_place, upload_place = st.columns(2)
    typed = path_input(typed_place, "A folder, a video or a zip on this machine", key="adapt-path")
    files = upload_place.file_uploader(
        "Or upload photos, videos or a zip", accept_multiple_files=True, key="adapt-files"
    )
    name = typed_place.text_input(
        "Name of the model",
        usual_name,
        key=f"adapt-name-{usual_name}",
        help="Under a name that you have used, the footage is added to that model's, and a new version is made.",
    ).strip()
    own = [model.name for model in registry.list_models(workspace, *STUDENTS)]
    start = upload_place.selectbox(
        "Start from",
        [*_SHIPPED, *own],
        index=None,
        format_func=lambda name: _SHIPPED.get(name, name),
        placeholder="As last time, or else the shipped network",
        key="adapt-start",
    )
    if action_button("Adapt", "adapt"):
        with refusals():
            paths = [expanded(typed).absolute()] if typed else []
            if files:
                paths.append(keep_uploads(workspace, ((file.name, file.getvalue()) for file in files)))
            request = AdaptRequest(list(map(str, paths)), name, start)
            check_request(workspace, request)
            job_panel.start(visit, request)


def form(visit: Visit, last: AdaptResult | None = None) -> None:
    """The main action. After a result it folds away, and offers that model's name."""
    if last:
        with st.expander("Add footage, or adapt another model"):
            _form(visit, last["model"])
        return
    st.subheader("Adapt a model to your camera", help=tooltip("teacher", "student"))
    st.write("Give photos or video from your camera. They need no labels.")
    names = (f"my-camera-{number}".removesuffix("-1") for number in range(1, 10**6))
    _form(visit, next(name for name in names if name not in visit.datasets and name not in visit.state["models"]))


def latest_result(visit: Visit, kind: str = AdaptRequest.job) -> AdaptResult | None:
    """That of the last job of this kind to end well, if its student still has the name, and its footage is here."""
    job = next((job for job in jobs.recent(visit.workspace, kind) if job.result), None)
    if not job or job.result.get("model") not in visit.datasets:
        return None
    model = registry.find_model(visit.workspace, job.result["model"])
    return cast(AdaptResult, job.result) if model and model.id == job.result.get("model_id") else None


def _next_step(visit: Visit, result: AdaptResult) -> None:
    name = result["model"]
    st.markdown(f"**Next:** {plain(wording.next_step(result))}")
    if result["next"] == "ship":
        from curator_app.ui.shipping import shipping_section

        shipping_section(visit, registry.resolve(visit.workspace, name))
    elif result["next"] != "add":
        with st.container(horizontal=True, vertical_alignment="center"):
            if result["next"] == "correct":
                visit.faces_link("Correct these faces", FaceFilter(ids=result["to_correct"]))
            else:
                visit.link("label", "Show the photos with no face")
            if st.button("Adapt again", type="primary"):
                job_panel.start(visit, AdaptRequest([], name, result["start"]))


def show_result(visit: Visit, result: AdaptResult) -> None:
    (st.success if result["next"] == "ship" else st.warning)(plain(wording.answer(result)))
    pictured = result["picture"] and Path(result["picture"]).exists()
    left, right = st.columns([3, 2], gap="large") if pictured else (st.container(), st.container())
    with left:
        if pictured:
            caption = f"The held-out faces that gained most. Above: {result['start']}. Below: {result['model']}."
            st.image(str(result["picture"]), plain(caption))
        for note in wording.notes(result):
            st.caption(plain(note))
    with right:
        _next_step(visit, result)
