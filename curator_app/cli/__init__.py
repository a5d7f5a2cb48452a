"""The command line. Commands import their workflows when they run, which keeps `--help` and `status` quick."""

import sys

from curator_app.cli import datasets, models, reviewing, upkeep
from curator_app.cli.common import app
from landmarks.errors import describe

__all__ = ["datasets", "models", "reviewing", "run", "upkeep"]


def run() -> None:
    try:
        app(prog_name="curator")
    except Exception as error:
        sys.exit(f"curator: {describe(error)}")
