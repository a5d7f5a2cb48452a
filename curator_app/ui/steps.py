"""The steps of the loop, and how far each has come."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from landmarks.wording import counted


@dataclass(frozen=True)
class Step:
    """One step of the loop, named by its page."""

    page: str
    state: str
    is_done: bool
    advice: str


def steps_of(datasets: Sequence[Mapping[str, Any]], has_champion: bool) -> list[Step]:
    """The five steps, from these datasets' counts."""

    def total(*counts: str) -> int:
        return sum(dataset[what] for dataset in datasets for what in counts)

    waiting = total("not_searched", "unlabelled")
    judged = total("accepted", "rejected")
    return [
        Step("import", counted(total("images"), "photo"), bool(total("images")), "Import a dataset or your photos."),
        Step(
            "label",
            f"{waiting:,} waiting" if waiting else counted(total("labelled"), "face"),
            bool(total("images")) and not waiting,
            f"{counted(waiting, 'photo or box has', 'photos or boxes have')} no points. Let the teacher label them.",
        ),
        Step(
            "review",
            f"{judged:,} of {total('faces'):,} judged",
            bool(total("labelled")) and (bool(judged + total("edited")) or not total("teacher")),
            "Look over the least trusted labels, and fix or reject the wrong ones.",
        ),
        Step(
            "train",
            "has a champion" if has_champion else "no champion yet",
            has_champion,
            "Train a student to be the champion.",
        ),
        Step(
            "evaluate",
            counted(total("test"), "test face"),
            False,  # the loop goes round again from here
            "See where the champion fails, then add or fix faces like those.",
        ),
    ]
