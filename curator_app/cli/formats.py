"""Commands that bring faces in and write them out."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, confirm

from curator_app.cli.common import Datasets, command, full, given, progress_bar, run_job, workspace
from curator_app.cli.options import Domains, Fields, Frames, Sources, Tags, face_filter
from labeling.formats import READABLE, WRITABLE
from labeling.formats.read_as import PLAIN, WORDS
from labeling.frames import DEFAULT_FRAMES
from landmarks.vocabulary import Split
from landmarks.wording import joined

if TYPE_CHECKING:
    from curator_app.workflows.datasets.exporting import Exported
    from curator_app.workflows.datasets.import_preview import ImportSummary
    from curator_app.workflows.datasets.importing import ImportResult

_READ_AS = (
    "How to read the labels' numbers, in place of checking them against the faces. One or more of these, with commas: "
    + "; ".join(f"{word} ({meaning})" for word, meaning in WORDS.items())
    + "; the size at which they were made (640x480); or a factor (x0.5). "
    + "FILE=WORDS is for that label file alone."
)


@command("import")
def import_(
    paths: Annotated[
        list[Path], Argument(help="A label file, its folder or a zip; or any number of videos and folders of photos.")
    ],
    name: Annotated[str, Option(help="The dataset to make, or to add to.")],
    frames: Frames = DEFAULT_FRAMES,
    format: Annotated[str | None, Option(help=f"{joined(READABLE, 'or')}. Detected, if left out.")] = None,
    split: Annotated[Split | None, Option(help="One split for every face, over what the files declare.")] = None,
    domain: Annotated[str | None, Option(help="low light, back light, extreme pitch, or your own word.")] = None,
    boxes: Annotated[Path | None, Option(help="A CSV of your detector's boxes: file, x0, y0, x1, y1.")] = None,
    scheme: Annotated[
        str | None, Option(help=f"The points' scheme, where their names or count do not tell; {PLAIN} for your own.")
    ] = None,
    read_as: Annotated[str | None, Option(help=_READ_AS)] = None,
    subject: Annotated[
        str | None, Option(help="One person or video for all these photos, kept on one side of every split.")
    ] = None,
    made_by: Annotated[
        str | None, Option(help="The model that predicted these points. They are then never taken for a person's.")
    ] = None,
    terms: Annotated[str | None, Option(help="The terms of use of the dataset, or of the --made-by model.")] = None,
    link: Annotated[bool, Option("--link", help="Leave the images where they are.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Say what it would add, replace or move, and store nothing.")
    ] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask before replacing labels or moving photos.")] = False,
) -> "ImportResult | ImportSummary":
    """Import a dataset or photos. Importing twice adds nothing; bad files are listed, and the rest go in."""
    from curator_app.wording.imports import change_sentences, options_offered, with_options
    from curator_app.workflows.datasets import import_preview
    from curator_app.workflows.datasets.import_request import ImportRequest
    from db.tally import dataset_names

    options = given(format=format, split=split, domain=domain, boxes=full(boxes), scheme=scheme, subject=subject)
    options |= {"frames": frames, "more_paths": [full(path) for path in paths[1:]]}
    request = ImportRequest(full(paths[0]), name, link=link, made_by=made_by, terms=terms, read_as=read_as, **options)
    with workspace().read() as session:
        should_ask = not yes and sys.stdin.isatty() and name in dataset_names(session).values()
    if dry_run:
        with progress_bar() as progress:
            return with_options(import_preview.dry_run(workspace(), request, progress))
    if should_ask:
        with progress_bar() as progress:
            effects = import_preview.preview(workspace(), request, progress=progress).summary["effects"]
        if effects["updated"] or effects["moved"]:
            question = [*change_sentences(effects), "`curator undo` takes it back. Go on?"]
            confirm("\n".join(question), abort=True, err=True)
    with options_offered():
        result: ImportResult = run_job(request)
    return with_options(result)


@command("export")
def export(
    format: Annotated[str, Option(help=f"{joined(WRITABLE, 'or')}.")],
    out: Annotated[Path, Option(help="A new or empty folder, or a .zip.")],
    datasets: Datasets = None,
    snapshot: Annotated[int | None, Option(help="A snapshot's faces, with their labels of then.")] = None,
    splits: Annotated[list[str] | None, Option("--split", help="Only train, validation or test faces.")] = None,
    verdicts: Annotated[
        list[str] | None, Option("--verdict", help="Only unreviewed, accepted or rejected faces.")
    ] = None,
    domains: Domains = None,
    sources: Sources = None,
    tags: Tags = None,
    fields: Fields = None,
    rejected: Annotated[bool, Option("--rejected", help="Include rejected faces.")] = False,
    scheme: Annotated[str | None, Option(help="Write the points that the labels share with this scheme.")] = None,
) -> "Exported":
    """Write labelled faces out, with their images."""
    from curator_app.workflows.datasets.exporting import ExportRequest

    where = face_filter(
        fields,
        datasets=datasets,
        snapshot=snapshot,
        splits=splits,
        verdicts=verdicts,
        domains=domains,
        sources=sources,
        tags=tags,
    )
    result: Exported = run_job(ExportRequest(format, full(out), where, rejected, scheme))
    return result
