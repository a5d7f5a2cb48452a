"""Make the README's animation from the demonstration: `python -m benchmarks.animation`."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from curator_app.workflows.demonstration.camera import filmed
from curator_app.workflows.demonstration.portraits import MadeUpFace, made_up_face
from curator_app.workflows.models import registry
from curator_app.workflows.pictures import ORANGE, SKY, YELLOW, draw_shape, in_colour
from curator_app.workflows.sample import SampleRequest, run_sample
from db.faces import FaceFilter, read_faces
from db.workspace import Workspace
from labeling import load_pipeline
from landmarks.arrays import Array
from landmarks.geometry import similarity, transform
from landmarks.images import to_grey
from landmarks.schemes import IBUG
from tests.helpers import ROOT
from training.gtx.blink import blink

_SIDE = 256  # pixels, of each of the two panels
_CLIP_FRAMES = 36
_FONT = ImageFont.load_default(15)


def panel(image: Array, points: Array | None, colour: tuple[int, int, int]) -> Array:
    scale = _SIDE / len(image)
    canvas = in_colour(cv2.resize(image, (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC))
    if points is not None:
        draw_shape(canvas, (points + 0.5) * scale - 0.5, IBUG, colour)
    return canvas


def slide(title: str, panels: list[Array], captions: list[str]) -> Image.Image:
    picture = Image.new("RGB", (2 * _SIDE, _SIDE + 56), (24, 24, 24))
    picture.paste(Image.fromarray(np.hstack(panels)), (0, 28))
    draw = ImageDraw.Draw(picture)
    draw.text((8, 5), title, font=_FONT)
    for place, caption in enumerate(captions):
        draw.text((8 + place * _SIDE, _SIDE + 33), caption, font=_FONT)
    return picture


def clip() -> list[Array]:
    """A new made-up face that sways and blinks before the demonstration's camera."""
    face = made_up_face(np.random.default_rng(3))
    side = len(face.image)
    middle = complex(side / 2, side / 2)
    frames = []
    for number in range(_CLIP_FRAMES):
        phase = 2 * np.pi * number / _CLIP_FRAMES
        matrix = similarity(np.exp(0.2j * np.sin(phase)), middle, middle + 8 * np.cos(phase))
        image = cv2.warpAffine(to_grey(face.image), matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)
        points = transform(matrix, face.points)
        blink(image, points, IBUG, max(0, 1 - abs(number - 20) / 3))
        frames.append(filmed(MadeUpFace(image, points), np.random.default_rng(0)))
    return frames


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(Path(scratch) / "workspace")
        result = run_sample(workspace, SampleRequest())
        with workspace.read() as session:
            rows = read_faces(session, workspace.root, FaceFilter(splits=["train"]))[:5]
        title = "curator adapt footage --name mine"
        captions = ["your footage", "model-labelled by the teacher"]
        slides = [
            slide(title, [panel(row.image.pixels(), points, YELLOW) for points in (None, row.points)], captions)
            for row in rows
        ]
        pipelines = [load_pipeline(result["start"]), load_pipeline(registry.resolve(workspace, result["model"]).path)]
        for frame in clip():
            before, after = (pipeline.track(frame)[0] for pipeline in pipelines)
            signals = f"adapted: roll {after.pose[2]:+.0f}, eyes {np.mean(after.eye_openness):.1f} open"
            panels = [panel(frame, before.points, ORANGE), panel(frame, after.points, SKY)]
            slides.append(slide("curator track mine clip.mp4", panels, ["shipped", signals]))
    durations = [600] * len(rows) + [110] * _CLIP_FRAMES
    slides[0].save(ROOT / "docs/adapting.webp", save_all=True, append_images=slides[1:], duration=durations, quality=60)


if __name__ == "__main__":
    main()
