"""The LLVM code that moves a vector's selected lanes to its front.

::

    lanes        a B c D E f        (capitals are selected)
    compressed   B D E ? ? ?

LLVM's intrinsic for this is used only with AVX-512, where it is one instruction. For ARM's SVE it
is miscompiled, and elsewhere it goes through memory a lane at a time. So all other CPUs look up
the order of the lanes in a table.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from .lanes import I32
from .pointers import I64, call, has_avx512

_I8 = ir.IntType(8)
_WORDS = 8  #: The 32-bit words that a table's entry puts in order: an AVX2 register.


def compressed_parts(
    context: Any, builder: Any, vector: Any, mask: Any, keep_rest: bool
) -> Iterator[tuple[Any, Any]]:
    """Each register's worth of 32- or 64-bit lanes, compressed, with the number selected in it.

    With `keep_rest` the lanes after those hold numbers from `vector`. Otherwise they are undefined.
    """
    native = has_avx512(context)
    item_bits = 8 * context.get_abi_sizeof(vector.type.element)
    assert item_bits in (32, 64)
    # Wider than a register, LLVM 22 compresses through a misaligned stack slot and crashes.
    width = (512 if native else 32 * _WORDS) // item_bits
    for first in range(0, vector.type.count, width):
        lanes = ir.VectorType(I32, width)(list(range(first, first + width)))
        part, wanted = (builder.shuffle_vector(each, each, lanes) for each in (vector, mask))
        if native:
            flags = mask_as_integer(builder, wanted)
            name = f"llvm.experimental.vector.compress.{type_suffix(part.type)}"
            rest = part if keep_rest else part.type(ir.Undefined)
            packed = call(builder, name, part.type, part, wanted, rest)
        else:
            flags = builder.lshr(mask_as_integer(builder, mask), I64(first))
            flags = builder.and_(flags, I64((1 << width) - 1))
            packed = _compress_by_table(context, builder, part, flags)
        yield packed, call(builder, "llvm.ctpop.i64", I64, flags)


def write_compressed(context: Any, builder: Any, pointer: Any, vector: Any, mask: Any) -> None:
    """Write the selected lanes from `pointer` on, and perhaps others up to the vector's length."""
    for packed, count in compressed_parts(context, builder, vector, mask, keep_rest=True):
        builder.store(packed, builder.bitcast(pointer, packed.type.as_pointer()), align=4)
        pointer = builder.gep(pointer, [count])


def front_mask(context: Any, builder: Any, vector_type: ir.VectorType, count: Any) -> Any:
    """The mask of the first `count` lanes of such a vector."""
    width = vector_type.count
    if has_avx512(context):  # its masks are bits, and those of other CPUs are lanes
        flags = builder.trunc(builder.sub(builder.shl(I64(1), count), I64(1)), ir.IntType(width))
        return builder.bitcast(flags, ir.VectorType(ir.IntType(1), width))
    numbers = ir.VectorType(ir.IntType(8 * context.get_abi_sizeof(vector_type.element)), width)
    limit = builder.insert_element(numbers(None), builder.trunc(count, numbers.element), I32(0))
    limit = builder.shuffle_vector(limit, limit, ir.VectorType(I32, width)(None))
    return builder.icmp_signed("<", numbers(list(range(width))), limit)


def type_suffix(vector_type: ir.VectorType) -> str:
    """How the name of an LLVM intrinsic says that it works on this type, such as ``v16i32``."""
    return f"v{vector_type.count}{vector_type.element.intrinsic_name}"


def mask_as_integer(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), I64)


def _compress_by_table(context: Any, builder: Any, vector: Any, flags: Any) -> Any:
    """Lane i is selected if bit i of `flags` is set. A 64-bit lane moves as two words."""
    n_lanes, words_type = vector.type.count, ir.VectorType(I32, _WORDS)
    orders = cgutils.create_constant_array(_I8, _word_orders(n_lanes).ravel().tolist())
    table = context.insert_unique_const(builder.module, f".word_orders{n_lanes}", orders)
    table = builder.bitcast(table, ir.VectorType(_I8, _WORDS).as_pointer())
    order = builder.zext(builder.load(builder.gep(table, [flags]), align=1), words_type)
    words, result = builder.bitcast(vector, words_type), words_type(ir.Undefined)
    for place in map(I32, range(_WORDS)):  # with AVX2, LLVM makes this loop one instruction
        word = builder.extract_element(words, builder.extract_element(order, place))
        result = builder.insert_element(result, word, place)
    return builder.bitcast(result, vector.type)


def _word_orders(n_lanes: int) -> np.ndarray:
    """For each mask of `n_lanes` bits, the words of the lanes that it selects, then the others."""
    lane_of_word = np.arange(_WORDS) * n_lanes // _WORDS
    is_left_out = ~np.arange(1 << n_lanes)[:, None] >> lane_of_word & 1
    return np.argsort(is_left_out, kind="stable")
