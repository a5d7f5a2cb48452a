"""The teacher as the ONNX folder's landmark model. This module imports torch."""

import copy
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from labeling.teacher import Teacher
from landmarks.geometry import bounding_box
from landmarks.schemes import IBUG
from training.export.onnx_signals import signals_graph
from training.export.onnx_student import landmark_graph, run_network, write_graphs
from training.networks.exporting import onnx_graph


class _TwoLooks(nn.Module):
    """The network on a canvas and on its mirror image, merged as the teacher merges its looks."""

    def __init__(self, teacher: Teacher) -> None:
        super().__init__()
        self.network = copy.deepcopy(teacher.runner).cpu()
        self.mirror = np.asarray(IBUG.mirror).tolist()
        self.lean = torch.tensor(teacher.lean * teacher.network.canvas_face, dtype=torch.float32)

    def _unmirrored(self, values: Tensor) -> Tensor:
        return torch.stack([values[0], values[1][self.mirror]])

    def forward(self, canvas: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        last = self.network(torch.cat([canvas, canvas.flip(3)]))[-1]
        x, y = self._unmirrored(last.points).unbind(2)
        points = torch.stack([torch.stack([x[0], self.network.canvas - 1 - x[1]]), y], 2)
        weights = (-4 * last.spread.mean(1).log()).softmax(0)
        hidden = self._unmirrored(last.estimate.hidden_logit).mean(0)
        return (weights[:, None, None] * points).sum(0) + self.lean, hidden, last.face_logit.mean(0, keepdim=True)


def write(teacher: Teacher, folder: Path) -> list[Path]:
    """As `training.export.onnx_student.write`, for a teacher of the network's own 68 points."""
    size = teacher.network.canvas
    network = onnx_graph(_TwoLooks(teacher), {"patch": torch.zeros(1, 1, size, size)}, ["points", "hidden", "held"])
    locate = partial(run_network, network, size, teacher.network.canvas_face / size, False)
    mean = teacher.shapes.mean + 0.5
    graphs = {
        "student.onnx": landmark_graph(locate, mean, bounding_box(mean)),
        "signals.onnx": signals_graph(IBUG, mean_face=True, hidden_points=True),
    }
    return write_graphs(folder, IBUG, graphs)
