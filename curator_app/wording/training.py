"""What a training came to, and why its student did or did not become the champion."""

from collections.abc import Mapping
from typing import Any

from curator_app.wording.scores import where_it_changed
from curator_app.workflows.training.challenge import Grounds, has_higher_error
from curator_app.workflows.training.rules import RuleRun
from landmarks.wording import counted
from training.metrics import Change


def _loses(judged: Mapping[str, Any] | None) -> bool:
    return bool(judged and judged["change"] and Change(judged["change"]).loses)


def verdict_of(judged: Mapping[str, Any]) -> str:
    """The reason in a few words, from a `Challenge` or a model's report. Empty for a model that was not compared."""
    verdict = str(judged.get("verdict", ""))
    if verdict == Grounds.FIRST and _loses(judged.get("against_shipped")):
        return f"{verdict}, but against the shipped one: {verdict_of(judged['against_shipped'])}"
    if verdict == Grounds.FAILED:
        return f"{verdict}: {judged['failure']}"
    if verdict not in (Grounds.SAME_POINTS, Grounds.MORE_POINTS, Grounds.FEWER_POINTS):
        return verdict
    changes = where_it_changed(judged["verdicts"]) or str(Change.UNCLEAR)
    if verdict == Grounds.SAME_POINTS:
        return changes
    if verdict == Grounds.MORE_POINTS and has_higher_error(judged["verdicts"]) and not _loses(judged):
        changes = "a higher error"
    shared = max(row["points"] for row in judged["verdicts"])
    return f"{verdict}; on {counted(shared, 'point')} that they share: {changes}"


def training_summary(result: Mapping[str, Any]) -> str:
    """What was trained, and what that did to the champion, from a `StudentResult`."""
    name = result["model"]
    if not result["trained"]:
        champion = result["champion"]
        holder = "It is the champion" if champion == name else f"The champion is {champion}"
        return f"Nothing was trained: {name} already has these settings and these labels. {holder}."
    points = f"{counted(result['points'], 'point')} of the scheme {result['scheme']}"
    if result["points_left_out"]:
        points += f"; no training face has the other {result['points_left_out']}"
    made = f"Fine-tuned {result['start']} into {name}" if result["start"] else f"Trained {name}"
    trained = f"{made} on {counted(result['faces'], 'face')} ({points})."
    if result["promoted"]:
        return f"{trained} It is the new champion: {verdict_of(result)}."
    return f"{trained} Compared with {result['against']}: {verdict_of(result)}. The champion stays."


def with_summary(result: Mapping[str, Any]) -> dict[str, Any]:
    """A student's result for the command line and Python, with its sentences."""
    worded = {**result, "verdict": verdict_of(result), "summary": training_summary(result)}
    if shipped := result["against_shipped"]:
        worded["against_shipped"] = {**shipped, "verdict": verdict_of(shipped)}
    return worded


def worded_run(run: RuleRun) -> dict[str, Any]:
    """With its reason as `verdict`: why nothing was trained, or why its student was or was not promoted."""
    verdict = run["message"] or verdict_of(run["report"])
    if run["same_as"]:
        verdict = f"nothing to do: {run['same_as']} was trained on these very labels, with these settings"
    return {"rule": run["rule"], "model": run["model"], "promoted": run["promoted"], "verdict": verdict}


def run_outcome(worded: Mapping[str, Any]) -> str:
    """What came of a rule's run, from `worded_run`."""
    fate = "became the champion" if worded["promoted"] else "was not promoted"
    parts = [worded["model"] and f"{worded['model']} {fate}", worded["verdict"]]
    return ": ".join(filter(None, parts))
