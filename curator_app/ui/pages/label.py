"""Labelling with the teacher, and the photos in which it found no face."""

from typing import Any

import streamlit as st

from curator_app.ui import job_panel
from curator_app.ui.widgets import Visit, path_input, plain, tooltip, with_chosen
from curator_app.workflows.datasets.schemes import working_scheme
from curator_app.workflows.labels import face_views
from curator_app.workflows.labels.labelling import SMALLEST_MIN_FACE, LabelRequest, photo_thumbnail, teacher_names
from curator_app.workflows.models import registry
from db.faces import FaceFilter
from landmarks.errors import CuratorError
from landmarks.vocabulary import ModelKind, Source
from landmarks.wording import counted, joined

_FIRST_PHOTOS = 16
_SHOWN_NAME = 22  # characters


def _report(result: dict[str, Any]) -> None:
    scheme = f" in the scheme {plain(result['scheme'])}" if result["faces"] else ""
    sentences = [f"The last run labelled {counted(result['faces'], 'face')}{scheme}."]
    if result["photos"]:
        without = f"no face in {result['no_face']:,}" if result["no_face"] else "a face in each"
        sentences.append(f"It searched {counted(result['photos'], 'photo')}, and found {without}.")
    if result["completed"]:
        sentences.append(f"It added points to {counted(result['completed'], 'partial label')}.")
    if unsure := result["unsure"]:
        sentences.append(f"It is unsure of {counted(unsure, 'label')}, which only a review can let into training.")
    (st.success if result["faces"] else st.info)(" ".join(sentences))


def _waiting(photos: int, faces: int) -> str:
    kinds = ((photos, "photo", "photos"), (faces, "face box", "face boxes"))
    parts = [counted(count, one, many) for count, one, many in kinds if count]
    if not parts:
        return "Nothing is waiting to be labelled."
    return f"{joined(parts)} {'is' if photos + faces == 1 else 'are'} waiting to be labelled."


def _settings(visit: Visit) -> LabelRequest:
    left, right = st.columns(2)
    with left:
        datasets = visit.pick_datasets("label-datasets")
    teacher = right.selectbox(
        "Teacher",
        with_chosen(teacher_names(visit.workspace), "label-teacher"),
        None,
        key="label-teacher",
        placeholder=f"The workspace's own, for the scheme {working_scheme(visit.workspace).name}",
    )
    best = st.checkbox(
        "Best quality", help="Seven passes over each face instead of three. It takes three times as long."
    )
    again = st.checkbox("Also redo unreviewed teacher labels, and photos with no face")
    complete = st.checkbox("Also add the teacher's points to partial training labels, such as AFLW's")
    left, middle, right = st.columns(3)
    trained = [model.name for model in registry.list_models(visit.workspace, ModelKind.DETECTOR)]
    detectors = with_chosen(["detector", *trained], "label-detector")
    detector = left.selectbox("Detector", detectors, None, key="label-detector", placeholder="The built-in one")
    file = path_input(middle, "Or a detector's file", placeholder="Such as YuNet's")
    min_face = right.number_input(
        "Smallest face, in pixels", SMALLEST_MIN_FACE, 2000, None, placeholder="22, or 1/64 of a large photo"
    )
    return LabelRequest(datasets, teacher, file or detector, min_face, best, again, complete)


def _faceless(visit: Visit) -> None:
    total = visit.total("no_face")
    advice = "Dark photos are shown brightened. If you see a face, draw its box, and the teacher labels it."
    st.subheader(f"No face was found in {counted(total, 'photo')}", help=advice)
    count = st.session_state.setdefault("faceless", _FIRST_PHOTOS)
    with st.container(horizontal=True, gap="small"):
        for photo in face_views.faceless_photos(visit.workspace, count):
            with st.container(width=150, gap=None):
                try:
                    st.image(photo_thumbnail(visit.workspace, photo.id), plain(photo.name[-_SHOWN_NAME:]), width=150)
                except CuratorError:
                    st.caption(plain(f"{photo.name} cannot be read."))
                    continue
                visit.link("review", "Draw a box", photo=str(photo.id))
    if count < total:
        st.button("Show more", on_click=lambda: st.session_state.update(faceless=2 * count))


def show(visit: Visit) -> None:
    """Draw the Label page: what awaits the teacher, the button that starts it, and the settings."""
    st.title("Label", help=tooltip("teacher", "detector"))
    if visit.needs_data():
        return
    answer = st.container()
    st.subheader("Settings")
    request = _settings(visit)
    photos = visit.total("not_searched", request.datasets or [])
    faces = visit.total("unlabelled", request.datasets or [])
    with answer:
        st.markdown(f"**{_waiting(photos, faces)}** A person's points and verdicts are never replaced.")
        with st.container(horizontal=True, vertical_alignment="center"):
            if st.button("Label", type="primary", disabled=not (photos or faces or request.again or request.complete)):
                job_panel.start(visit, request)
            if labelled := visit.total(Source.TEACHER):
                visit.faces_link(f"Review {counted(labelled, 'teacher label')}", FaceFilter(sources=[Source.TEACHER]))
            if not (photos or faces):
                visit.link("import", "Import more photos")
        job_panel.show_latest(visit, "label", done=_report)
    if visit.total("no_face"):
        _faceless(visit)
