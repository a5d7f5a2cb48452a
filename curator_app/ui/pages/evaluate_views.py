"""The Evaluate page's details, one at a time. The chosen model is blue everywhere, and the other orange."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from urllib.parse import urlencode

import numpy as np
import streamlit as st

from curator_app.ui import charts, choices
from curator_app.ui.addresses import ids_text
from curator_app.ui.failures import tile
from curator_app.ui.scores import score_table, verdict_table
from curator_app.ui.widgets import Visit, plain, table
from curator_app.wording import scores as wording
from curator_app.workflows.evaluation import reports
from curator_app.workflows.evaluation.comparing import Comparison
from curator_app.workflows.evaluation.evaluating import Evaluation
from curator_app.workflows.evaluation.paired import PairedResults
from curator_app.workflows.evaluation.scoring import Names
from curator_app.workflows.evaluation.slices import slice_names, worst_faces
from training.metrics import ced

FAILURES = "failures"  # in the page's address: the faces whose failures are shown
_FACES_IN_A_ROW = 5
_BINS = 40
_DISPLACEMENTS = np.linspace(0, 0.3, 61)
_STEADINESS = {
    "laMSD, px²": "The jitter on a still face under sensor noise. Lower is better.",
    "NJS": "One over the scatter of the points when the box trembles. Higher is better.",
    "NFDS": "One over the scatter of the points under other detectors' boxes. Higher is better.",
}


@dataclass(frozen=True)
class Shown:
    """What the page is about."""

    visit: Visit
    found: list[Evaluation]  # the chosen model last
    compared: Comparison | None

    @property
    def chosen(self) -> Evaluation:
        return self.found[-1]

    @property
    def paired(self) -> PairedResults:
        return PairedResults(self.found[0].scored, self.chosen.scored)

    @property
    def named(self) -> dict[str, Evaluation]:
        """The chosen model first, as the charts' colours go."""
        return {self.chosen.name: self.chosen} | {f"{one.name} (compared with)": one for one in self.found[:-1]}

    @property
    def axis(self) -> str:
        return wording.measure_and_unit(self.chosen.overall)

    def address(self, **more: str) -> dict[str, list[str]]:
        """The page's present choices, and more."""
        choices = {key: st.query_params.get_all(key) for key in st.query_params if key != FAILURES}
        return choices | {key: [value] for key, value in more.items()}


def _grouped(shown: Shown, title: str, names: Names) -> None:
    scored = shown.chosen.scored
    groups = list(scored.groups(names))
    addresses = [shown.address(**{FAILURES: ids_text(sorted(worst_faces(scored, group)))}) for group in groups]
    links = [f"evaluate?{urlencode(address, doseq=True)}" for address in addresses]
    if not groups:
        st.caption(f"No test face has a known {title.lower()}.")
    elif shown.compared:
        verdict_table([shown.paired.verdict_on(group) for group in groups], title, links)
    else:
        score_table([scored.score(group) for group in groups], title, links)


def _sets(shown: Shown) -> None:
    _grouped(shown, "Test set", shown.chosen.task.faces.sets)


def _sliced(what: str, shown: Shown) -> None:
    _grouped(shown, what.capitalize(), slice_names(shown.visit.workspace, shown.chosen.scored.rows)[what])


def _changed_faces(shown: Shown) -> None:
    paired = shown.paired
    st.caption(plain(f"The points of {shown.chosen.name} are blue, and those of {shown.found[0].name} orange."))
    for title, indices in (("Most harmed", paired.most_harmed()), ("Most improved", paired.most_improved())):
        if not indices:
            continue
        st.markdown(f"**{title}**")
        with st.container(horizontal=True, gap="small"):
            for index in indices[:_FACES_IN_A_ROW]:
                picture = reports.beside_each_other(paired.first, paired.second, index)
                errors = " → ".join(wording.figure(one.scored.errors[index], 1) for one in shown.found)
                tile(shown.visit, picture, errors, paired.rows[index].id, width=150)


def error_curve(shown: Shown) -> None:
    """The cumulative error distribution."""
    limits = reports.ced_limits(shown.chosen)
    curves = {name: (limits, ced(one.errors, limits)) for name, one in shown.named.items()}
    charts.lines(curves, shown.axis, "share of faces at or below")


def _histogram(shown: Shown) -> None:
    edges = np.linspace(0, reports.ced_limits(shown.chosen)[-1], _BINS + 1)
    counts = {name: np.histogram(one.errors.clip(0, edges[-1]), edges)[0] for name, one in shown.named.items()}
    curves = {name: (edges, [*own, 0]) for name, own in counts.items()}
    charts.lines(curves, f"{shown.axis} (the last bin holds all above)", "faces", steps=True)


def _by_point(shown: Shown) -> None:
    numbers = range(len(shown.chosen.scored.scheme))
    charts.lines({name: (numbers, one.by_point()) for name, one in shown.named.items()}, "point", shown.axis)


def _by_stage(shown: Shown) -> None:
    stages = {name: [row["error"] for row in one.by_stage()] for name, one in shown.named.items()}
    curves = {name: (range(len(errors)), errors) for name, errors in stages.items()}
    charts.lines(curves, "stage, on a sample of the faces", shown.axis)


def _displacement(shown: Shown) -> None:
    curves = {
        f"{name}, {what}": (_DISPLACEMENTS, ced(one.displacement()[what], _DISPLACEMENTS))
        for what in ("mean", "largest")
        for name, one in shown.named.items()
    }
    charts.lines(curves, "a face's mean and largest displacement, over its mid-line", "share of faces at or below")
    if angles := [{"model": one.name} | errors for one in shown.found if (errors := one.angle_errors())]:
        st.caption("Mean absolute angle errors in degrees")
        table(angles)


def _charts(shown: Shown) -> None:
    views = {"Histogram": _histogram, "By point": _by_point, "Displacement": _displacement}
    if any(len(one.answers.stages) for one in shown.found):
        views["By stage"] = _by_stage
    views[choices.view_of(list(views), "chart")](shown)


def _steadiness(shown: Shown) -> None:
    measured = {one.name: one.behaviour for one in shown.found if one.behaviour}
    rows = [
        {
            "Model": name,
            "laMSD, px²": behaviour["la_msd"],
            "NJS": behaviour["njs"],
            "NFDS": behaviour["nfds"],
            "Faces": behaviour["steadiness_faces"],
        }
        for name, behaviour in measured.items()
    ]
    table(rows, column_config={title: st.column_config.Column(help=text) for title, text in _STEADINESS.items()})


def _differences(lines: list[str], shown: Shown) -> None:
    for line in lines:
        st.markdown(f"- {plain(line)}")


def views_of(shown: Shown) -> dict[str, Callable[[Shown], None]]:
    """Those that have something to show, by their titles."""
    views: dict[str, Callable[[Shown], None]] = {
        "Test sets": _sets,
        "Domains": partial(_sliced, "domain"),
        "Pose": partial(_sliced, "pose"),
        "Light": partial(_sliced, "light"),
        "Charts": _charts,
    }
    if any(one.behaviour for one in shown.found):
        views["Steadiness"] = _steadiness
    if shown.compared:
        views["Changed faces"] = _changed_faces
        if lines := wording.differences(shown.compared):
            views["What differs"] = partial(_differences, lines)
    return views
