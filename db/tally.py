"""Counts for the overview, from indices alone."""

import threading
from collections import Counter
from typing import Any

from sqlalchemy import Engine, func, select, text
from sqlalchemy.orm import Session

from db.tables.faces import Dataset, Face, Photo
from landmarks.errors import CuratorError
from landmarks.vocabulary import Source, Split, Verdict

_COUNTS = ("images", "faces", "labelled", "not_searched", "no_face", "unlabelled", *Split, *Source, *Verdict)


def dataset_names(session: Session) -> dict[int, str]:
    """Every dataset's name by its id, in order of name."""
    return {row.id: row.name for row in session.execute(select(Dataset.id, Dataset.name).order_by(Dataset.name))}


def dataset_ids(session: Session, names: list[str] | tuple[str, ...]) -> list[int]:
    """The ids of these datasets. An unknown name is an error that lists the known ones."""
    known = {name: key for key, name in dataset_names(session).items()}
    for name in names:
        if name not in known:
            raise CuratorError(f"there is no dataset '{name}'; the workspace has {', '.join(known) or 'none yet'}")
    return [known[name] for name in names]


def photo_domains(session: Session, dataset: str) -> list[str]:
    """The domains of a dataset's photos, labelled or not; none if there is no such dataset."""
    return sorted(session.scalars(select(Photo.domain).join(Dataset).where(Dataset.name == dataset).distinct()))


def tally(session: Session) -> dict[str, dict[str, Any]]:
    """For each dataset, its photos by state and its faces by split, source and verdict."""
    names = dataset_names(session)
    counts: dict[int, Counter[str]] = {key: Counter() for key in names}
    domains: dict[int, set[str]] = {key: set() for key in names}
    # Counting ranges of an index is several times quicker than grouping it.
    for key in names:
        photos = select(func.count()).where(Photo.dataset_id == key)
        for what, state in {"images": None, "not_searched": "new", "no_face": "no face"}.items():
            counts[key][what] = session.scalar(photos.where(Photo.state == state) if state else photos) or 0
    columns = (Face.dataset_id, Face.split, Face.domain, Face.source, Face.verdict)
    for key, split, domain, source, verdict, count in session.execute(
        select(*columns, func.count()).group_by(*columns)
    ):
        counts[key].update(dict.fromkeys(("faces", split, verdict, source or "unlabelled"), count))
        counts[key]["labelled"] += count if source and verdict != Verdict.REJECTED else 0
        domains[key].add(domain)
    return {
        name: {what: counts[key][what] for what in _COUNTS} | {"domains": sorted(domains[key])}
        for key, name in names.items()
    }


class CachedTally:
    """For a server: the tally, counted again only once something has been written. On PostgreSQL it always is."""

    def __init__(self, engine: Engine) -> None:
        # SQLite tells a connection of every commit but its own, so this one does nothing else.
        self._watcher = engine.connect() if engine.dialect.name == "sqlite" else None
        self._lock = threading.Lock()
        self._version: int | None = None
        self._counts: dict[str, dict[str, Any]] = {}

    def __call__(self, session: Session) -> dict[str, dict[str, Any]]:
        if not self._watcher:
            return tally(session)
        with self._lock:
            if (version := self._watcher.scalar(text("PRAGMA data_version"))) != self._version:
                self._counts = tally(session)
                self._version = version
            return self._counts
