"""The Train page's further settings. They apply only while they are shown."""

from dataclasses import replace
from typing import Any

import numpy as np
import streamlit as st

from curator_app.ui.widgets import Visit, pictures, tooltip
from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.models.snapshots import LEAST_CONFIDENCE, learnable_schemes
from curator_app.workflows.pictures import drawn
from curator_app.workflows.training.gtx_preview import PREVIEW_FACE, PREVIEW_SIDE, preview
from curator_app.workflows.training.students import StudentRequest, Training, prepare
from landmarks.errors import CuratorError
from landmarks.geometry import box_around
from training.cascade.settings import WEIGHT_TYPES
from training.gtx.settings import PARTS, Gtx
from training.methods import Plan

_COUNTS = {
    "stages": "Stages",
    "trees": "Trees a stage",
    "depth": "Tests a tree deep",
    "features": "Candidate tests a node",
    "starts": "Starts",
    "branches": "Pose branches, at most",
    "steps": "Steps",
    "batch": "Pictures a step",
    "views": "Augmented pictures",
    "seed": "Seed",
}
_PREVIEW_BOX = box_around(np.full(2, (PREVIEW_SIDE - 1) / 2), np.full(2, PREVIEW_FACE))


def _labels(visit: Visit, request: StudentRequest, usual: Training) -> StudentRequest:
    columns = st.columns(3)
    confidence = columns[0].slider(
        "Take unreviewed teacher labels above a confidence of",
        0.0,
        1.0,
        LEAST_CONFIDENCE,
        0.01,
        help=tooltip("confidence"),
    )
    request = replace(request, min_confidence=None if confidence == LEAST_CONFIDENCE else confidence)
    if usual.plan.scheme:
        return request
    names = learnable_schemes(visit.workspace, usual.rule.datasets, request.min_confidence)
    scheme = columns[1].selectbox(
        "Scheme", names, None, key="train-scheme", placeholder=usual.rule.scheme, help=tooltip("scheme")
    )
    points = columns[2].text_input("A subset of its points", placeholder="eyes, or 30,48-54").strip()
    return replace(request, scheme=scheme, points=points or None)


def _radii(text: str) -> list[float]:
    try:
        return [float(radius) for radius in text.split(",")]
    except ValueError:
        raise CuratorError("the radii are numbers with commas between them") from None


def _sizes(usual: Plan) -> dict[str, Any]:
    """Those of the plan's options that are given, with the radii as they were typed."""
    columns = st.columns(3)
    changes: dict[str, Any] = {}
    for index, key in enumerate(key for key in _COUNTS if key in usual.options):
        changes[key] = columns[index % 3].number_input(
            _COUNTS[key], 0, None, None, key=f"train-{key}", placeholder=str(usual.settings[key])
        )
    if "radii" in usual.options:
        shown = ", ".join(map(str, usual.settings["radii"]))
        changes["radii"] = (
            columns[2].text_input("Radii, in box sizes", key="train-radii", placeholder=shown).strip() or None
        )
    if "weights" in usual.options:
        changes["weights"] = columns[0].selectbox("Weights", WEIGHT_TYPES, None, placeholder=usual.settings["weights"])
    return {key: value for key, value in changes.items() if value is not None}


def _gtx(request: StudentRequest) -> StudentRequest:
    is_on = st.checkbox("Use GTX", True, help=f"{tooltip('GTX')} Without it, the student is the paper's base model.")
    columns = st.columns(3)
    without = []
    for index, (name, words) in enumerate(PARTS.items()):
        column = columns[index * 3 // len(PARTS)]
        if not column.checkbox(words, True, disabled=not is_on and name != "mirror", wrap=True):
            without.append(name)
    share = columns[0].number_input(
        "The largest share of samples from teacher-labelled faces",
        0.0,
        0.95,
        None,
        0.05,
        key="train-teacher-share",
        placeholder="No limit" if request.start else str(Gtx.teacher_share),
    )
    return replace(request, gtx=is_on, without=without or None, teacher_share=share)


def _preview(visit: Visit, request: StudentRequest) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if not st.checkbox("Preview GTX", help="Blue is the label, and orange a cascade's initial shape."):
            return
        st.session_state.gtx_seed = st.session_state.get("gtx_seed", 0) + st.button("Other faces")
        normalised = st.checkbox("As the student sees them, normalised")
    training = prepare(visit.workspace, request)
    scheme = schemes_of(visit.workspace)[training.rule.scheme]
    gtx = Gtx(**training.plan.settings["gtx"])
    views = preview(visit.workspace, training.rule, gtx, st.session_state.gtx_seed, normalised)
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


def _usual(visit: Visit, request: StudentRequest) -> Training:
    """For the controls' usual values. A missing dataset or a wrong preset is refused once they have been drawn."""
    try:
        return prepare(visit.workspace, request)
    except CuratorError:
        return prepare(visit.workspace, StudentRequest(request.method, request.name, start=request.start))


def chosen(visit: Visit, request: StudentRequest) -> tuple[StudentRequest, list[str]]:
    """The request with what has been set here, and those settings in words."""
    if not st.toggle("Change the points, the labels, the sizes or GTX", help="Switching this off forgets the changes."):
        return request, []
    usual = _usual(visit, request)
    with st.container(border=True):
        request = _labels(visit, request, usual)
        sizes = _sizes(usual.plan)
        request = _gtx(request)
        # Only now, since a refusal ends the drawing, and a control that is not drawn forgets its value.
        radii = {"radii": _radii(sizes["radii"])} if "radii" in sizes else {}
        request = replace(request, changes=(request.changes or {}) | sizes | radii)
        _preview(visit, request)
    return request, _in_words(request, sizes)
