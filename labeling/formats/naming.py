"""Which scheme a file's points are in. Their names decide, then their numbers, and last their count and shape."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count as counting

import numpy as np

from labeling.formats.check.resemblance import fit_shape
from labeling.formats.read_as import PLAIN
from labeling.formats.records import MAX_POINTS
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import present
from landmarks.label import Label
from landmarks.schemes import IBUG, Scheme, Schemes, twin_name

_NUMBERED = re.compile(r"(\D*)(\d+)")
_SPELLINGS = {
    **dict.fromkeys(("l", "lft"), "left"),
    **dict.fromkeys(("r", "rgt"), "right"),
    **dict.fromkeys(("center", "middle"), "centre"),
    **dict.fromkeys(("eyebrow", "eyebrows"), "brow"),
    **dict.fromkeys(("outside", "lateral", "exterior"), "outer"),
    **dict.fromkeys(("inside", "medial", "interior"), "inner"),
    **dict.fromkeys(("lefteye", "leye"), "left eye"),
    **dict.fromkeys(("righteye", "reye"), "right eye"),
    "leftmouth": "left mouth",
    "rightmouth": "right mouth",
    "nosetip": "nose tip",
}
_OTHER_NAMES = {
    "nose": "nose_tip",
    "chin_centre": "chin",
    "mouth": "mouth_centre",
    **{
        theirs.format(side): ours.format(side)
        for side in ("left", "right")
        for theirs, ours in {
            "{}_eye": "{}_eye_centre",
            "{}_mouth": "{}_mouth_corner",
            "{}_lip_corner": "{}_mouth_corner",
            "{}_eye_outer_corner": "{}_eye_outer",
            "{}_eye_inner_corner": "{}_eye_inner",
            "{}_brow_outer_end": "{}_brow_outer",
            "{}_brow_inner_end": "{}_brow_inner",
        }.items()
    },
}
_CLEARLY_BETTER = 0.2  # in a shape's misfit
_NEARLY_ALL = 0.9  # of a scheme's points, for a file that lacks only a few
_COMMON_COUNTS = 30  # up to so many points, people's own schemes often have the count of a known one
_MOST_UPRIGHT = 0.9  # of a file's pairs of twins, for their order to show whose left it means


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return " ".join(_SPELLINGS.get(word, word) for word in re.findall(r"[^\W_]+", spaced)).split()


def first_spellings(names: Iterable[str]) -> dict[str, str]:
    """For each name, the first that differs from it only in spelling, as 'Left Eye' and 'left_eye', or 07 and 7."""
    first: dict[str, str] = {}
    return {name: first.setdefault(re.sub(r"(?<!\d)0+(?=\d)", "", "".join(_words(name))), name) for name in names}


def numbers_in(names: Sequence[str]) -> list[int] | None:
    """The numbers of names such as 00, 01 or p0, p1, which say no more than their order."""
    found = [match for name in names if (match := _NUMBERED.fullmatch(name))]
    if not names or len(found) < len(names) or len({match[1] for match in found}) > 1:
        return None
    numbers = [int(match[2][:20]) for match in found]
    if max(numbers) >= MAX_POINTS:
        raise CuratorError(f"it has a point numbered {max(numbers)}, past the limit of {MAX_POINTS:,} points")
    return numbers if len(set(numbers)) == len(numbers) else None


@dataclass(frozen=True)
class SchemeMatch:
    """A scheme, and where a file's points go in it."""

    scheme: Scheme
    slots: tuple[int, ...] = ()  # each of the file's points' index in the scheme; empty if they are in its order
    is_persons_left: bool = False  # the file's names mean the person's left and right, where ours mean the picture's
    swaps_sides: bool = False  # at the user's word

    def arranged(self, label: Label) -> Label:
        """A label in the file's order, in the scheme's."""
        if self.slots:
            order = np.full(len(self.scheme), -1)
            order[list(self.slots)] = range(len(self.slots))
            label = label.reordered(order)
        return label.mirrored(self.scheme) if self.swaps_sides else label


def _numbered_names(text: str) -> Iterator[str]:
    """Names for a new scheme, to be tried in turn."""
    stem = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:80] or "points"
    return (stem if number == 1 else f"{stem}-{number}" for number in counting(1))


def _means_persons_left(names: list[str], labels: Array) -> bool:
    """Whether (N, L, 2) labels have their left points on the picture's right. Only a pair of twins can show that."""
    slots = {name: slot for slot, name in enumerate(names)}
    pairs = [(slots[name], slots[twin_name(name)]) for name in names if "left" in name and twin_name(name) in slots]
    if not pairs:
        return False
    left, right = np.transpose(pairs)
    has_both = present(labels[:, left]) & present(labels[:, right])
    if not has_both.any():
        return False

    def misfit(order: list[str]) -> float:
        fits = [fit_shape(points, Scheme("", order)) for points in labels[has_both.any(1)]]
        return float(np.median([fit.misfit for fit in fits if fit] or [1]))

    # The shape tells even on a head that is upside down.
    stated, swapped = misfit(names), misfit(list(map(twin_name, names)))
    if abs(stated - swapped) > _CLEARLY_BETTER:
        return swapped < stated
    is_reversed = labels[:, left, 0] > labels[:, right, 0]
    return bool(is_reversed[has_both].mean() >= _MOST_UPRIGHT)


def _is_variant(scheme: Scheme, of: Scheme) -> bool:
    return sum(map(str.__eq__, scheme.points, of.points)) > len(scheme) / 2


class SchemeMatcher:
    """The schemes that an import can choose from, and those that it has to make."""

    def __init__(self, schemes: Schemes, chosen: str | None, dataset: str) -> None:
        self.chosen = schemes[chosen] if chosen and chosen != PLAIN else None
        self.all_plain = chosen == PLAIN
        self.dataset = dataset
        self.known: dict[str, Scheme] = dict(schemes)  # with those that this import brings or has made

    @cached_property
    def _vocabulary(self) -> dict[tuple[str, ...], str]:
        known = {name: name for scheme in self.known.values() for name in scheme.points} | _OTHER_NAMES
        return {tuple(sorted(_words(theirs))): ours for theirs, ours in known.items()}

    def _our_names(self, names: Sequence[str]) -> list[str]:
        """'Mouth Left' -> 'left_mouth_corner'. A name that no scheme knows is only tidied."""
        users = [self.chosen] if self.chosen else [one for one in self.known.values() if one.name not in Schemes()]
        if any(set(names) <= set(scheme.points) for scheme in users):
            return list(names)
        found = [self._vocabulary.get(tuple(sorted(_words(name)))) or "_".join(_words(name)) for name in names]
        return found if len(set(found)) == len(found) and all(found) else list(names)

    def _plain(self, count: int, name: str | None = None) -> Scheme:
        """The dataset's own, which may have been given a meaning since an earlier import."""
        names = _numbered_names(name or f"{self.dataset}-{count}")
        name = next(name for name in names if name not in self.known or len(self.known[name]) == count)
        return self.known.get(name) or Scheme.numbered(name, count)

    def _holding(self, names: list[str]) -> Scheme | None:
        """A scheme that has all these points. One of ours must have hardly any others, or too many would be missing."""
        if self.chosen:
            return self.chosen if set(names) <= set(self.chosen.points) else None
        fitting = [
            scheme
            for scheme in self.known.values()
            if set(names) <= set(scheme.points)
            and len(names) > len(scheme) / 2
            and (len(names) >= _NEARLY_ALL * len(scheme) or scheme.name not in Schemes())
        ]
        return min(fitting, key=lambda scheme: (len(scheme), not scheme.default), default=None)

    def _new_scheme(self, names: list[str]) -> Scheme:
        free = next(name for name in _numbered_names(f"{self.dataset}-{len(names)}") if name not in self.known)
        eyes = {
            f"{side}_eye_centre": [names.index(f"{side}_eye_outer"), names.index(f"{side}_eye_inner")]
            for side in ("left", "right")
            if {f"{side}_eye_outer", f"{side}_eye_inner"} <= set(names) and f"{side}_eye_centre" not in names
        }
        return Scheme(free, names, f"{len(names)} named points", means=eyes)

    def _of_length(self, count: int) -> list[SchemeMatch]:
        """The dataset's own scheme, the usual one, and then any other of so many points."""
        own = self._plain(count)
        fitting = [scheme for scheme in self.known.values() if len(scheme) == count and not scheme.plain]
        fitting.sort(key=lambda scheme: (scheme is not own, not scheme.default, scheme.name in Schemes()))
        # No shape tells AFLW2000's 68 points from 300-W's, since the two agree on all that they share.
        others = [scheme for scheme in fitting[1:] if not _is_variant(scheme, fitting[0])]
        return list(map(SchemeMatch, fitting[:1] + others))

    def _with_numbers(self, numbers: list[int], schemes: list[Scheme]) -> list[SchemeMatch]:
        """Numbers that are some of a larger scheme's, counted from 0 or from 1."""
        return [
            SchemeMatch(scheme, tuple(number - first for number in numbers))
            for scheme in schemes
            for first in (0, 1)
            if first <= numbers[0] and numbers[-1] - first < len(scheme) and len(scheme) > len(numbers)
        ]

    def _by_names(self, names: Sequence[str], labels: Array) -> list[SchemeMatch]:
        if self.all_plain:
            return [SchemeMatch(self._plain(len(names)))]
        ours = self._our_names(names)
        if is_persons_left := _means_persons_left(ours, labels):
            ours = list(map(twin_name, ours))
        if scheme := self._holding(ours):
            return [SchemeMatch(scheme, tuple(map(scheme.points.index, ours)), is_persons_left)]
        if self.chosen:
            return self._by_count(len(names), None, None)
        made = SchemeMatch(self._new_scheme(ours), is_persons_left=is_persons_left)
        if IBUG.shared_with(made.scheme) > len(names) / 2 or len(names) <= _COMMON_COUNTS:
            return [made]
        return [*(match for match in self._of_length(len(names)) if IBUG.shared_with(match.scheme)), made]

    def _by_count(self, count: int, numbers: list[int] | None, stated: str | None) -> list[SchemeMatch]:
        """For unnamed points, or points with ascending `numbers`."""
        if self.all_plain:
            return [SchemeMatch(self._plain(count))]
        if self.chosen and len(self.chosen) == count:
            return [SchemeMatch(self.chosen)]
        if stated and stated not in self.known:
            return [SchemeMatch(self._plain(count, stated))]
        if named := self.known[stated] if stated else self.chosen:
            if len(named) == count:
                return [SchemeMatch(named)]
            if not (numbers and (found := self._with_numbers(numbers, [named]))):
                raise CuratorError(f"{count} points, but scheme {named.name} has {len(named)}")
            return found
        is_run = not numbers or (numbers[0] <= 1 and numbers[-1] - numbers[0] == count - 1)
        fitting = self._of_length(count) if is_run else []
        if fitting and count > _COMMON_COUNTS:
            return fitting
        usual = sorted((one for one in self.known.values() if one.default), key=lambda scheme: scheme is not IBUG)
        larger = [scheme for scheme in usual if not is_run or (not fitting and count >= _NEARLY_ALL * len(scheme))]
        parts = self._with_numbers(numbers, larger) if numbers else []
        return [*fitting, *parts, SchemeMatch(self._plain(count))]

    def match(
        self, names: Sequence[str], labels: Sequence[Label], stated: str | None, swaps_sides: bool = False
    ) -> SchemeMatch:
        """For points with these names, or with none. `labels` is a sample, and `stated` the file's own word."""
        scheme = self.known.get(stated or "")
        numbers = numbers_in(names)
        if scheme and names and not self.chosen and set(names) <= set(scheme.points):
            matches = [SchemeMatch(scheme, tuple(map(scheme.points.index, names)))]
        elif names and not numbers:
            matches = self._by_names(names, np.array([label.points for label in labels]))
        else:
            matches = self._by_count(len(labels[0]), numbers, stated)
        return _by_shape([replace(match, swaps_sides=swaps_sides) for match in matches], labels)


def _by_shape(matches: list[SchemeMatch], labels: Sequence[Label]) -> SchemeMatch:
    """The first match under which the labels have a face's shape, or else the first whose shape is unknown."""
    if len(matches) == 1:
        return matches[0]
    shaped = []
    unknown = []
    for match in matches:
        fits = [fit for label in labels if (fit := fit_shape(match.arranged(label).points, match.scheme))]
        if not fits:
            unknown.append(match)
        elif sum(fit.is_face_shaped for fit in fits) >= len(fits) / 3:  # some labels may be wrong
            shaped.append((np.median([fit.misfit for fit in fits]), match))
    if shaped:
        # Numbers fit a larger scheme nearly as well when they are off by one.
        return min(shaped, key=lambda pair: pair[0])[1] if shaped[0][1].slots else shaped[0][1]
    if len(profiles := [match.scheme.name for match in unknown if match.scheme.profile]) > 1:
        raise CuratorError(f"{len(labels[0])} points fit {' and '.join(profiles)}, so their scheme has to be named")
    return (unknown or matches)[0]
