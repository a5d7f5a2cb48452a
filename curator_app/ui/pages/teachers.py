"""Choosing, training and adding teachers, and training the detector and `pose3d`."""

from typing import Any

import streamlit as st

from curator_app.ui import charts, job_panel
from curator_app.ui.choices import view_of
from curator_app.ui.own_points import SWITCHING, teacher_section, work_in
from curator_app.ui.widgets import Visit, action_button, name_input, path_input, plain, tooltip
from curator_app.wording.schemes import unproven_note
from curator_app.workflows.datasets.schemes import working_scheme
from curator_app.workflows.labels.anchors import adapter_of
from curator_app.workflows.labels.labelling import teacher_names, use_teacher
from curator_app.workflows.labels.opinions import scheme_of
from curator_app.workflows.models import registry
from curator_app.workflows.models.resolved import ResolvedModel
from curator_app.workflows.models.snapshots import LEAST_CONFIDENCE
from curator_app.workflows.training.networks import AddTeacherRequest, DetectorRequest, NetworkChanges, TeacherRequest
from curator_app.workflows.training.pose3d import Pose3dRequest
from landmarks.errors import CuratorError
from landmarks.vocabulary import ModelKind

_JOBS = (TeacherRequest.job, DetectorRequest.job, Pose3dRequest.job, AddTeacherRequest.job)
_TRUNKS = {"light": "Light: ResNet-18 with attention", "paper": "The DAN paper's VGG, which wants a GPU"}
_AFRESH = "Nothing (slow without a GPU)"
_RESUMES = "A cancelled training goes on from where it stopped when you start it again."


def _describe(teacher: ResolvedModel) -> str:
    scheme = scheme_of(teacher)
    threshold = teacher.info["calibration"]["threshold"]
    places = (
        f"It places the {len(scheme)} points of the scheme {plain(scheme.name)}. "
        f"Unreviewed labels train students from a confidence of {LEAST_CONFIDENCE}, weighted by it."
    )
    if threshold >= 1:
        return f"{places} Too few faces showed when it is right, so none of its labels is trusted."
    if unproven := adapter_of(teacher).unproven(threshold):
        return f"{places} {plain(unproven_note(unproven, threshold))}"
    return f"{places} They are trusted from {threshold:.2f}."


def _finished(result: dict[str, Any]) -> None:
    if result.get("trained", True):
        st.success(plain(f"{result['model']} is ready."))
    else:
        st.info(plain(f"{result['model']} was already made from these labels and settings, so nothing was trained."))


def _curve(teacher: ResolvedModel) -> None:
    rows = teacher.info.get("curve")
    if not rows:
        return
    by_size = "validation_error_by_size" in rows[0]
    error = "validation_error_by_size" if by_size else "validation_error"
    unit = "the face's size" if by_size else "the pupil distance"
    st.markdown("Its validation error during training", help=f"In % of {unit}. Lower is better.")
    curve = [row["step"] for row in rows], [row[error] for row in rows]
    charts.lines({teacher.name: curve}, "training step", "error, %")


def _choose(visit: Visit) -> None:
    names = teacher_names(visit.workspace)
    if len(names) < 2:
        return
    st.subheader("Your teachers")
    left, right = st.columns(2, vertical_alignment="bottom")
    name = left.selectbox("Teacher", names)
    try:
        teacher = registry.resolve_teacher(visit.workspace, name)
    except CuratorError as error:
        st.warning(plain(error))
        return
    scheme = scheme_of(teacher)
    if scheme.points == working_scheme(visit.workspace).points:
        is_pressed = right.button("Label with this one", disabled=name == names[0])
    else:
        is_pressed = right.button(f"Switch to the scheme {plain(scheme.name)} and label with it", help=SWITCHING)
    if is_pressed:
        before = working_scheme(visit.workspace)
        use_teacher(visit.workspace, name)
        if before.points != scheme.points:
            work_in(visit, scheme.name)
        st.rerun()
    st.write(_describe(teacher))
    _curve(teacher)


def _network_settings(visit: Visit, kind: ModelKind, starts: list[str]) -> tuple[dict[str, Any], NetworkChanges]:
    """What a teacher's and a detector's requests share, and their changes to the usual settings."""
    columns = st.columns(3)
    name = name_input(columns[0], f"Name of the {kind}", visit.free_name(kind))
    start = columns[1].selectbox("Start from", [*starts, _AFRESH], key=f"{kind}-start")
    steps = columns[2].number_input("Steps", 1, 10**6, None, placeholder="The usual number", key=f"{kind}-steps")
    left, right = st.columns(2)
    with left:
        datasets = visit.pick_datasets(f"{kind}-datasets")
    scenes = right.multiselect(
        "Scenes: datasets with every face boxed",
        list(visit.datasets),
        placeholder="None",
        key=f"{kind}-scenes",
        help="All else in their photos is taught as no face, above all what the built-in detector takes for one.",
    )
    changes = NetworkChanges(steps=steps) if steps else NetworkChanges()
    if start == _AFRESH:
        changes["imagenet"] = st.checkbox(
            "Begin with ImageNet's ResNet-18, which is downloaded once from huggingface.co", True, f"{kind}-imagenet"
        )
    return {"name": name, "start": None if start == _AFRESH else start, "datasets": datasets, "scenes": scenes}, changes


def _teacher(visit: Visit) -> None:
    st.markdown("Train the 68-point network if it fails on your kind of face and you have labels.", help=_RESUMES)
    shared, changes = _network_settings(visit, ModelKind.TEACHER, teacher_names(visit.workspace))
    fine_tunes = bool(shared["start"])
    changes["trunk"] = st.selectbox("Network", list(_TRUNKS), format_func=_TRUNKS.__getitem__, disabled=fine_tunes)
    least = st.slider(
        "Also learn from unreviewed teacher labels with this confidence (at 1, none)", 0.5, 1.0, 1.0, 0.01
    )
    if st.button("Train the network", disabled=not visit.total("labelled")):
        job_panel.start(visit, TeacherRequest(**shared, changes=changes, min_confidence=least))


def _detector(visit: Visit) -> None:
    advice = "Train a detector if faces are missed, or other things are taken for faces. Choose it under Label."
    st.markdown(advice, help=f"{tooltip('detector')} {_RESUMES}")
    own = [model.name for model in registry.list_models(visit.workspace, ModelKind.DETECTOR)]
    shared, changes = _network_settings(visit, ModelKind.DETECTOR, ["detector", *own])
    if st.button("Train a detector", disabled=not visit.total("labelled")):
        job_panel.start(visit, DetectorRequest(**shared, changes=changes))


def _pose3d(visit: Visit) -> None:
    st.markdown("Train the 3D fitter on your labelled faces.", help=tooltip("pose3d"))
    left, right = st.columns(2)
    name = name_input(left, "Name of the fitter", visit.free_name("pose3d"))
    with right:
        datasets = visit.pick_datasets("pose3d-datasets")
    if st.button("Train pose3d", disabled=not visit.total("labelled")):
        job_panel.start(visit, Pose3dRequest(name, datasets))


def _add(visit: Visit) -> None:
    st.write("Add the weights that the authors of the Deep Alignment Network (DAN) published, for research only.")
    path = path_input(st.container(), "The path of DAN.npz or DAN-Menpo.npz")
    refusal = "" if path else "Type the file's path first"
    if visit.total("labelled") and action_button("Add and calibrate", "add-teacher", refusal, primary=False):
        job_panel.start(visit, AddTeacherRequest(path=path, name=visit.free_name("dan")))


def show(visit: Visit) -> None:
    """Draw the Teachers page: the teacher in use, and the forms that train or add a network."""
    st.title("Teachers", help=tooltip("teacher", "student", "scheme", "confidence"))
    try:
        current = registry.resolve_teacher(visit.workspace)
        who = "the built-in teacher" if current.name in registry.SHIPPED else plain(current.name)
        st.markdown(f"**This workspace is labelled by {who}.** {_describe(current)}")
    except CuratorError as error:
        st.warning(plain(f"This workspace's teacher cannot be used, so choose another below: {error}"))
    teacher_section(visit)
    _choose(visit)
    st.subheader("Train the networks themselves")
    job_panel.show_latest(visit, *_JOBS, done=_finished)
    if not visit.total("labelled"):
        st.info("These need labelled faces, and there are none yet.")
    sections = {"Teacher": _teacher, "Detector": _detector, "pose3d": _pose3d, "DAN's weights": _add}
    sections[view_of(list(sections))](visit)
