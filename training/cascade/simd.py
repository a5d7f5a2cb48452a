"""SIMD for numba: a value of 32 or 16 floats that stays in vector registers. LLVM fits it to the processor."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from landmarks.arrays import Array

WIDTH = 32
LINE = 16  # the floats in one cache line


class _Vector(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(f"Float32x{width}")
        self.width = width

    @property
    def llvm(self) -> Any:
        return ir.VectorType(ir.FloatType(), self.width)


_primitive_model: Any = models.PrimitiveModel
register_model(_Vector)(lambda manager, vector: _primitive_model(manager, vector, vector.llvm))
_compiled: Any = intrinsic


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, width: int) -> tuple[Any, Any]:
    array = signature.args[0]
    vector = ir.VectorType(context.get_data_type(array.dtype), width)
    start = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
    return builder.bitcast(start, vector.as_pointer()), vector


def _makers(vector: _Vector) -> tuple[Any, Any]:
    """`load` and `splat` for one width."""

    def load(typing: Any, array: Any, offset: Any) -> Any:
        """Elements of a contiguous array from a flat offset, as floats. Unchecked."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer, stored = _pointer(context, builder, signature, arguments, vector.width)
            values = builder.load(pointer, align=1, typ=stored)
            if array.dtype == types.float32:
                return values
            return (builder.sitofp if array.dtype.signed else builder.uitofp)(values, vector.llvm)

        return vector(array, types.int64), generate

    def splat(typing: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            first = builder.insert_element(vector.llvm(None), arguments[0], ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.width)(None))

        return vector(types.float32), generate

    return _compiled(load), _compiled(splat)


def _store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments, vector.width)[0], align=1)

    return (types.void(array, types.int64, vector), generate) if array.dtype == types.float32 else None


def _above(typing: Any, left: Any, right: Any) -> Any:
    """1 where the left is larger, else 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), left.llvm([1.0] * left.width), left.llvm(None))

    return left(left, right), generate


load, splat = _makers(_Vector(WIDTH))
load_line, splat_line = _makers(_Vector(LINE))
store, above = _compiled(_store), _compiled(_above)


def _define(operation: Callable[..., Any], instruction: str) -> None:
    def typed(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments)

        return left(left, right), generate

    apply = _compiled(typed)

    def implementation(left, right):  # type: ignore[no-untyped-def]  # numba compares the annotations too
        return (lambda left, right: apply(left, right)) if isinstance(left, _Vector) and left == right else None

    overload(operation)(implementation)


for _operation, _instruction in ((operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul")):
    _define(_operation, _instruction)


def padded(count: int) -> int:
    """A count rounded up to a multiple of the vector width."""
    return -(-count // WIDTH) * WIDTH


def aligned(array: Array) -> Array:
    """A copy that starts on a cache line, so that a 64-byte row costs one line and not two."""
    room = np.empty(array.nbytes + 64, np.uint8)
    start = -room.ctypes.data % 64
    copy = room[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def spacious(array: Array) -> Array:
    """A copy with room behind it, for kernels that read a whole vector at the array's last element."""
    return np.concatenate([array.ravel(), np.zeros(WIDTH, array.dtype)])[: array.size].reshape(array.shape)
