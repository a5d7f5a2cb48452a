"""The Models page's section on rules."""

import streamlit as st

from curator_app.ui import job_panel
from curator_app.ui.widgets import Visit, plain, refusals, tooltip
from curator_app.wording.models import rule_progress
from curator_app.wording.training import run_outcome, worded_run
from curator_app.workflows.training import rules
from curator_app.workflows.training.rules import RuleRow
from landmarks.wording import joined
from training.cascade.settings import PRESETS
from training.methods import METHODS

_USUAL_AMOUNTS = {"changes": 50, "schedule": 24}
_HELP = (
    "A rule's student has the champion's points and runs in the same library. It takes over only if it is better "
    "on some domain's validation faces, and clearly worse on none."
)


def _rule(visit: Visit, rule: RuleRow) -> None:
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            datasets = joined(rule["datasets"] or rule["deleted_datasets"]) or "all datasets"
            what = f"Train {rule['method'].upper()} ({rule['preset']}) on {datasets}, {rule['when']}"
            st.markdown(f"**{plain(what)}**")
            st.progress(rule["done"] / rule["amount"], plain(rule_progress(rule)))
            if rule["datasets"] and rule["deleted_datasets"]:
                st.caption(plain(f"It goes on without what was deleted: {joined(rule['deleted_datasets'])}."))
            if rule["last"]:
                st.caption(f"Last run: {plain(run_outcome(worded_run(rule['last'])))}")
        if st.button("Remove", key=f"rule-{rule['rule']}"):
            with refusals():
                rules.remove_rule(visit.workspace, rule["rule"])
                st.rerun()


def _new_rule(visit: Visit) -> None:
    columns = st.columns([5, 2, 2, 2, 3], vertical_alignment="bottom")
    kind = columns[0].selectbox(
        "When", list(rules.KINDS), format_func=lambda kind: rules.KINDS[kind].when.replace("{amount:g}", "N")
    )
    amount = columns[1].number_input("N", 1, 10**6, _USUAL_AMOUNTS.get(kind, 1), disabled=not rules.KINDS[kind].unit)
    method = columns[2].selectbox("Method", list(METHODS), format_func=str.upper, help=tooltip("ERT", "LBF"))
    preset = columns[3].selectbox("Preset", list(PRESETS), list(PRESETS).index("default"))
    with columns[4]:
        datasets = visit.pick_datasets("rule-datasets")
    if st.button("Add the rule"):
        with refusals():
            rules.add_rule(visit.workspace, kind, amount, {"method": method, "preset": preset, "datasets": datasets})
            st.rerun()


@st.fragment(run_every=2)
def _notice_retraining(visit: Visit, known: int) -> None:
    if job_panel.newest_id(visit) != known:
        st.rerun()


def rules_section(visit: Visit) -> None:
    """Each rule with its progress and its last run, and the fields for a new one."""
    st.subheader("Rules", help=f"{tooltip('rule')}\n\n{_HELP}")
    current = rules.list_rules(visit.workspace)
    for rule in current:
        _rule(visit, rule)
    _new_rule(visit)
    if current:
        _notice_retraining(visit, job_panel.newest_id(visit))
