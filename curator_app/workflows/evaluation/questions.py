"""The questions that an experiment answers, and the students that each trains."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from db.faces import FaceRow
from landmarks.errors import CuratorError
from landmarks.vocabulary import Source
from training.cascade.settings import METHODS, paper_sizes
from training.gtx.settings import PARTS, Gtx

_STEPS = (150, 300, 450, 600)  # teacher-labelled faces of each domain, in the paper's Table 14
_SIZES = ("LBF554", "LBF664", "LBF645", "LBF555", "LBF674", "LBF565", "LBF547", "LBF686", "LBF786", "LBF698")


@dataclass(frozen=True)
class Variant:
    name: str
    method: str
    gtx: Gtx
    taught: int | None = None  # the most teacher-labelled faces of each domain; None for all
    changes: dict[str, Any] = field(default_factory=dict)


def _teacher_variants(rows: Sequence[FaceRow]) -> list[Variant]:
    by_domain = Counter(row.domain for row in rows if row.source == Source.TEACHER)
    if not 0 < by_domain.total() < len(rows):
        raise CuratorError("this experiment needs both people's labels and teacher labels among the training faces")
    steps = sorted({min(step, max(by_domain.values())) for step in _STEPS})
    return [
        variant
        for method in METHODS
        for variant in (
            Variant(f"{method.upper()} base", method, Gtx.base(), 0),
            *(Variant(f"{method.upper()} base + {step}", method, Gtx.base(), step) for step in steps),
            Variant(f"{method.upper()} GTX", method, Gtx(), 0),
            Variant(f"{method.upper()} GTX + all", method, Gtx()),
        )
    ]


def _gtx_variants(rows: Sequence[FaceRow]) -> list[Variant]:
    is_mixed = len({row.source == Source.TEACHER for row in rows}) > 1  # or else the teacher's share changes nothing
    parts = [name for name in PARTS if is_mixed or name != "teacher"]
    return [
        Variant("all of GTX", "ert", Gtx()),
        *(Variant(f"without {name}", "ert", Gtx().without([name])) for name in parts),
        Variant("base", "ert", Gtx.base()),
    ]


def _size_variants(rows: Sequence[FaceRow]) -> list[Variant]:
    return [Variant(name, "lbf", Gtx(), changes=paper_sizes(name)) for name in _SIZES]


@dataclass(frozen=True)
class Question:
    title: str
    method: str
    variants: Callable[[Sequence[FaceRow]], list[Variant]] | None  # from the training faces; None if it trains nothing


QUESTIONS = {
    "teacher": Question(
        "How much do more teacher labels help?",
        "Trains ERT and LBF without GTX (base) and with it, and with more and more teacher labels: + 150 means 150 of "
        "each domain.",
        _teacher_variants,
    ),
    "gtx": Question(
        "Which parts of GTX matter?",
        "Trains ERT with all of GTX, with each part left out in turn, and with none.",
        _gtx_variants,
    ),
    "sizes": Question(
        "How large does a student need to be?",
        "Trains LBF in ten sizes. LBF686 has 6 stages, 8 trees a point and trees 6 levels deep.",
        _size_variants,
    ),
    "pose3d": Question(
        "Does fitting a 3D face help?",
        "Runs pose3d from the box, from the shipped student's points and from both, beside its own parts.",
        None,
    ),
}
