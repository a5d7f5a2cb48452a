"""Scores and verdicts, as the Train, Evaluate and Models pages show them."""

from collections.abc import Sequence

import streamlit as st

from curator_app.ui.widgets import plain
from curator_app.wording.scores import figure, measure_and_unit
from curator_app.workflows.evaluation.scoring import ScoreRow, VerdictRow
from training.metrics import Change

# A count that leads to its faces: the link shows what follows its #.
_FACES = {"Faces": st.column_config.LinkColumn(display_text=r"#([\d,]+)$")}


def announce(text: str, change: str | None) -> None:
    """Green is for a gain alone."""
    if change == Change.BETTER:
        st.success(plain(text), icon=":material/trending_up:")
    elif change in (Change.WORSE, Change.MIXED):
        st.warning(plain(text), icon=":material/trending_down:")
    else:
        st.info(plain(text))


def score_table(rows: Sequence[ScoreRow], title: str, links: Sequence[str]) -> None:
    """`links` has the address of each row's faces."""
    any_missed = any(row["missed"] for row in rows)
    shown = [
        {
            title: row["name"],
            "Mean (lower is better)": row["mean"],
            "Failures, %": row["failure_rate"],
            **({"Missed": row["missed"]} if any_missed else {}),
            "Faces": f"{link}#{row['faces']:,}",
            "Measure": measure_and_unit(row),
        }
        for row, link in zip(rows, links, strict=True)
    ]
    decimals = {
        "Mean (lower is better)": st.column_config.NumberColumn(format="%.2f"),
        "Failures, %": st.column_config.NumberColumn(format="%.1f"),
    }
    st.dataframe(shown, hide_index=True, placeholder="", column_config=_FACES | decimals)


def verdict_table(rows: Sequence[VerdictRow], title: str, links: Sequence[str]) -> None:
    """Like `score_table`, for two models."""
    any_missed = any(any(row["missed"]) for row in rows)
    shown = [
        {
            title: row["name"],
            "Verdict": str(row["verdict"]),
            "Mean (lower is better)": f"{figure(row['first'])} → {figure(row['second'])}",
            "Change, 95% sure": f"{figure(row['low'])} to {figure(row['high'])}",
            "Failures, %": " → ".join(figure(rate, 1) for rate in row["failure_rates"]),
            **({"Missed": " → ".join(map(str, row["missed"]))} if any_missed else {}),
            "Faces": f"{link}#{row['faces']:,}",
            "Measure": measure_and_unit(row),
        }
        for row, link in zip(rows, links, strict=True)
    ]
    st.dataframe(shown, hide_index=True, column_config=_FACES)
