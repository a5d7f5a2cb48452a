"""Charts, in colours that colour-blind people can tell apart."""

from typing import Any

import streamlit as st

_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7"]


def by_model(
    rows: list[dict[str, Any]], mark: str, x: str, y: str, x_title: str, y_title: str, height: int = 300
) -> None:
    """`rows` have a `model`, an `x` and a `y`."""
    order = list(dict.fromkeys(row["model"] for row in rows))
    named = bool(rows) and isinstance(rows[0][x], str)
    encoding = {
        "x": {"field": x, "type": "nominal" if named else "quantitative", "title": x_title, "sort": None},
        "y": {"field": y, "type": "quantitative", "title": y_title, "stack": None},
        "color": {
            "field": "model",
            "type": "nominal",
            "title": None,
            "scale": {"domain": order, "range": _COLOURS},
            "legend": {"orient": "top"},
        },
    }
    marks = (
        {"type": "line", "interpolate": "step-after"}
        if mark == "steps"
        else {"type": mark, "point": mark == "line" and len(rows) < 60}
    )
    st.vega_lite_chart(
        rows, {"mark": marks | {"tooltip": True}, "encoding": encoding, "height": height}, width="stretch"
    )


def pose_map(cells: list[dict[str, int]], size: int) -> dict[str, list[float]]:
    """Yaw against pitch. Returns the ranges that the person has dragged over, if any."""
    rows = [cell | {"yaw_end": cell["yaw"] + size, "pitch_end": cell["pitch"] + size} for cell in cells]
    spec = {
        "mark": {"type": "rect", "tooltip": True, "clip": True},
        "params": [{"name": "region", "select": {"type": "interval", "encodings": ["x", "y"]}}],
        "height": 380,
        "encoding": {
            "x": {
                "field": "yaw",
                "type": "quantitative",
                "title": "yaw (+ turns the nose to the left)",
                "scale": {"domain": [-90, 90]},
            },
            "x2": {"field": "yaw_end"},
            "y": {
                "field": "pitch",
                "type": "quantitative",
                "title": "pitch (+ looks up)",
                "scale": {"domain": [-70, 70]},
            },
            "y2": {"field": "pitch_end"},
            "color": {"field": "faces", "type": "quantitative", "scale": {"type": "log", "scheme": "viridis"}},
        },
    }
    chosen: Any = st.vega_lite_chart(rows, spec, width="stretch", on_select="rerun", key="pose-map")
    return {
        axis: sorted(span) for axis, span in (chosen.selection.get("region") or {}).items() if axis in ("yaw", "pitch")
    }
