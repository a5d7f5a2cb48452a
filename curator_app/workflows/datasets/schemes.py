"""A workspace's own point schemes, and the one that it is working in."""

import re
from pathlib import Path

import numpy as np

from db import schemes as stored
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.files import write_whole
from landmarks.schemes import IBUG, Scheme, Schemes, read_scheme

_WORKING = "scheme"  # the setting that names it
_NAME = re.compile(r"[a-z0-9][a-z0-9_+-]{0,59}")


def schemes_of(workspace: Workspace) -> Schemes:
    """The built-in schemes and the workspace's own, by name."""
    return Schemes(workspace.root / "schemes")


def working_scheme(workspace: Workspace, datasets: list[str] | None = None) -> Scheme:
    """The scheme that labelling and training use unless told otherwise.

    It is the one that was chosen, or else that of the first label that people made, so later labels never change it.
    Named datasets that have no label in it keep to their own.
    """
    schemes = schemes_of(workspace)
    name = workspace.setting(_WORKING)
    with workspace.read() as session:
        if name not in schemes:
            name = next(iter(stored.leading_schemes(session, [])), IBUG.name)
        own = stored.leading_schemes(session, datasets) if datasets else []
    return schemes[own[0] if own and name not in own else name]


def chosen_scheme(workspace: Workspace, schemes: Schemes) -> Scheme | None:
    """The working scheme, if someone has chosen one. Unlike `working_scheme`, this reads no labels."""
    name = workspace.setting(_WORKING)
    if name not in schemes:
        return None
    return schemes[name]


def use_scheme(workspace: Workspace, name: str) -> Scheme:
    """Make it the working scheme."""
    scheme = schemes_of(workspace)[name]
    workspace.set_setting(_WORKING, scheme.name)
    return scheme


def check_name(name: str) -> None:
    """A scheme's name is also its file's."""
    if not _NAME.fullmatch(name):
        raise CuratorError(f"'{name}' cannot name a scheme: use up to 60 small letters, digits, _ and -")


def file_of(workspace: Workspace, name: str) -> Path:
    """Where the scheme of this name is stored. A name that is a path is refused."""
    if Path(name).name != name or not name.isprintable():
        raise CuratorError(f"'{name}' cannot name a scheme")
    return workspace.root / "schemes" / f"{name}.toml"


def write_scheme(workspace: Workspace, scheme: Scheme) -> None:
    """Store a scheme, in place of any of the same name."""
    write_whole(file_of(workspace, scheme.name), scheme.to_toml().encode())


def _check_same_points(known: Scheme, scheme: Scheme) -> None:
    """A scheme that was given its meaning later still answers to its points' old names."""
    order = np.arange(len(known), dtype=float)[:, None]
    if not np.array_equal(known.convert(order, scheme), order):
        raise CuratorError(f"there is already a scheme {scheme.name} with other points; choose another name")


def keep_scheme(workspace: Workspace, scheme: Scheme) -> None:
    """Make a scheme known that came with a file or a teacher."""
    if scheme.name in (known := schemes_of(workspace)):
        _check_same_points(known[scheme.name], scheme)
    else:
        write_scheme(workspace, scheme)


def add_scheme(workspace: Workspace, path: Path) -> Scheme:
    """From a TOML file, which may also bring new parts or pairs for a scheme that is there."""
    scheme = read_scheme(path)
    known = schemes_of(workspace)
    if scheme.name in known and known[scheme.name].points != scheme.points:
        raise CuratorError(f"there is already a scheme {scheme.name} with other points; give the file another name")
    write_whole(file_of(workspace, scheme.name), path.read_bytes())
    return scheme
