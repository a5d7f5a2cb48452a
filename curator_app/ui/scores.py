"""Scores and verdicts, as the Train, Evaluate and Models pages show them."""

from collections.abc import Sequence

import streamlit as st

from curator_app.ui.widgets import plain
from curator_app.workflows.evaluation.reports import figure
from curator_app.workflows.evaluation.scoring import Measure, ScoreRow, VerdictRow
from curator_app.workflows.training.history import WeakestSlice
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


def measure_name(row: ScoreRow | VerdictRow) -> str:
    return "error" if row["measure"] == Measure.ERROR else "agreement"


def weak_spot(weakest: WeakestSlice, figures: str) -> str:
    """A sentence of Markdown, which ends with `figures` if it names a slice."""
    if not weakest.stands_out:
        return "No pose, light or dataset stands out among these faces."
    return f"It is weakest on **{plain(weakest.score['name'])}**{figures}."


def _basis(row: ScoreRow | VerdictRow) -> str:
    return f"{measure_name(row)}, {row['unit']}"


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
            "Measure": _basis(row),
        }
        for row, link in zip(rows, links, strict=True)
    ]
    decimals = {
        "Mean (lower is better)": st.column_config.NumberColumn(format="%.2f"),
        "Failures, %": st.column_config.NumberColumn(format="%.1f"),
    }
    st.dataframe(shown, hide_index=True, placeholder="", column_config=_FACES | decimals)


def verdict_table(rows: Sequence[VerdictRow], title: str, links: Sequence[str]) -> None:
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
            "Measure": _basis(row),
        }
        for row, link in zip(rows, links, strict=True)
    ]
    st.dataframe(shown, hide_index=True, column_config=_FACES)
