"""Writing an ONNX graph of standard operators as ordinary expressions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import (
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    ValueInfoProto,
    compose,
    helper,
    numpy_helper,
    version_converter,
)

from landmarks.arrays import Array

OPSET = 18  # the first with an antialiased Resize and bitwise operators; ONNX Runtime has it from 1.14
IR_VERSION = 8
END = 2**62  # of an axis, in a slice

Operand: TypeAlias = "Tensor | ArrayLike"
Shape: TypeAlias = Sequence[int | str]


def _element_type(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def integers(*values: int) -> Array:
    """Axes, sizes and indices, which ONNX wants in 64 bits."""
    return np.array(values, np.int64)


def floats(values: ArrayLike) -> Array:
    """The values as a contiguous float32 array."""
    return np.ascontiguousarray(values, np.float32)


@dataclass(frozen=True)
class Tensor:
    """A value in a graph. Plain numbers beside it take its type; arrays keep their own."""

    graph: "Graph"
    name: str
    dtype: np.dtype[Any]

    def op(self, kind: str, *others: "Operand | None", dtype: DTypeLike | None = None, **attributes: Any) -> "Tensor":
        """The output of an ONNX operator on this tensor and `others`. It has this tensor's type, or `dtype`."""
        return self.graph.node(kind, [self, *others], [dtype or self.dtype], **attributes)[0]

    def __add__(self, other: Operand) -> "Tensor":
        return self.op("Add", other)

    def __sub__(self, other: Operand) -> "Tensor":
        return self.op("Sub", other)

    def __mul__(self, other: Operand) -> "Tensor":
        return self.op("Mul", other)

    def __truediv__(self, other: Operand) -> "Tensor":
        """Integers divide towards zero."""
        return self.op("Div", other)

    def __matmul__(self, other: Operand) -> "Tensor":
        return self.op("MatMul", other)

    def __gt__(self, other: Operand) -> "Tensor":
        return self.op("Greater", other, dtype=bool)

    def __lt__(self, other: Operand) -> "Tensor":
        return self.op("Less", other, dtype=bool)

    def __and__(self, other: Operand) -> "Tensor":
        return self.op("And", other)

    def equals(self, other: Operand) -> "Tensor":
        """Elementwise equality, as booleans."""
        return self.op("Equal", other, dtype=bool)

    def where(self, yes: "Tensor", no: Operand) -> "Tensor":
        """`yes` where this tensor is true, and `no` elsewhere."""
        return self.graph.node("Where", [self, yes, self.graph.tensor(no, yes.dtype)], [yes.dtype])[0]

    def cast(self, dtype: DTypeLike) -> "Tensor":
        """This tensor in another element type."""
        return self.op("Cast", dtype=dtype, to=_element_type(dtype))

    def reshape(self, *shape: int) -> "Tensor":
        """This tensor in another shape."""
        return self.op("Reshape", integers(*shape))

    def transposed(self) -> "Tensor":
        """Of a matrix."""
        return self.op("Transpose", perm=[1, 0])

    def shape(self, start: int, end: int) -> "Tensor":
        """The lengths of the axes from `start` up to `end`, as int64."""
        return self.op("Shape", dtype=np.int64, start=start, end=end)

    def slice(self, start: int, end: int, axis: int = 0) -> "Tensor":
        """The elements from `start` up to `end` along an axis."""
        return self.op("Slice", integers(start), integers(end), integers(axis))

    def take(self, indices: "Tensor | Array", axis: int = 0) -> "Tensor":
        """The elements at these indices along an axis."""
        return self.op("Gather", indices, axis=axis)

    def reduce(self, kind: str, *axes: int, keepdims: bool = True) -> "Tensor":
        """`kind` is Sum, Mean, Min, Max, Prod, L2 or SumSquare. With no axis, over all."""
        return self.op(f"Reduce{kind}", integers(*axes) if axes else None, keepdims=int(keepdims))

    def split(self, parts: int, axis: int = 0) -> list["Tensor"]:
        """This tensor cut into equal parts along an axis."""
        return self.graph.node("Split", [self], [self.dtype] * parts, axis=axis, num_outputs=parts)


def concat(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    """The tensors joined along an axis."""
    return parts[0].op("Concat", *parts[1:], axis=axis)


class Graph:
    def __init__(self, name: str, outer: "Graph | None" = None) -> None:
        self.name = name
        self._numbers: Iterator[int] = outer._numbers if outer else count()
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[ValueInfoProto] = []
        self._outputs: list[ValueInfoProto] = []

    def input(self, name: str, dtype: DTypeLike, shape: Shape) -> Tensor:
        """Declare an input of the graph, and return it."""
        self._inputs.append(helper.make_tensor_value_info(name, _element_type(dtype), shape))
        return Tensor(self, name, np.dtype(dtype))

    def output(self, name: str, value: Tensor, shape: Shape) -> None:
        """Declare a tensor as an output of the graph, under this name."""
        self._nodes.append(helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, _element_type(value.dtype), shape))

    def tensor(self, value: Operand, dtype: DTypeLike = np.float32) -> Tensor:
        """A constant, or a value of the graph around this one, to compute with here."""
        if isinstance(value, Tensor):
            return Tensor(self, value.name, value.dtype)
        array = value if isinstance(value, np.ndarray) else np.array(value, dtype)
        name = f"constant_{next(self._numbers)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return Tensor(self, name, array.dtype)

    def node(
        self, kind: str, operands: Sequence["Operand | None"], dtypes: Sequence[DTypeLike], **attributes: Any
    ) -> list[Tensor]:
        """One operator, with an output for each of `dtypes`. None leaves an optional input out."""
        usual = next(operand.dtype for operand in operands if isinstance(operand, Tensor))
        inputs = ["" if operand is None else self.tensor(operand, usual).name for operand in operands]
        outputs = [Tensor(self, f"{kind.lower()}_{next(self._numbers)}", np.dtype(dtype)) for dtype in dtypes]
        self._nodes.append(helper.make_node(kind, inputs, [output.name for output in outputs], **attributes))
        return outputs

    def embed(self, model: ModelProto, *inputs: Tensor) -> dict[str, Tensor]:
        """Another model's nodes, run on these inputs. Returns its float32 outputs by name."""
        if model.opset_import[0].version != OPSET:
            model = version_converter.convert_version(model, OPSET)
        prefix = f"model_{next(self._numbers)}/"
        inner = compose.add_prefix(model, prefix).graph
        constants = {constant.name for constant in inner.initializer}
        wanted = [value.name for value in inner.input if value.name not in constants]
        self._nodes += [helper.make_node("Identity", [x.name], [name]) for x, name in zip(inputs, wanted, strict=True)]
        self._nodes += inner.node
        self._constants += inner.initializer
        return {out.name.removeprefix(prefix): Tensor(self, out.name, np.dtype(np.float32)) for out in inner.output}

    def proto(self) -> GraphProto:
        """The ONNX graph, without the constants that no node uses."""
        used = {name for node in self._nodes for name in node.input}
        constants = [constant for constant in self._constants if constant.name in used]
        return helper.make_graph(self._nodes, self.name, self._inputs, self._outputs, constants)

    def serialised(self, description: str) -> bytes:
        """The bytes of an ONNX model file that holds this graph."""
        model: ModelProto = helper.make_model(
            self.proto(),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="Landmark Curator",
            doc_string=description,
        )
        return bytes(model.SerializeToString())


def degrees_of(cosine: Tensor, sine: Tensor) -> Tensor:
    """atan2, which ONNX lacks."""
    half_circle = (sine < 0).where(sine.graph.tensor(-180), 180)
    return (sine / (cosine + 1e-20)).op("Atan") * (180 / np.pi) + (cosine < 0).where(half_circle, 0)
