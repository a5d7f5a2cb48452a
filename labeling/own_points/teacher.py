"""A teacher of any scheme: the network, with an adapter."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

from labeling.own_points.adapter import Adapter
from labeling.own_points.views import View
from labeling.teacher import Teacher, TeacherPrediction
from landmarks.arrays import Array
from training.model_file import ModelFile


@dataclass(kw_only=True)
class SchemeTeacher(Teacher):
    adapter: Adapter

    def in_scheme(self, images: Sequence[Array], labels: Sequence[TeacherPrediction]) -> list[TeacherPrediction]:
        adapted = []
        for image, label in zip(images, labels, strict=True):
            own = self.adapter.predict(View.of(image, label, self.scheme))
            adapted.append(replace(label, base=label, **vars(own)))
        return adapted

    def to_file(self) -> ModelFile:
        return self.adapter.added_to(super().to_file())

    @staticmethod
    def from_file(file: ModelFile) -> "SchemeTeacher":
        network = Teacher.from_file(file)
        adapter = Adapter.from_file(file)
        inherited = {field.name: getattr(network, field.name) for field in fields(network) if field.init}
        inherited["scheme"] = adapter.scheme
        return SchemeTeacher(**inherited, adapter=adapter)
