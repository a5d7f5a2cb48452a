"""Which datasets are here, what does each hold, and is any of it on the wrong side of a split?"""

from collections.abc import Callable

import streamlit as st

from curator_app.ui import choices
from curator_app.ui.export_form import export_form
from curator_app.ui.pages import dataset_actions, dataset_views
from curator_app.ui.widgets import Visit, plain, tooltip, warn_of_missing
from curator_app.workflows.datasets import correcting
from db.datasets import DatasetDetails
from db.faces import FaceFilter
from landmarks.vocabulary import Source, Split, Verdict
from landmarks.wording import counted, joined

_SOURCES = {Source.IMPORTED: "imported", Source.TEACHER: "labelled by a model", Source.EDITED: "edited here"}
_HELD_BACK = (
    "A face is **held back** from training when its subject or a copy of its picture is used for validation or test, "
    "and from validation when it is used for test."
)


def _holds(visit: Visit, datasets: list[str]) -> str:
    faces = counted(visit.total("faces", datasets), "face")
    sentence = f"{faces} in {counted(visit.total('images', datasets), 'photo')}."
    if waiting := visit.total("not_searched", datasets):
        sentence += f" {counted(waiting, 'photo has', 'photos have')} not been searched for faces yet."
    return sentence


def _counts(visit: Visit, name: str, details: DatasetDetails, in_full: bool) -> None:
    counts = visit.datasets[name]
    links = [(counts[split], split.value, FaceFilter([name], splits=[split])) for split in Split]
    links.append((details.held_back, "of them held back", FaceFilter([name], leaks=True)))
    if in_full:
        links += [(counts[source], words, FaceFilter([name], sources=[source])) for source, words in _SOURCES.items()]
        links.append((counts[Verdict.REJECTED], "rejected", FaceFilter([name], verdicts=[Verdict.REJECTED])))
    if shown := [link for link in links if link[0]]:
        with st.container(horizontal=True, vertical_alignment="center", gap="small"):
            st.caption("Faces:", width="content", help=f"{tooltip('split')}\n\n{_HELD_BACK}")
            for count, words, where in shown:
                visit.faces_link(f":primary[{count:,} {words}]", where)
    if bare := [f"{count:,} {split}" for split, count in details.bare_photos.items() if count]:
        st.caption(f"Photos without faces: {joined(bare)}", help=tooltip("split"))


def _facts(visit: Visit, name: str, details: DatasetDetails) -> None:
    domains = sorted({*visit.datasets[name]["domains"], *details.bare_domains})
    domain = f"{'Domain' if len(domains) == 1 else 'Domains'}: {joined(domains)}. " if domains else ""
    st.caption(plain(f"{domain}Terms: {details.terms or 'not stated'}"), help=tooltip("domain"))


def _list(visit: Visit, known: dict[str, DatasetDetails]) -> None:
    for name, details in known.items():
        with st.container(border=True):
            words, photos = st.columns(2, vertical_alignment="center")
            with words:
                visit.link("datasets", f"**{plain(name)}**", dataset=name)
                st.write(_holds(visit, [name]))
                _counts(visit, name, details, in_full=False)
                _facts(visit, name, details)
            with photos:
                dataset_views.photos(visit, details.photo_ids)


def _show_all(visit: Visit, known: dict[str, DatasetDetails]) -> None:
    st.title("Datasets")
    dataset_views.report(visit)
    if visit.needs_data():
        return
    st.write(f"**{counted(len(known), 'dataset holds', 'datasets hold')} {_holds(visit, [])}**")
    visit.link("import", "Import a dataset or photos")
    views: dict[str, Callable[[], None]] = {
        "All datasets": lambda: _list(visit, known),
        "Poses": lambda: dataset_views.head_poses(visit, []),
        "Copies": lambda: dataset_views.copies(visit, None),
        "Export": lambda: export_form(visit, []),
        "History": lambda: dataset_views.history(visit, None),
    }
    views[choices.view_of(list(views))]()


def _show_one(visit: Visit, name: str, details: DatasetDetails) -> None:
    st.page_link(visit.pages["datasets"], label="All datasets", icon=":material/arrow_back:")
    st.title(plain(name))
    dataset_views.report(visit)
    words, photos = st.columns(2, vertical_alignment="center")
    with words:
        st.write(f"**{_holds(visit, [name])}**")
        _counts(visit, name, details, in_full=True)
        _facts(visit, name, details)
        if visit.total("not_searched", [name]) or visit.total("unlabelled", [name]):
            visit.link("label", "Let the teacher label them")
    with photos:
        dataset_views.photos(visit, details.photo_ids)
    views: dict[str, Callable[[], None]] = {
        "Split": lambda: dataset_actions.split(visit, name),
        "Poses": lambda: dataset_views.head_poses(visit, [name]),
        "Copies": lambda: dataset_views.copies(visit, name),
        "Export": lambda: export_form(visit, [name]),
        "History": lambda: dataset_views.history(visit, name),
        "Edit": lambda: dataset_actions.edit(visit, name, details),
        "Relink": lambda: dataset_actions.relink(visit, name),
        "Delete": lambda: dataset_actions.delete(visit, name),
    }
    views[choices.view_of(list(views))]()


def show(visit: Visit) -> None:
    """Draw the Datasets page: the dataset that the address names, or the list of all."""
    known = {name: details for name, details in correcting.details(visit.workspace).items() if name in visit.datasets}
    name = st.query_params.get("dataset", "")
    if name in known:
        _show_one(visit, name, known[name])
        return
    if name and not dataset_views.has_report():
        warn_of_missing("dataset", name)
    _show_all(visit, known)
