"""The innermost loop of the int8 matrix product, as LLVM code for the processor at hand.

Activations are bytes with an offset of 128, and weights are signed bytes. All variants compute the
same exact integers. AVX2 has no dot-product instruction, so there 32 products are summed in each
16-bit lane before they are widened. That takes two instructions per vector instead of three, and
cannot overflow because `_linear` bounds the Euclidean norms of both operands.
"""

from collections.abc import Callable, Sequence

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature

from .._core.simd import CPU_FEATURES, broadcast, call_llvm

BLOCK = 64  # inputs per block
PANEL = 16  # outputs per panel
TILE_ROWS = 6
_STEPS = BLOCK // 4  # a step multiplies four inputs
_BLOCK_BYTES = (1 + _STEPS) * 4 * PANEL  # the accumulators' initial values, then the weights

VARIANT = next((name for name in ("avx512vnni", "avx2") if f"+{name}" in CPU_FEATURES), "portable")
# Outputs per vector, and vectors per row of a tile, which fills most of the registers.
_LANES, _VECTORS = {"avx512vnni": (16, 4), "avx2": (8, 2), "portable": (4, 4)}[VARIANT]
TILE_COLUMNS = _LANES * _VECTORS

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_BYTES, _SHORTS = ir.VectorType(_I8, 4 * _LANES), ir.VectorType(_I16, 2 * _LANES)
_INTS, _FLOATS = ir.VectorType(_I32, _LANES), ir.VectorType(ir.FloatType(), _LANES)
_PARTIAL = _SHORTS if VARIANT == "avx2" else _INTS


def pack_weights(weights: np.ndarray) -> np.ndarray:
    """(n_outputs, n_inputs) int8 weights as (n_panels, n_blocks, 17, 64) bytes."""
    panels = weights.reshape(len(weights) // PANEL, PANEL, -1, _STEPS, 4).transpose(0, 2, 3, 1, 4)
    packed = np.empty((*panels.shape[:2], 1 + _STEPS, 4 * PANEL), np.int8)
    packed[:, :, 1:] = panels.reshape(*panels.shape[:3], -1)
    # Each accumulator starts at minus what the offset adds to it, modulo its range.
    offsets = -128 * packed[:, :, 1:].sum(axis=2, dtype=np.int32)
    group, dtype = (2, np.int16) if VARIANT == "avx2" else (4, np.int32)
    packed[:, :, 0] = sum(offsets[..., i::group] for i in range(group)).astype(dtype).view(np.int8)  # type: ignore[union-attr]
    return packed


def _accumulate(builder: ir.IRBuilder, partial: ir.Value, x: ir.Value, w: ir.Value) -> ir.Value:
    """Add the products of four inputs with each output's four weights."""
    if VARIANT == "avx512vnni":
        return call_llvm(builder, "llvm.x86.avx512.vpdpbusd.512", _INTS, partial, x, w)
    if VARIANT == "avx2":
        return builder.add(partial, call_llvm(builder, "llvm.x86.avx2.pmadd.ub.sw", _SHORTS, x, w))
    shorts, ints = (ir.VectorType(kind, 4 * _LANES) for kind in (_I16, _I32))
    products = builder.sext(builder.mul(builder.zext(x, shorts), builder.sext(w, shorts)), ints)
    for _ in range(2):  # pairwise additions, which NEON has as instructions
        count = products.type.count
        mask = ir.VectorType(_I32, count // 2)
        halves = (
            builder.shuffle_vector(products, products, mask(list(range(i, count, 2))))
            for i in (0, 1)
        )
        products = builder.add(*halves)
    return builder.add(partial, products)


def _emit_tile(
    builder: ir.IRBuilder, x: ir.Value, w: ir.Value, n_blocks: ir.Value, out: ir.Value
) -> None:
    def get_pointer(base: ir.Value, offset: ir.Value, kind: ir.Type) -> ir.Value:
        return builder.bitcast(builder.gep(base, [offset]), kind.as_pointer())

    def add_product(start: ir.Value, index: ir.Value, size: int) -> ir.Value:
        return builder.add(start, builder.mul(index, _I64(size)))

    cells = [(row, vector) for row in range(TILE_ROWS) for vector in range(_VECTORS)]
    totals = {
        (r, v): get_pointer(out, _I64(4 * _LANES * (r * _VECTORS + v)), _INTS) for r, v in cells
    }
    partials = {cell: cgutils.alloca_once(builder, _PARTIAL) for cell in cells}
    for total in totals.values():
        builder.store(_INTS(None), total, align=4)
    with cgutils.for_range(builder, n_blocks) as block:
        starts = [
            add_product(
                add_product(
                    _I64(4 * (v * _LANES % PANEL)), n_blocks, v * _LANES // PANEL * _BLOCK_BYTES
                ),
                block.index,
                _BLOCK_BYTES,
            )
            for v in range(_VECTORS)
        ]
        for row, v in cells:
            builder.store(
                builder.load(get_pointer(w, starts[v], _PARTIAL), align=1), partials[row, v]
            )
        with cgutils.for_range(builder, _I64(_STEPS)) as step:
            offset = add_product(_I64(4 * PANEL), step.index, 4 * PANEL)
            weights = [
                builder.load(get_pointer(w, builder.add(s, offset), _BYTES), align=1)
                for s in starts
            ]
            # A tile's rows are interleaved by block, so that all addresses are constant offsets.
            first = add_product(add_product(_I64(0), block.index, TILE_ROWS * BLOCK), step.index, 4)
            for row in range(TILE_ROWS):
                four = builder.load(
                    get_pointer(x, builder.add(first, _I64(row * BLOCK)), _I32), align=1
                )
                inputs = builder.bitcast(broadcast(builder, four, _INTS), _BYTES)
                for v in range(_VECTORS):
                    partial = builder.load(partials[row, v])
                    builder.store(
                        _accumulate(builder, partial, inputs, weights[v]), partials[row, v]
                    )
        for cell in cells:
            partial = builder.load(partials[cell])
            if VARIANT == "avx2":
                partial = call_llvm(builder, "llvm.x86.avx2.pmadd.wd", _INTS, partial, _SHORTS(1))
            builder.store(
                builder.add(builder.load(totals[cell], align=4), partial), totals[cell], align=4
            )
    for total in totals.values():
        floats = builder.sitofp(builder.load(total, align=4), _FLOATS)
        builder.store(floats, builder.bitcast(total, _FLOATS.as_pointer()), align=4)


def _define_multiply_tile(
    _: object,
    x: types.Type,
    tile: types.Type,
    weights: types.Type,
    panel: types.Type,
    out: types.Type,
) -> tuple[Signature, Callable[..., None]]:
    """Fill the (TILE_ROWS, TILE_COLUMNS) float32 ``out`` with the products of ``x[tile]``.

    ``x`` is (n_tiles, n_blocks, TILE_ROWS, BLOCK), and the weights start at ``weights[panel]``.
    """

    def lower(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> None:
        arrays = [
            context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 2, 4)
        ]
        inputs, panels, result = (builder.bitcast(array.data, _I8.as_pointer()) for array in arrays)
        n_blocks = builder.extract_value(arrays[0].shape, 1)
        inputs = builder.gep(
            inputs, [builder.mul(builder.mul(values[1], n_blocks), _I64(TILE_ROWS * BLOCK))]
        )
        panels = builder.gep(
            panels, [builder.mul(builder.mul(values[3], n_blocks), _I64(_BLOCK_BYTES))]
        )
        _emit_tile(builder, inputs, panels, n_blocks, result)

    return types.void(x, types.intp, weights, types.intp, out), lower


multiply_tile: Callable[..., None] = extending.intrinsic(_define_multiply_tile)
