"""What an undo did, in sentences."""

from typing import TYPE_CHECKING

from landmarks.wording import counted, joined

if TYPE_CHECKING:
    from curator_app.workflows.datasets.undoing import UndoResult


def undo_notes(undone: "UndoResult") -> list[str]:
    """One sentence for each kind of thing that was removed, restored or kept."""
    told = (
        (undone["photos_removed"], "photo that it added was", "photos that it added were", "removed"),
        (undone["faces_removed"], "face was", "faces were", "removed"),
        (undone["predictions_removed"], "prediction was", "predictions were", "removed"),
        (undone["photos_restored"], "photo has its", "photos have their", "earlier split, domain and subject again"),
        (undone["labels_restored"], "face has its", "faces have their", "earlier label and verdict again"),
        (undone["kept"], "face was", "faces were", "left alone, since a person has worked there in the meantime"),
    )
    notes = [f"{counted(count, one, many)} {rest}." for count, one, many, rest in told if count]
    if undone["kept"]:
        notes.append("Once that work is undone, this undo can be run again.")
    notes += [f"The model {name} has no predictions left, and was deleted." for name in undone["models_removed"]]
    if restored := [column.removeprefix("own_") for column in undone["dataset_restored"]]:
        notes.append(f"The dataset's {joined(restored)} {'is' if restored == ['name'] else 'are'} as before.")
    return notes
