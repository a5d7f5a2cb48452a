"""Sentences about models and rules that both the commands and the pages show."""

import math
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from landmarks.vocabulary import ModelKind
from landmarks.wording import counted, joined

if TYPE_CHECKING:
    from curator_app.workflows.models.managing import Deletion
    from curator_app.workflows.training.rules import RuleRow, Run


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
        return f"{trained} It is the new champion: {result['verdict']}."
    return f"{trained} Compared with {result['against']}: {result['verdict']}. The champion stays."


def with_summary(result: Mapping[str, Any]) -> dict[str, Any]:
    """A student's result for the command line and Python, with its sentences as `summary`."""
    return {**result, "summary": training_summary(result)}


def duration_in_words(seconds: float) -> str:
    """A rough duration, such as "about 3 minutes"."""
    if seconds < 50:
        return "under a minute"
    if seconds < 90:
        return "about a minute"
    return f"about {seconds / 60:.0f} minutes" if seconds < 2 * 3600 else f"about {seconds / 3600:.0f} hours"


def deletion_warning(plan: "Deletion") -> str:
    """What deleting a model is about to do."""
    what = "the imported predictions of" if plan["kind"] == ModelKind.OUTSIDE else "the model"
    sentences = [f"This deletes {what} {plan['deleted']} for good.", "Labels and exported files stay."]
    if plan["was_champion"]:
        successor = plan["champion"]
        sentences.append(f"{successor} becomes the champion again." if successor else "There will be no champion.")
    return " ".join(sentences)


def rule_progress(rule: "RuleRow") -> str:
    """How near a rule is to running, or what it is waiting for."""
    if (gone := rule["deleted_datasets"]) and not rule["datasets"]:
        return f"paused, since {joined(gone)} {'was' if len(gone) == 1 else 'were'} deleted"
    if until := rule["resting_until"]:
        minutes = counted(math.ceil((until - time.time()) / 60), "minute")
        return f"due; its last run did not finish, so the app tries again in {minutes}"
    if rule["unit"]:
        return f"{int(10 * rule['done']) / 10:g} of {rule['amount']:g} {rule['unit']}"
    return "due" if rule["due"] else "waiting"


def run_outcome(run: "Run") -> str:
    """What came of a rule's run."""
    if not run["model"]:
        return run["verdict"]
    fate = "became the champion" if run["promoted"] else "was not promoted"
    return f"{run['model']} {fate}: {run['verdict']}"
