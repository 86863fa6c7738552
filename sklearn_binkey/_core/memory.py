"""Allocation, loads and stores inside kernels. Arrays are contiguous, and not bounds-checked."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
lazy from numba.np.arrayobj import populate_array

from .simd import (
    FLOAT_VECTOR,
    FLOATS,
    INTS,
    LANES,
    N_PARTS,
    VECTOR_PART,
    Definition,
    intrinsic,
    shuffle,
)


def define_access(
    signature: Signature, dtype: types.Type, step: int, emit: Callable[..., ir.Value | None]
) -> Definition | None:
    """An intrinsic of an array of ``dtype``, an index in units of ``step``, and other values.

    ``emit`` takes the builder, a pointer to that element, and the other values.
    """

    def lower(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, values: Sequence[ir.Value]
    ) -> ir.Value | None:
        data = context.make_array(array)(context, builder, values[0]).data
        pointer = builder.gep(data, [builder.mul(values[1], values[1].type(step))])
        result = emit(builder, pointer, *values[2:])
        return None if signature.return_type == types.void else result

    array = signature.args[0]
    is_supported = isinstance(array, types.Array) and array.dtype == dtype and array.layout == "C"
    return (signature, lower) if is_supported else None


def emit_load(builder: ir.IRBuilder, pointer: ir.Value, value_type: ir.Type = FLOATS) -> ir.Value:
    return builder.load(builder.bitcast(pointer, value_type.as_pointer()), align=1)


def emit_store(builder: ir.IRBuilder, pointer: ir.Value, value: ir.Value) -> None:
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)


@intrinsic
def load(_: object, array: types.Type, row: types.Type) -> Definition | None:
    """Values ``16 * row`` to ``16 * row + 15`` of a float32 array."""
    return define_access(FLOAT_VECTOR(array, types.intp), types.float32, LANES, emit_load)


@intrinsic
def load_from(_: object, array: types.Type, index: types.Type) -> Definition | None:
    """Values ``index`` to ``index + 15`` of a float32 array."""
    return define_access(FLOAT_VECTOR(array, types.intp), types.float32, 1, emit_load)


@intrinsic
def load_columns(
    _: object, array: types.Type, index: types.Type, stride: types.Type
) -> Definition | None:
    """Four vectors. Lane i of vector j is value ``index + i * stride + j`` of a float32 array."""

    def emit(builder: ir.IRBuilder, first: ir.Value, step: ir.Value) -> ir.Value:
        def mix_quads(a: ir.Value, b: ir.Value, pattern: Sequence[int]) -> ir.Value:
            return shuffle(builder, a, b, (k + i for k in range(0, LANES, 4) for i in pattern))

        pointers = (builder.gep(first, [builder.mul(step, step.type(i))]) for i in range(LANES))
        quads = [emit_load(builder, p, ir.VectorType(ir.FloatType(), 4)) for p in pointers]
        # Joined as they are loaded, the quads need only shuffles within 128 bits.
        low, high = (
            [shuffle(builder, quads[k + i], quads[k + i + 4], range(8)) for i in range(4)]
            for k in (0, 8)
        )
        rows = [shuffle(builder, a, b, range(LANES)) for a, b in zip(low, high)]
        columns = []
        for pattern in ((0, 16, 1, 17), (2, 18, 3, 19)):
            a, b = mix_quads(rows[0], rows[1], pattern), mix_quads(rows[2], rows[3], pattern)
            columns += [mix_quads(a, b, p) for p in ((0, 1, 16, 17), (2, 3, 18, 19))]
        return cgutils.pack_array(builder, columns)

    signature = types.UniTuple(FLOAT_VECTOR, 4)(array, types.intp, types.intp)
    return define_access(signature, types.float32, 1, emit)


@intrinsic
def store(_: object, array: types.Type, row: types.Type, value: types.Type) -> Definition | None:
    """The inverse of `load`."""
    signature = types.void(array, types.intp, FLOAT_VECTOR)
    return define_access(signature, types.float32, LANES, emit_store)


@intrinsic
def load_part(_: object, array: types.Type, index: types.Type) -> Definition | None:
    """Part ``index % N_PARTS`` of the vector in row ``index // N_PARTS``."""
    emit = partial(emit_load, value_type=VECTOR_PART.llvm_type)
    return define_access(VECTOR_PART(array, types.intp), types.float32, LANES // N_PARTS, emit)


@intrinsic
def store_part(
    _: object, array: types.Type, index: types.Type, value: types.Type
) -> Definition | None:
    """The inverse of `load_part`."""
    signature = types.void(array, types.intp, VECTOR_PART)
    return define_access(signature, types.float32, LANES // N_PARTS, emit_store)


@intrinsic
def store_bytes(
    _: object, array: types.Type, row: types.Type, value: types.Type
) -> Definition | None:
    """Truncate lanes from 0 to 255, and write them at byte ``16 * row`` of an array."""

    def emit(builder: ir.IRBuilder, pointer: ir.Value, lanes: ir.Value) -> None:
        octets = ir.VectorType(ir.IntType(8), LANES)
        emit_store(builder, pointer, builder.trunc(builder.fptosi(lanes, INTS), octets))

    return define_access(types.void(array, types.intp, FLOAT_VECTOR), types.uint8, LANES, emit)


@intrinsic
def peek(_: object, array: types.Array, index: types.Type) -> Definition | None:
    """``array.flat[index]``, without the cost of negative indices."""
    return define_access(array.dtype(array, types.intp), array.dtype, 1, ir.IRBuilder.load)


@intrinsic
def poke(_: object, array: types.Array, index: types.Type, value: types.Type) -> Definition | None:
    """The inverse of `peek`."""
    return define_access(types.void(array, types.intp, array.dtype), array.dtype, 1, emit_store)


def _allocate_zeros(
    context: BaseContext, builder: ir.IRBuilder, array_type: types.Array, shape: list[ir.Value]
) -> ir.Value:
    item_type = context.get_data_type(array_type.dtype)
    strides = [shape[0].type(context.get_abi_sizeof(item_type))]
    for length in reversed(shape):
        strides.insert(0, builder.mul(strides[0], length))
    memory = context.nrt.meminfo_alloc_aligned(builder, strides[0], 4 * LANES)
    data = context.nrt.meminfo_data(builder, memory)
    cgutils.memset(builder, data, strides[0], 0)
    array = context.make_array(array_type)(context, builder)
    data = builder.bitcast(data, item_type.as_pointer())
    populate_array(array, data, shape, strides[1:], strides[-1], memory)
    return array._getvalue()


@intrinsic
def zeros(_: object, shape: types.BaseTuple, dtype: types.NumberClass) -> Definition | None:
    """``np.zeros``, aligned to a cache line. It compiles much faster. Only a kernel can call it."""
    array_type = types.Array(dtype.instance_type, len(shape), "C")

    def lower(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        lengths = cgutils.unpack_tuple(builder, values[0])
        return _allocate_zeros(context, builder, array_type, lengths)

    return array_type(types.UniTuple(types.intp, len(shape)), dtype), lower


@intrinsic
def vectors(_: object, n_rows: types.Type) -> Definition | None:
    """``zeros((n_rows, 16), np.float32)``."""
    array_type = types.Array(types.float32, 2, "C")
    return array_type(types.intp), lambda context, builder, _, values: _allocate_zeros(
        context, builder, array_type, [values[0], values[0].type(LANES)]
    )


def aligned(values: np.ndarray) -> np.ndarray:
    """A contiguous float32 copy of ``values``, aligned like `vectors`."""
    buffer = np.empty(values.size + LANES, np.float32)
    offset = -(buffer.ctypes.data // 4) % LANES
    copy = buffer[offset : offset + values.size].reshape(values.shape)
    copy[...] = values
    return copy


def pad_to_lanes(values: np.ndarray) -> np.ndarray:
    """An aligned float32 copy of a matrix, with zero columns added to fill the last vector."""
    return aligned(np.pad(values, ((0, 0), (0, -values.shape[1] % LANES))))
