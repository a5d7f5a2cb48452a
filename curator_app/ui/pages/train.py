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
from curator_app.ui.widgets import Visit, name_input, plain, refusals, tooltip
from curator_app.wording.models import duration_in_words
from curator_app.wording.training import training_summary
from curator_app.workflows.models import registry
from curator_app.workflows.models.durations import on_this_machine
from curator_app.workflows.models.snapshots import faces_by_fate, fate_counts, learnable_schemes
from curator_app.workflows.training.students import FROM_SCRATCH, StudentRequest, Training, prepare
from db.faces import FaceFilter
from db.models import check_name
from db.snapshots import GOES_IN, STAYS_OUT, SnapshotRule, size_of
from landmarks.errors import CuratorError
from landmarks.vocabulary import ModelKind, Split
from landmarks.wording import counted, joined
from training import SHIPPED_STUDENTS
from training.cascade.settings import PRESETS, TARGETS
from training.learnable import MIN_FACES
from training.methods import METHODS
from training.metrics import Change

_METHOD_HELP = "\n".join(f"- {method.title}: {method.summary}" for method in METHODS.values())
_START_HELP = "Fine-tuning a student needs far fewer faces than training from scratch. The result inherits its terms."
_PRESET_HELP = "A larger preset is more accurate and takes longer. Or type a size from the paper, such as LBF555."
_TARGETS = {name: target.title for name, target in TARGETS.items()}
_TARGET_HELP = "\n".join(f"- {target.title}: {target.summary}" for target in TARGETS.values())
_SCRATCH = "/"  # in the page's address; no model has this name


def _outcome(visit: Visit, result: dict[str, Any]) -> None:
    if result["promoted"] and visit.state["champion"] != result["model"]:
        st.info(plain(f"Trained {result['model']}. It was the champion, until {visit.state['champion']} took over."))
        return
    change = Change.BETTER if result["promoted"] else result["change"]
    if result["against_shipped"]:
        change = result["against_shipped"]["change"]
    announce(training_summary(result), change if result["trained"] else None)
    with st.container(horizontal=True, vertical_alignment="center"):
        visit.link("evaluate", "Evaluate it on the test faces", model=result["model"])
        if visit.state["champion"] == result["model"]:
            visit.link("models", "Ship it", model=result["model"])
        if result["verdicts"] and result["trained"]:
            with st.popover(plain(f"Against {result['against']}, by domain"), type="tertiary"):
                domains = [row["name"].removesuffix(" / eye hidden") for row in result["verdicts"]]
                links = [review_url(FaceFilter(domains=[name], splits=[Split.VALIDATION])) for name in domains]
                verdict_table(result["verdicts"], "Validation faces", links)


def _queued(visit: Visit) -> list[StudentRequest]:
    requests = [jobs.request_of(job) for job in jobs.active(visit.workspace) if job.kind == StudentRequest.job]
    return [request for request in requests if isinstance(request, StudentRequest)]


def _start_choice(visit: Visit, method: str) -> str:
    """Only students of this kind can be fine-tuned by this method."""
    kind = ModelKind(method)
    shipped = [name for name in SHIPPED_STUDENTS if registry.resolve(visit.workspace, name).kind == kind]
    own = [model.name for model in registry.list_models(visit.workspace, kind)]
    titles = {_SCRATCH: "Scratch"} | {name: name for name in shipped + own}
    chosen = choices.one_of("Start from", "start", titles, METHODS[method].usual_start or _SCRATCH, _START_HELP)
    return FROM_SCRATCH if chosen == _SCRATCH else chosen


def _basics(visit: Visit, taken: set[str]) -> StudentRequest:
    columns = st.columns([2, 3, 2, 2, 3, 3])
    with columns[0]:
        titles = {name: own.title for name, own in METHODS.items()}
        method = choices.one_of("Method", "method", titles, next(iter(METHODS)), _METHOD_HELP)
    with columns[1]:
        start = _start_choice(visit, method)
    with columns[2]:
        preset = choices.name_or_path("Preset", "preset", list(PRESETS), "default", _PRESET_HELP)
    with columns[4]:
        datasets = choices.several_of("Datasets", "dataset", list(visit.datasets))
    free = next(name for number in count(1) if (name := f"{method}-{number}") not in taken)
    request = StudentRequest(method, name_input(columns[5], "Model name", free), preset, datasets, start=start)
    usual = prepare(visit.workspace, StudentRequest(method, free, start=start)).plan
    with columns[3]:
        targets = (
            _TARGETS if "target" in usual.options else {usual.settings["target"]: _TARGETS[usual.settings["target"]]}
        )
        help = f"{_TARGET_HELP}\n\nA student cannot be converted afterwards."
        target = choices.one_of("Runs in", "target", targets, usual.settings["target"], help)
    return replace(request, changes={"target": target})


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
        heading = counted(sum(own.values()), f"face {one}", f"faces {many}")
        column.markdown(f"**{heading}**", help=tooltip("snapshot", "teacher", "confidence"))
        lines = [f"- [{number:,}]({review_url(filters[fate])}): {reasons[fate]}" for fate, number in own.items()]
        column.markdown("\n".join(lines))


def _lack(visit: Visit, request: StudentRequest, training: Training, faces: int) -> str:
    """Why the labels cannot train this student, if so."""
    rule = training.rule
    if faces < MIN_FACES:
        return f"Training needs at least {MIN_FACES} labelled faces. Import labels, or label your photos."
    needs_every_point = not (request.points or training.plan.scheme)
    if needs_every_point and rule.scheme not in learnable_schemes(visit.workspace, rule.datasets, rule.min_confidence):
        return f"The labels lack points of the scheme {rule.scheme}. Label faces in it, or change the points below."
    return ""


def _promise(visit: Visit, training: Training, faces: int, changed: list[str]) -> str:
    """What the button will do, in Markdown."""
    wait = duration_in_words(on_this_machine(visit.workspace, training.plan.seconds(faces)))
    points = f"{counted(len(training.scheme), 'point')} of the scheme {training.rule.scheme}"
    text = plain(f"It learns {points} from {counted(faces, 'face')}, in {wait}.")
    return text + (f" **Changed: {plain(joined(changed))}.**" if changed else "")


def show(visit: Visit) -> None:
    """Draw the Train page: the latest outcome, the settings, and the faces that would be used."""
    st.title("Train", help=tooltip("student", "champion"))
    if visit.needs_data():
        return
    job_panel.show_latest(visit, StudentRequest.job, done=lambda result: _outcome(visit, result))
    taken = {*visit.state["models"], *(request.name for request in _queued(visit))}
    request = _basics(visit, taken)
    # The button is there whatever was typed, since a correction may reach the server only with its click.
    action = st.container(horizontal=True, vertical_alignment="center")
    is_pressed = action.button("Train", type="primary")
    faces = st.container()
    with refusals(action):
        request, changed = train_settings.chosen(visit, request)
        training = prepare(visit.workspace, request)
        counts = fate_counts(visit.workspace, training.rule)
        with faces:
            _faces(visit, training.rule, counts)
        if lack := _lack(visit, request, training, size_of(counts)):
            action.warning(plain(lack))
            return
        action.markdown(_promise(visit, training, size_of(counts), changed), width="stretch")
        if is_pressed:
            with action:
                _start(visit, request, taken)
