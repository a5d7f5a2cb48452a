"""MATLAB files."""

from pathlib import Path
from typing import Any

from landmarks.errors import CuratorError


def read_mat(path: Path, names: list[str]) -> dict[str, Any]:
    from scipy.io import loadmat

    try:
        return dict(loadmat(path, variable_names=names, simplify_cells=True))
    except Exception as error:  # its reader raises a dozen kinds on a damaged file
        raise CuratorError(f"not a readable MATLAB file ({error})") from error
