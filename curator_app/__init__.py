"""The Python interface, the app, the command line, the job worker, and the workflows that they all call."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from curator_app.interface import Curator, CuratorError, FaceFilter

__version__ = "0.3.0.dev0"
__all__ = ["Curator", "CuratorError", "FaceFilter", "__version__"]


def __getattr__(name: str) -> object:
    """The interface is imported on first use, so that commands start without it."""
    if name not in __all__:
        raise AttributeError(f"module 'curator_app' has no attribute '{name}'")
    from pathlib import Path
    from runpy import run_path

    shadowing = run_path(str(Path(__file__).parent.parent / "landmarks/shadowing.py"))
    shadowing["refuse_shadowed"]("db", "labeling", "landmarks", "training")
    from curator_app import interface

    return getattr(interface, name)
