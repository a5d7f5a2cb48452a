"""Sentences about models that both the commands and the pages show."""

from typing import TYPE_CHECKING

from landmarks.vocabulary import ModelKind

if TYPE_CHECKING:
    from curator_app.workflows.models.managing import Deletion


def deletion_warning(plan: "Deletion") -> str:
    """What deleting a model is about to do."""
    what = "the imported predictions of" if plan["kind"] == ModelKind.OUTSIDE else "the model"
    sentences = [f"This deletes {what} {plan['deleted']} for good.", "Labels and exported files stay."]
    if plan["was_champion"]:
        successor = plan["champion"]
        sentences.append(f"{successor} becomes the champion again." if successor else "There will be no champion.")
    return " ".join(sentences)
