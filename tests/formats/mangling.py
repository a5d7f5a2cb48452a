"""Random harm to label files. To fuzz each parser for two minutes: `python -m tests.formats.mangling 120`."""

import os
import random
import re
import shutil
import sys
import tempfile
import traceback
from collections import Counter
from multiprocessing import Process
from pathlib import Path
from unittest.mock import patch

import numpy as np

from curator_app.workflows.datasets.exporting import ExportRequest, export_dataset
from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.datasets.import_survey import survey
from db.workspace import Workspace
from labeling.formats import WRITABLE
from labeling.formats.check.pictures import Pictures
from landmarks.errors import CuratorError
from landmarks.geometry import bounding_box
from landmarks.schemes import IBUG, Schemes
from tests.formats import built
from tests.formats.saved import WRITERS, as_csv, imported, scenes

TOKEN = re.compile(rb'"[^"\n]{0,40}"|[\w.+-]+|\[[^\[\]]*\]|\{[^{}]*\}|<[^<>]*>')
BINARY = (".mat", ".sqlite", ".mp4", ".avi")
ODD = [
    *b'null true [] {} [[]] "" "x" 0 -1 -0.0 1e999 nan inf 1e30 1.5 \xff \x00 & < ; , ../ \xc2\xb2'.split(),
    b"9" * 20,
]


def mangled(data, rng):
    for _ in range(rng.choice([1, 1, 2, 6])):
        tokens = list(TOKEN.finditer(data)) or [re.match(b"", data)]
        # Most of a label file is numbers, and its structure lies in the rest.
        words = [token for token in tokens if not re.fullmatch(rb"[\d.-]+", token[0])]
        token, other = rng.choice(words if words and rng.random() < 0.7 else tokens), rng.choice(tokens)[0]
        before, after = data[: token.start()], data[token.end() :]
        new = rng.choice([*ODD, b"", b"\n", other, token[0] * 2])
        data = rng.choices(
            [before + new + after, data.replace(token[0], new) if token[0] else data, before], [12, 6, 1]
        )[0]
    return data


def damaged(data, rng):
    """For binary files, whose structure lies mostly near one end."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 2, 8, 30])):
        at = rng.choice([1, -1]) * int(len(data) * rng.random() ** 3)
        data[at] = rng.choice([0, 1, 127, 255, rng.randrange(256)])
    return bytes(data if rng.random() < 0.9 else data[: rng.randrange(len(data))])


def survives(workspace, folder, rng):
    """Whether a survey of the folder, with one file mangled, ends in sound labels or a plain refusal."""
    file = rng.choice(sorted(path for path in folder.rglob("*.*") if path.suffix not in (".jpg", ".png")))
    whole = file.read_bytes()
    file.write_bytes((damaged if file.suffix in BINARY else mangled)(whole, rng))
    # The networks see no faces here, since it is the parsers that are tried.
    blind = patch.multiple(Pictures, faces=lambda *_: [], boxes=lambda *_: np.zeros((0, 4)), face_near=lambda *_: None)
    try:
        with blind, survey(workspace, ImportRequest(str(folder), "set")) as found:
            for photo in found.photos:
                found.opener.foresee(photo, decode=False)
                for face in photo.faces:
                    assert face.points is None or len(face.points) == len(found.schemes[face.scheme])
    except CuratorError:
        pass
    finally:
        file.write_bytes(whole)
    return True


def samples(root):
    """A folder in each format that can be made here, and one of each of our exports."""
    for name, write in WRITERS.items():
        labels = scenes(root / name, range(2))
        write(root / name, {file: IBUG.convert(points, Schemes()["five"]) for file, points in labels.items()})
    labels = scenes(root / "boxes", range(2))
    as_csv(root / "boxes", {file: bounding_box(points) for file, points in labels.items()}, "file,x0,y0,x1,y1")
    for name, build in built.BUILDERS.items():
        build(root / name, 2)
    imported(source := Workspace(root / ".source"), root / "csv")
    for name in WRITABLE:
        export_dataset(source, ExportRequest(name, str(root / f"our-{name}")))
    return sorted(root.glob("[a-z]*"))


def fuzz(folder, seconds):
    rng, crashes, runs, workspace = random.Random(), Counter(), 0, Workspace(folder.parent / ".workspace")
    while sum(os.times()[:4]) < seconds:  # CPU time, with that of child processes
        runs += 1
        try:
            survives(workspace, folder, rng)
        except Exception as error:
            where = "".join(traceback.format_tb(error.__traceback__)[-3:])
            crashes[where] += 1
            if crashes[where] == 1:
                print(f"{folder.name}: {error!r}\n{where}", flush=True)
    print(f"{folder.name}: {runs} files, {len(crashes)} kinds of crash", flush=True)


def main(seconds, *names):
    """A parser has a process of its own, since one in C can take its process down. Its last file is then kept."""
    root, died = Path(tempfile.mkdtemp()), False
    for folder in samples(root):
        if folder.name in names or not names:
            (process := Process(target=fuzz, args=(folder, float(seconds)))).start()
            process.join()
            if process.exitcode:
                died = True
                print(f"{folder.name}: the process ended with {process.exitcode}, on the files in {folder}", flush=True)
    if not died:
        shutil.rmtree(root)


if __name__ == "__main__":
    main(*sys.argv[1:])
