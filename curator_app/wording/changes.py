"""What a split, a test set, an undo, a delete or a check does, in sentences."""

from typing import TYPE_CHECKING

from landmarks.wording import counted, joined

if TYPE_CHECKING:
    from curator_app.workflows.admin.upkeep import Leaks
    from curator_app.workflows.datasets.erasing import Erased
    from curator_app.workflows.datasets.splitting import SplitResult
    from curator_app.workflows.datasets.undoing import UndoResult
    from curator_app.workflows.labels.guided_test_set import PlannedTestSet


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


def move_notes(moved: "SplitResult") -> list[str]:
    """What a move between splits comes to. The same sentences serve before it and after it."""
    if not moved["photos_moved"]:
        return ["No photo has to move."]
    faces = f", with {counted(moved['faces_moved'], 'face')}" if moved["faces_moved"] else ""
    notes = [f"{counted(moved['photos_moved'], 'photo moves', 'photos move')} to {moved['to']}{faces}."]
    if moved["relatives"]:
        some = counted(moved["relatives"], "of them comes", "of them come")
        notes.append(f"{some} along as the same subject or a copy.")
    if moved["held_back"]:
        some = counted(moved["held_back"], "face in another dataset is", "faces in other datasets are")
        notes.append(f"{some} held back, being of the same subjects or pictures.")
    return notes


def plan_notes(plan: "PlannedTestSet") -> list[str]:
    """What a guided test set takes out of training."""
    move = plan.move
    said = [f"It takes {counted(len(plan.ids), 'varied face')} for you to correct."]
    if len(plan.ids) < plan.wanted:
        matching = counted(plan.matching, "training face matches", "training faces match")
        said.append(
            f"That is fewer than {plan.wanted:,} because only {matching}, at least half of them stay to be learnt "
            "from, and a subject's faces stay together."
        )
    said.append(f"{counted(move.faces, 'face')} in {counted(move.photos, 'photo')} will move to the test split.")
    if move.relatives:
        said.append(f"Of those photos, {move.relatives:,} come along as the same subjects or as copies.")
    if move.held_back:
        said.append(f"{counted(move.held_back, 'face')} of other datasets will be left out of training too.")
    if plan.by_people:
        said.append(f"{counted(plan.by_people, 'chosen face has', 'chosen faces have')} people's labels already.")
    return said


def delete_notes(erased: "Erased", dataset: str) -> list[str]:
    """What a delete is about to do."""
    what = f"{counted(erased['images'], 'photo')} and {counted(erased['faces'], 'face')}"
    sentences = [f"This removes {what} from {dataset} for good, with all labels and history. It cannot be undone."]
    if erased["also_in"]:
        sentences.append(f"What {joined(erased['also_in'])} holds of the same pictures stays there, with its labels.")
    if erased["models_trained_on_it"]:
        sentences.append(f"The models trained on these faces stay: {joined(erased['models_trained_on_it'])}.")
    return sentences


def leak_notes(leaks: "Leaks") -> list[str]:
    """The leakage that a check found."""
    notes = []
    if leaks["held_back"]:
        notes.append(
            f"{counted(leaks['held_back'], 'face has its', 'faces have their')} subject or a copy in a more held-out "
            f"split ({leaks['newly_found']:,} newly found). Such faces stay out of training and validation."
        )
    if models := leaks["models_trained_on_them"]:
        notes.append(f"Held-out subjects or pictures were trained on by {joined(models)}; scores now leave those out.")
    return notes
