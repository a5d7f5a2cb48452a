"""The command line. Commands import their workflows when they run, which keeps `--help` and `status` quick."""

import io
import sys

from curator_app.cli import (
    accounts,
    adapting,
    datasets,
    evaluating,
    formats,
    home,
    models,
    reviewing,
    running,
    schemes,
    students,
    teachers,
    upkeep,
)
from curator_app.cli.common import app
from landmarks.errors import describe

__all__ = [
    "accounts",
    "adapting",
    "datasets",
    "evaluating",
    "formats",
    "home",
    "models",
    "reviewing",
    "run",
    "running",
    "schemes",
    "students",
    "teachers",
    "upkeep",
]


def run() -> None:
    """Run the command that was typed. An error ends it with a message, not a traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a pipe on Windows has a code page that lacks most letters
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="curator")
    except Exception as error:
        sys.exit(f"curator: {describe(error)}")
