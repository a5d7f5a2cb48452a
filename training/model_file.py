"""Model files: safetensors arrays with one JSON header. Nothing is unpickled."""

import hashlib
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.files import write_whole
from training.old_headers import upgraded

FORMAT_VERSION = 3
_HEADER = "landmark-curator"


@dataclass
class ModelFile:
    kind: str
    arrays: dict[str, Array]
    info: dict[str, Any]


def _checksum(model: ModelFile) -> int:
    total = zlib.crc32(json.dumps(model.info, sort_keys=True).encode())
    for name in sorted(model.arrays):
        total = zlib.crc32(np.ascontiguousarray(model.arrays[name]).data, total)
    return total


def write_model(path: Path | str, model: ModelFile) -> None:
    """Write whole or not at all."""
    model = ModelFile(
        model.kind, {k: np.asarray(v, order="C") for k, v in model.arrays.items()}, json.loads(json.dumps(model.info))
    )
    header = {"version": FORMAT_VERSION, "kind": model.kind, "checksum": _checksum(model), "info": model.info}
    write_whole(Path(path), save(model.arrays, {_HEADER: json.dumps(header, sort_keys=True)}))


@contextmanager
def _opened(path: Path | str) -> Iterator[tuple[Any, dict[str, Any]]]:
    if not Path(path).is_file():
        raise CuratorError(f"there is no model file at {path}")
    try:
        with safe_open(path, "np") as file:
            header = json.loads((file.metadata() or {})[_HEADER])
            if header["version"] > FORMAT_VERSION:
                raise CuratorError(
                    f"{path} is from a newer release (model format {header['version']}; this one reads up to "
                    f"{FORMAT_VERSION}); upgrade Landmark Curator"
                )
            yield file, header
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise CuratorError(f"{path} is damaged, truncated or not a Landmark Curator model") from error


def _upgraded_info(header: dict[str, Any]) -> dict[str, Any]:
    info: dict[str, Any] = header["info"]
    return upgraded(header["kind"], info) if header["version"] < FORMAT_VERSION else info


def read_header(path: Path | str) -> dict[str, Any]:
    """The kind and the info, without reading the arrays."""
    with _opened(path) as (_, header):
        return {"kind": header["kind"], "info": _upgraded_info(header)}


def read_model(path: Path | str, kind: str | None = None) -> ModelFile:
    """The arrays and the info, checked against the checksum. With `kind`, any other kind is refused."""
    with _opened(path) as (file, header):
        names = file.keys()
        model = ModelFile(header["kind"], {name: file.get_tensor(name) for name in names}, header["info"])
        if _checksum(model) != header["checksum"]:
            raise CuratorError(f"{path} is damaged: its contents do not match their checksum")
        model.info = _upgraded_info(header)
    if kind and model.kind != kind:
        raise CuratorError(f"{path} holds a {model.kind} model, not a {kind}")
    return model


def add_to_info(path: Path, extra: dict[str, Any]) -> None:
    """Rewrite a file with more in its header."""
    model = read_model(path)
    write_model(path, ModelFile(model.kind, model.arrays, model.info | extra))


def weights_digest(path: Path | str) -> str:
    """The same for every file that holds these arrays, whatever its name and its header."""
    digest = hashlib.sha256()
    for name, array in sorted(read_model(path).arrays.items()):
        digest.update(name.encode() + array.tobytes())
    return digest.hexdigest()
