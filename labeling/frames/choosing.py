"""Keeping a bounded pool of unlike frames while footage goes by, and choosing from it within a budget."""

import heapq
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from labeling.frames.traits import TRAITS, Reason, Sighting, reason_for
from labeling.frames.watching import KEEPING, Watcher
from labeling.pipeline.face_landmarks import FaceLandmarks
from landmarks.arrays import Array
from landmarks.images import encode_image
from landmarks.video import Frame

_SPARE = 900  # places in the pool beyond the budget
_LEAST_BUDGET = 300  # smaller budgets have the same pool as this one, so that a larger one only adds frames
_THINNED_TO = 0.85  # of the pool's places
_RARE_EVERY = 4  # one pick in so many is the face least like those kept; the others cover the most faces
_SCENE_SHARE = 0.05  # of the budget, for frames in which no face was found, unless nearly all are such
_FAR = 10_000.0  # a squared distance beyond that of any two faces


@dataclass(frozen=True)
class KeptFrame:
    video: str
    number: int
    time: float
    path: Path  # a JPEG


@dataclass(frozen=True)
class _Entry:
    sighting: Sighting
    frame: KeptFrame


class _Table:
    """Rows of traits, for the distance from one sighting to many."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows
        self._lengths = np.square(rows).sum(1)

    def put(self, index: int, traits: Array) -> None:
        self.rows[index] = traits
        self._lengths[index] = traits @ traits

    def squared_distances(self, traits: Array, count: int | None = None) -> Array:
        """To the first `count` rows."""
        return np.asarray(self._lengths[:count] - 2 * (self.rows[:count] @ traits) + traits @ traits)


class _Pool:
    """Sightings that lie at least a radius apart. The radius grows whenever the pool is full."""

    def __init__(self, places: int) -> None:
        self.entries: list[_Entry] = []
        self._places = places
        self._table = _Table(np.zeros((1, TRAITS), np.float32))
        self._radius = 1.0

    def _place_for(self, sighting: Sighting) -> int | None:
        """A new place, or that of a like sighting which is worth less."""
        distances = self._table.squared_distances(sighting.traits, len(self.entries))
        if not self.entries or distances.min() >= self._radius**2:
            return len(self.entries)
        nearest = int(distances.argmin())
        return nearest if sighting.worth > self.entries[nearest].sighting.worth else None

    def _put(self, place: int, entry: _Entry) -> None:
        if place == len(self._table.rows):
            self._table = _Table(np.tile(self._table.rows, (2, 1)))
        self._table.put(place, entry.sighting.traits)
        self.entries[place : place + 1] = [entry]

    def offer(self, sighting: Sighting, keep: Callable[[], KeptFrame]) -> None:
        if (place := self._place_for(sighting)) is not None:
            self._put(place, _Entry(sighting, keep()))
        if len(self.entries) >= self._places:
            while len(self.entries) > _THINNED_TO * self._places:
                self._thin()

    def _thin(self) -> None:
        self._radius *= 1.05
        before = sorted(self.entries, key=lambda entry: -entry.sighting.worth)
        self.entries = []
        for entry in before:
            if (place := self._place_for(entry.sighting)) is not None:
                self._put(place, entry)


class _Cover:
    """Picks frames one by one, each to bring the pool's sightings closest to something that is kept."""

    def __init__(self, entries: Sequence[_Entry], known: Iterable[Sighting]) -> None:
        self._entries = entries
        self._table = _Table(np.array([entry.sighting.traits for entry in entries]).reshape(-1, TRAITS))
        self._worth = np.array([entry.sighting.worth for entry in entries])
        self._gaps = np.full(len(entries), _FAR)  # squared, from each to the nearest that is kept
        self._nearest = np.full((len(entries), TRAITS), np.nan, np.float32)
        self._bounds = [(-math.inf, index) for index in range(len(entries))]  # a gain never grows
        for sighting in known:
            self._cover_with(sighting.traits)

    def _cover_with(self, traits: Array) -> None:
        distances = self._table.squared_distances(traits)
        self._nearest[distances < self._gaps] = traits
        self._gaps = np.minimum(self._gaps, distances)

    def keep(self, frame: KeptFrame) -> None:
        for entry in self._entries:
            if entry.frame is frame:
                self._cover_with(entry.sighting.traits)

    def _most_covering(self) -> int:
        while True:
            _, index = heapq.heappop(self._bounds)
            if self._gaps[index] >= 1:
                closer = self._gaps - self._table.squared_distances(self._table.rows[index])
                loss = -float(self._worth @ closer.clip(0))
                if not self._bounds or loss <= self._bounds[0][0]:
                    return index
                heapq.heappush(self._bounds, (loss, index))

    def pick(self, count: int) -> dict[KeptFrame, Reason]:
        """Fewer than `count` if all the rest are like something that is kept."""
        picked: dict[KeptFrame, Reason] = {}
        while len(picked) < count and (is_new := self._gaps >= 1).any():
            is_rare_turn = len(picked) % _RARE_EVERY == 1
            index = int(np.argmax(is_new * self._worth * self._gaps)) if is_rare_turn else self._most_covering()
            entry = self._entries[index]
            nearest = self._nearest[index] if self._gaps[index] < _FAR else None
            picked[entry.frame] = reason_for(entry.sighting, nearest)
            self.keep(entry.frame)
        return picked


class FrameChooser:
    """Watches any number of videos, and then chooses at most `budget` frames of them all.

    It takes `pipeline` over, and keeps its candidates as files in `folder`. Neither memory nor disk grows with the
    footage's length.
    """

    def __init__(self, pipeline: FaceLandmarks, budget: int, folder: Path) -> None:
        self._watcher = Watcher(pipeline)
        self._budget = budget
        self._folder = folder
        self._faces = _Pool(max(budget, _LEAST_BUDGET) + _SPARE)
        self._scenes = _Pool(max(budget, _LEAST_BUDGET) + _SPARE // 3)
        self._files: set[Path] = set()
        self._written = 0

    @property
    def candidates(self) -> list[KeptFrame]:
        return list(dict.fromkeys(entry.frame for entry in self._faces.entries + self._scenes.entries))

    def _keep(self, video: str, frame: Frame) -> KeptFrame:
        if self._written % 100 == 0:
            needed = {kept.path for kept in self.candidates}
            for path in self._files - needed:
                path.unlink()
            self._files = needed
        self._watcher.allowance -= KEEPING
        self._written += 1
        path = self._folder / f"candidate-{self._written}.jpg"
        path.write_bytes(encode_image(frame.pixels, quality=95))
        self._files.add(path)
        return KeptFrame(video, frame.number, frame.time, path)

    def start_video(self) -> None:
        """Call this before each video's first frame, so that no face is followed from the last video."""
        self._watcher.start_video()

    def watch(self, video: str, frame: Frame) -> None:
        """The next frame of the video of this name."""
        if sightings := self._watcher.watch(frame):
            keep = cache(lambda: self._keep(video, frame))
            for sighting in sightings:
                (self._scenes if sighting.is_scene else self._faces).offer(sighting, keep)

    def choose(self, photos: Iterable[Array] = (), taken: Collection[KeptFrame] = ()) -> dict[KeptFrame, Reason]:
        """The frames to add, the most useful first, given the (H, W[, 3]) `photos` that are already there.

        `taken` are the candidates that an earlier choice took. They count against the budget.
        """
        known = [sighting for photo in photos for sighting in self._watcher.describe(photo)]
        faces = _Cover(self._faces.entries, (sighting for sighting in known if not sighting.is_scene))
        scenes = _Cover(self._scenes.entries, (sighting for sighting in known if sighting.is_scene))
        for frame in taken:
            faces.keep(frame)
            scenes.keep(frame)
        left = self._budget - len(taken)
        scenes_taken = sum(entry.frame in taken for entry in self._scenes.entries)
        scenes_wanted = max(int(_SCENE_SHARE * self._budget), min(1, self._budget // 5))
        few = scenes.pick(min(left, scenes_wanted - scenes_taken))
        chosen = faces.pick(left - len(few)) | few
        return chosen | scenes.pick(left - len(chosen) if self._watcher.is_faceless else 0)
