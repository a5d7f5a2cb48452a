"""Which model is the best, how do I ship it, and what retrains it?"""

import re

import streamlit as st

from curator_app.ui import choices, job_panel
from curator_app.ui.pages.evaluate import run_models
from curator_app.ui.pages.model_rules import rules_section
from curator_app.ui.shipping import shipping_section, try_section
from curator_app.ui.widgets import Visit, plain, refusals, tooltip, warn_of_missing
from curator_app.wording.models import deletion_warning
from curator_app.wording.scores import figure, in_words, measure_name
from curator_app.wording.training import verdict_of
from curator_app.workflows.evaluation import evaluating
from curator_app.workflows.evaluation.evaluating import EvaluateRequest
from curator_app.workflows.evaluation.scoring import ScoreRow
from curator_app.workflows.models import managing, registry
from curator_app.workflows.models.kinds import KINDS
from curator_app.workflows.models.resolved import ResolvedModel
from curator_app.workflows.shipping.cards import card_text
from curator_app.workflows.training.history import ModelRow, timeline
from landmarks.vocabulary import ModelKind

_BUTTON_HEIGHT = 40
_CARD_HEIGHT = 520
_OWN_FACES = "Each model was scored on the validation faces of its day. The Evaluate page gives two the same faces."
_HEADING = re.compile(r"(^```.*?^```)|^#+ ", re.MULTILINE | re.DOTALL)  # outside code; the card's go below the page's


def _answer(rows: list[ModelRow]) -> None:
    if not (best := next((row for row in rows if row["champion"]), None)):
        if any(KINDS[row["kind"]].is_student for row in rows):
            st.info("There is no champion. Choose one of your students below, and make it the champion.")
        else:
            st.info("There is no champion yet, so the student that comes with the package is the one to ship.")
        return
    sentences = [f"**{plain(best['model'])} is the champion.**"]
    if score := best["validation"]:
        sentences.append(plain(f"On validation faces ({score['name']}) it {in_words(score)}."))
    speed = f"takes {best['milliseconds']:.2f} ms a face, and " if best["milliseconds"] else ""
    st.info(" ".join([*sentences, f"It {speed}runs in {best['runs_in']}."]), icon=":material/trophy:")


def _done(message: str, model: str | None) -> None:
    """Say what was done on the next run, which shows that model."""
    st.session_state["models-done"] = message
    st.query_params.from_dict({"model": model} if model else {})
    st.rerun()


def _manage(visit: Visit, model: ResolvedModel) -> None:
    if model.kind != ModelKind.DETECTOR:
        with st.container(height=_BUTTON_HEIGHT, width="content", border=False, vertical_alignment="center"):
            visit.link("evaluate", "Evaluate it", model=model.name)
    if not model.record:
        return
    # The keys hold the model's id, so that a second click, or one on an old page, cannot land on another.
    may_promote = model.is_student and model.name != visit.state["champion"]
    if may_promote and st.button("Make it the champion", key=f"promote-{model.id}"):
        registry.promote(visit.workspace, model.name, f"by {visit.name}")
        _done(f"{model.name} is now the champion.", model.name)
    with (
        st.popover("Rename", key=f"rename-{model.id}"),
        st.form(f"rename-form-{model.id}", border=False),
        refusals(),
    ):
        name = st.text_input("New name", model.name).strip()
        if st.form_submit_button("Save the name"):
            managing.rename_model(visit.workspace, model.name, name)
            _done(f"{model.name} is now called {name}.", name)
    with st.popover("Delete", key=f"delete-{model.id}"), refusals():
        st.markdown(plain(deletion_warning(managing.plan_deletion(visit.workspace, model.name))))
        if st.button("Delete for good", type="primary", key=f"delete-for-good-{model.id}"):
            managing.delete_model(visit.workspace, model.name)
            _done(f"Deleted {model.name}.", None)


def _choose(visit: Visit, rows: list[ModelRow]) -> ResolvedModel:
    titles = {row["model"]: f"{row['model']} ({KINDS[row['kind']].title})" for row in rows}
    titles |= {name: f"{name} (comes with the package)" for name in registry.SHIPPED}
    if (asked := st.query_params.get("model")) and asked not in titles:
        warn_of_missing("model", asked)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.container(width=320):
            name = choices.one_of(
                "Model", "model", titles, visit.state["champion"] or "student", tooltip("champion", "student")
            )
        model = registry.resolve(visit.workspace, name)
        _manage(visit, model)
    return model


def _card(visit: Visit, model: ResolvedModel) -> None:
    if KINDS[model.kind].load:
        request = EvaluateRequest([model.name])
        task = evaluating.task_of(visit.workspace, request)
        if task.faces.rows and not task.is_prepared():
            run_models(visit, request)
            return
    with st.container(border=True, height=_CARD_HEIGHT):
        st.markdown(_HEADING.sub(lambda found: found[1] or f"##{found[0]}", card_text(visit.workspace, model)))


def _score_in_brief(score: ScoreRow | None) -> str | None:
    return score and f"{measure_name(score['measure'])} {figure(score['mean'])}{score['unit']}"


def _all_models(rows: list[ModelRow]) -> None:
    st.subheader("All models", help=f"{tooltip('error')}\n\n{_OWN_FACES}")
    shown = [
        {
            "Model": f"{row['model']} (champion)" if row["champion"] else row["model"],
            "Kind": KINDS[row["kind"]].title,
            "On validation faces": _score_in_brief(row["validation"]),
            "ms a face": row["milliseconds"],
            "Runs in": row["runs_in"],
            "Verdict when trained": verdict_of(row["report"]),
            "Points": row["points"],
            "Made": f"{row['made']}, {row['cause']}",
        }
        for row in rows
    ]
    decimals = {"ms a face": st.column_config.NumberColumn(format="%.2f")}
    st.dataframe(shown, hide_index=True, placeholder="", column_config=decimals)


def show(visit: Visit) -> None:
    """Draw the Models page: the chosen model, the list of all, and the retraining rules."""
    st.title("Models")
    if message := st.session_state.pop("models-done", None):
        st.toast(plain(message))
    rows = timeline(visit.workspace)
    _answer(rows)
    job_panel.show_latest(visit, "retrain")
    model = _choose(visit, rows)
    if model.kind == ModelKind.OUTSIDE:
        st.caption("Only this model's imported predictions are here, so it can be evaluated but not run or shipped.")
    else:
        views = {"Ship": shipping_section, "Card": _card} | ({"Try": try_section} if KINDS[model.kind].load else {})
        with refusals():
            views[choices.view_of(list(views))](visit, model)
    if rows:
        _all_models(rows)
    rules_section(visit)
