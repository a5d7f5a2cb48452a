"""The Teachers page's section on the workspace's own points and habits."""

from typing import Any

import streamlit as st

from curator_app.ui import job_panel
from curator_app.ui.widgets import Visit, name_input, plain
from curator_app.workflows.datasets.schemes import use_scheme, working_scheme
from curator_app.workflows.labels import learning
from curator_app.workflows.labels.scheme_teachers import SchemeTeacherRequest
from db.faces import FaceFilter
from landmarks.vocabulary import Source, Split, Verdict
from landmarks.wording import counted

SWITCHING = (
    "Unreviewed teacher labels are redone in that scheme. Labels that people made or accepted stay as they are, "
    "and the editor can add the new points to them."
)
_FITS = (
    "A quick fit learns from your corrections. The full fit also reads imported labels. "
    "Either takes over only if it is better on faces that it did not learn from."
)


def work_in(visit: Visit, scheme: str) -> None:
    """Change the working scheme, and start the job that redoes the unreviewed labels in it."""
    use_scheme(visit.workspace, scheme)
    job_panel.start(visit, learning.LearnRequest(fit=False))


def show_outcome(result: dict[str, Any]) -> None:
    """Of a quick fit or a full one."""
    name = result.get("model") or result["teacher"]
    if "model" not in result and not result["faces"]:
        said = f"Faces are now labelled in the scheme {result['scheme']}, by {name}."
    elif result["promoted"]:
        said = f"{name} learnt from {counted(result['faces'], 'face')} and takes over: {result['verdict']}."
    else:
        said = f"A fit to {counted(result['faces'], 'face')} does not take over: {result['verdict']}."
    if result.get("gain"):
        said += f" On imported labels that were held out, it is {result['gain']:.0%} closer than the teacher before."
    if result.get("error") is not None:
        said += f" Its cross-validated error is {result['error']:.2f}% of the face's size (lower is better)."
    if result.get("relabelled"):
        said += f" {counted(result['relabelled'], 'unreviewed label was', 'unreviewed labels were')} redone."
    (st.success if result["promoted"] else st.info)(plain(said))


def teacher_section(visit: Visit) -> None:
    """Draw the controls that fit a teacher to the working scheme and to people's corrections."""
    workspace = visit.workspace
    scheme = working_scheme(workspace)
    corrected = learning.corrections_in(workspace, scheme).total
    st.subheader("Teach it your own points and habits", help=_FITS)
    is_on = learning.is_on(workspace)
    due = (
        f"after {counted(max(learning.corrections_to_go(workspace), 1), 'more correction')}"
        if is_on
        else "when you ask"
    )
    st.write(
        f"This workspace works in the scheme **{plain(scheme.name)}** ({counted(len(scheme), 'point')}). A quick fit "
        f"to your corrections comes {due}."
    )
    job_panel.show_latest(visit, learning.LearnRequest.job, SchemeTeacherRequest.job, done=show_outcome)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = name_input(st.container(width=220), "Name of the new teacher", visit.free_name(f"{scheme.name}-full"))
        if st.button("Train a teacher of these points", type="primary", disabled=not visit.total("labelled")):
            job_panel.start(visit, SchemeTeacherRequest(name, scheme.name))
        if st.button("Learn from the corrections now", disabled=not corrected):
            job_panel.start(visit, learning.LearnRequest())
    with st.container(horizontal=True, vertical_alignment="center"):
        st.session_state["learns"] = is_on  # another tab or a command may have switched it
        st.toggle("Learn during review", key="learns", on_change=learning.switch, args=(workspace, not is_on))
        if corrected:
            kept: list[str] = [Verdict.UNREVIEWED, Verdict.ACCEPTED]
            where = FaceFilter(sources=[Source.EDITED], splits=[Split.TRAIN], verdicts=kept)
            visit.faces_link(counted(corrected, "corrected face"), where)
        visit.link("points", "Change the points")
