"""How good is a model on the test faces, where does it fail, and is it better than another?"""

from dataclasses import replace

import streamlit as st

from curator_app import jobs
from curator_app.ui import choices, job_panel
from curator_app.ui.downloads import download_link
from curator_app.ui.pages.evaluate_views import Shown, views_of
from curator_app.ui.scores import announce, measure_name, weak_spot
from curator_app.ui.widgets import Visit, explain, plain, refusals
from curator_app.workflows.evaluation import evaluating, reports
from curator_app.workflows.evaluation.comparing import comparison
from curator_app.workflows.evaluation.evaluating import EvaluateRequest
from curator_app.workflows.evaluation.held_out import TestFaces
from curator_app.workflows.evaluation.reports import figure
from curator_app.workflows.evaluation.scoring import Measure, in_words
from curator_app.workflows.evaluation.slices import slices_of
from curator_app.workflows.models import registry
from curator_app.workflows.training.history import WeakestSlice
from db.faces import FaceFilter
from landmarks.vocabulary import ModelKind
from landmarks.wording import counted
from training.metrics import NORMALISERS, Normaliser

_HINT = "Or type the path of a model's file: ours, a dlib .dat or an OpenCV LBF file."


def _choose(visit: Visit) -> EvaluateRequest:
    own = {model.name: model for model in registry.list_models(visit.workspace) if model.kind != ModelKind.DETECTOR}
    names = [*own, "student", "teacher", "pose3d"]
    columns = st.columns(4)
    with columns[0]:
        model = choices.name_or_path("Model", "model", names, visit.state["champion"] or "student", _HINT)
    rival = own[model].report.get("against") if model in own else None  # the champion when it was trained
    with columns[1]:
        others = [name for name in names if name != model]
        usual = rival if rival in others else ""
        against = choices.name_or_path("Compared with", "against", others, usual, _HINT, none="No other model")
    with columns[2]:
        datasets = choices.several_of("Datasets", "dataset", list(visit.datasets))
    with columns[3]:
        units = {"": "the usual length"} | {str(by): words for by, words in NORMALISERS.items()}
        usual_length = "Usually the inter-pupil distance, and the size of the label's outline where an eye is hidden."
        unit = choices.one_of("In % of", "unit", units, "", usual_length)
    compared = [against] if against and against != model else []
    return EvaluateRequest([*compared, model], datasets, Normaliser(unit) if unit else None)


def _left_out(visit: Visit, faces: TestFaces) -> None:
    for cause, count in faces.left_out.items():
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
    evaluation = shown.found[-1]
    score = evaluation.scored.score(evaluation.main)
    if not (compared := shown.compared):
        announce(f"{evaluation.name} {in_words(score)}.", None)
        return
    overall = compared["overall"]
    announce(
        f"{compared['answer']} On {counted(overall['faces'], 'test face')} and {counted(overall['points'], 'point')}, "
        f"the {measure_name(overall)} goes from {figure(overall['first'])} to {figure(overall['second'])}"
        f"{overall['unit']}.",
        compared["verdict"],
    )


def _figures(shown: Shown) -> None:
    scores = [one.scored.score(one.main) for one in shown.found]
    values = {
        f"{measure_name(scores[0]).capitalize()}, %": [figure(score["mean"]) for score in scores],
        "Failures, % of faces": [figure(score["failure_rate"], 1) for score in scores],
        "Time a face, ms": [figure(one.answers.behaviour.get("milliseconds")) for one in shown.found],
        "File, MB": [figure(one.model.megabytes, 1) for one in shown.found],
    }
    with st.container(horizontal=True):
        for title, own in values.items():
            with st.container(gap=None, width=135):
                st.caption(title)
                st.markdown(f"**{' → '.join(own)}**")
        st.caption("Lower is better for all four.")


def _next_step(visit: Visit, shown: Shown) -> None:
    if not (weakest := WeakestSlice.among(shown.slices)):
        return
    score = weakest.score
    with st.container(border=True, gap=None):
        # A link, since `switch_page` overwrites this page's address, and Back would then lose the comparison.
        visit.faces_link(":primary[**See where it fails**]", weakest.faces)
        figures = f": {figure(score['mean'])}{score['unit']}, on {counted(score['faces'], 'face')}"
        st.markdown(f"{weak_spot(weakest, figures)} {weakest.remedy}", width="stretch")


@st.fragment  # so that another view does not gather the faces again
@refusals()
def _details(shown: Shown) -> None:
    views = views_of(shown)
    views[choices.view_of(list(views))](shown)


def show(visit: Visit) -> None:
    st.title("Evaluate")
    if visit.needs_data():
        return
    request = _choose(visit)
    models, faces = evaluating.resolved(visit.workspace, request)
    if not faces.rows:
        st.info("There are no labelled test faces to score on. Test faces are kept out of training, to report on.")
        _left_out(visit, faces)
        visit.link("datasets", "Set some aside, or import them with the split 'test'")
        return
    if not evaluating.is_prepared(visit.workspace, models, faces):
        run_models(visit, request)
        return
    found = evaluating.score(visit.workspace, models, faces, request.normalise)
    compared = comparison(visit.workspace, *found) if len(found) > 1 else None
    shown = Shown(visit, found, compared, slices_of(visit.workspace, found[-1].scored))
    _answer(shown)
    _figures(shown)
    _next_step(visit, shown)
    _details(shown)
    _left_out(visit, found[-1].faces)
    for caution in dict.fromkeys(caution for one in found for caution in one.cautions()):
        st.caption(f":material/warning: {plain(caution)}")
    has_agreement = any(group.measure == Measure.AGREEMENT for group in found[-1].scored.pooled())
    explain("error", "failure", *(["agreement"] if has_agreement else []))
    with st.container(horizontal=True):
        download_link("Report, HTML", lambda: reports.as_html(found, compared), "report.html")
        download_link("Every face, CSV", lambda: reports.as_csv(found), "report.csv")
