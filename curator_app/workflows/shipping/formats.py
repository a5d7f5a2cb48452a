"""Which formats a model can be exported in."""

from typing import cast

from curator_app.workflows.models.kinds import KINDS, library_of
from curator_app.workflows.models.resolved import ResolvedModel
from labeling.own_points.adapter import ADAPTER
from landmarks.vocabulary import ModelKind
from training.export import FORMATS, NATIVE, ExportFormat
from training.student import Student


def refusal_of(model: ResolvedModel, format: ExportFormat) -> str | None:
    """Why the model cannot be written so, if it cannot."""
    if library_of(model.path):
        return f"{model.path.name} is another library's file already, and cannot be converted"
    if model.is_student:
        return format.refusal(cast(Student, model.load()))
    if format is NATIVE:
        return None
    if model.kind != ModelKind.TEACHER or not format.is_pipeline:
        return f"a {KINDS[model.kind].title} does not export as {format.name}; it exports as native, to a .lcm file"
    if ADAPTER in model.info:
        return "a teacher of your own points does not export as onnx; train a student on its labels, and export that"
    if not model.info.get("verifies", True):
        return "this teacher never learnt to tell faces from other things, which the onnx pipeline needs"
    return None


def formats_of(model: ResolvedModel) -> list[ExportFormat]:
    """The formats in which this model can be exported."""
    return [format for format in FORMATS.values() if not refusal_of(model, format)]
