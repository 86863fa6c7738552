"""A vector of 32 int16 lanes, each of which can also hold a pair of bytes."""

from functools import partial

from llvmlite import ir
from numba import types

from .memory import define_access, emit_load, emit_store
from .simd import (
    CPU_FEATURES,
    INTS,
    Definition,
    VectorType,
    broadcast,
    call_llvm,
    intrinsic,
    shuffle,
)

SHORT_LANES = 32
_SHORTS, _BYTES = (ir.VectorType(ir.IntType(bits), SHORT_LANES) for bits in (16, 8))
_SHORT_VECTOR = VectorType(_SHORTS)


@intrinsic
def load_shorts(_: object, array: types.Type, row: types.Type) -> Definition | None:
    """Values ``32 * row`` to ``32 * row + 31`` of an int16 array."""
    emit = partial(emit_load, value_type=_SHORTS)
    return define_access(_SHORT_VECTOR(array, types.intp), types.int16, SHORT_LANES, emit)


@intrinsic
def store_shorts(
    _: object, array: types.Type, row: types.Type, value: types.Type
) -> Definition | None:
    """The inverse of `load_shorts`."""
    signature = types.void(array, types.intp, _SHORT_VECTOR)
    return define_access(signature, types.int16, SHORT_LANES, emit_store)


@intrinsic
def load_byte_pairs(
    _: object, array: types.Type, row: types.Type, offset: types.Type
) -> Definition | None:
    """Rows of 32 bytes: ``row`` in the lanes' low halves, and ``row + offset`` in the high ones."""

    def emit(builder: ir.IRBuilder, first: ir.Value, n_rows: ir.Value) -> ir.Value:
        second = builder.gep(first, [builder.mul(n_rows, n_rows.type(SHORT_LANES))])
        low, high = (builder.zext(emit_load(builder, p, _BYTES), _SHORTS) for p in (first, second))
        return builder.or_(low, builder.shl(high, _SHORTS(8)))

    signature = _SHORT_VECTOR(array, types.intp, types.intp)
    return define_access(signature, types.uint8, SHORT_LANES, emit)


@intrinsic
def splat_short(_: object, array: types.Type, index: types.Type) -> Definition | None:
    """A value that an int16 array holds twice, from ``2 * index``, which saves a shuffle."""

    def emit(builder: ir.IRBuilder, pointer: ir.Value) -> ir.Value:
        pair = emit_load(builder, pointer, ir.IntType(32))
        return builder.bitcast(broadcast(builder, pair, INTS), _SHORTS)

    return define_access(_SHORT_VECTOR(array, types.intp), types.int16, 2, emit)


def _split_into_bytes(builder: ir.IRBuilder, x: ir.Value) -> list[ir.Value]:
    """The two AVX2 registers of a vector."""
    return [builder.bitcast(shuffle(builder, x, x, range(i, i + 16)), _BYTES) for i in (0, 16)]


def _multiply_pairs(builder: ir.IRBuilder, x: ir.Value, w: ir.Value) -> ir.Value:
    if "+avx2" not in CPU_FEATURES:
        eight = _SHORTS(8)
        low = builder.mul(builder.and_(x, _SHORTS(255)), builder.ashr(builder.shl(w, eight), eight))
        return builder.add(low, builder.mul(builder.lshr(x, eight), builder.ashr(w, eight)))
    halves = [
        call_llvm(builder, "llvm.x86.avx2.pmadd.ub.sw", ir.VectorType(ir.IntType(16), 16), a, b)
        for a, b in zip(_split_into_bytes(builder, x), _split_into_bytes(builder, w))
    ]
    return shuffle(builder, halves[0], halves[1], range(SHORT_LANES))


@intrinsic
def add_pair_products(
    _: object, x: types.Type, w: types.Type, total: types.Type
) -> Definition | None:
    """``total``, plus the dot products of the unsigned bytes of ``x`` and the signed ones of ``w``.

    A product must fit 16 bits. The sum wraps around.
    """
    return _SHORT_VECTOR(x, w, total), lambda _, builder, __, values: builder.add(
        _multiply_pairs(builder, *values[:2]), values[2]
    )


@intrinsic
def minimum_shorts(_: object, a: types.Type, b: types.Type) -> Definition | None:
    return _SHORT_VECTOR(a, b), lambda _, builder, __, values: call_llvm(
        builder, "llvm.smin.v32i16", _SHORTS, *values
    )


@intrinsic
def find_equal_lanes(_: object, a: types.Type, b: types.Type) -> Definition | None:
    """An integer whose bit i tells whether ``a`` and ``b`` are equal in lane i."""
    return types.int64(a, b), lambda _, builder, __, values: builder.zext(
        builder.bitcast(builder.icmp_signed("==", *values), ir.IntType(SHORT_LANES)), ir.IntType(64)
    )


@intrinsic
def make_zero_shorts(_: object) -> Definition | None:
    return _SHORT_VECTOR(), lambda *_: _SHORTS(None)
