"""A network as an ONNX graph, by torch's own exporter."""

import logging
import warnings
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from training.export.onnx_graph import IR_VERSION, OPSET


def onnx_graph(
    network: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    dynamic: Mapping[int, str] | None = None,
) -> bytes:
    """`inputs` names an example of each input. `dynamic` names the axes of the first input whose length may vary."""
    lengths = [{axis: torch.export.Dim(name) for axis, name in (dynamic or {}).items()}]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the optional packages that are absent
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # of torch's own code
        program = torch.onnx.export(
            network.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_shapes=lengths + [{}] * (len(inputs) - 1) if dynamic else None,
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    model.ir_version = IR_VERSION
    graph = model.graph
    # The exporter notes where each node came from, with this machine's paths.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
    return bytes(model.SerializeToString())
