"""The methods that train students, behind one interface. A new kind is one row of `METHODS`.

A trainer is imported only when it runs, so that a page can plan a training without numba or torch.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from landmarks.errors import CuratorError
from landmarks.schemes import Scheme
from landmarks.wording import joined
from training import load_student
from training.cascade.settings import TUNING_PRESETS, StudentSettings, TuningSettings, preset
from training.cnn.settings import CnnSettings
from training.faces import Faces
from training.gtx.settings import Gtx
from training.model_file import read_header
from training.progress import Progress

if TYPE_CHECKING:
    from training.cascade.model import CascadeStudent
    from training.cnn.model import CnnStudent
    from training.student import Student

Settings = TypeVar("Settings", TuningSettings, CnnSettings)
_CNN_PRESETS: dict[str, dict[str, Any]] = {
    "fast": {"steps": 100, "views": 1500},
    "default": {},
    "accurate": {"steps": 2000, "views": 20_000},
}
_SECONDS_A_CNN_PICTURE = 2e-3


@dataclass(frozen=True)
class Plan:
    """A training whose settings have been checked."""

    settings: dict[str, Any]  # as JSON, with the `method`, `target`, `seed` and `gtx`
    # From the faces, the indices of the points to learn, a reporter, and a file in which to keep unfinished work.
    train: Callable[[Faces, list[int] | None, Progress, Path], "Student"]
    seconds: Callable[[int], float]  # roughly, on two cores, for so many faces
    options: tuple[str, ...]  # the settings that may be changed
    scheme: Scheme | None = None  # the student's, if its start fixes that


@dataclass(frozen=True)
class Method:
    title: str
    summary: str
    plan: Callable[[str, Gtx, dict[str, Any], Path | None], Plan]  # from a preset, GTX, changes, and the start's file
    usual_start: str | None = None  # the shipped student that it starts from, unless it is given another


def _options(settings: StudentSettings | TuningSettings | CnnSettings) -> tuple[str, ...]:
    return tuple(field.name for field in fields(settings) if field.name not in ("method", "gtx"))


def _changed(
    usual: Settings, presets: Mapping[str, dict[str, Any]], name: str, changes: dict[str, Any], what: str
) -> Settings:
    """The usual settings, with a preset's changes and then the user's."""
    if name.lower() not in presets:
        raise CuratorError(f"{what} has no preset '{name}'; choose from {', '.join(presets)}")
    known = _options(usual)
    if unknown := sorted(changes.keys() - set(known)):
        raise CuratorError(f"{what} has no setting {joined(unknown)}; its settings are {joined(known)}")
    return replace(usual, **presets[name.lower()] | changes)


def _without_target(changes: dict[str, Any], target: str, what: str) -> dict[str, Any]:
    if changes.get("target", target) != target:
        raise CuratorError(f"{what} has the target {target}, and cannot be given the target {changes['target']}")
    return {name: value for name, value in changes.items() if name != "target"}


def _tuning_plan(name: str, gtx: Gtx, changes: dict[str, Any], start: Path) -> Plan:
    header = read_header(start)["info"]
    sizes = StudentSettings.from_json(header["settings"])
    what = "a fine-tuned cascade, which keeps its trees,"
    tuning = _changed(TuningSettings(gtx=gtx), TUNING_PRESETS, name, _without_target(changes, sizes.target, what), what)

    def train(faces: Faces, points: list[int] | None, progress: Progress, checkpoint: Path) -> "Student":
        from training.cascade.tuning import fine_tune

        return fine_tune(cast("CascadeStudent", load_student(start)), faces, tuning, progress)

    seconds = replace(sizes, views=tuning.views, samples=tuning.samples).seconds
    return Plan(sizes.to_json() | tuning.to_json(), train, seconds, _options(tuning), Scheme(**header["scheme"]))


def _cascade_plan(method: str, name: str, gtx: Gtx, changes: dict[str, Any], start: Path | None) -> Plan:
    if start:
        return _tuning_plan(name, gtx, changes, start)
    settings = preset(method, name, gtx=gtx, **changes)

    def train(faces: Faces, points: list[int] | None, progress: Progress, checkpoint: Path) -> "Student":
        from training.cascade.trainer import train_student

        return train_student(faces, settings, points, progress)

    return Plan(settings.to_json(), train, settings.seconds, _options(settings))


def _cnn_plan(name: str, gtx: Gtx, changes: dict[str, Any], start: Path | None) -> Plan:
    settings = _changed(CnnSettings(gtx=gtx), _CNN_PRESETS, name, _without_target(changes, "native", "a CNN"), "a CNN")

    def train(faces: Faces, points: list[int] | None, progress: Progress, checkpoint: Path) -> "Student":
        from training.cnn.trainer import train_cnn

        loaded = cast("CnnStudent", load_student(start)) if start else None
        return train_cnn(faces, settings, points, loaded, progress, checkpoint)

    seconds = settings.steps * settings.batch * _SECONDS_A_CNN_PICTURE
    return Plan(settings.to_json() | {"target": "native"}, train, lambda faces: seconds, _options(settings))


METHODS = {
    "ert": Method("ERT", "an ensemble of regression trees, chosen by gradient boosting", partial(_cascade_plan, "ert")),
    "lbf": Method("LBF", "local binary features, from a random forest for each point", partial(_cascade_plan, "lbf")),
    "cnn": Method("CNN", "a small convolutional network: slower, more robust", _cnn_plan, "student-cnn"),
}


def method_named(name: str) -> Method:
    """The training method of this name. An unknown name is an error that lists the choices."""
    if name not in METHODS:
        raise CuratorError(f"unknown method '{name}'; choose from {', '.join(METHODS)}")
    return METHODS[name]
