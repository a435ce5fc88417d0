"""Explicit vector code: a Numba type for 16 numbers side by side, each in its *lane*.

Lanes support ``lanes[i]``, and arithmetic, comparisons, `min` and `max`, among themselves or with a
scalar. A comparison gives a *mask*, which is lanes of booleans. LLVM lowers all this to whatever
vectors the CPU has. Integer lanes wrap, and float lanes round as IEEE 754 says, with nothing fused
or reordered.

A vector has more lanes only if it was loaded through `memory.wide`, or by `reinterpret` as a
narrower type.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .pointers import LANES, address, call, widened

Lanes: TypeAlias = Any
#: For a step that is compiled `on_demand`, and returns the kind of lanes that it takes.
SameLanes: Any = TypeVar("SameLanes")  # type: ignore[misc]
I32 = ir.IntType(32)
_SCALARS = types.Number, types.Boolean


class LanesType(types.Type):
    def __init__(self, dtype: types.Type, count: int = LANES) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes[{dtype}, {count}]")


MASK = LanesType(types.boolean)


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        item = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(item, lanes.count))


class Emitter:
    """LLVM's builder, for one operation on lanes of one type."""

    def __init__(self, context: Any, builder: Any, lanes: LanesType) -> None:
        self.context, self.builder, self.lanes = context, builder, lanes
        self.vector = context.get_value_type(lanes)
        self.real = isinstance(lanes.dtype, types.Float)
        #: LLVM's letter for float, signed or unsigned operations.
        self.letter = "f" if self.real else "s" if getattr(lanes.dtype, "signed", False) else "u"
        width = 1 if lanes.dtype == types.boolean else lanes.dtype.bitwidth
        self.suffix = f"v{lanes.count}{'f' if self.real else 'i'}{width}"
        self.alignment = I32(max(width // 8, 1))

    def spread(self, value: Any, value_type: types.Type) -> Any:
        """`value` as these lanes, repeating it if it is a scalar."""
        if isinstance(value_type, LanesType):
            return value
        item = self.context.cast(self.builder, value, value_type, self.lanes.dtype)
        first = self.builder.insert_element(self.vector(ir.Undefined), item, I32(0))
        return self.builder.shuffle_vector(first, first, constant_lanes([0] * self.lanes.count))

    def compare(self, symbol: str, left: Any, right: Any) -> Any:
        method = {"f": "fcmp_ordered", "s": "icmp_signed", "u": "icmp_unsigned"}[self.letter]
        return getattr(self.builder, method)(symbol, left, right)

    def pointer(self, items: Any, index: Any, count: Any = None) -> Any:
        count = self.lanes.count if count is None else count
        pointer = address(self.context, self.builder, items, index, count)
        return self.builder.bitcast(pointer, self.vector.as_pointer())

    def call(self, name: str, result: Any, *args: Any) -> Any:
        return call(self.builder, name.format(self.suffix, self.letter), result, *args)


def constant_lanes(numbers: Any) -> Any:
    return ir.Constant(ir.VectorType(I32, len(numbers)), list(numbers))


def generator(lanes: LanesType, body: Callable[..., Any]) -> Any:
    """An intrinsic's code generator, from a function of an emitter and the arguments."""
    return lambda context, builder, _, args: body(Emitter(context, builder, lanes), *args)


def _define(operation: Any, body: Callable[..., Any], compares: bool = False) -> None:
    """Give a binary operator its meaning for lanes."""

    def lanes_of(left: Any, right: Any) -> Any:
        lanes = {each for each in (left, right) if isinstance(each, LanesType)}
        scalars = all(isinstance(each, _SCALARS) for each in {left, right} - lanes)
        return lanes.pop() if len(lanes) == 1 and scalars else None

    def result(left: Any, right: Any) -> Any:
        lanes = lanes_of(left, right)
        return LanesType(types.boolean, lanes.count) if compares and lanes else lanes

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        emitter = Emitter(context, builder, lanes_of(*signature.args))
        return body(emitter, *map(emitter.spread, args, signature.args))

    type_callable(operation)(lambda _: result)
    for scalar in _SCALARS:
        lower_builtin(operation, LanesType, scalar)(lower)
        lower_builtin(operation, scalar, LanesType)(lower)
    lower_builtin(operation, LanesType, LanesType)(lower)


def _instruction(**by_letter: str) -> Callable[..., Any]:
    return lambda e, left, right: getattr(e.builder, by_letter[e.letter])(left, right)


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda e, left, right: e.compare(symbol, left, right)


def _choice(symbol: str) -> Callable[..., Any]:
    return lambda e, left, right: e.builder.select(e.compare(symbol, left, right), left, right)


for _name, _body in {
    "add": _instruction(f="fadd", s="add", u="add"),
    "sub": _instruction(f="fsub", s="sub", u="sub"),
    "mul": _instruction(f="fmul", s="mul", u="mul"),
    "truediv": _instruction(f="fdiv"),
    "lshift": _instruction(s="shl", u="shl"),
    "rshift": _instruction(s="ashr", u="lshr"),
    "and": _instruction(s="and_", u="and_"),
    "or": _instruction(s="or_", u="or_"),
    "xor": _instruction(s="xor", u="xor"),
}.items():
    _define(getattr(operator, f"__{_name}__"), _body)
    _define(getattr(operator, f"__i{_name}__"), _body)
for _name, _symbol in {
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}.items():
    _define(getattr(operator, _name), _comparison(_symbol), compares=True)
_define(min, _choice("<"))
_define(max, _choice(">"))


@type_callable(operator.getitem)
def _type_lane(_: Any) -> Any:
    return lambda lanes, index: widened(lanes.dtype) if isinstance(lanes, LanesType) else None


@lower_builtin(operator.getitem, LanesType, types.Integer)
def _read_lane(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    item = builder.extract_element(*args)
    return context.cast(builder, item, signature.args[0].dtype, signature.return_type)


@intrinsic
def splat(_: Any, value: types.Number, kind: types.NumberClass) -> Any:
    """`value` in every lane."""
    lanes = LanesType(kind.instance_type)
    return lanes(value, kind), generator(lanes, lambda e, scalar, _: e.spread(scalar, value))


@intrinsic
def zeros_like(_: Any, lanes: LanesType) -> Any:
    return lanes(lanes), generator(lanes, lambda e, _: e.vector(None))


@intrinsic
def lane_numbers(_: Any) -> Any:
    """0, 1, … 15 as int32."""
    return LanesType(types.int32)(), lambda *_: constant_lanes(range(LANES))


@intrinsic
def where(_: Any, mask: LanesType, yes: Any, no: Any) -> Any:
    """`yes` in the selected lanes and `no` in the others. One of the two may be a scalar."""
    lanes = yes if isinstance(yes, LanesType) else no

    def body(e: Emitter, chosen: Any, first: Any, second: Any) -> Any:
        return e.builder.select(chosen, e.spread(first, yes), e.spread(second, no))

    return lanes(mask, yes, no), generator(lanes, body)


@intrinsic
def convert(_: Any, lanes: LanesType, kind: types.NumberClass) -> Any:
    """Each number as another type. Floats round to the nearest, and ties to even."""
    old, new = lanes.dtype, kind.instance_type

    def body(e: Emitter, vector: Any, _: Any) -> Any:
        target = e.context.get_value_type(LanesType(new, lanes.count))
        if e.real and isinstance(new, types.Float):
            resize = e.builder.fpext if new.bitwidth > old.bitwidth else e.builder.fptrunc
            return resize(vector, target)
        if e.real:
            return e.builder.fptosi(e.call("llvm.rint.{0}", e.vector, vector), target)
        if isinstance(new, types.Float):
            return getattr(e.builder, f"{e.letter}itofp")(vector, target)
        if new.bitwidth <= old.bitwidth:
            return e.builder.trunc(vector, target)
        return (e.builder.sext if old.signed else e.builder.zext)(vector, target)

    return LanesType(new, lanes.count)(lanes, kind), generator(lanes, body)


@intrinsic
def sqrt(_: Any, lanes: LanesType) -> Any:
    return lanes(lanes), generator(lanes, lambda e, v: e.call("llvm.sqrt.{0}", e.vector, v))


@intrinsic
def reinterpret(_: Any, value: Any, kind: types.NumberClass) -> Any:
    """The same bits as another type: a scalar of that width, or as many lanes as they fill."""
    result = kind.instance_type
    if isinstance(value, LanesType):
        result = LanesType(result, value.count * value.dtype.bitwidth // result.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(value, kind), emit
