"""What every model answers, so that evaluation, tracking and ranking are each written once."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from landmarks.arrays import Array, BoxLike
from landmarks.schemes import Scheme


class Predictor(Protocol):
    scheme: Scheme

    def predict(self, image: Array, box: BoxLike) -> Any:
        """(L, 2) points, or a richer result that numpy reads as them."""


def predict_all(model: Predictor, images: Sequence[Array], boxes: Sequence[BoxLike] | Array) -> Array:
    """(N, L, 2), in one batch where the model has that."""
    batch = getattr(model, "predict_batch", lambda images, boxes: list(map(model.predict, images, boxes)))
    return np.array([np.asarray(found) for found in batch(images, boxes)], np.float32).reshape(
        len(images), len(model.scheme), 2
    )
