"""Sentences about an import, for its preview and its result."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import msgspec

from curator_app.workflows.datasets.importing import NothingImported
from labeling.formats.records import Problem, Remedy
from landmarks.errors import CuratorError
from landmarks.wording import counted, joined

Result = TypeVar("Result", bound=Mapping[str, Any])

# An effect -> the subject and verb for one and for several, and the rest of its sentence.
_CHANGES = {
    "updated": ("stored label is", "stored labels are", "replaced by a newer version, and kept in the history"),
    "verdicts_reset": ("verdict is", "verdicts are", "cleared, having been given on the old points"),
    "kept": ("face keeps", "faces keep", "what a person has edited, labelled or judged, though the file differs"),
    "unmatched": (
        "stored face stays",
        "stored faces stay",
        "beside a new one, which a file of the same name puts elsewhere; reject any that is wrong",
    ),
    "moved": ("stored photo moves", "stored photos move", "to the test or validation split that this import names"),
    "stay_held_out": ("photo stays", "photos stay", "held out; only correcting the split takes photos back"),
    "corrected": ("stored photo gets", "stored photos get", "another domain or subject"),
    "followed": ("new photo joins", "new photos join", "the same subject's test or validation photos"),
    "held_back": (
        "more face stays",
        "more faces stay",
        "out of training or validation, for a held-out copy or subject",
    ),
}


def change_sentences(effects: Mapping[str, Any]) -> list[str]:
    """What an import replaces or moves."""
    return [
        f"{counted(effects[key], one, many)} {rest}." for key, (one, many, rest) in _CHANGES.items() if effects.get(key)
    ]


def added(effects: Mapping[str, Any]) -> str:
    """As '3 new photos and 4 new faces (3 train, 1 test); 2 faces already there'."""
    new = [counted(effects["images"], "new photo")] if effects["images"] else []
    if effects["faces"]:
        splits = ", ".join(f"{count:,} {split}" for split, count in effects.get("splits", {}).items())
        new.append(counted(effects["faces"], "new face") + (f" ({splits})" if splits else ""))
    said = [joined(new)] if new else []
    if effects.get("predictions"):
        said.append(f"{counted(effects['predictions'], 'prediction')} to score")
    said = said or ["no new photo or face"]
    if effects["already_there"]:
        said.append(f"{counted(effects['already_there'], 'face')} already there")
    return "; ".join(said)


def _and_options(cause: str, remedies: Sequence[Remedy]) -> str:
    options = [f"--{one.option.replace('_', '-')} {shlex.quote(one.value)} to {one.effect}" for one in remedies]
    return f"{cause}. Use {', or '.join(options)}" if options else cause


@contextmanager
def options_offered() -> Iterator[None]:
    """Around an import from the command line or Python: a refusal names the options that would get past it."""
    try:
        yield
    except NothingImported as error:
        raise CuratorError(_and_options(str(error), error.remedies)) from None


def with_options(result: Result) -> Result:
    """An import's result or summary for the command line and Python, where a remedy is an option to pass."""
    problems = [msgspec.convert(problem, Problem) for problem in result["problems"]]
    worded = {"problems": [{"file": one.file, "cause": _and_options(one.cause, one.remedies)} for one in problems]}
    if "effects" in result:
        return cast(Result, {**result, **worded, "changes": change_sentences(result["effects"])})
    return cast(Result, {**result, **worded, "notes": result["notes"] + change_sentences(result)})
