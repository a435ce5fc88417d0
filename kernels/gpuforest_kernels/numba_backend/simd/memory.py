"""Loading and storing lanes."""

from typing import Any

from llvmlite import ir
from numba.core import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from .compress import compressed_parts, front_mask, type_suffix, write_compressed
from .lanes import I32, LANES, Emitter, LanesType, constant_lanes, generator
from .pointers import I64, PointerType, address, has_avx512, make_pointer

#: For a loop of few instructions, whose own cost four vectors can share if there are the registers.
WIDE_LANES = 4 * LANES if has_avx512(cpu_target.target_context) else LANES


@intrinsic
def load(_: Any, items: PointerType, index: types.Integer) -> Any:
    """``items[index : index + 16]``."""
    lanes = LanesType(items.dtype, items.n_lanes)

    def body(e: Emitter, source: Any, at: Any) -> Any:
        return e.builder.load(e.pointer(source, at), align=e.alignment.constant)

    return lanes(items, types.int64), generator(lanes, body)


@intrinsic
def store(_: Any, items: PointerType, index: types.Integer, value: Any) -> Any:
    """``items[index : index + 16] = value``, which is lanes of that type or a scalar."""
    lanes = LanesType(items.dtype, items.n_lanes)

    def body(e: Emitter, target: Any, at: Any, vector: Any) -> None:
        e.builder.store(e.spread(vector, value), e.pointer(target, at), align=e.alignment.constant)

    return types.none(items, types.int64, value), generator(lanes, body)


@intrinsic
def wide(_: Any, items: PointerType) -> Any:
    """The same memory, to be loaded and stored `WIDE_LANES` items at a time."""
    return PointerType(items.dtype, WIDE_LANES)(items), lambda _, __, ___, args: args[0]


@intrinsic
def like(_: Any, items: PointerType, other: PointerType) -> Any:
    """`items`, to be loaded and stored as many at a time as `other`."""
    return PointerType(items.dtype, other.n_lanes)(items, other), lambda _, __, ___, args: args[0]


@intrinsic
def lanes_of(_: Any, items: PointerType) -> Any:
    """How many items are loaded at a time."""
    return types.int64(items), lambda *_: I64(items.n_lanes)


@intrinsic
def lane_numbers_of(_: Any, items: PointerType) -> Any:
    """0, 1, … as int32, for each lane of a load."""
    numbers = constant_lanes(range(items.n_lanes))
    return LanesType(types.int32, items.n_lanes)(items), lambda *_: numbers


@intrinsic
def by_lanes(_: Any, items: PointerType) -> Any:
    """The same memory with lanes for items: item i is ``items[16 * i : 16 * i + 16]``."""
    result = PointerType(LanesType(items.dtype, items.n_lanes))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data, size = (builder.extract_value(args[0], field) for field in (0, 1))
        return make_pointer(context, builder, result, data, builder.sdiv(size, I64(items.n_lanes)))

    return result(items), emit


@intrinsic
def load_at(_: Any, items: PointerType, places: PointerType, index: types.Integer) -> Any:
    """``items[places[index : index + 16]]``, by plain loads, which beat hardware gathers."""
    lanes, place_bytes = LanesType(items.dtype), places.dtype.bitwidth // 8

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(lanes)(ir.Undefined)
        first = address(context, builder, args[1], args[2], LANES)
        for lane in range(LANES):
            # Atomic, or LLVM would take a place from the vector just stored, which is slow.
            place = builder.load_atomic(builder.gep(first, [I64(lane)]), "monotonic", place_bytes)
            place = builder.sext(place, I64)
            item = builder.load(address(context, builder, args[0], place))
            vector = builder.insert_element(vector, item, I32(lane))
        return vector

    return lanes(items, places, types.int64), emit


@intrinsic
def append(
    _: Any, items: PointerType, index: types.Integer, lanes: LanesType, mask: LanesType
) -> Any:
    """As `store_selected`, but quicker, since it may overwrite all 16 items from `index`."""

    def body(e: Emitter, target: Any, at: Any, vector: Any, chosen: Any) -> None:
        first = address(e.context, e.builder, target, at, LANES)
        write_compressed(e.context, e.builder, first, vector, chosen)

    return types.none(items, types.int64, lanes, mask), generator(lanes, body)


@intrinsic
def store_selected(_: Any, items: PointerType, index: types.Integer, value: Any, mask: Any) -> Any:
    """Write the lanes that `mask` selects, side by side from ``items[index]``, and no more."""

    def body(e: Emitter, target: Any, at: Any, vector: Any, chosen: Any) -> None:
        builder = e.builder
        for packed, count in compressed_parts(e.context, builder, vector, chosen, keep_rest=False):
            front = front_mask(e.context, builder, packed.type, count)
            name = f"llvm.masked.store.{type_suffix(packed.type)}.p0"
            e.call(name, ir.VoidType(), packed, e.pointer(target, at, count), e.alignment, front)
            at = builder.add(at, count)

    return types.none(items, types.int64, value, mask), generator(LanesType(items.dtype), body)
