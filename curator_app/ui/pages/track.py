"""Tracking faces through a video or a camera."""

from functools import partial
from html import escape
from pathlib import Path
from typing import Any, cast

import streamlit as st

from curator_app import jobs
from curator_app.ui import charts, job_panel
from curator_app.ui.downloads import download_link, download_url
from curator_app.ui.widgets import Visit, path_input, plain, refuse, table, tooltip, upload_form, with_chosen
from curator_app.workflows.datasets.import_survey import keep_uploads
from curator_app.workflows.evaluation.track_files import ANGLES, OPENNESSES, signals_over_time
from curator_app.workflows.evaluation.tracking import SMOOTHINGS, TrackRequest, TrackResult
from curator_app.workflows.models import registry
from landmarks.vocabulary import ModelKind
from landmarks.wording import counted
from training import SHIPPED_STUDENTS

_UPLOAD, _PATH, _CAMERA = _SOURCES = ("Upload", "Path on this machine", "Camera")
_CHOICE = "It gets the frames that would teach the model most: where it fails, and each pose, eye state and light."
_DOWNLOADS = {".csv": "Points as CSV", ".json": "Points as JSON", ".webm": "The video with its points"}


def _failures(visit: Visit, result: TrackResult) -> None:
    """Every failed frame is in one row."""
    if result["damage"]:
        st.warning(plain(f"{result['video']}: {result['damage']}."))
    if not result["failures"]:
        st.success("No frame failed.")
        return
    runs = [
        {
            "frames": f"{run['first'] + 1} to {run['last'] + 1}"
            if run["last"] > run["first"]
            else f"{run['first'] + 1}",
            "count": run["last"] - run["first"] + 1,
            "from, s": run["time"],
            "what happened": run["cause"],
        }
        for run in result["failures"]
    ]
    failed = sum(run["last"] - run["first"] + 1 for run in result["failures"])
    st.markdown(f"**{counted(failed, 'frame')} failed**, counted here from 1:")
    table(runs)


def _sent(visit: Visit, result: TrackResult) -> None:
    if result["failures_to"]:
        added = counted(result["sent_for_labelling"], "new frame was", "new frames were")
        st.markdown(f"{added} added to **{plain(result['failures_to'])}**.")
        visit.link("label", "Label them")
    elif result["failed_frames"]:
        st.caption("To learn from this video, name a dataset for its frames and track again.")


@st.cache_data(max_entries=4, show_spinner=False)
def _curves(path: Path, modified: int) -> dict[int, dict[str, tuple[list[float], list[float]]]]:
    return signals_over_time(path)


def _plots(path: Path) -> None:
    """The pose and the opennesses of one face, at first the one that was followed longest."""
    if not (faces := _curves(path, path.stat().st_mtime_ns)):
        return
    curves = faces[st.selectbox("Face", list(faces), width=200) if len(faces) > 1 else next(iter(faces))]
    plots = {"head pose, degrees": ANGLES, "openness (0 is shut)": OPENNESSES}
    for place, (title, names) in zip(st.columns(2), plots.items(), strict=True):
        shown = {name.removesuffix("_openness").replace("_", " "): curves[name] for name in names if name in curves}
        if shown:
            with place:
                charts.lines(shown, "seconds", title)


def _result(visit: Visit, stored: dict[str, Any]) -> None:
    result = cast(TrackResult, stored)
    files = [path for path in map(Path, result["files"]) if path.exists() and path.suffix in _DOWNLOADS]
    st.subheader(
        f"{plain(Path(result['model']).name)} followed {counted(result['faces'], 'face')} through "
        f"{counted(result['frames'], 'frame')} of {plain(result['video'])}",
        anchor=False,
    )
    shown, told = st.columns(2)
    for path in files:
        if path.suffix == ".webm":
            shown.html(f'<video controls width="100%" src="{escape(download_url(path, path.name))}"></video>')
    with told:
        _failures(visit, result)
        _sent(visit, result)
        st.caption(f"It ran at {result['frames_a_second']:,} frames a second, without decoding.")
        with st.container(horizontal=True):
            for path in files:
                download_link(_DOWNLOADS[path.suffix], path, path.name)
    for path in files:
        if path.suffix == ".csv":
            _plots(path)


def _names(visit: Visit, kind: ModelKind) -> list[str]:
    return [model.name for model in registry.list_models(visit.workspace, kind)]


def _form(visit: Visit, is_busy: bool) -> None:
    # Only the chosen source has a widget, so none that was filled in earlier can win over it.
    where = st.segmented_control("Video", _SOURCES, default=_UPLOAD, required=True, key="track-source")
    left, right = upload_form("track-form").columns(2)
    upload = left.file_uploader("A video file", label_visibility="collapsed") if where == _UPLOAD else None
    source = path_input(left, "The video's path") if where == _PATH else ""
    frames = None
    if where == _CAMERA:
        first, second = left.columns(2)
        source = str(first.number_input("This machine's camera, by number", 0, 99))
        frames = second.number_input("Frames to record", 1, 10**5, 300)

    first, second, third = right.columns(3)
    models = visit.model_names(*SHIPPED_STUDENTS, "pose3d", "teacher", *_names(visit, ModelKind.TEACHER))
    name = first.selectbox(
        "Model", with_chosen(models, "track-model"), key="track-model", help=tooltip("student", "teacher", "pose3d")
    )
    detector = second.selectbox("Detector", ["detector", *_names(visit, ModelKind.DETECTOR)], help=tooltip("detector"))
    smoothing = third.selectbox("Smoothing", list(SMOOTHINGS), 2, help="It steadies a still face, and keeps blinks.")
    first, second = right.columns(2)
    min_face = first.number_input("Smallest face, pixels", 12, 5000, None, placeholder="A tenth of the frame")
    failures = second.text_input("Dataset for frames to label", placeholder="None", help=_CHOICE).strip() or None
    score_maps = right.checkbox("Draw pose3d's score maps too (slow)")
    if not left.form_submit_button("Track", key="track-start", type="primary"):
        return
    if is_busy or not (source or upload):
        refuse("A video is being tracked already" if is_busy else "Choose a video first", left)
        return
    if upload:
        source = str(keep_uploads(visit.workspace, [(upload.name, upload.getvalue())]))
    overlay = visit.workspace.download_path(f"{Path(source).stem}-tracked.webm")
    outs = [str(overlay.with_suffix(suffix)) for suffix in (".csv", ".json")]
    request = TrackRequest(
        name, source, outs, str(overlay), score_maps, failures, frames, min_face, detector, SMOOTHINGS[smoothing]
    )
    job_panel.start(visit, request)


def show(visit: Visit) -> None:
    """Draw the Track page: the form, and the latest result."""
    st.title("Track")
    st.markdown("See how a model holds the faces in a video, and get each frame's points and head poses.")
    runs = jobs.recent(visit.workspace, TrackRequest.job)
    _form(visit, job_panel.any_active(runs))
    job_panel.show_newest(visit, runs, done=partial(_result, visit))
