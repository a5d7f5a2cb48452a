"""Which picture a CVAT track's frame is. A track names no file: its frames count the task's pictures."""

import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element

from labeling.formats.listing import Listing
from landmarks.errors import CuratorError


def _by_numbers(name: str) -> str:
    """Sorts frame_9 before frame_10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


@dataclass(frozen=True)
class Frames:
    """A task's or a job's frames, as its XML describes them."""

    count: int | None = None
    start: int = 0
    step: int = 1
    are_files: bool = False  # pictures were uploaded, which CVAT sorts as text, and not a video

    @classmethod
    def of(cls, task: Element) -> "Frames":
        """The count, first number and step of the frames that a `task` element describes."""
        step = re.fullmatch(r"step=([1-9]\d*)", task.findtext("frame_filter", "").strip())
        return cls(
            count=int(task.findtext("size") or 0) or None,
            start=int(task.findtext("start_frame") or 0),
            step=int(step[1]) if step else 1,
            are_files=task.findtext("mode") == "annotation",
        )

    def pictures(self, listing: Listing, file: str, labelled: Collection[int]) -> dict[int, Path]:
        """Each frame's picture by its position, if all are there. Otherwise empty, and CVAT's own names count."""
        if not labelled:
            return {}
        folder = posixpath.dirname(file)
        names = [name for name in listing.all_pictures if not folder or name.startswith(f"{folder}/")]
        if len(names) == self.count:
            names.sort(key=None if self.are_files else _by_numbers)
            return {self.start + self.step * position: listing.root / name for position, name in enumerate(names)}
        stems = {posixpath.splitext(posixpath.basename(name))[0].lower() for name in names}
        is_one_late = 0 in labelled or f"frame_{self.count or 0:06}" in stems
        if self.start == 0 and "frame_000000" not in stems and "frame_000001" in stems and is_one_late:
            raise CuratorError(
                "its frames count from 0, but the pictures' names count from 1, and not all of the task's are here; "
                "export the pictures with it"
            )
        return {}
