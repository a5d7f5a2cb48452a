"""Scores in words, for the commands, the pages, the reports and the cards."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from curator_app.workflows import demonstration
from curator_app.workflows.evaluation.comparing import Comparison, comparison
from curator_app.workflows.evaluation.evaluating import Caveats, Evaluation, EvaluationResult
from curator_app.workflows.evaluation.scoring import EYE_HIDDEN, Basis, Measure, ScoreRow, VerdictRow
from landmarks.wording import counted, joined
from training.metrics import Change

Row = TypeVar("Row", ScoreRow, VerdictRow)


def figure(value: float | None, digits: int = 2) -> str:
    """An error as text. A missed face has an infinite one."""
    if value is None or np.isnan(value):
        return "n/a"
    return "missed" if np.isinf(value) else f"{value:z.{digits}f}"


def measure_name(measure: Measure) -> str:
    """Lower is better for both, which "agreement" would not suggest."""
    return "distance from the teacher" if measure == Measure.AGREEMENT else str(measure)


def measure_and_unit(row: Basis) -> str:
    """Such as `error, % of the inter-pupil distance`."""
    return f"{measure_name(row['measure'])}, {row['unit']}"


def without_repeats(rows: Iterable[Row]) -> list[Row]:
    """Less each row that only gives an earlier row's faces another name."""
    first_of: dict[str, Row] = {}
    for row in rows:
        first_of.setdefault(repr({**row, "name": ""}), row)
    return list(first_of.values())


def _points(row: Basis) -> str:
    points = counted(row["points"], "point")
    share = row.get("averaged_share", 1)
    return points if share == 1 else f"only {min(share, 0.99):.0%} of {points}"


def in_words(score: ScoreRow) -> str:
    """A sentence about a model, less its subject."""
    faces = counted(score["faces"], "face")
    if score["mean"] is None:
        return f"finds none of {faces}"
    measure = "an error" if score["measure"] == Measure.ERROR else f"a {measure_name(score['measure'])}"
    missed = f", {score['missed']:,} of them missed" if score["missed"] else ""
    return (
        f"has {measure} of {score['mean']:.2f}{score['unit']} on {_points(score)}, "
        f"and fails on {score['failure_rate']:.1f}% of {faces}{missed}"
    )


def change_in_words(row: VerdictRow) -> str:
    """A sentence with two models' means, and what they are means of."""
    averaged = row["averaged_faces"]
    if not averaged:
        return f"None of {counted(row['faces'], 'face')} was found by both."
    faces = counted(row["faces"], "face")
    if averaged < row["faces"]:
        faces = f"the {averaged:,} of {faces} that both found,"
    return (
        f"On {faces} and {_points(row)}, the {measure_name(row['measure'])} goes from "
        f"{figure(row['first'])} to {figure(row['second'])}{row['unit']}."
    )


def _widest(names: list[str]) -> list[str]:
    """The sets, less each subset whose whole set is among them."""

    def whole_of(name: str) -> str:
        dataset, *parts = name.split(" / ")
        return f"{dataset} / {EYE_HIDDEN}" if EYE_HIDDEN in parts else dataset

    return [name for name in dict.fromkeys(names) if whole_of(name) == name or whole_of(name) not in names]


def where_it_changed(rows: Sequence[VerdictRow]) -> str:
    """`better on a and b; worse on c`, or nothing if no change is clear."""
    named = {
        change: _widest([row["name"] for row in rows if row["verdict"] == change])
        for change in (Change.BETTER, Change.WORSE, Change.MIXED)
    }
    return "; ".join(f"{change} on {joined(names)}" for change, names in named.items() if names)


def verdict_in_words(compared: Comparison) -> str:
    """A comparison's answer, in a sentence."""
    first = compared["first"]
    second = compared["second"]
    overall = compared["overall"]
    if compared["verdict"] == Change.UNCLEAR:
        return f"There is no clear difference between {second} and {first}."
    what = "points" if any(overall["missed_points"]) else "faces"
    if compared["verdict"] != Change.MIXED:
        means_differ = (overall["low"] or 0) > 0 or (overall["high"] or 0) < 0
        by_misses = overall["verdict"] == compared["verdict"] and not means_differ
        reason = f", as it misses {'more' if compared['verdict'].loses else 'fewer'} {what}" if by_misses else ""
        return f"{second} is {compared['verdict']} than {first}{reason}."
    if overall["verdict"] == Change.MIXED:
        if (overall["difference"] or 0) < 0:
            return f"Against {first}, {second} is more exact, but misses more {what}."
        return f"Against {first}, {second} finds more {what}, but is less exact."
    exceptions = where_it_changed([row for row in compared["sets"] if row["verdict"] != overall["verdict"]])
    if overall["verdict"] == Change.UNCLEAR:
        return f"Against {first}, {second} is {exceptions}."
    has_profiles = any(row["name"].endswith(EYE_HIDDEN) for row in compared["sets"])
    scope = "where both eyes show" if has_profiles else "overall"
    return f"{second} is {overall['verdict']} than {first} {scope}, but {exceptions}."


def _setting_in_words(key: str, value: Any) -> str:
    if key == "points":
        return counted(len(value), "point") if value else "all"
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return "not set" if value is None else str(value)


def differences(compared: Comparison) -> list[str]:
    """A line for each way in which the two trainings differ."""
    lines = []
    if compared["snapshots"] is not None:
        counts = [f"{count:,} {what}" for what, count in compared["snapshots"].items() if count]
        lines.append(f"Training faces: {joined(counts) or 'the same'}")
    for key, values in compared["settings"].items():
        title = key.replace("_", " ").capitalize().replace("Gtx", "GTX")
        lines.append(f"{title}: {' → '.join(_setting_in_words(key, value) for value in values)}")
    return lines


def cautions(caveats: Caveats, scores: dict[str, ScoreRow]) -> list[str]:
    """Why the figures may flatter a model. `scores` has each model's headline figures, by its name."""
    said = []
    for name, score in scores.items():
        if count := score.get("missed_points"):
            said.append(
                f"{name} left out {counted(count, 'labelled point')} on the faces that it found. "
                "They are missing from the means, and each face with a gap counts as a failure."
            )
    if caveats["unequal_tasks"]:
        said.append("Our model was given the faces' boxes, while the outside model had to find them.")
    if any(score["measure"] == Measure.AGREEMENT for score in scores.values()):
        said.append("A model made these labels, so the figures show agreement with it and do not prove accuracy.")
    if count := caveats["boxes_from_labels"]:
        starts = counted(count, "face starts from its label's outline", "faces start from their label's outline")
        said.append(f"{starts} and not from a detector's box, which flatters a model.")
    if count := caveats["partly_corrected"]:
        keeps = counted(count, "corrected label keeps", "corrected labels keep")
        said.append(f"{keeps} some of a model's points, which flatters that model and its students.")
    if names := caveats["unrecorded_training"]:
        said.append(f"The training faces of {joined(names)} are not all recorded, so some may be scored here.")
    if caveats["held_out_by_time"]:
        said.append("Some faces are held out by time from a training video, so the figures are for its people only.")
    if caveats["demonstration"]:
        said.append(demonstration.SAME_PEOPLE)
    return said


def notes(caveats: Caveats, scores: dict[str, ScoreRow]) -> list[str]:
    """The task if it is not the usual one, the faces left out, and the `cautions`."""
    task = ["The faces were found in the whole pictures, end to end."] if caveats["end_to_end"] else []
    left_out = [f"Left out, {cause}: {count:,}." for cause, count in caveats["left_out"].items()]
    return task + left_out + cautions(caveats, scores)


class WordedEvaluation(EvaluationResult):
    answer: str
    notes: list[str]


class WordedComparison(Comparison):
    answer: str
    notes: list[str]
    differences: list[str]


def worded_evaluation(evaluation: Evaluation) -> WordedEvaluation:
    """The figures with their sentences, as `evaluate` gives them to people and programs."""
    return {
        "answer": f"{evaluation.name} {in_words(evaluation.overall)}.",
        "notes": notes(evaluation.caveats, {evaluation.name: evaluation.overall}),
        **evaluation.to_json(),
    }


def worded_comparison(first: Evaluation, second: Evaluation) -> WordedComparison:
    """The comparison with its sentences, as `compare` gives it to people and programs."""
    compared = comparison(first, second)
    return {
        "answer": verdict_in_words(compared),
        "notes": notes(compared, {first.name: first.overall, second.name: second.overall}),
        "differences": differences(compared),
        **compared,
    }
