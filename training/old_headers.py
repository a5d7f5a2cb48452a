"""The headers of model formats 1 and 2, as this release would have written them."""

from typing import Any

Info = dict[str, Any]
_LATER_GTX_PARTS = ("blink", "surroundings", "datasets", "worn", "lens", "shadows", "infrared", "resolution")
_FIRST_EVIDENCE = ("spread_per_eyes", "disagreement_per_eyes", "face_logit")


def _student(info: Info) -> Info:
    """A student was trained without the settings and GTX parts that its file does not name."""
    settings = {"branches": 1} | info["settings"]
    gtx = dict.fromkeys(_LATER_GTX_PARTS, False) | info["settings"]["gtx"]
    return info | {"settings": settings | {"gtx": gtx}}


def _teacher(info: Info) -> Info:
    weights = info["calibration"]["weights"]
    if isinstance(weights, list):
        named = dict(zip(_FIRST_EVIDENCE, weights, strict=True))
        info = info | {"calibration": info["calibration"] | {"weights": named}}
    if "network" in info:  # it listed every teacher that had had the network
        info = info | {"network": info["network"][0]["key"]}
    return info


def upgraded(kind: str, info: Info) -> Info:
    """The info of an old file that holds this kind of model."""
    upgrade = {"student": _student, "teacher": _teacher}.get(kind)
    return upgrade(info) if upgrade else info
