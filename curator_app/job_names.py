"""A job's request has names, which may go to other models and datasets while it waits, or before it is run again."""

from collections.abc import Iterator, Mapping
from typing import Any

from curator_app.job_kinds import KINDS
from db import models
from db.tables.jobs import Job
from db.tally import dataset_names
from db.workspace import Session
from landmarks.errors import CuratorError

_FILTER = "where"  # the field that holds a `FaceFilter`, which names datasets too


def _fields(kind: str) -> dict[str, tuple[str, ...]]:
    return {"model": KINDS[kind].models, "dataset": ("datasets", "scenes")}


def _names_today(session: Session) -> dict[str, dict[int, str]]:
    return {
        "model": {model.id: model.name for model in models.newest_first(session)},
        "dataset": dataset_names(session),
    }


def _names_in(parameters: Mapping[str, Any], fields: tuple[str, ...]) -> Iterator[Any]:
    for key, value in parameters.items():
        if key == _FILTER:
            yield from _names_in(value, fields)
        elif key in fields:
            yield from value if isinstance(value, list) else [value]


def _renamed(parameters: Mapping[str, Any], fields: tuple[str, ...], new_names: Mapping[str, str]) -> dict[str, Any]:
    renamed = dict(parameters)
    for key, value in parameters.items():
        if key == _FILTER:
            renamed[key] = _renamed(value, fields, new_names)
        elif key in fields and isinstance(value, list):
            renamed[key] = [new_names.get(name, name) for name in value]
        elif key in fields:
            renamed[key] = new_names.get(value, value)
    return renamed


def named_ids(session: Session, kind: str, parameters: Mapping[str, Any]) -> dict[str, dict[str, int]]:
    """What the names in a request mean now, as a job's row keeps it."""
    today = _names_today(session)
    found = {}
    for what, fields in _fields(kind).items():
        named = list(_names_in(parameters, fields))
        found[what] = {name: key for key, name in today[what].items() if name in named}
    return found


def parameters_today(session: Session, job: Job) -> dict[str, Any]:
    """With the present names of what the job was made for. Raises `CuratorError` if one of those has been deleted."""
    today = _names_today(session)
    parameters = job.parameters
    for what, ids in job.named_ids.items():
        if deleted := [name for name, key in ids.items() if key not in today[what]]:
            raise CuratorError(f"the {what} '{deleted[0]}' was deleted after this job was made")
        new_names = {name: today[what][key] for name, key in ids.items()}
        parameters = _renamed(parameters, _fields(job.kind)[what], new_names)
    return parameters
