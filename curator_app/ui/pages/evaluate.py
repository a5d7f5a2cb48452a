"""How good is a model on the test faces, where does it fail, and is it better than another?"""

from dataclasses import replace

import streamlit as st

from curator_app import jobs
from curator_app.ui import choices, job_panel
from curator_app.ui.addresses import read_ids
from curator_app.ui.downloads import download_link
from curator_app.ui.failures import failure_tiles, failures, weak_spot
from curator_app.ui.pages.evaluate_views import FAILURES, Shown, error_curve, views_of
from curator_app.ui.scores import announce
from curator_app.ui.widgets import Visit, plain, refusals, tooltip
from curator_app.wording import scores as wording
from curator_app.wording.scores import figure
from curator_app.workflows.evaluation import evaluating, reports
from curator_app.workflows.evaluation.comparing import comparison
from curator_app.workflows.evaluation.evaluating import EvaluateRequest
from curator_app.workflows.evaluation.held_out import TestFaces
from curator_app.workflows.evaluation.scoring import Measure
from curator_app.workflows.evaluation.slices import slices_of, weakest
from curator_app.workflows.models import registry
from db.faces import FaceFilter
from landmarks.vocabulary import ModelKind
from training.metrics import NORMALISERS, Normaliser

_HINT = "Or type the path of a model's file: ours, a dlib .dat or an OpenCV LBF file."
_UNITS = {"": "the usual length"} | {str(by): words for by, words in NORMALISERS.items()}
_UNIT_HELP = "Usually the inter-pupil distance, and the size of the label's outline where an eye is hidden."
_STARTS = {"boxes": "the faces' boxes", "pictures": "whole pictures"}
_START_HELP = "From whole pictures, end to end, our models find the faces themselves, as an outside model had to."
_ALL = "all"
_WORST_FACES = 4


def _choose(visit: Visit) -> EvaluateRequest:
    own = {model.name: model for model in registry.list_models(visit.workspace) if model.kind != ModelKind.DETECTOR}
    names = [*own, *(name for name in registry.SHIPPED if name != "detector")]
    columns = st.columns(5)
    with columns[0]:
        model = choices.name_or_path("Model", "model", names, visit.state["champion"] or "student", _HINT)
    rival = registry.compared_with(visit.workspace, own[model]) if model in own else None
    with columns[1]:
        others = [name for name in names if name != model]
        usual = rival if rival in others else ""
        against = choices.name_or_path("Compared with", "against", others, usual, _HINT, none="No other model")
    with columns[2]:
        datasets = choices.several_of("Datasets", "dataset", list(visit.datasets))
    with columns[3]:
        has_outside = any(name in own and own[name].kind == ModelKind.OUTSIDE for name in (model, against))
        start = choices.one_of("Starting from", "start", _STARTS, "pictures" if has_outside else "boxes", _START_HELP)
    with columns[4]:
        unit = choices.one_of("In % of", "unit", _UNITS, "", _UNIT_HELP)
    compared = [against] if against and against != model else []
    return EvaluateRequest([*compared, model], datasets, Normaliser(unit) if unit else None, start == "pictures")


def _left_out(visit: Visit, faces: TestFaces, counts: dict[str, int]) -> None:
    for cause, count in counts.items():
        text = plain(f"{count:,} left out: {cause}")
        if ids := faces.left_out_ids.get(cause):
            visit.faces_link(text, FaceFilter(ids=ids))
        else:
            st.caption(text)


def run_models(visit: Visit, request: EvaluateRequest) -> None:
    """Start the job that runs the models, unless it is running or has just failed."""
    request = replace(request, normalise=None)
    tried = st.session_state.setdefault("evaluating", set())
    latest = next((job for job in jobs.recent(visit.workspace, request.job) if jobs.request_of(job) == request), None)
    if latest and (latest.state in jobs.ACTIVE or (latest.state != "done" and repr(request) in tried)):
        job_panel.show_job(visit, latest)
    else:
        tried.add(repr(request))
        job_panel.start(visit, request)


def _answer(shown: Shown) -> None:
    if compared := shown.compared:
        sentences = f"{wording.verdict_in_words(compared)} {wording.change_in_words(compared['overall'])}"
        announce(sentences, compared["verdict"])
    else:
        announce(f"{shown.chosen.name} {wording.in_words(shown.chosen.overall)}.", None)


def _tiles(shown: Shown) -> None:
    def tile(title: str, values: list[float | None], digits: int, help: str | None = None) -> None:
        with st.container(gap=None, width="content"):
            st.caption(title, help=help)
            st.markdown(f"**{' → '.join(figure(value, digits) for value in values)}**")

    scores = [one.overall for one in shown.found]
    measure = scores[0]["measure"]
    term = "error" if measure == Measure.ERROR else "agreement"
    with st.container(horizontal=True, gap="large"):
        tile(f"{wording.measure_name(measure).capitalize()}, %", [row["mean"] for row in scores], 2, tooltip(term))
        tile("Failures, % of faces", [row["failure_rate"] for row in scores], 1, tooltip("failure"))
        if any(row["missed"] for row in scores):
            tile("Faces missed", [row["missed"] for row in scores], 0)
        if any(one.behaviour for one in shown.found):
            tile("Time a face, ms", [one.behaviour.get("milliseconds") for one in shown.found], 2)
            tile("File, MB", [one.model.megabytes for one in shown.found], 1)


def _at_a_glance(shown: Shown) -> None:
    chosen = shown.chosen
    curve, faces = st.columns([2, 3], gap="medium")
    with curve:
        error_curve(shown)
    with faces:
        st.caption("Its worst faces: :blue[its points] beside :orange[the label's]")
        failure_tiles(shown.visit, chosen.scored, chosen.scored.worst_first(chosen.main)[:_WORST_FACES], width=115)
        st.page_link(
            shown.visit.pages["evaluate"],
            label=":primary[**See where it fails**]",
            icon=":material/grid_view:",
            query_params=shown.address(**{FAILURES: _ALL}),
        )
        if found := weakest(slices_of(shown.visit.workspace, chosen.scored)):
            st.markdown(weak_spot(found))


@st.fragment  # so that another view does not gather the faces again
@refusals()
def _details(shown: Shown) -> None:
    views = views_of(shown)
    views[choices.view_of(list(views))](shown)


def _failures(shown: Shown, asked: str) -> None:
    st.page_link(
        shown.visit.pages["evaluate"],
        label="Back to the figures",
        icon=":material/arrow_back:",
        query_params=shown.address(),
    )
    failures(shown.visit, shown.chosen.name, shown.chosen.scored, None if asked == _ALL else read_ids(asked))


def show(visit: Visit) -> None:
    """Draw the Evaluate page: one model's scores on the test faces, or a comparison of two."""
    st.title("Evaluate")
    if visit.needs_data():
        return
    request = _choose(visit)
    task = evaluating.task_of(visit.workspace, request)
    if not task.faces.rows:
        st.info("There are no labelled test faces to score on. Test faces are kept out of training, to report on.")
        _left_out(visit, task.faces, task.faces.left_out)
        visit.link("datasets", "Set some aside, or import them with the split 'test'")
        return
    if not task.is_prepared():
        run_models(visit, request)
        return
    found = task.run(request.normalise)
    shown = Shown(visit, found, comparison(*found) if len(found) > 1 else None)
    _answer(shown)
    if asked := st.query_params.get(FAILURES):
        _failures(shown, asked)
        return
    _tiles(shown)
    _at_a_glance(shown)
    for caution in wording.cautions(shown.chosen.caveats, {one.name: one.overall for one in found}):
        st.caption(f":material/warning: {plain(caution)}")
    _details(shown)
    _left_out(visit, task.faces, shown.chosen.caveats["left_out"])
    with st.container(horizontal=True):
        download_link("Report, HTML", lambda: reports.as_html(found), "report.html")
        download_link("Every face, CSV", lambda: reports.as_csv(found), "report.csv")
