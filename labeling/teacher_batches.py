"""A teacher's training batches: augmented faces with what is known of each point, and pictures of no face."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labeling.pipeline.face_landmarks import Detection
from labeling.scenes import Scene
from landmarks.arrays import Array
from landmarks.geometry import as_complex, box_centre, box_size, similarity
from landmarks.images import warp
from landmarks.schemes import IBUG
from training.gtx.backgrounds import background
from training.gtx.light import photograph
from training.gtx.settings import Gtx
from training.gtx.views import Source

GTX = Gtx(roll=20, strength=1.15, teacher_share=0.2)
_BOX_SPREADS = (0.04, 0.07, 0.13)  # in face sizes
_NOT_FACES = 0.1  # of a batch
_FALSE_FINDS = 0.5  # of those, where there are scenes
_SCENERY = 0.2


class Batch(NamedTuple):
    """The faces come first among the images, and only they have the rest."""

    images: Array  # (B, 1, canvas, canvas)
    points: Array  # (F, 68, 2), filled in where people placed none
    placed: Array  # (F, 68) 1 where the label has the point
    sight_weights: Array  # (F, 68) how far `placed` can be taken to say whether the point is in sight
    conventions: Array  # (F,) twice the dataset's number, plus 1 if the view is mirrored


@dataclass
class TeacherBatches:
    sources: list[Source]
    shares: Array  # (N,) of the samples
    placed: Array  # (N, 68)
    sight_weights: Array  # (N, 68)
    datasets: Array  # (N,)
    scenes: Sequence[Scene]
    size: int
    canvas: int
    face: float  # its size on the canvas
    gtx: Gtx = GTX

    def __post_init__(self) -> None:
        self._false_finds = [(scene, find) for scene in self.scenes for find in scene.false_finds]

    def _around(self, scene: Scene, find: Detection, rng: np.random.Generator) -> Array:
        """A false find as the teacher is shown it, give or take a little."""
        factor = (
            self.face / box_size(find.box) * np.exp(rng.normal(0, 0.12) + 1j * rng.normal(np.radians(find.roll), 0.2))
        )
        centre = complex(*rng.normal(self.canvas / 2, 0.05 * self.face, 2))
        return warp(scene.image, similarity(factor, as_complex(box_centre(find.box)), centre), self.canvas)

    def _not_a_face(self, rng: np.random.Generator) -> Array:
        kind = rng.random()
        image = None
        if self._false_finds and kind < _FALSE_FINDS:
            image = self._around(*self._false_finds[rng.integers(len(self._false_finds))], rng)
        elif self.scenes and kind < _FALSE_FINDS + _SCENERY:
            image = self.scenes[int(rng.integers(len(self.scenes)))].scenery(self.canvas, rng)
        if image is None:
            image = background(self.sources, self.canvas, self.face, rng)
        return photograph(image, np.full(2, self.canvas / 2), self.face, self.gtx, rng)

    def __call__(self, rng: np.random.Generator) -> Batch:
        others = max(1, round(_NOT_FACES * self.size))
        chosen = rng.choice(len(self.sources), self.size - others, p=self.shares)
        views = [
            self.sources[index].view(
                self.canvas,
                self.face,
                self.gtx.for_label((~self.placed[index]).sum()),
                rng,
                rng.choice(_BOX_SPREADS),
            )
            for index in chosen
        ]
        images = [view.image for view in views] + [self._not_a_face(rng) for _ in range(others)]
        mirrored = np.array([view.mirrored for view in views])
        as_seen = chosen[:, None], np.where(mirrored[:, None], np.asarray(IBUG.mirror), np.arange(len(IBUG)))
        return Batch(
            np.stack(images)[:, None],
            np.array([view.points for view in views], np.float32),
            self.placed[as_seen].astype(np.float32),
            self.sight_weights[as_seen].astype(np.float32),
            2 * self.datasets[chosen] + mirrored,
        )
