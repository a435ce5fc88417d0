"""Pointers, which kernels use in place of arrays.

A pointer leads into an array that the caller keeps alive. ``items[i]`` reads without wrapping
negative indices, and widens integers to int64. ``items + i`` points i items further on. With
``NUMBA_BOUNDSCHECK=1`` every access is checked, vector loads and stores included.

`by_reference` lets a function take a named tuple as one address, and not as fifty arguments.
"""

import operator
import zlib
from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np import numpy_support

from ..compiling import read_only

Pointer: TypeAlias = Any
I64 = ir.IntType(64)
LANES = 16


def has_avx512(context: Any) -> bool:
    return "+avx512f" in context.codegen().magic_tuple()[2].split(",")


class PointerType(types.Type):
    """`n_lanes` items are loaded or stored as one vector."""

    def __init__(self, dtype: types.Type, n_lanes: int = LANES) -> None:
        self.dtype, self.n_lanes = dtype, n_lanes
        super().__init__(f"Pointer[{dtype}, {n_lanes}]")


class ReferenceType(types.Type):
    def __init__(self, record: types.BaseNamedTuple) -> None:
        self.record = record
        super().__init__(f"Reference[{record}]")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return f"Reference{self.record.instance_class.__name__}{zlib.crc32(self.name.encode())}", ()


@register_model(PointerType)
class _PointerModel(models.StructModel):
    def __init__(self, manager: Any, pointer_type: PointerType) -> None:
        members = [("data", types.CPointer(pointer_type.dtype)), ("size", types.int64)]
        super().__init__(manager, pointer_type, members)


@register_model(ReferenceType)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: ReferenceType) -> None:
        record = manager.lookup(reference.record).get_value_type()
        super().__init__(manager, reference, record.as_pointer())


def _as_written(builder: Any) -> None:
    """Have LLVM leave the current function's loops alone.

    Most are short, so unrolling only adds branches to mispredict, and the vectoriser would turn
    them into slow hardware gathers.
    """
    builder.function.attributes.add("optsize")
    builder.function.attributes.add("noimplicitfloat")


def address(context: Any, builder: Any, items: Any, index: Any, count: Any = 1) -> Any:
    """Emit the pointer to ``items[index]``, from which `count` items will be touched."""
    _as_written(builder)
    if numba.config.BOUNDSCHECK:
        end = builder.add(index, I64(count) if isinstance(count, int) else count)
        outside = builder.or_(
            builder.icmp_signed("<", index, I64(0)),
            builder.icmp_signed(">", end, builder.extract_value(items, 1)),
        )
        with builder.if_then(outside, likely=False):
            context.call_conv.return_user_exc(builder, IndexError, ("outside an array",))
    return builder.gep(builder.extract_value(items, 0), [index])


def make_pointer(
    context: Any, builder: Any, pointer_type: PointerType, data: Any, size: Any
) -> Any:
    blank = context.get_value_type(pointer_type)(ir.Undefined)
    data = builder.bitcast(data, blank.type.elements[0])
    return builder.insert_value(builder.insert_value(blank, data, 0), size, 1)


def _with_pointers(given: types.Type) -> types.Type:
    """The type of a value once its arrays, however deep in named tuples, are pointers."""
    if isinstance(given, types.BaseNamedTuple):
        return types.NamedTuple([_with_pointers(field) for field in given], given.instance_class)
    return PointerType(given.dtype) if isinstance(given, types.Array) else given


def _to_pointers(context: Any, builder: Any, given: types.Type, value: Any) -> Any:
    if isinstance(given, types.BaseNamedTuple):
        fields = zip(given, cgutils.unpack_tuple(builder, value), strict=True)
        converted = [_to_pointers(context, builder, *field) for field in fields]
        return context.make_tuple(builder, _with_pointers(given), converted)
    if isinstance(given, types.Array):
        assert given.layout == "C"
        view = context.make_array(given)(context, builder, value)
        return make_pointer(context, builder, PointerType(given.dtype), view.data, view.nitems)
    return value


@intrinsic
def pointers(_: Any, given: types.Type) -> Any:
    """A pointer to a C-contiguous array, or a named tuple with pointers for its arrays."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _to_pointers(context, builder, given, args[0])

    return _with_pointers(given)(given), emit


@intrinsic(prefer_literal=True)
def scratch(_: Any, size: types.IntegerLiteral, kind: types.NumberClass) -> Any:
    """Unset memory of constant size on the stack, valid until the calling function returns."""
    result = PointerType(kind.instance_type)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        block = ir.ArrayType(context.get_value_type(result.dtype), size.literal_value)
        with builder.goto_entry_block():  # Numba's own helper would zero it, item by item
            data = builder.alloca(block)
        data.align = 64  # a vector that straddles two cache lines costs double
        return make_pointer(context, builder, result, data, I64(size.literal_value))

    return result(size, kind), emit


@intrinsic
def recast(_: Any, items: PointerType, kind: types.NumberClass) -> Any:
    """The same memory as items of another type."""
    result = PointerType(kind.instance_type)
    old, new = (numpy_support.as_dtype(each.dtype).itemsize for each in (items, result))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data, size = (builder.extract_value(args[0], field) for field in (0, 1))
        size = builder.sdiv(builder.mul(size, I64(old)), I64(new))
        return make_pointer(context, builder, result, data, size)

    return result(items, kind), emit


@intrinsic
def copy(_: Any, target: PointerType, source: PointerType, count: types.Integer) -> Any:
    """``target[:count] = source[:count]``, for items of one type that do not overlap."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        ends = (address(context, builder, items, I64(0), args[2]) for items in args[:2])
        size = numpy_support.as_dtype(target.dtype).itemsize
        cgutils.raw_memcpy(builder, *ends, args[2], size)

    return types.none(target, target, types.int64), emit


@intrinsic
def word_ending_at(_: Any, items: PointerType, index: types.Integer) -> Any:
    """A uint32 with the uint16 ``items[index]`` as its high half, and the item before as its low.

    The caller sees to it that there is memory before ``items[0]``.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = builder.gep(address(context, builder, *args), [I64(-1)])
        return builder.load(builder.bitcast(pointer, ir.IntType(32).as_pointer()), align=2)

    return types.uint32(items, types.int64), emit


@intrinsic
def prefetch(_: Any, items: PointerType, index: types.Integer) -> Any:
    """Start loading ``items[index]`` into the cache. The index need not be valid."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        i32, bytes_ = ir.IntType(32), ir.IntType(8).as_pointer()
        pointer = builder.bitcast(builder.gep(builder.extract_value(args[0], 0), [args[1]]), bytes_)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, i32(0), i32(3), i32(1))

    return types.none(items, types.int64), emit


@intrinsic
def choose(_: Any, condition: types.Boolean, yes: types.Integer, no: types.Integer) -> Any:
    """``yes if condition else no``, for a condition too random to branch on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), emit


@intrinsic
def is_set(_: Any, flag: PointerType) -> Any:
    """Whether another thread has set ``flag[0]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = builder.load_atomic(builder.extract_value(args[0], 0), "monotonic", 1)
        return builder.icmp_unsigned("!=", value, value.type(0))

    return types.boolean(flag), emit


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """Emit a call to an LLVM intrinsic."""
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def widened(dtype: types.Type) -> types.Type:
    """The scalar type in which kernels see an item. Only keys, as uint64, stay unsigned."""
    return types.int64 if isinstance(dtype, types.Integer) and dtype != types.uint64 else dtype


def _indexes(items: Any, index: Any) -> bool:
    return isinstance(items, PointerType) and isinstance(index, types.Integer)


@type_callable(operator.getitem)
def _type_read(_: Any) -> Any:
    return lambda items, index: widened(items.dtype) if _indexes(items, index) else None


@type_callable(operator.setitem)
def _type_write(_: Any) -> Any:
    return lambda items, index, value: types.none if _indexes(items, index) else None


@type_callable(operator.add)
def _type_advance(_: Any) -> Any:
    return lambda items, index: items if _indexes(items, index) else None


@lower_builtin(operator.getitem, PointerType, types.Integer)
def _read(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    index = context.cast(builder, args[1], signature.args[1], types.int64)
    value = builder.load(address(context, builder, args[0], index), align=1)
    return context.cast(builder, value, signature.args[0].dtype, signature.return_type)


@lower_builtin(operator.setitem, PointerType, types.Integer, types.Any)
def _write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    index = context.cast(builder, args[1], signature.args[1], types.int64)
    value = context.cast(builder, args[2], signature.args[2], signature.args[0].dtype)
    builder.store(value, address(context, builder, args[0], index), align=1)
    return context.get_dummy_value()


@lower_builtin(operator.add, PointerType, types.Integer)
def _advance(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    index = context.cast(builder, args[1], signature.args[1], types.int64)
    data = address(context, builder, args[0], index, 0)
    size = builder.sub(builder.extract_value(args[0], 1), index)
    return make_pointer(context, builder, signature.return_type, data, size)


@intrinsic
def by_reference(_: Any, record: types.BaseNamedTuple) -> Any:
    """A reference to a copy of `record`, valid until the calling function returns."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.alloca_once_value(builder, args[0])

    return ReferenceType(record)(record), emit


@infer_getattr
class _ReferenceFields(AttributeTemplate):
    key = ReferenceType

    def generic_resolve(self, reference: ReferenceType, name: str) -> Any:
        fields = reference.record.fields
        return reference.record[fields.index(name)] if name in fields else None


@lower_getattr_generic(ReferenceType)
def _read_field(
    context: Any, builder: Any, reference: ReferenceType, pointer: Any, name: str
) -> Any:
    _as_written(builder)
    return builder.load(
        cgutils.gep_inbounds(builder, pointer, 0, reference.record.fields.index(name))
    )


def flat(matrix: np.ndarray) -> tuple[np.ndarray, int, int]:
    """A matrix's memory as a read-only vector, and its steps from row to row and along a row."""
    if matrix.flags.c_contiguous and matrix.flags.aligned:
        return read_only(matrix.ravel()), matrix.shape[1], 1
    if min(matrix.strides) < 0 or not matrix.flags.aligned:
        matrix = matrix.copy()
    row_step, column_step = (stride // matrix.itemsize for stride in matrix.strides)
    size = (matrix.shape[0] - 1) * row_step + (matrix.shape[1] - 1) * column_step + 1
    vector = np.lib.stride_tricks.as_strided(matrix, (size,), (matrix.itemsize,), writeable=False)
    return vector, row_step, column_step
