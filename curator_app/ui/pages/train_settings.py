"""The Train page's further settings. They apply only while they are shown."""

from dataclasses import replace
from typing import Any

import numpy as np
import streamlit as st

from curator_app.ui.widgets import Visit, explain, pictures
from curator_app.workflows.datasets.schemes import schemes_of, working_scheme
from curator_app.workflows.models import registry
from curator_app.workflows.models.snapshots import snapshot_rule
from curator_app.workflows.pictures import drawn
from curator_app.workflows.training import students
from curator_app.workflows.training.students import PREVIEW_FACE, PREVIEW_SIDE, StudentRequest
from landmarks.errors import CuratorError
from landmarks.geometry import box_around
from training.cascade.settings import WEIGHT_TYPES
from training.gtx.settings import PARTS, Gtx

_COUNTS = {
    "stages": "Stages",
    "trees": "Trees a stage",
    "depth": "Tests a tree deep",
    "features": "Candidate tests a node",
    "starts": "Starts",
    "branches": "Pose branches, at most",
    "seed": "Seed",
}
_PREVIEW_BOX = box_around(np.full(2, (PREVIEW_SIDE - 1) / 2), np.full(2, PREVIEW_FACE))


def _labels(visit: Visit, request: StudentRequest) -> StudentRequest:
    columns = st.columns(3)
    working = working_scheme(visit.workspace, request.datasets).name
    scheme = columns[0].selectbox("Scheme", list(schemes_of(visit.workspace)), None, placeholder=working)
    points = columns[1].text_input("A subset of its points", placeholder="eyes, or 30,48-54").strip()
    usual = round(registry.default_confidence(visit.workspace), 2)
    confidence = columns[2].slider("Take unreviewed teacher labels above a confidence of", 0.0, 1.0, usual, 0.01)
    return replace(
        request, scheme=scheme, points=points or None, min_confidence=None if confidence == usual else confidence
    )


def _radii(text: str) -> list[float]:
    try:
        return [float(radius) for radius in text.split(",")]
    except ValueError:
        raise CuratorError("the radii are numbers with commas between them") from None


def _sizes(request: StudentRequest) -> dict[str, Any]:
    """Those that are given, with the radii as they were typed."""
    usual = request.settings()
    columns = st.columns(3)
    changes: dict[str, Any] = {}
    for index, (key, title) in enumerate(_COUNTS.items()):
        placeholder = str(usual.tree_count(68) if key == "trees" else getattr(usual, key))
        changes[key] = columns[index % 3].number_input(
            title, 0, None, None, key=f"train-{key}", placeholder=placeholder
        )
    radii = columns[1].text_input(
        "Radii, in box sizes", key="train-radii", placeholder=", ".join(map(str, usual.radii))
    )
    changes["radii"] = radii.strip() or None
    changes["weights"] = columns[2].selectbox("Weights", WEIGHT_TYPES, None, placeholder=usual.weights)
    return {key: value for key, value in changes.items() if value is not None}


def _gtx(request: StudentRequest) -> StudentRequest:
    explain("GTX")
    is_on = st.checkbox("Use GTX", True, help="Without it, the student is the paper's base model.")
    columns = st.columns(3)
    without = []
    for index, (name, words) in enumerate(PARTS.items()):
        column = columns[index * 3 // len(PARTS)]
        if not column.checkbox(words, True, disabled=not is_on and name != "mirror", wrap=True):
            without.append(name)
    share = st.slider("The largest share of samples from teacher-labelled faces", 0.05, 0.9, Gtx.teacher_share, 0.05)
    return replace(
        request, gtx=is_on, without=without or None, teacher_share=None if share == Gtx.teacher_share else share
    )


def _preview(visit: Visit, request: StudentRequest) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if not st.checkbox("Preview GTX"):
            return
        st.session_state.gtx_seed = st.session_state.get("gtx_seed", 0) + st.button("Other faces")
        normalised = st.checkbox("As the student sees them, normalised")
        st.caption("Blue is the label, and orange the initial shape.")
    rule = snapshot_rule(visit.workspace, request.datasets, request.scheme, request.min_confidence)
    scheme = schemes_of(visit.workspace)[rule.scheme]
    views = students.preview(visit.workspace, rule, request.settings().gtx, st.session_state.gtx_seed, normalised)
    shown = [
        drawn(view.image, _PREVIEW_BOX, [(view.points, scheme), (start, scheme)], lift=False) for view, start in views
    ]
    pictures([("", picture) for picture in shown], 104)


def _in_words(request: StudentRequest, sizes: dict[str, Any]) -> list[str]:
    named = {
        "scheme": request.scheme,
        "points": request.points,
        "least confidence": request.min_confidence,
        **sizes,
        "GTX": None if request.gtx else "off",
        "GTX without": ", ".join(request.without or []) or None,
        "teacher's share": request.teacher_share,
    }
    return [f"{name} {value}" for name, value in named.items() if value is not None]


def chosen(visit: Visit, request: StudentRequest) -> tuple[StudentRequest, list[str]]:
    """The request with what has been set here, and those settings in words."""
    if not st.toggle("Change the points, the labels, the sizes or GTX", help="Switching this off forgets the changes."):
        return request, []
    with st.container(border=True):
        request = _labels(visit, request)
        sizes = _sizes(request)
        request = _gtx(request)
        # Only now, since a refusal ends the drawing, and a control that is not drawn forgets its value.
        radii = {"radii": _radii(sizes["radii"])} if "radii" in sizes else {}
        request = replace(request, changes=(request.changes or {}) | sizes | radii)
        _preview(visit, request)
    return request, _in_words(request, sizes)
