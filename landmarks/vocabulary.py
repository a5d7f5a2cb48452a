"""The fixed words for a face's split, a label's source, a verdict and a model's kind. Each is stored as its text."""

from enum import StrEnum
from typing import NoReturn

from landmarks.errors import CuratorError


class Word(StrEnum):
    """`Split("tset")` raises an error that lists the choices."""

    def __repr__(self) -> str:
        return repr(self.value)

    @classmethod
    def _missing_(cls, value: object) -> NoReturn:
        raise CuratorError(f"'{value}' is not one of {', '.join(cls)}")


class Split(Word):
    TRAIN = "train"
    VALIDATION = "validation"
    TEST = "test"


class Source(Word):
    IMPORTED = "imported"  # people's points, from a file
    TEACHER = "teacher"  # a model's points: one of our teachers', or an outside model's
    EDITED = "edited"  # corrected by a person here


class Verdict(Word):
    UNREVIEWED = "unreviewed"
    ACCEPTED = "accepted"
    REJECTED = "rejected"


class ModelKind(Word):
    ERT = "ert"
    LBF = "lbf"
    CNN = "cnn"
    TEACHER = "teacher"
    DETECTOR = "detector"
    POSE3D = "pose3d"
    OUTSIDE = "outside"  # another tool's model, known only by its imported predictions
