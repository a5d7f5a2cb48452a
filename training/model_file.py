"""Model files: safetensors arrays with one JSON header. Nothing is unpickled."""

import json
import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from landmarks.arrays import Array
from landmarks.errors import CuratorError

FORMAT_VERSION = 1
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
    partial = Path(f"{path}.{os.getpid()}.part")
    try:
        with partial.open("wb") as file:
            file.write(save(model.arrays, {_HEADER: json.dumps(header, sort_keys=True)}))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_model(path: Path | str, kind: str | None = None) -> ModelFile:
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
            names = file.keys()
            model = ModelFile(header["kind"], {name: file.get_tensor(name) for name in names}, header["info"])
            intact = _checksum(model) == header["checksum"]
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise CuratorError(f"{path} is damaged, truncated or not a Landmark Curator model") from error
    if not intact:
        raise CuratorError(f"{path} is damaged: its contents do not match their checksum")
    if kind and model.kind != kind:
        raise CuratorError(f"{path} holds a {model.kind} model, not a {kind}")
    return model
