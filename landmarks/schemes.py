"""Point schemes, read from TOML files.

Names carry the meaning: two schemes share the points that they name alike, and a point's mirror
twin has `left` and `right` exchanged, unless `pairs` names another. Left and right are the image's.
"""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from landmarks.arrays import Array
from landmarks.errors import CuratorError

DATA = Path(__file__).parent / "data"
EYE_CENTRES = ("left_eye_centre", "right_eye_centre")
_ON_MIDLINE = 0.05  # in face sizes: a point further to one side needs a twin
_SIDE = re.compile("(?<![a-z])(left|right)")  # not in "cleft" or "bright"


def twin_name(name: str) -> str:
    """A point's name with "left" and "right" exchanged."""
    return _SIDE.sub(lambda side: "right" if side[0] == "left" else "left", name)


def side_in(name: str) -> str | None:
    """`left` or `right`, if a point's name has just one of them."""
    sides = set(_SIDE.findall(name))
    return sides.pop() if len(sides) == 1 else None


def side_at(x: float) -> str | None:
    """`left` or `right`, for a place x face sizes from the midline. None on the midline, or for NaN."""
    if abs(x) > _ON_MIDLINE:
        return "left" if x < 0 else "right"
    return None


@dataclass(frozen=True)
class Scheme:
    name: str
    points: list[str]
    title: str = ""
    parts: dict[str, list[int]] = field(default_factory=dict)
    closed: list[str] = field(default_factory=list)
    means: dict[str, list[int]] = field(default_factory=dict)  # named points that are the mean of others
    default: bool = False  # assumed for a file with this many points and no named scheme
    plain: bool = False  # its points' names mean nothing
    profile: bool = False  # one side of a face, either side: its mirror image keeps the order
    places: dict[str, list[float]] = field(default_factory=dict)  # of new points on a frontal face; see `places.py`
    pairs: list[list[str]] = field(default_factory=list)  # mirror twins whose names do not say so

    def __post_init__(self) -> None:
        is_named = isinstance(self.points, list) and all(isinstance(name, str) and name for name in self.points)
        if not is_named or not self.points or len(set(self.points)) != len(self.points):
            raise CuratorError(f"scheme {self.name} needs a list of points, each with a name of its own")
        for part, members in (self.parts | self.means).items():
            if not members or not all(isinstance(i, int) and 0 <= i < len(self) for i in members):
                raise CuratorError(f"scheme {self.name}: {part} must list indices from 0 to {len(self) - 1}")
        for name, place in self.places.items():
            if name not in self.points or np.shape(place) != (2,) or not np.isfinite(place).all():
                raise CuratorError(f"scheme {self.name}: the place of {name} must be x and y, of one of its points")
        paired = [name for pair in self.pairs for name in pair]
        if any(len(pair) != 2 for pair in self.pairs) or len(set(paired) & set(self.points)) != len(paired):
            raise CuratorError(f"scheme {self.name}: a pair is two of its points, and a point is in one pair at most")

    @classmethod
    def numbered(cls, name: str, count: int) -> "Scheme":
        """A scheme for points of unknown meaning. It shares none, and cannot be mirrored."""
        return cls(name, [f"{name}_{index}" for index in range(count)], f"{count} unnamed points", plain=True)

    def __len__(self) -> int:
        return len(self.points)

    def to_json(self) -> dict[str, Any]:
        """The fields by name, from which `Scheme(**fields)` makes it again."""
        return asdict(self)

    @cached_property
    def _members(self) -> dict[str, list[int]]:
        return self.means | {name: [index] for index, name in enumerate(self.points)}

    def members(self, name: str) -> list[int]:
        """The indices whose mean is the named point: one for a point of the scheme, and none for an unknown name."""
        return self._members.get(name, [])

    @cached_property
    def twins(self) -> list[str]:
        """The name of each point's mirror twin, which may be absent. A point on the midline is its own."""
        stated = {one: other for pair in self.pairs for one, other in (pair, pair[::-1])}
        return [stated.get(name) or twin_name(name) for name in self.points]

    @cached_property
    def unpaired(self) -> list[str]:
        """The points to one side of the face that lack a twin."""
        twin_of = dict(zip(self.points, self.twins, strict=True))
        aside = [name for name, (x, _) in self.places.items() if side_at(x)]
        return [name for name, twin in twin_of.items() if twin_of.get(twin) != name or (twin == name and name in aside)]

    @cached_property
    def mirror(self) -> Array | None:
        """Each point's index after a horizontal flip, or None if a twin is absent."""
        if self.unpaired or (self.twins == self.points and not self.profile):
            return None
        return np.array([self.points.index(twin) for twin in self.twins])

    @property
    def lines(self) -> list[list[int]]:
        """The connections to draw, as runs of indices."""
        return [run + run[:1] if part in self.closed else run for part, run in self.parts.items()]

    def locate(self, points: Array, names: Sequence[str]) -> Array:
        """(..., L, 2) points -> (..., len(names), 2), NaN for names that this scheme lacks."""
        found = np.full((*points.shape[:-2], len(names), points.shape[-1]), np.nan, np.float32)
        for slot, name in enumerate(names):
            if members := self._members.get(name):
                found[..., slot, :] = (
                    points[..., members[0], :] if len(members) == 1 else points[..., members, :].mean(-2)
                )
        return found

    def convert(self, points: Array, target: "Scheme") -> Array:
        """The points in another scheme, NaN where it has one that this one lacks."""
        return points if target.points == self.points else self.locate(points, target.points)

    def shared_with(self, target: "Scheme") -> int:
        """How many of the target's points this scheme can supply."""
        return sum(name in self._members for name in target.points)

    def select(self, wanted: str) -> list[int]:
        """Indices for a comma-separated list of parts ('eyes', 'left_brow'), names, indices and ranges ('48-59')."""
        chosen: list[int] = []
        for word in (word.strip().lower() for word in wanted.split(",")):
            stem = "lip" if word == "mouth" and "mouth" not in self.parts else word.removesuffix("s")
            if span := re.fullmatch(r"(\d+)(?:-(\d+))?", word):
                members = list(range(int(span[1]), min(int(span[2] or span[1]), len(self)) + 1))
            elif word in self.points:
                members = [self.points.index(word)]
            else:
                members = [i for part, run in self.parts.items() if stem and stem in part for i in run]
            if not members or max(members) >= len(self):
                raise CuratorError(f"scheme {self.name} has no point or part '{word}' (parts: {', '.join(self.parts)})")
            chosen += members
        return sorted(set(chosen))

    def subset(self, indices: Sequence[int]) -> "Scheme":
        """A scheme of these points, with the parts, means and pairs that lie wholly among them."""
        slot = {index: position for position, index in enumerate(indices)}

        def kept(groups: dict[str, list[int]]) -> dict[str, list[int]]:
            return {name: [slot[i] for i in run] for name, run in groups.items() if set(run) <= slot.keys()}

        names = [self.points[i] for i in indices]
        title = f"{len(names)} points of {self.name}"
        return Scheme(
            f"{self.name}-subset",
            names,
            title,
            kept(self.parts),
            self.closed,
            kept(self.means),
            plain=self.plain,
            places={name: place for name, place in self.places.items() if name in names},
            pairs=[pair for pair in self.pairs if set(pair) <= set(names)],
        )

    def to_toml(self) -> str:
        """The text of a scheme file, without the name and the empty fields."""
        return tomli_w.dumps({key: value for key, value in self.to_json().items() if value and key != "name"})


def read_scheme(path: Path) -> Scheme:
    """A scheme named after its file."""
    try:
        return Scheme(name=path.stem.lower(), **tomllib.loads(path.read_text("utf-8-sig")))
    except (TypeError, AttributeError, tomllib.TOMLDecodeError, UnicodeError) as error:
        raise CuratorError(f"{path.name} is not a scheme file: {error}") from error


@cache
def _built_in() -> dict[str, Scheme]:
    return {path.stem: read_scheme(path) for path in sorted(DATA.glob("*.toml"))}


class Schemes(Mapping[str, Scheme]):
    """The built-in schemes, and a user's own from a folder."""

    def __init__(self, folder: Path | None = None) -> None:
        own = [read_scheme(path) for path in sorted(folder.glob("*.toml"))] if folder else []
        self._schemes = {scheme.name: scheme for scheme in own} | _built_in()

    def __getitem__(self, name: str) -> Scheme:
        if name not in self._schemes:
            raise CuratorError(f"unknown scheme '{name}'; choose from {', '.join(self)}")
        return self._schemes[name]

    def __contains__(self, name: object) -> bool:
        return name in self._schemes

    def __iter__(self) -> Iterator[str]:
        return iter(self._schemes)

    def __len__(self) -> int:
        return len(self._schemes)

    def for_points(self, count: int, name: str | None = None) -> Scheme:
        """The named scheme, checked against the count, or else the usual one for that many points."""
        if name:
            if len(self[name]) != count:
                raise CuratorError(f"{count} points, but scheme {name} has {len(self[name])}")
            return self[name]
        fitting = [scheme for scheme in self.values() if len(scheme) == count and not scheme.plain]
        usual = [scheme for scheme in fitting if scheme.default] or fitting
        if len(usual) > 1:
            raise CuratorError(f"{count} points fit {' and '.join(s.name for s in usual)}; say which scheme it is")
        if not usual:
            raise CuratorError(f"{count} points match no scheme; add a scheme for them first")
        return usual[0]


IBUG = _built_in()["300w"]
