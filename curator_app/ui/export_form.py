"""The form that exports labelled faces, for the pages that show datasets."""

from pathlib import Path
from typing import Any

import streamlit as st

from curator_app import jobs
from curator_app.ui import job_panel
from curator_app.ui.downloads import download_link
from curator_app.ui.widgets import Visit, path_input, plain
from curator_app.workflows.datasets.exporting import ExportRequest
from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.models import registry
from db.faces import FaceFilter
from db.tables.faces import TAGS
from db.tally import dataset_ids
from labeling.formats import FORMATS, WRITABLE
from landmarks.vocabulary import Source, Split, Verdict
from landmarks.wording import counted


def _offer(result: dict[str, Any]) -> None:
    out = Path(result["out"])
    title = FORMATS[result["format"]].title
    if not out.exists():
        st.info("The last export is no longer there. A download is removed when some of its faces are deleted.")
        return
    words = f"Exported {counted(result['faces'], 'face')} in {counted(result['images'], 'photo')} as {title}."
    if held_back := result["held_back"]:
        words += f" Left out {counted(held_back, 'face')} whose subject or picture is also in a more held-out split."
    st.success(plain(words))
    if leaking := result["leaking"]:
        shares = counted(leaking, "face shares", "faces share")
        st.warning(f"{shares} a subject or a picture with a more held-out split. To train elsewhere, choose Splits.")
    if out.is_file():
        download_link(plain(out.name), out, out.name)
    else:
        st.code(str(out), None)


def _chosen(visit: Visit, datasets: list[str]) -> FaceFilter:
    shown = [counts for name, counts in visit.datasets.items() if not datasets or name in datasets]
    choices = {
        "splits": ("Splits", list(Split), "All"),
        "domains": ("Domains", sorted({domain for counts in shown for domain in counts["domains"]}), "All"),
        "sources": ("Labels", list(Source), "All"),
        "tags": ("Conditions", TAGS, "Any"),
        "verdicts": ("Verdicts", list(Verdict), "All but the rejected"),
    }
    columns = [*st.columns(3), *st.columns(3)]
    where: dict[str, Any] = {"datasets": datasets}
    for column, (name, (label, options, usual)) in zip(columns, choices.items(), strict=False):
        where[name] = column.multiselect(
            label, options, format_func=lambda word: word.replace("_", " "), placeholder=usual, key=f"export-{name}"
        )
    trained = {model.name: model.snapshot_id for model in registry.list_models(visit.workspace) if model.snapshot_id}
    model = columns[-1].selectbox(
        "Only what a model trained on", list(trained), None, key="export-snapshot", placeholder="No: today's labels"
    )
    return FaceFilter(**where, snapshot=trained[model] if model else None)


def _download(visit: Visit, format: str, datasets: list[str]) -> str:
    with visit.workspace.read() as session:
        ids = dataset_ids(session, datasets or list(visit.datasets))
    return str(visit.workspace.download_path(f"faces-{format}.zip", ids))


def export_form(visit: Visit, datasets: list[str]) -> None:
    """For these datasets, or all if there are none."""
    left, middle, right = st.columns(3)
    format = left.selectbox(
        "Format",
        WRITABLE,
        format_func=lambda name: FORMATS[name].title,
        index=WRITABLE.index("coco"),
        key="export-format",
    )
    schemes = list(schemes_of(visit.workspace))
    scheme = middle.selectbox("Points", schemes, None, placeholder="Each label's own", key="export-scheme")
    folder = path_input(
        right, "A new folder on this machine", placeholder="Or leave it empty to download a zip", key="export-folder"
    )
    where = _chosen(visit, datasets)
    exports = jobs.still_named(visit.workspace, jobs.recent(visit.workspace, ExportRequest.job))
    own = [job for job in exports if job.parameters["where"]["datasets"] == datasets]
    if st.button("Export", type="primary", key=f"export-start-{datasets}", disabled=job_panel.any_active(own)):
        out = folder or _download(visit, format, datasets)
        job_panel.start(visit, ExportRequest(format, out, where, scheme=scheme))
    job_panel.show_newest(visit, own, done=_offer)
