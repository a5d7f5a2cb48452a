"""Splitting, correcting, relinking and deleting the dataset that is shown. Each says first what it will do."""

import streamlit as st

from curator_app.ui.pages.dataset_views import done
from curator_app.ui.widgets import Visit, action_button, path_input, plain, refusals, tooltip
from curator_app.wording.changes import delete_notes, move_notes
from curator_app.workflows.admin import upkeep
from curator_app.workflows.datasets import correcting, erasing
from curator_app.workflows.datasets.splitting import SplitRequest, split_photos
from db.datasets import DatasetDetails
from landmarks.errors import CuratorError
from landmarks.files import expanded
from landmarks.vocabulary import Split
from landmarks.wording import counted
from training.progress import silent

_WAYS = ("Hold out a share for testing", "Correct a split")
_RELINK_HELP = "Pictures that are lost or changed are found by their contents. Nothing in that folder is changed."


def _split_request(name: str) -> SplitRequest | None:
    if st.radio("How", _WAYS, horizontal=True, label_visibility="collapsed") == _WAYS[0]:
        share = st.slider(
            "Share of its photos in the test split",
            5,
            50,
            20,
            5,
            format="%d%%",
            help=tooltip("split", "subject", "copy"),
        )
        return SplitRequest(name, share / 100)
    columns = st.columns(4)
    only = columns[0].selectbox("Move photos from", list(Split), None, placeholder="Any split")
    subject = columns[1].text_input("Of this subject", placeholder="Any", help=tooltip("subject")).strip()
    image = columns[2].text_input("With this name or folder", placeholder="Any").strip()
    to = columns[3].selectbox("Move them to", list(Split), None, placeholder="Choose a split")
    if not to:
        return None
    return SplitRequest(name, to=to, only=only, subjects=[subject] if subject else [], images=[image] if image else [])


def _preview(visit: Visit, request: SplitRequest) -> None:
    try:
        with st.spinner("Looking for copies…"):
            planned = split_photos(visit.workspace, request, preview=True)
    except CuratorError as error:
        st.info(plain(f"That cannot be done: {error}."))
    else:
        st.write(plain(" ".join(move_notes(planned))))


def split(visit: Visit, name: str) -> None:
    """Hold out a share of its photos, or move chosen ones."""
    if not (request := _split_request(name)):
        return
    with st.container(horizontal=True, vertical_alignment="center"), refusals():
        if action_button("Move the photos", f"move-{name}"):
            moved = split_photos(visit.workspace, request)
            done(["Done:", *move_notes(moved)] if moved["photos_moved"] else move_notes(moved), moved["change"])
        _preview(visit, request)


def edit(visit: Visit, name: str, details: DatasetDetails) -> None:
    """Its name, domain and terms, and whose its subjects are."""
    with st.form(f"edit-{name}", border=False):
        left, right = st.columns(2)
        new_name = left.text_input("Name", name)
        domain = right.text_input("Domain of all its photos", placeholder="As it is", help=tooltip("domain")).strip()
        terms = st.text_input("Terms of use, which models' cards repeat", details.terms)
        own = st.checkbox(
            "Its subjects are other people than their namesakes in other datasets",
            details.own_subjects,
            help=tooltip("subject"),
        )
        if st.form_submit_button("Save", type="primary"):
            saved = correcting.correct_dataset(visit.workspace, name, new_name, domain or None, terms, own)
            st.query_params["dataset"] = saved["dataset"]
            photos = saved["photos_given_the_domain"]
            given = [f"{counted(photos, 'photo is', 'photos are')} now in the domain {domain}."] if photos else []
            done([f"Saved {saved['dataset']}.", *given], saved["change"])


def relink(visit: Visit, name: str) -> None:
    """Look for its lost pictures in a folder."""
    with st.form(f"relink-{name}", border=False):
        folder = path_input(st.container(), "The folder where the pictures are now", help=_RELINK_HELP)
        if st.form_submit_button("Find them", type="primary"):
            if not folder:
                raise CuratorError("Name a folder on this machine first.")
            with st.spinner("Looking…"):
                found = upkeep.relink(visit.workspace, silent, expanded(folder), name)
            said = f"{counted(found['found'], 'picture was', 'pictures were')} found again."
            if found["still_missing"]:
                st.warning(f"{said} {counted(found['still_missing'], 'is', 'are')} still missing.")
            else:
                done([said if found["found"] else "No picture is lost or changed."])


def delete(visit: Visit, name: str) -> None:
    """The dataset, or one of its photos."""
    # The keys change with each delete, so that one confirmation never serves twice.
    state = f"{name}-{visit.datasets[name]['images']}"
    only = st.text_input("Only this photo, by its imported name", placeholder="The whole dataset", key=f"only-{state}")
    image = only.strip() or None
    with refusals():
        st.warning(plain(" ".join(delete_notes(erasing.consequences(visit.workspace, name, image), name))))
    typed = st.text_input("Type the dataset's name to confirm", key=f"confirm-{state}")
    refusal = "" if typed.strip() == name.strip() else "Type the dataset's name first"
    if action_button("Delete for good", f"delete-{state}", refusal, primary=False):
        with st.spinner("Deleting…"):
            erased = erasing.erase(visit.workspace, name, image)
        st.query_params.from_dict({"dataset": name} if image else {})
        done([f"Deleted {counted(erased['images'], 'photo')} and {counted(erased['faces'], 'face')} from {name}."])
