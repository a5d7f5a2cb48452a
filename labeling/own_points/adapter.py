"""The adapter: what turns the network's 68 points into a scheme's, with their uncertainty and a confidence."""

from dataclasses import asdict, astuple, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from labeling.own_points.patches import steps_of
from labeling.own_points.regression import Regression
from labeling.own_points.reliability import FAILURE, POINT_FAILURE, Reliability
from labeling.own_points.views import View
from landmarks.arrays import Array
from landmarks.geometry import as_complex, as_points
from landmarks.label import indices_of
from landmarks.places import frontal_face
from landmarks.schemes import IBUG, Scheme
from training.model_file import ModelFile
from training.predictor import Prediction

_LOWEST_THRESHOLD = 0.9  # of the confidence from which a label is trusted
ADAPTER = "adapter"  # the key of a teacher's info, and the folder of its arrays
_EVIDENCE = "evidence"
_EDGE_ON = 0.7  # of its usual width, below which an eye is too narrow to show where things lie in it


def threshold_with(info: dict[str, Any]) -> float:
    """Of an adapter on the teacher with this info. A label is no surer than its anchors are."""
    return max(float(info["calibration"]["threshold"]), _LOWEST_THRESHOLD)


def own_points(scheme: Scheme) -> Array:
    """(L,) True for the points that the network does not give. Its calibration says nothing about those."""
    return np.array([not IBUG.members(name) for name in scheme.points])


@dataclass(frozen=True)
class Adapter:
    scheme: Scheme
    regression: Regression
    filters: Array  # (L, patch, 2)
    doubt: Array  # (L,) each point's usual miss, over its anchors' uncertainty
    reliability: Reliability  # of a whole label
    evidence: list[Reliability]  # of each point, from the faces on which it was placed

    @cached_property
    def places(self) -> Array:
        """(L, 2) its points on the frontal mean face."""
        return np.asarray(self.regression.predict(frontal_face()[None])[0])

    @cached_property
    def _eyes(self) -> list[tuple[Array, int, int, Array, float]]:
        """For each eye: the scheme's own points in it, its corners, their usual places between those, its width."""
        places = as_complex(self.places)
        nearest = self.regression.follows.argmax(1)
        is_new = ~np.isin(self.scheme.points, IBUG.points)
        eyes = []
        for side in ("left", "right"):
            corners = (f"{side}_eye_outer", f"{side}_eye_inner")
            if set(corners) <= set(self.scheme.points):
                outer, inner = map(self.scheme.points.index, corners)
                inside = np.flatnonzero(is_new & np.isin(nearest, IBUG.parts[f"{side}_eye"]))
                span = places[inner] - places[outer]
                eyes.append((inside, outer, inner, (places[inside] - places[outer]) / span, abs(span)))
        return eyes

    def settled(self, points: Array) -> Array:
        """In an eye that is seen edge-on, a pupil keeps its usual place between the corners."""
        numbers = as_complex(points)
        for inside, outer, inner, usual, width in self._eyes:
            span = numbers[inner] - numbers[outer]
            seen = min(abs(span) / (_EDGE_ON * width), 1) ** 2
            numbers[inside] = seen * numbers[inside] + (1 - seen) * (numbers[outer] + usual * span)
        return as_points(numbers)

    def locate(self, view: View) -> Array:
        """(L, 2) points in the view."""
        guess = self.regression.predict(view.anchors[None])[0]
        return self.settled(guess + steps_of(self.filters, view.cut, guess))

    def hidden(self, view: View) -> Array:
        """(L,) True for a point whose anchors are out of sight."""
        hidden = self.regression.follows @ view.hidden > 0.5
        return hidden if not hidden.all() else ~hidden

    def confidence(self, uncertainty: Array, hidden: Array) -> float:
        """From (L,) uncertainties in face sizes. A label is no surer than the least sure of its own points in sight."""
        own = own_points(self.scheme)
        # Some of the network's own points, with nothing learnt, are as good as the network says.
        if not (own.any() or self.regression.components.size):
            return 1
        chances = [self.evidence[i].confidence(uncertainty[i], POINT_FAILURE) for i in indices_of(own & ~hidden)]
        return min([self.reliability.confidence(uncertainty[~hidden].mean(), FAILURE), *chances])

    def unproven(self, threshold: float) -> list[str]:
        """Its own points that were placed on too few faces for a label to reach this confidence."""
        own = indices_of(own_points(self.scheme))
        return [self.scheme.points[index] for index in own if self.evidence[index].ceiling < threshold]

    def predict(self, view: View) -> Prediction:
        """The scheme's points in the picture, with their uncertainty in pixels."""
        hidden = self.hidden(view)
        uncertainty = self.doubt * (self.regression.follows @ view.uncertainty)
        confidence = min(view.confidence, self.confidence(uncertainty, hidden))
        points = view.to_picture(self.locate(view)).astype(np.float32)
        return Prediction(points, confidence, hidden, (uncertainty * view.pixels).astype(np.float32))

    def added_to(self, network: ModelFile) -> ModelFile:
        """A teacher's file with this adapter, in place of any other."""
        own = vars(self.regression) | {"filters": self.filters, "doubt": self.doubt}
        arrays = {f"{ADAPTER}/{name}": np.asarray(array, np.float32) for name, array in own.items()}
        info: dict[str, Any] = {
            "scheme": self.scheme.to_json(),
            "calibration": network.info["calibration"] | {"threshold": threshold_with(network.info)},
            ADAPTER: asdict(self.reliability) | {_EVIDENCE: [astuple(point) for point in self.evidence]},
        }
        return ModelFile(network.kind, network.arrays | arrays, network.info | info)

    @classmethod
    def from_file(cls, file: ModelFile) -> "Adapter":
        """The adapter that is stored in a teacher's model file."""
        folder = f"{ADAPTER}/"
        arrays = {name.removeprefix(folder): array for name, array in file.arrays.items() if name.startswith(folder)}
        own = {name: arrays.pop(name) for name in ("filters", "doubt")}
        stored = dict(file.info[ADAPTER])
        points = stored.pop(_EVIDENCE, None)
        reliability = Reliability(**stored)
        if points is None:  # before model format 3; the doubt of a point that no face had stayed at 1
            points = [() if doubt == 1 else astuple(reliability) for doubt in own["doubt"]]
        evidence = [Reliability(*point) for point in points]
        return cls(
            Scheme(**file.info["scheme"]), Regression(**arrays), **own, reliability=reliability, evidence=evidence
        )
