"""Charts, in colours that colour-blind people can tell apart."""

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st

from curator_app.workflows.evaluation.reports import COLOURS
from curator_app.workflows.training.history import ChampionScore

_PALETTE = [*COLOURS, "#009e73", "#cc79a7", "#d55e00", "#999999"]
_FEW_POINTS = 30  # on a line, so that each can be marked
_HEIGHT = 250
_BAR_HEIGHT = 22
_NAME_HEIGHT = 20  # of a line of the legend


def _coloured(field: str, order: Sequence[str]) -> dict[str, Any]:
    scale = {"domain": list(order), "range": _PALETTE}
    legend = {"orient": "top", "direction": "vertical", "labelLimit": 0}  # a row of names would be cut off
    return {"field": field, "type": "nominal", "title": None, "scale": scale, "legend": legend}


def _show(rows: Sequence[Mapping[str, object]], mark: dict[str, Any], encoding: dict[str, Any], height: object) -> None:
    spec = {"mark": mark | {"tooltip": True}, "encoding": encoding, "height": height}
    st.vega_lite_chart(list(rows), spec, width="stretch")


def lines(curves: Mapping[str, tuple[Any, Any]], x_title: str, y_title: str, steps: bool = False) -> None:
    """Each curve's x and y values, by its name. The first is blue and the second orange, as on the faces."""
    rows = [{"name": name, "x": x, "y": y} for name, (xs, ys) in curves.items() for x, y in zip(xs, ys, strict=True)]
    encoding = {
        "x": {"field": "x", "type": "quantitative", "title": x_title},
        "y": {"field": "y", "type": "quantitative", "title": y_title},
        "color": _coloured("name", list(curves)),
    }
    style = {"interpolate": "step-after"} if steps else {"point": len(rows) <= _FEW_POINTS * len(curves)}
    _show(rows, {"type": "line", **style}, encoding, _HEIGHT + _NAME_HEIGHT * len(curves))


def bars(values: Mapping[str, float | None], title: str) -> None:
    """Draw a horizontal bar for each name, in the order given. `title` labels the axis of values."""
    encoding = {
        "y": {"field": "name", "type": "nominal", "title": None, "sort": None, "axis": {"labelLimit": 200}},
        "x": {"field": "value", "type": "quantitative", "title": title, "axis": {"tickCount": 5}},
    }
    rows = [{"name": name, "value": value} for name, value in values.items()]
    _show(rows, {"type": "bar", "color": _PALETTE[0]}, encoding, {"step": _BAR_HEIGHT})


def champions_over_time(scores: Sequence[ChampionScore]) -> None:
    """A line for each domain. One in another unit than the first's says so in its name, as agreement does."""
    unit = next((score["unit"] for score in scores), "%")
    turns = {moment: turn for turn, moment in enumerate(dict.fromkeys(score["promoted_at"] for score in scores), 1)}
    rows = []
    for score in scores:
        notes = [score["unit"]] if score["unit"] != unit else []
        notes += ["distance from the teacher"] if score["measure"] != "error" else []
        domain = f"{score['name']} ({', '.join(notes)})" if notes else score["name"]
        champion = f"{turns[score['promoted_at']]}. {score['model']}"
        rows.append({"domain": domain, "champion": champion, "mean": score["mean"], "faces": score["faces"]})
    domains = list(dict.fromkeys(str(row["domain"]) for row in rows))
    encoding = {
        "x": {"field": "champion", "type": "ordinal", "sort": None, "title": None, "axis": {"labelAngle": 0}},
        "y": {"field": "mean", "type": "quantitative", "title": [unit, "lower is better"]},
        "color": _coloured("domain", domains),
    }
    _show(rows, {"type": "line", "point": True}, encoding, _HEIGHT + _NAME_HEIGHT * len(domains))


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
