"""The faces on which a model fails: the worst first, with its points beside the label's, and the error."""

from collections.abc import Sequence

import streamlit as st

from curator_app.ui.widgets import Visit, plain, refusals
from curator_app.wording.scores import figure, measure_and_unit
from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.evaluation.reports import beside_label
from curator_app.workflows.evaluation.scoring import Measure, Scored
from curator_app.workflows.evaluation.slices import Slice, scored_faces
from db.faces import FaceFilter
from landmarks.wording import counted

_AT_FIRST = 24
_REMEDIES = {
    "pose": "Add photos with heads turned like this, and train again.",
    "light": "Add photos in such light, and train again.",
    "dataset": "Check this dataset's worst labels, add more photos like its own, and train again.",
    "domain": "Add more photos of this domain, and train again.",
}


def weak_spot(weakest: Slice | None) -> str:
    """Markdown that names a slice which is clearly worse than the other faces, and what to do about it."""
    if not weakest:
        return "No pose, light or dataset is clearly worse than the rest."
    score = weakest["score"]
    figures = f"{figure(score['mean'])}{score['unit']}" if score["mean"] is not None else "it misses all"
    faces = counted(score["faces"], "face")
    return f"It is weakest on **{plain(score['name'])}** ({faces}): {figures}. {_REMEDIES[weakest['by']]}"


def tile(visit: Visit, picture: bytes, caption: str, face_id: int, width: int) -> None:
    """A face's picture, whose caption opens it in the editor."""
    with st.container(width=width, gap=None):
        st.image(picture, width="stretch")
        visit.link("review", caption, faces=str(face_id))


def failure_tiles(visit: Visit, scored: Scored, indices: Sequence[int], width: int = 150) -> None:
    """These faces in this order, each with its error."""
    schemes = schemes_of(visit.workspace)
    with st.container(horizontal=True, gap="small"):
        for index in indices:
            picture = beside_label(scored, index, schemes)
            tile(visit, picture, figure(scored.errors[index], 1), scored.rows[index].id, width)


def _show_more(count: int) -> None:
    st.session_state["failures-shown"] = count + _AT_FIRST


def failures(visit: Visit, name: str, scored: Scored, among: Sequence[int] | None = None) -> None:
    """All the measured faces, or those with these ids. Each unit and measure has a list of its own."""
    limit = st.session_state.get("failures-shown", _AT_FIRST)
    wanted = {row.id for row in scored.rows} if among is None else set(among)
    lists = [
        (group, indices)
        for group in scored.pooled()
        if (indices := [index for index in scored.worst_first(group) if scored.rows[index].id in wanted])
    ]
    if not lists:
        st.info("None of these faces is scored any longer.")
    for group, indices in lists:
        whose = "people's" if group.measure == Measure.ERROR else "the teacher's"
        st.markdown(
            f"**{counted(len(indices), 'face')}, the worst first.** The points of {plain(name)} are :blue[blue], and "
            f"{whose} :orange[orange]. Below each is its {measure_and_unit(scored.basis(group))}."
        )
        failure_tiles(visit, scored, indices[:limit])
        with st.container(horizontal=True, vertical_alignment="center"):
            if len(indices) > limit:
                st.button("Show more", key=f"more-{indices[0]}", on_click=_show_more, args=(limit,))
            ids = [scored.rows[index].id for index in indices[:limit]]
            visit.faces_link("Check their labels", FaceFilter(ids=ids))


@st.dialog("Where it fails", width="large")
@refusals()
def failures_dialog(visit: Visit, name: str, face_ids: list[int]) -> None:
    """Run a model on these faces now, and show its failures."""
    failures(visit, name, scored_faces(visit.workspace, name, face_ids))
