"""Making, describing and removing schemes, for the page and the commands alike."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np

from curator_app.workflows.datasets.duplicates import find_duplicates
from curator_app.workflows.datasets.schemes import check_name, file_of, schemes_of, working_scheme, write_scheme
from curator_app.workflows.labels.anchors import seen_by
from curator_app.workflows.models import registry
from db import schemes as stored
from db.faces import FaceFilter, FaceRow, batches, read_faces
from db.workspace import Workspace
from landmarks import scheme_edits as edits
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import present
from landmarks.places import places_of, usual_places
from landmarks.pose import pose_columns
from landmarks.schemes import Scheme, Schemes, side_in
from landmarks.wording import counted

_SAMPLE = 20  # faces, from which the median place of each point is steady


class SchemeRow(TypedDict):
    name: str
    points: int
    title: str
    faces: int  # whose label is in it
    working: bool
    can_be_mirrored: bool


def _row(scheme: Scheme, faces: int, working: Scheme) -> SchemeRow:
    return SchemeRow(
        name=scheme.name,
        points=len(scheme),
        title=scheme.title,
        faces=faces,
        working=scheme.name == working.name,
        can_be_mirrored=scheme.mirror is not None,
    )


def list_schemes(workspace: Workspace) -> list[SchemeRow]:
    """The built-in schemes and the workspace's own, each with its count of faces."""
    working = working_scheme(workspace)
    with workspace.read() as session:
        counts = stored.face_counts(session)
    return [_row(scheme, counts.get(name, 0), working) for name, scheme in schemes_of(workspace).items()]


def summary(workspace: Workspace, name: str) -> SchemeRow:
    """One scheme's row of `list_schemes`."""
    return next(row for row in list_schemes(workspace) if row["name"] == name)


class PointRow(TypedDict):
    index: int
    name: str
    twin: str | None  # None on the midline, or if it has none
    part: str | None


def point_rows(scheme: Scheme) -> list[PointRow]:
    """Each point's index, name, mirror twin and part."""
    part_of = {index: part for part, run in scheme.parts.items() for index in run}
    return [
        PointRow(
            index=index,
            name=name,
            twin=None if twin == name or name in scheme.unpaired else twin,
            part=part_of.get(index),
        )
        for index, (name, twin) in enumerate(zip(scheme.points, scheme.twins, strict=True))
    ]


@dataclass(frozen=True)
class SchemeChanges:
    """As a command line gives them. A point is its name or its index in the scheme that is started from."""

    rename: Sequence[str] = ()  # OLD=NEW
    add: Sequence[str] = ()  # NAME, or NAME=the points in whose middle it lies
    pair: Sequence[str] = ()  # ONE=OTHER
    remove: str = ""  # as `Scheme.select` takes them

    def applied(self, scheme: Scheme) -> Scheme:
        """The scheme after the renamings, additions, pairings and removals, in that order."""
        removed = scheme.select(self.remove) if self.remove else []
        for text in self.rename:
            scheme = edits.renamed(scheme, *_two(text, "OLD=NEW"))
        for text in self.add:
            name, _, around = text.partition("=")
            scheme = edits.with_point(scheme, name, _middle(scheme, around) if around else None)
        for text in self.pair:
            scheme = edits.paired(scheme, *_two(text, "ONE=OTHER"))
        return edits.without_points(scheme, removed) if removed else scheme


def _two(text: str, form: str) -> tuple[str, str]:
    first, _, second = text.partition("=")
    if not first.strip() or not second.strip():
        raise CuratorError(f"'{text}' must have the form {form}")
    return first.strip(), second.strip()


def _middle(scheme: Scheme, points: str) -> Array:
    places = usual_places(scheme)[scheme.select(points)]
    if not present(places).all():
        raise CuratorError(f"it is not known where the points {points} lie")
    return np.asarray(places.mean(0))


def save_scheme(workspace: Workspace, draft: Scheme, name: str, title: str = "") -> Scheme:
    """As a new scheme. Saving the same one again changes nothing."""
    name = name.strip().lower()
    check_name(name)
    scheme = replace(draft, name=name, title=title.strip() or counted(len(draft), "point"), default=False)
    known = schemes_of(workspace)
    if name in known and known[name] != scheme:
        raise CuratorError(f"there is already a scheme {name}; choose another name")
    write_scheme(workspace, scheme)
    return scheme


def own_scheme(workspace: Workspace, name: str) -> Scheme:
    """A scheme that may be changed. Raises `CuratorError` for a built-in one."""
    if name in Schemes():
        raise CuratorError(f"the scheme {name} is built in, so it stays as it is; make a new one from it instead")
    return schemes_of(workspace)[name]


def remove_scheme(workspace: Workspace, name: str) -> None:
    """Delete one of the workspace's own schemes, unless a label uses it."""
    own_scheme(workspace, name)
    with workspace.read() as session:
        if stored.is_used(session, name):
            raise CuratorError(f"there are labels in the scheme {name}, which cannot be read without it")
    file_of(workspace, name).unlink()


def sample_of(workspace: Workspace, scheme: Scheme, count: int = _SAMPLE) -> list[FaceRow]:
    """Faces that are labelled in it, the most frontal first."""
    with workspace.read() as session:
        ids = stored.some_faces(session, scheme.name, count)
        rows = read_faces(session, workspace.root, FaceFilter(ids=ids)) if ids else []
    return sorted(rows, key=lambda row: ids.index(row.id))


def _labelled_places(workspace: Workspace, scheme: Scheme) -> Array | None:
    """(L, 2) where the scheme's labels lie among the teacher's 68 points. None if there are no labels."""
    seen = seen_by(workspace, registry.resolve_teacher(workspace), sample_of(workspace, scheme))
    places = np.array([places_of(np.asarray(face.row.points), face.anchors.points) for face in seen])
    if not seen:
        return None
    with warnings.catch_warnings(action="ignore"):  # a point that no label has stays NaN
        return np.asarray(np.nanmedian(places, 0))


def draft_of(workspace: Workspace, name: str) -> Scheme:
    """A scheme to start from. Where it does not say where its points lie, its labels do."""
    scheme = schemes_of(workspace)[name]
    if present(usual_places(scheme)).all() or (places := _labelled_places(workspace, scheme)) is None:
        return scheme
    return edits.placed_as(scheme, places)


def guessed_meaning(workspace: Workspace, scheme: Scheme) -> Scheme:
    """Names and pairs from where the scheme's labels lie."""
    if (places := _labelled_places(workspace, scheme)) is None:
        raise CuratorError(f"no face is labelled in the scheme {scheme.name}, so there is nothing to go by")
    return edits.recognised(scheme, places)


def _check_sides(workspace: Workspace, old: Scheme, meaning: Scheme) -> None:
    """The names that were given one by one must be on the side where the labels have those points."""
    sided = [index for index, point in enumerate(meaning.points) if side_in(point) and point != old.points[index]]
    if meaning.name != old.name or old.profile or present(usual_places(old))[sided].all():
        return
    if (places := _labelled_places(workspace, old)) is not None:
        for index in sided:
            edits.check_side(meaning.points[index], places[index])


def give_meaning(workspace: Workspace, name: str, meaning: Scheme) -> Scheme:
    """Give a scheme's points the names, parts and pairs of `meaning`'s, in order. No label's numbers change.

    The old names still work, so that models that were trained before can still be scored.
    """
    old = own_scheme(workspace, name)
    if len(meaning) != len(old):
        raise CuratorError(f"{name} has {counted(len(old), 'point')}, but {meaning.name} has {len(meaning)}")
    _check_sides(workspace, old, meaning)
    former = {point: run for point, run in old.means.items() if len(run) == 1}
    former |= {point: [index] for index, point in enumerate(old.points)}
    # One of 300-W's names says where a point is, so if it was given by mistake it must not stay.
    named = {point for scheme in Schemes().values() for point in scheme.points}
    aliases = {point: run for point, run in former.items() if point not in named and point not in meaning.points}
    title = counted(len(old), "point") if meaning.name == name and old.plain else meaning.title
    scheme = replace(meaning, name=name, title=title, default=False, means=meaning.means | aliases)
    write_scheme(workspace, scheme)
    _measure_again(workspace, scheme)
    find_duplicates(workspace)
    return scheme


def _measure_again(workspace: Workspace, scheme: Scheme) -> None:
    with workspace.read() as session:
        ids = stored.some_faces(session, scheme.name)
    for some in batches(ids):
        with workspace.read() as session:
            rows = read_faces(session, workspace.root, FaceFilter(ids=some))
        poses = {row.id: pose_columns(np.asarray(row.points), scheme, row.size) for row in rows}
        with workspace.write() as session:
            stored.store_poses(session, poses)
