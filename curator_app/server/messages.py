"""What the gallery and the editor send. A message that does not fit its type is refused before anything is done."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from db.changes import FaceVersion

Id = Annotated[int, Meta(gt=0, lt=2**31)]
Box = tuple[float, float, float, float]
Points = list[tuple[float, float] | None]
Seen = dict[Id, FaceVersion]
MOST_FACES = 1000  # that are described at once
Ids = Annotated[list[Id], Meta(max_length=MOST_FACES)]


class _Action(Struct, tag_field="type", kw_only=True):
    token: Annotated[str, Meta(min_length=1, max_length=64)]
    workspace: str  # the key of the one that it was made in
    reviewer: str
    queue: Id | None = None


class Judge(_Action, tag="judge"):
    seen: Seen
    verdict: Literal["accepted", "rejected"]
    reason: str = ""


class Edit(_Action, tag="edit"):
    seen: Annotated[Seen, Meta(min_length=1, max_length=1)]
    points: Points
    box: Box
    pinned: list[int]
    covered: list[int]
    mirrored: bool = False


class Restore(_Action, tag="restore"):
    seen: Annotated[Seen, Meta(min_length=1, max_length=1)]
    label: Id


class Keep(_Action, tag="keep"):
    seen: Annotated[Seen, Meta(min_length=1, max_length=1)]


class Convert(_Action, tag="convert"):
    seen: Annotated[Seen, Meta(min_length=1, max_length=1)]


class Add(_Action, tag="add"):
    photo: Id
    box: Box


class Skip(_Action, tag="skip"):
    face: Id


class Undo(_Action, tag="undo"):
    pass


class Redo(_Action, tag="redo"):
    pass


Action = Judge | Edit | Restore | Keep | Convert | Add | Skip | Undo | Redo


class Faces(Struct):
    ids: Ids
    known: Seen = {}


class Deal(Struct):
    queue: Id
    known: Seen = {}


class Photo(Struct):
    photo: Id


class History(Struct):
    face: Id


class Overlay(Struct):
    face: Id
    kind: Literal["teacher", "student", "cube", "scores"]


class Refit(Struct):
    scheme: str
    start: Points
    pinned: Points
