"""What shaped a model, and under which terms. A model's file keeps the list, as `info["lineage"]`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from landmarks.vocabulary import Word
from landmarks.wording import joined

_NOT_COMMERCIAL = re.compile(
    r"\b(non|no|not|never)\b[\w -]{0,20}commercial|noncommercial|\bnc\b|commercial use is (not|prohib|forbid)"
)
_RESEARCH = re.compile("research|academic|educational")
_MARKDOWN = re.compile(r"([\\`*_\[\]<>|!$~&])")


class Role(Word):
    DATASET = "dataset"
    TEACHER = "teacher"
    OUTSIDE = "outside model"
    WEIGHTS = "starting weights"
    MEAN_FACE = "mean face"
    UNKNOWN = "not recorded"


@dataclass(frozen=True)
class Ingredient:
    role: Role
    name: str
    terms: str | None  # "" if nobody gave any; None for one of our models, which is as free as what shaped it
    through: str = ""  # the model by which it reached this one, if not directly
    id: int | None = None  # a dataset's or an outside model's, in the workspace where the training ran

    @property
    def research_only(self) -> bool:
        """Whether the terms rule out commercial use, or speak of research without allowing it."""
        terms = (self.terms or "").lower()
        return bool(_NOT_COMMERCIAL.search(terms) or (_RESEARCH.search(terms) and "commercial" not in terms))


_W300 = Ingredient(Role.DATASET, "300-W (Sagonas et al., 2016)", "research only, not commercial")
_AFLW = Ingredient(
    Role.DATASET, "AFLW (Köstinger et al., 2011) with MERL-RAV's labels (Kumar et al., 2020)", "research only"
)
_WIDER = Ingredient(Role.DATASET, "WIDER FACE (Yang et al., 2016)", "non-commercial")
_POINTING = Ingredient(Role.DATASET, "Pointing'04 (Gourier et al., 2004)", "research only")
_WFLW = Ingredient(Role.DATASET, "WFLW (Wu et al., 2018)", "research only")
IMAGENET = Ingredient(
    Role.WEIGHTS, "timm/resnet18.a1_in1k", "Apache 2.0; trained on ImageNet, whose photos are for research only"
)
MEAN_FACE = Ingredient(Role.MEAN_FACE, "the 3D mean face", "recovered from 300-W: research only, not commercial")
UNRECORDED = Ingredient(
    Role.UNKNOWN, "its training data", "unknown: take it as research only, like the 300-W behind the shipped models"
)


def passed_on(role: Role, name: str, lineage: Iterable[Ingredient]) -> list[Ingredient]:
    """One of our models, and all that shaped it, as ingredients of another."""
    inherited = [replace(part, through=name) for part in lineage]
    return [Ingredient(role, name, None), *inherited]


def merged(lineage: Iterable[Ingredient]) -> list[Ingredient]:
    """Each ingredient once, by the first way that it came."""
    found: dict[tuple[Role, str, str | None], Ingredient] = {}
    for part in lineage:
        found.setdefault((part.role, part.name, part.terms), part)
    return list(found.values())


_TEACHER = [_W300, _AFLW, _WIDER, _POINTING, _WFLW, IMAGENET, MEAN_FACE]
SHIPPED = {
    "teacher": _TEACHER,
    "detector": [_W300, _WIDER, IMAGENET],
    "student": [*_TEACHER],
    "student-cnn": [*_TEACHER],
    "pose3d": [_W300, MEAN_FACE],
}


def to_json(lineage: Iterable[Ingredient]) -> list[dict[str, Any]]:
    """As a header stores it."""
    return [{key: value for key, value in asdict(part).items() if key != "id" or value} for part in lineage]


def from_json(stored: Iterable[Mapping[str, Any]]) -> list[Ingredient]:
    """The inverse of `to_json`."""
    return [Ingredient(**{**part, "role": Role(part["role"])}) for part in stored]


def as_text(text: str) -> str:
    """One line that Markdown shows as it is."""
    return _MARKDOWN.sub(r"\\\1", " ".join(text.split()))


def verdict(lineage: Sequence[Ingredient]) -> tuple[str, str]:
    """What the terms come to, and why."""
    restricted = [part.name for part in lineage if part.research_only]
    unstated = [part.name for part in lineage if part.terms == ""]
    missing = f"No terms were given for {joined(unstated)}; whatever they are, they apply to this model."
    if restricted:
        reasons = f"That follows from {joined(restricted)}."
        return "For research only, and not for commercial use.", f"{reasons} {missing}" if unstated else reasons
    if unstated:
        return (
            "Its terms are not all known.",
            f"{missing} 300-W, AFLW and WFLW, for example, may not be used commercially.",
        )
    return "It owes nothing to research-only data.", "That goes by the terms that were given, which all apply to it."


def terms_text(lineage: Sequence[Ingredient]) -> str:
    """A card's section on terms, in Markdown."""
    answer, reasons = verdict(lineage)
    lines = [f"**{answer}** {as_text(reasons)}", "", "| what shaped it | name | through | terms |", "|---|---|---|---|"]
    for part in lineage:
        terms = "those of what shaped it" if part.terms is None else part.terms or "not given"
        lines.append(f"| {part.role} | {as_text(part.name)} | {as_text(part.through)} | {as_text(terms)} |")
    makers = [as_text(part.name) for part in lineage if part.role in (Role.TEACHER, Role.OUTSIDE) and not part.through]
    if makers:
        lines += ["", f"Some of its training faces are model-labelled, by {joined(makers)}."]
    return "\n".join(lines)
