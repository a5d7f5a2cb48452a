"""From a student's network to its ONNX graph, and back. The graph is the only copy of the weights."""

import onnx
import torch
from onnx import numpy_helper

from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.schemes import Scheme
from training.cnn.network import Answers, Network
from training.cnn.settings import PATCH
from training.networks.exporting import onnx_graph
from training.networks.fitting import load_weights
from training.networks.running import fused

_PREFIX = "network."  # of the weights' names in the graph


def weights_in(graph: bytes) -> dict[str, Array]:
    """The weights in a serialised ONNX graph, by their names in the network."""
    tensors = onnx.load_from_string(graph).graph.initializer
    return {tensor.name.removeprefix(_PREFIX): numpy_helper.to_array(tensor) for tensor in tensors}


def network_with(weights: dict[str, Array], scheme: Scheme) -> Network:
    """A network to train further. Its batch normalisations are folded in, so a few faces cannot skew them."""
    network = fused(Network(scheme))
    if network.state_dict().keys() - weights.keys():
        raise CuratorError("this CNN has other layers than this release trains; start from student-cnn")
    load_weights(network, weights)
    return network


def graph_of(network: Network) -> bytes:
    """The fused network as serialised ONNX: a patch (1, 1, PATCH, PATCH) to `points`, `hidden` and `held`."""
    example = {"patch": torch.zeros(1, 1, PATCH, PATCH)}
    with torch.no_grad():
        return onnx_graph(Answers(fused(network)).cpu(), example, ["points", "hidden", "held"])


def with_weights(graph: bytes, weights: dict[str, Array]) -> bytes:
    """The graph with other values for some of its weights. Exporting it again would take seconds."""
    model = onnx.load_from_string(graph)
    for tensor in model.graph.initializer:
        if (name := tensor.name.removeprefix(_PREFIX)) in weights:
            tensor.CopyFrom(numpy_helper.from_array(weights[name], tensor.name))
    return bytes(model.SerializeToString())
