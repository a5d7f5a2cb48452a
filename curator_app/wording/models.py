"""Sentences about models and rules that both the commands and the pages show."""

import math
import time
from typing import TYPE_CHECKING

from landmarks.vocabulary import ModelKind
from landmarks.wording import counted, joined

if TYPE_CHECKING:
    from curator_app.workflows.models.managing import Deletion
    from curator_app.workflows.training.rules import RuleRow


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
