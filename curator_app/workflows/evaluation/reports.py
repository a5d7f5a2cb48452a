"""An evaluation or a comparison as one self-contained HTML file, or as CSV."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jinja2 import StrictUndefined, Template

from curator_app.wording import scores as wording
from curator_app.workflows.evaluation.evaluating import Evaluation
from curator_app.workflows.evaluation.scoring import Scored, Shapes, unit_of
from curator_app.workflows.pictures import drawn
from labeling.formats.tables import write_rows
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.files import write_whole
from landmarks.schemes import Schemes
from training.metrics import ced

# The model in question is blue, and the label or the other model orange, on faces and in charts alike.
COLOURS = ("#3d9bd6", "#e69f00")
_CURVE_REACH = 2.5  # failure limits
_WORST_FACES = 8


def ced_limits(evaluation: Evaluation) -> Array:
    """The errors at which its curve is drawn."""
    return np.linspace(0, _CURVE_REACH * evaluation.main.by.failure_above, 81)


def beside_label(scored: Scored, index: int, schemes: Schemes) -> bytes:
    """A JPEG of one face, with the model's points in blue over the label's in orange."""
    row = scored.rows[index]
    label = Shapes(np.asarray(row.points), schemes[str(row.scheme)])
    return drawn(row.image.pixels(), row.box, [scored.shape(index), label])


def beside_each_other(first: Scored, second: Scored, index: int) -> bytes:
    """A JPEG of one face, with the second model's points in blue over the first's in orange."""
    row = second.rows[index]
    return drawn(row.image.pixels(), row.box, [second.shape(index), first.shape(index)])


def as_csv(evaluations: Sequence[Evaluation]) -> str:
    """A row a face, a column a model. The means are of the rows that say `in the means`."""
    scored = evaluations[0].scored
    sets = evaluations[0].task.faces.sets
    names = [one.name for one in evaluations]
    rows: list[list[object]] = [["face", "image", "set", "domain", "measure", *names, "unit", "points", "in the means"]]
    for index, row in enumerate(scored.rows):
        face = [row.id, row.name, sets[index][-1], row.domain, scored.units.measures[index]]
        errors = [round(float(one.scored.errors[index]), 4) for one in evaluations]
        unit = unit_of(scored.units.normalisers[index])
        rows.append([*face, *errors, unit, int(scored.shared[index].sum()), int(scored.averaged[index])])
    return write_rows(rows)


def _curves(evaluations: Sequence[Evaluation]) -> bytes:
    from matplotlib.figure import Figure

    drawing = Figure((6.5, 3.6), layout="tight")
    axes = drawing.subplots()
    limits = ced_limits(evaluations[0])
    for one, colour in zip(evaluations[::-1], COLOURS, strict=False):
        axes.plot(limits, ced(one.errors, limits), color=colour, label=" " + one.name.replace("$", r"\$"))
    measure = wording.measure_and_unit(evaluations[0].overall)
    axes.set(xlabel=measure, ylabel="share of faces", xlim=(0, limits[-1]), ylim=(0, 1))
    axes.grid(alpha=0.3)
    axes.legend()
    drawing.savefig(out := io.BytesIO(), format="png", dpi=130)
    return out.getvalue()


def as_html(evaluations: Sequence[Evaluation]) -> str:
    """One model's report, or two models' comparison."""
    first = evaluations[0]
    last = evaluations[-1]
    index_of = {row.id: index for index, row in enumerate(last.scored.rows)}
    worst = [
        (last.scored.rows[index].name, last.scored.errors[index], beside_label(last.scored, index, last.task.schemes))
        for index in last.scored.worst_first(last.main)[:_WORST_FACES]
    ]
    source = (Path(__file__).parent / "report.html").read_text("utf-8")
    template: Template = Template(source, autoescape=True, undefined=StrictUndefined)
    return template.render(
        models=[wording.worded_evaluation(one) for one in evaluations],
        compared=wording.worded_comparison(first, last) if len(evaluations) > 1 else None,
        curves=_curves(evaluations),
        worst=worst,
        both_on=lambda face_id: beside_each_other(first.scored, last.scored, index_of[face_id]),
        base64=lambda picture: base64.b64encode(picture).decode(),
        wording=wording,
        figure=wording.figure,
    )


def check_report_name(path: Path) -> None:
    """Refuse a name that `write_report` would, before the slow work."""
    if path.suffix.lower() not in (".html", ".csv"):
        raise CuratorError("a report's name ends in .html or .csv")


def write_report(path: Path, evaluations: Sequence[Evaluation]) -> None:
    """In the format that the name ends in."""
    check_report_name(path)
    text = as_csv(evaluations) if path.suffix.lower() == ".csv" else as_html(evaluations)
    write_whole(path, text.encode())
