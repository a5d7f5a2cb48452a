"""The `curator` command."""

import os
import sys
from pathlib import Path


def main() -> None:
    # Our packages have common names, so they go ahead of a user's own `db.py` or `training/`.
    sys.path.insert(0, str(Path(__file__).parent.parent))
    for quiet, level in (("OPENCV_LOG_LEVEL", "SILENT"), ("OPENCV_FFMPEG_LOGLEVEL", "-8")):
        os.environ.setdefault(quiet, level)
    from curator_app.cli import run

    run()


if __name__ == "__main__":
    main()
