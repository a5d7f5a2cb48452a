"""Two sections for other pages: a model as one download, and a model tried on the user's own picture."""

from pathlib import Path
from typing import Any

import streamlit as st

from curator_app import jobs
from curator_app.ui import choices, job_panel
from curator_app.ui.downloads import download_link
from curator_app.ui.widgets import Visit, action_button, plain, refuse, table, tooltip
from curator_app.workflows.evaluation.trying import TriedPhoto, try_model
from curator_app.workflows.models import registry
from curator_app.workflows.models.kinds import KINDS
from curator_app.workflows.models.resolved import ResolvedModel
from curator_app.workflows.shipping.formats import formats_of
from curator_app.workflows.shipping.shipping import ShipRequest
from landmarks.errors import CuratorError
from landmarks.vocabulary import ModelKind
from landmarks.wording import counted
from training.export import EVERYTHING

_JOBS_SEARCHED = 20
_DETECTOR_HELP = "The one that finds the faces in the ONNX folder. Or type the path of YuNet's file, and press Enter."


def _offer(result: dict[str, Any]) -> None:
    if (path := Path(result["files"][0])).exists():
        size = path.stat().st_size / 1e6
        download_link(f"Download {plain(path.name)} ({size:.0f} MB)", path, path.name, primary=True)


def zip_contents(model: ResolvedModel) -> str:
    """What an export holds, in Markdown."""
    folders = "\n".join(f"- **{format.name}**: {plain(format.purpose)}" for format in formats_of(model))
    return f"One zip holds a folder for each way to run this model, each with a card that says how:\n{folders}"


def export_button(
    visit: Visit, model: ResolvedModel, primary: bool = True, detector: str = ShipRequest.detector
) -> None:
    """The button, then the export's progress, then the link to its zip."""
    exports = jobs.recent(visit.workspace, ShipRequest.job, limit=_JOBS_SEARCHED)
    wanted = {"name": model.name, "format": EVERYTHING, "detector": detector}
    own = [job for job in exports if wanted.items() <= job.parameters.items()]
    latest = next(iter(jobs.still_named(visit.workspace, own)), None)
    is_ready = bool(latest and latest.result and Path(latest.result["files"][0]).exists())
    if latest:
        job_panel.show_job(visit, latest, done=_offer)
    if latest and latest.state in jobs.ACTIVE:
        return
    label = "Export again" if is_ready else "Export"
    if action_button(label, f"ship-{model.name}", primary=primary and not is_ready):
        out = visit.workspace.download_path(f"{model.name}.zip")
        job_panel.start(visit, ShipRequest(model.name, EVERYTHING, str(out), detector))


def shipping_section(visit: Visit, model: ResolvedModel) -> None:
    """Everything that a product needs, in one zip."""
    st.subheader("Ship it")
    if not model.file:
        st.caption("Only this model's predictions are here, so there is nothing to export.")
        return
    st.markdown(zip_contents(model))
    detector = ShipRequest.detector
    if any(format.is_pipeline for format in formats_of(model)):
        trained = [own.name for own in registry.list_models(visit.workspace, ModelKind.DETECTOR)]
        with st.container(width=320):
            detector = choices.name_or_path("Detector", "detector", [detector, *trained], detector, _DETECTOR_HELP)
    export_button(visit, model, detector=detector)


def _show_trial(trial: TriedPhoto, model: ResolvedModel) -> None:
    if not trial.faces:
        st.warning(f"{plain(model.name)} found no face in this picture.")
    else:
        st.markdown(f"**{plain(model.name)}** found {counted(len(trial.faces), 'face')}.", help=tooltip("confidence"))
    picture, figures = st.columns([3, 2])
    picture.image(trial.picture)
    if trial.faces:
        with figures:
            table(
                [
                    {"face": number, "confidence": face.get("confidence")}
                    | {f"{name}, °": angle for name, angle in face["pose"].items()}
                    for number, face in enumerate(trial.faces, 1)
                ]
            )


def try_section(visit: Visit, model: ResolvedModel) -> None:
    """The picture is only shown: it is not stored in the workspace."""
    if not model.file or not KINDS[model.kind].load:
        return
    st.subheader("Try it")
    where = st.segmented_control("Picture", ["A photo", "Webcam"], default="A photo", required=True, key="try-source")
    if where == "Webcam":
        given = st.camera_input("Take a picture. It is not stored.", key="try-camera", width=400)
    else:
        given = st.file_uploader("A photo of your own. It is not stored.", key="try-photo")
    if not given:
        return
    key = model.digest, given.file_id
    try:
        if st.session_state.get("tried", [None])[0] != key:
            with st.spinner("Looking for faces"):
                st.session_state["tried"] = key, try_model(model, given.getvalue())
    except CuratorError as error:
        refuse(f"{given.name}: {error}")
        return
    _show_trial(st.session_state["tried"][1], model)
