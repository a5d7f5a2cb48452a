"""Importing: choose a source, see what it holds, then bring it in."""

from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from curator_app import jobs
from curator_app.ui import job_panel
from curator_app.ui.pages.import_views import FIELD_TITLES, headline, show_preview, show_result
from curator_app.ui.widgets import Visit, action_button, path_input, plain, refuse, tooltip
from curator_app.workflows.datasets.import_preview import Preview, preview, stamp_of
from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.datasets.import_survey import keep_uploads
from curator_app.workflows.datasets.schemes import add_scheme, schemes_of
from labeling.formats import FORMATS
from labeling.formats.read_as import PLAIN, WORDS
from labeling.formats.records import Remedy
from labeling.frames import DEFAULT_FRAMES
from landmarks.errors import CuratorError, describe
from landmarks.files import expanded
from landmarks.vocabulary import Split
from landmarks.wording import counted, joined

_DOMAINS = ["general", "low light", "back light", "extreme pitch"]
_PICTURES = 8
_READ_AS_HELP = "\n".join(
    [
        "In place of the check that the labels lie on faces. One or more of these, with commas:",
        *(f"- `{word}`: {meaning}" for word, meaning in WORDS.items()),
        "- the size at which the labels were made, as `640x480`, or a factor, as `x0.5`",
    ]
)


def _key(name: str) -> str:
    """A widget's key. A widget is emptied by being given a new one."""
    rounds = st.session_state.get("import-rounds", {})
    return f"import-{name}-{rounds.get('all', 0)}-{rounds.get(name, 0)}"


def _empty(*names: str) -> None:
    """These widgets, or 'all'."""
    rounds = st.session_state.setdefault("import-rounds", {})
    for name in names:
        rounds[name] = rounds.get(name, 0) + 1


def _uploaded(visit: Visit, files: list[UploadedFile]) -> Path:
    """Each set of uploads is written once, however often the page is redrawn."""
    kept: dict[tuple[str, ...], Path] = st.session_state.setdefault("uploads", {})
    key = tuple(file.file_id for file in files)
    if key not in kept or not kept[key].exists():
        kept[key] = keep_uploads(visit.workspace, ((file.name, file.getvalue()) for file in files))
    return kept[key]


def _new_source(other_source: str) -> None:
    """Only one source counts. A reading that was chosen for the last one would skip the check of this one."""
    _empty(other_source)
    if st.session_state.get("import-has-source"):
        _empty("read_as")


def _source(visit: Visit) -> tuple[Path, str] | None:
    """The path to import, and a name for it."""
    left, right = st.columns(2)
    typed = path_input(
        left,
        "A folder, a label file, a video or a zip on this machine",
        key=_key("path"),
        on_change=_new_source,
        args=("files",),
        help=f"We read {joined([row.title for row in FORMATS.values()])}.",
    )
    files = right.file_uploader(
        "Or upload photos, labels, a video or a zip",
        accept_multiple_files=True,
        key=_key("files"),
        on_change=_new_source,
        args=("path",),
    )
    if len(files) > 1:
        names = (f"uploads-{number}" for number in count(1))
        return _uploaded(visit, files), next(name for name in names if name not in visit.datasets)
    if files:
        return _uploaded(visit, files), Path(files[0].name).stem
    if typed:
        path = expanded(typed).absolute()
        return path, (path.name if path.is_dir() else path.stem) or "faces"
    return None


def _request(path: Path, usual_name: str) -> ImportRequest:
    first, second, third = st.columns(3)
    name = first.text_input("Dataset name", placeholder=usual_name, key=_key("name")).strip() or usual_name
    domain = second.selectbox(
        "Domain",
        _DOMAINS,
        index=None,
        placeholder="general",
        accept_new_options=True,
        key=_key("domain"),
        help=tooltip("domain"),
    )
    split = third.selectbox(
        "Split", list(Split), index=None, placeholder="As the files say", key=_key("split"), help=tooltip("split")
    )
    return ImportRequest(str(path), name, split=split, domain=domain)


def _options(visit: Visit) -> dict[str, Any]:
    """The rarer settings that have been given, by the request's field names."""

    def field(name: str, **more: str) -> dict[str, Any]:
        return {"label": FIELD_TITLES[name], "key": _key(name), **more}

    with st.expander("Format, boxes and linking"):
        first, second, third = st.columns(3)
        if own := third.file_uploader("Add a scheme", type="toml", key=_key("scheme-file")):
            third.success(plain(f"The scheme {add_scheme(visit.workspace, _uploaded(visit, [own])).name} is ready."))
        schemes = [*schemes_of(visit.workspace), PLAIN]
        scheme_help = f"{tooltip('scheme')} Choose {PLAIN} for unnamed points of your own."
        chosen = {
            "format": first.selectbox(options=list(FORMATS), index=None, **field("format", placeholder="Detect it")),
            "scheme": first.selectbox(
                options=schemes, index=None, **field("scheme", placeholder="From the points", help=scheme_help)
            ),
            "read_as": first.text_input(**field("read_as", placeholder="As the files say", help=_READ_AS_HELP)).strip(),
            "boxes": path_input(second, **field("boxes", placeholder="A CSV of file, x0, y0, x1, y1")),
            "subject": second.text_input(**field("subject", placeholder="If all show one person")).strip(),
            "made_by": second.text_input(**field("made_by", placeholder="The model that placed the points")).strip(),
            "terms": third.text_input(**field("terms", placeholder="Such as: research only")).strip(),
            "link": third.checkbox(**field("link")),
        }
    return {name: value for name, value in chosen.items() if value}


def _take(remedy: Remedy) -> None:
    st.session_state[_key(remedy.option)] = remedy.value


def _joining_refusal(visit: Visit, name: str) -> str:
    """An import adds to a dataset that exists only if the user ticks a box that names it."""
    if name not in visit.datasets:
        return ""
    label = f"Add to the existing dataset {name}, which has {counted(visit.total('faces', [name]), 'face')}"
    if st.checkbox(plain(label), key=_key(f"join {name}")):
        return ""
    return f"There is already a dataset '{name}'. Tick the box to add to it, or type another name"


def _previewed(visit: Visit, request: ImportRequest) -> Preview | str:
    """The preview, or why there is none. It is made again whenever the files, the settings or the workspace change."""
    stamp = request, stamp_of(visit.workspace, request), repr(visit.datasets)
    if st.session_state.get("import-stamp") != stamp:
        with st.spinner("Looking at the files…"):
            try:
                st.session_state["import-preview"] = preview(visit.workspace, request, _PICTURES)
            except (CuratorError, OSError) as error:
                st.session_state["import-preview"] = describe(error)
        st.session_state["import-stamp"] = stamp
    found: Preview | str = st.session_state["import-preview"]
    return found


def _preview_and_start(visit: Visit, request: ImportRequest, options: dict[str, Any]) -> None:
    # The button comes before the slow preview, so that it stays in place under the pointer while that is redone.
    with st.container(horizontal=True, vertical_alignment="center"):
        button = st.container(width="content")
        beside = st.container(horizontal=True, vertical_alignment="center")
    with beside:
        refusal = _joining_refusal(visit, request.name)
    with button:
        is_pressed = action_button("Import", "import-start")
    found = _previewed(visit, request)
    if isinstance(found, str):
        refuse(found)
        return
    if found.summary["videos"]:
        frames = beside.number_input("Frames to keep", 1, 10**6, DEFAULT_FRAMES, key=_key("frames"), width=160)
        request = replace(request, frames=frames)
    if not (found.summary["photos"] or found.summary["videos"]):
        refusal = "There is nothing to import until the problems below are solved"
    if is_pressed and refusal:
        refuse(refusal)
    elif is_pressed:
        _empty("all")
        job_panel.start(visit, request)
    st.subheader(plain(headline(found, request.frames)), anchor=False)
    show_preview(found, options, _take)


def show(visit: Visit) -> None:
    """Draw the Import page: the source, the options, and a preview of what would be stored."""
    st.title("Import")
    outcome = st.container()
    source = _source(visit)
    with outcome:
        # Beside a new preview, how the last import ended would be taken for this one's outcome.
        if not source or any(job.kind == ImportRequest.job for job in jobs.active(visit.workspace)):
            job_panel.show_latest(visit, ImportRequest.job, done=lambda result: show_result(visit, result))
    st.session_state["import-has-source"] = bool(source)
    request = _request(*source or (Path(), "faces"))
    options = _options(visit)
    if source:
        _preview_and_start(visit, replace(request, **options), options)
    else:
        st.write("Give a path or upload files, and you will see what they hold before anything is stored.")
