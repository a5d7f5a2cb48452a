"""A trained convolutional student: loading, saving and predicting."""

import math
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnxruntime

from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.schemes import Scheme
from landmarks.vocabulary import ModelKind
from training.cascade.patch import FACE_SHARE as CASCADE_FACE_SHARE
from training.cascade.patch import cut_face, tone
from training.cnn.settings import FACE_SHARE, PATCH
from training.model_file import ModelFile, write_model
from training.predictor import Prediction
from training.student import Student, Tags

_MIDDLE = (PATCH - 1) / 2
_REACH = CASCADE_FACE_SHARE / FACE_SHARE / 2  # of the box that `cut_face` needs, in face sizes from the centre


class CnnStudent(Student):
    """`arrays` has the `mean` shape, the `outline`, and the bytes of the ONNX `graph`, which holds the weights."""

    def __init__(self, scheme: Scheme, arrays: dict[str, Array], info: dict[str, Any]) -> None:
        super().__init__(scheme, info, arrays["mean"], arrays["outline"])
        self.arrays = arrays
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the graph is too small to share out
        self._session = onnxruntime.InferenceSession(self.graph, options, providers=["CPUExecutionProvider"])
        if self._session.get_outputs()[0].shape != [1, len(scheme), 2]:
            raise CuratorError(f"the model is damaged: its network does not give its scheme's {len(scheme)} points")

    @classmethod
    def from_file(cls, file: ModelFile) -> Self:
        return cls(Scheme(**file.info.pop("scheme")), file.arrays, file.info)

    def save(self, path: Path | str) -> None:
        write_model(path, ModelFile("cnn", self.arrays, self.info | {"scheme": self.scheme.to_json()}))

    def __reduce__(self) -> tuple[Any, ...]:
        return CnnStudent, (self.scheme, self.arrays, self.info)  # a session cannot be sent to another process

    @property
    def graph(self) -> bytes:
        """ONNX. `patch` is (1, 1, PATCH, PATCH) float32 toned grey levels. It gives (1, L, 2) `points` in the patch's
        pixels, and the log odds `hidden`, (1, L), and `held`, (1, 1).
        """
        return self.arrays["graph"].tobytes()

    @property
    def kind(self) -> ModelKind:
        return ModelKind.CNN

    @property
    def tags(self) -> Tags:
        return Tags(exports=("native", "onnx"), hidden_points=True)

    @property
    def structure(self) -> str:
        return f"{self.arrays['graph'].size / 4e6:.1f} million weights on a {PATCH} px patch"

    def _fit(self, image: Array, box: tuple[float, float, float, float], roll: float) -> Prediction:
        x0, y0, x1, y1 = box
        x, y = (x0 + x1) / 2, (y0 + y1) / 2
        size = math.sqrt((x1 - x0) * (y1 - y0))
        reach = _REACH * size
        levels = cut_face(image, (x - reach, y - reach, x + reach, y + reach), roll, PATCH)
        patch = tone(levels, PATCH, True).astype(np.float32).reshape(1, 1, PATCH, PATCH)
        points, hidden, held = self._session.run(None, {"patch": patch})
        angle = math.radians(roll)
        step = complex(math.cos(angle), -math.sin(angle)) * size / (FACE_SHARE * PATCH)
        placed = points[0].view(np.complex64) * step + (complex(x, y) - step * complex(_MIDDLE, _MIDDLE))
        return Prediction(placed.view(np.float32), 0.5 + 0.5 * math.tanh(held.item() / 2), hidden[0] > 0)
