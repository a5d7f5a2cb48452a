"""Options that several commands take."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from curator_app.cli.common import given
from landmarks.errors import CuratorError

if TYPE_CHECKING:
    from db.faces import FaceFilter

Domains = Annotated[list[str] | None, Option("--domain", help="Only this domain.")]


Sources = Annotated[list[str] | None, Option("--source", help="Only imported, teacher or edited labels.")]


Tags = Annotated[list[str] | None, Option("--tag", help="Only low_light, back_light or extreme_pitch faces.")]


Fields = Annotated[list[str] | None, Option("--field", help="Only faces with NAME=VALUE, such as camera=051.")]


def face_filter(fields: list[str] | None = None, **chosen: Any) -> "FaceFilter":
    """The filter that a command's options describe. Each of `fields` is NAME=VALUE."""
    from db.faces import FaceFilter

    if any("=" not in pair for pair in fields or []):
        raise CuratorError("a field filter is NAME=VALUE")
    return FaceFilter(**given(**chosen), fields=dict(pair.split("=", 1) for pair in fields or []))


Name = Annotated[str, Option(help="A name for the new model.")]


Steps = Annotated[int | None, Option(min=1, help="Training steps.")]


Batch = Annotated[int | None, Option(min=4, help="Pictures a step.")]


Frames = Annotated[
    int, Option(min=1, help="The most frames to keep of all the videos; fewer if they have no more to teach.")
]


Seed = Annotated[int, Option(min=0)]


ImageNet = Annotated[bool, Option(help="Start from ImageNet's ResNet-18, downloaded once from huggingface.co.")]


Confidence = Annotated[
    float | None,
    Option(help="Take unreviewed teacher labels from this confidence on (0.5), each weighted by its own."),
]
