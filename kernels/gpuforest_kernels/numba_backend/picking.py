"""Lanes to and from places that are not side by side."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from .lanes import I32, LANES, LanesType
from .spans import I64, SpanType, address, call

_HALF = LANES // 2
#: For each mask of eight lanes, the numbers of those that it selects, then of the others.
_SELECTED_FIRST = np.argsort(~np.arange(256)[:, None] >> np.arange(_HALF) & 1, kind="stable")


@intrinsic
def pick(_: Any, cells: SpanType, places: SpanType, index: types.Integer) -> Any:
    """``cells[places[index : index + 16]]``, by plain loads, which outrun hardware gathers."""
    lanes = LanesType(cells.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(lanes)(ir.Undefined)
        first = address(context, builder, args[1], args[2], LANES)
        for lane in range(LANES):
            place = builder.sext(builder.load(builder.gep(first, [I64(lane)])), I64)
            item = builder.load(address(context, builder, args[0], place))
            vector = builder.insert_element(vector, item, I32(lane))
        return vector

    return lanes(cells, places, types.int64), emit


@intrinsic
def append(_: Any, cells: SpanType, index: types.Integer, lanes: LanesType, mask: LanesType) -> Any:
    """Write the int32 lanes that `mask` selects from ``cells[index]``, and anything up to 16."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target, vector, chosen = (
            address(context, builder, args[0], args[1], LANES),
            args[2],
            args[3],
        )
        if "+avx512f" in context.codegen().magic_tuple()[2]:
            name = f"llvm.experimental.vector.compress.v{LANES}i32"
            _write(builder, target, call(builder, name, vector.type, vector, chosen, vector))
            return
        # Lacking that instruction, LLVM would go through memory a lane at a time.
        orders = cgutils.create_constant_array(
            ir.IntType(8), _SELECTED_FIRST.ravel().astype(np.uint8).tolist()
        )
        table = context.insert_unique_const(builder.module, ".selected_first", orders)
        table = builder.bitcast(table, ir.VectorType(ir.IntType(8), _HALF).as_pointer())
        flags = builder.zext(builder.bitcast(chosen, ir.IntType(LANES)), I64)
        for first in (0, _HALF):
            own = builder.and_(builder.lshr(flags, I64(first)), I64(255))
            half = ir.VectorType(I32, _HALF)
            part = builder.shuffle_vector(vector, vector, half(list(range(first, first + _HALF))))
            order = builder.zext(builder.load(builder.gep(table, [own]), align=1), half)
            _write(builder, target, _permuted(builder, part, order))
            target = builder.gep(target, [call(builder, "llvm.ctpop.i64", I64, own)])

    return types.none(cells, types.int64, lanes, mask), emit


def _permuted(builder: Any, vector: Any, order: Any) -> Any:
    """``vector[order]``, in a form that LLVM knows for one instruction."""
    result = vector.type(ir.Undefined)
    for lane in map(I32, range(vector.type.count)):
        item = builder.extract_element(vector, builder.extract_element(order, lane))
        result = builder.insert_element(result, item, lane)
    return result


def _write(builder: Any, pointer: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(pointer, vector.type.as_pointer()), align=4)
