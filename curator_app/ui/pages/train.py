"""Training a student: what goes in, one button, and the settings for those who want them."""

from dataclasses import replace
from itertools import count
from typing import Any

import streamlit as st

from curator_app import jobs
from curator_app.ui import choices, job_panel
from curator_app.ui.addresses import review_url
from curator_app.ui.pages import train_settings
from curator_app.ui.scores import announce, verdict_table
from curator_app.ui.widgets import Visit, explain, name_input, plain, refusals
from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.models import registry
from curator_app.workflows.models.durations import in_words, seconds_to_train
from curator_app.workflows.models.snapshots import faces_by_fate, fate_counts, snapshot_rule
from curator_app.workflows.training.students import StudentRequest, recipe_of
from db.faces import FaceFilter
from db.models import check_name
from db.snapshots import GOES_IN, STAYS_OUT, SnapshotRule, size_of
from landmarks.errors import CuratorError
from landmarks.vocabulary import Split
from landmarks.wording import counted, joined
from training.cascade.settings import METHODS, PRESETS, TARGETS
from training.metrics import Change

_TARGETS = {name: target.title for name, target in TARGETS.items()}
_TARGET_HELP = "\n".join(f"- {target.title}: {target.summary}" for target in TARGETS.values())
_PRESET_HELP = "A larger student is more accurate and slower. Or type one of the paper's sizes, such as LBF555."


def _outcome(visit: Visit, result: dict[str, Any]) -> None:
    if "summary" not in result or not registry.find_model(visit.workspace, result["model"]):
        return  # an earlier release's result, or a model that has been renamed or deleted since
    if result["trained"] and visit.state["champion"] != result["model" if result["promoted"] else "against"]:
        return  # no longer true
    change = Change.BETTER if result["promoted"] else result["change"]
    if against_shipped := result.get("against_shipped"):
        change = against_shipped["change"]
    announce(result["summary"], change if result["trained"] else None)
    with st.container(horizontal=True, vertical_alignment="center"):
        visit.link("evaluate", "Evaluate it on the test faces", model=result["model"])
        if result["promoted"]:
            visit.link("models", "Ship it", model=result["model"])
        if result["verdicts"] and result["trained"]:
            with st.popover(plain(f"Against {result['against']}, by domain"), type="tertiary"):
                domains = [row["name"].removesuffix(" / eye hidden") for row in result["verdicts"]]
                links = [review_url(FaceFilter(domains=[name], splits=[Split.VALIDATION])) for name in domains]
                verdict_table(result["verdicts"], "Validation faces", links)


def _queued(visit: Visit) -> list[StudentRequest]:
    requests = [jobs.request_of(job) for job in jobs.active(visit.workspace) if job.kind == StudentRequest.job]
    return [request for request in requests if isinstance(request, StudentRequest)]


def _basics(visit: Visit, taken: set[str]) -> StudentRequest:
    columns = st.columns([2, 2, 3, 3, 3])
    with columns[0]:
        method = choices.one_of(
            "Method", "method", {name: own.title for name, own in METHODS.items()}, next(iter(METHODS))
        )
    with columns[1]:
        preset = choices.name_or_path("Preset", "preset", list(PRESETS), "default", _PRESET_HELP)
    with columns[2]:
        target = choices.one_of(
            "Runs in", "target", _TARGETS, "native", f"{_TARGET_HELP}\n\nA student cannot be converted afterwards."
        )
    with columns[3]:
        datasets = choices.several_of("Datasets", "dataset", list(visit.datasets))
    free = next(name for number in count(1) if (name := f"{method}-{number}") not in taken)
    return StudentRequest(
        method, name_input(columns[4], "Model name", free), preset, datasets, changes={"target": target}
    )


def _start(visit: Visit, request: StudentRequest, taken: set[str]) -> None:
    """What can be refused is refused now, and not once the job's turn has come."""
    check_name(request.name)
    if same := next((other for other in _queued(visit) if replace(other, name=request.name) == request), None):
        st.info(plain(f"{same.name} is being trained with these very settings."))
    elif request.name in taken:
        raise CuratorError(f"there is already a model '{request.name}', or one on its way; choose another name")
    else:
        job_panel.start(visit, request)


def _faces(visit: Visit, rule: SnapshotRule, counts: dict[str, int]) -> None:
    filters = faces_by_fate(visit.workspace, rule, counts)
    sides = {("goes in", "go in"): GOES_IN, ("stays out", "stay out"): STAYS_OUT}
    for column, ((one, many), reasons) in zip(st.columns(2, border=True), sides.items(), strict=True):
        own = {fate: counts[fate] for fate in reasons if fate in counts}
        lines = [f"**{counted(sum(own.values()), f'face {one}', f'faces {many}')}**"]
        for fate, number in own.items():
            lines.append(f"- [{number:,}]({review_url(filters[fate])}): {reasons[fate]}")
        column.markdown("\n".join(lines))


def _offer(visit: Visit, request: StudentRequest, rule: SnapshotRule, faces: int, changed: list[str]) -> bool:
    """The button, and what it will do. Returns whether it was pressed."""
    recipe_of(visit.workspace, request, rule)  # refuses wrong settings as they are typed
    if faces:
        points = request.points or counted(len(schemes_of(visit.workspace)[rule.scheme]), "point")
        wait = in_words(seconds_to_train(visit.workspace, [request.settings()], faces))
        text = f"It learns {points} of the scheme {rule.scheme} from {counted(faces, 'face')}, in {wait}."
    else:
        text = "No labelled face can go in yet. Import labels, or let the teacher label your photos."
    with st.container(horizontal=True, vertical_alignment="center"):
        pressed = st.button("Train", type="primary", disabled=not faces)
        st.markdown(plain(text) + (f" **Changed: {plain(joined(changed))}.**" if changed else ""), width="stretch")
    return pressed


def show(visit: Visit) -> None:
    st.title("Train")
    if visit.needs_data():
        return
    job_panel.show_latest(visit, StudentRequest.job, done=lambda result: _outcome(visit, result))
    taken = {*visit.state["models"], *(request.name for request in _queued(visit))}
    request = _basics(visit, taken)
    action = st.container()
    faces = st.container()
    explain("student", "ERT", "LBF", "champion", "snapshot", "teacher")
    with refusals(action):
        request, changed = train_settings.chosen(visit, request)
        rule = snapshot_rule(visit.workspace, request.datasets, request.scheme, request.min_confidence)
        counts = fate_counts(visit.workspace, rule)
        with faces:
            _faces(visit, rule, counts)
        with action:
            if _offer(visit, request, rule, size_of(counts), changed):
                _start(visit, request, taken)
