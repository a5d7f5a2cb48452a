"""What an action on a group of copies did."""

from typing import TYPE_CHECKING

from landmarks.wording import counted

if TYPE_CHECKING:
    from curator_app.workflows.datasets.copy_actions import KeepResult, Separated


def kept_notes(result: "KeepResult") -> list[str]:
    """Everything that changed, and what was left as it was."""
    notes = [f"Kept {result['kept']}."]
    if count := result["faces_rejected"]:
        notes.append(f"Rejected {counted(count, 'repeated face')}.")
    if count := result["photos_skipped"]:
        notes.append(f"{counted(count, 'bare copy', 'bare copies')} will not be labelled.")
    if count := result["photos_untouched"]:
        notes.append(f"{counted(count, 'copy stays', 'copies stay')}, being held out or showing other faces.")
    if result["held_back"]:
        notes.append("The kept photo is held back, until the group is moved to one split.")
    return notes


def separated_notes(result: "Separated") -> list[str]:
    """One sentence."""
    return [f"These {result['pictures']:,} pictures no longer count as copies."]
