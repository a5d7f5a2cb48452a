"""A numba value of 32 floats that stays in vector registers. LLVM fits it to whatever processor is there."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, models, overload, register_model

from landmarks.arrays import Array

WIDTH = 32
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
kernel: Any = njit(cache=True, nogil=True, error_model="numpy")


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Any) -> None:
        super().__init__(manager, lanes, _VECTOR)


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any]:
    array = signature.args[0]
    vector = ir.VectorType(context.get_data_type(array.dtype), WIDTH)
    start = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
    return builder.bitcast(start, vector.as_pointer()), vector


def _load(typing: Any, array: Any, offset: Any) -> Any:
    """32 elements of a contiguous array from a flat offset, as floats. Unchecked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, vector = _pointer(context, builder, signature, arguments)
        values = builder.load(pointer, align=1, typ=vector)
        if array.dtype == types.float32:
            return values
        return (builder.sitofp if array.dtype.signed else builder.uitofp)(values, _VECTOR)

    return _LANES(array, types.int64), generate


def _store(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments)[0], align=1)

    return (types.void(array, types.int64, _LANES), generate) if array.dtype == types.float32 else None


def _splat(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _LANES(types.float32), generate


def _above(typing: Any, left: Any, right: Any) -> Any:
    """1 where the left is larger, else 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), _VECTOR([1.0] * WIDTH), _VECTOR(None))

    return _LANES(_LANES, _LANES), generate


_compiled: Any = intrinsic
load, store, splat, above = (_compiled(function) for function in (_load, _store, _splat, _above))


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @_compiled
    def apply(typing: Any, left: Any, right: Any) -> Any:
        return _LANES(_LANES, _LANES), lambda context, builder, signature, arguments: getattr(builder, instruction)(
            *arguments
        )

    overload(operation)(
        lambda left, right: (lambda left, right: apply(left, right)) if left == right == _LANES else None
    )


for _operation, _instruction in ((operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul")):
    _define(_operation, _instruction)


def padded(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


def aligned(array: Array) -> Array:
    """A copy that starts on a cache line, so that a 64-byte row costs one line and not two."""
    room = np.empty(array.nbytes + 64, np.uint8)
    start = -room.ctypes.data % 64
    copy = room[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
