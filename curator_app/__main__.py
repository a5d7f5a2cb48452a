"""The `curator` command."""

import atexit
import gc
import os
import signal
import sys
from pathlib import Path

_ENVIRONMENT = {
    "GOMP_SPINCOUNT": "1000",  # torch's idle threads otherwise spin, and two jobs at once all but stop each other
    "OPENCV_LOG_LEVEL": "SILENT",
    "PYTHONSAFEPATH": "1",  # our worker processes import nothing from the user's folder
}


def main() -> None:
    """Set up the process, and run the `curator` command."""
    # Our packages have common names, so they go ahead of a user's own `db.py` or `training/`.
    sys.path.insert(0, str(Path(__file__).parent.parent))
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # cancels a job; a background process would ignore it
    # Imports make many objects and no garbage, so collecting less often starts a command a fifth sooner.
    gc.set_threshold(100_000)
    from curator_app.cli import run

    atexit.register(gc.freeze)  # and nothing needs collecting on the way out
    run()


if __name__ == "__main__":
    main()
