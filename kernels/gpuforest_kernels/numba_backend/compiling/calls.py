"""How compiled code calls a step: directly, or through an address that it finds at the first call.

A step stays a plain Python function, for which Numba is given a type and the code of a call.
"""

import functools
import importlib
import typing
import zlib
from collections.abc import Callable
from typing import Any, TypeVar

from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import as_numba_type, lower_builtin

from .pipeline import compile_step


def _register(
    function: Callable[..., Any], result_of: Callable[[Any], Any], emit: Callable[..., Any]
) -> None:
    """`result_of` takes the types of a call's arguments, and gives that of its result."""

    class Template(AbstractTemplate):
        key = function

        def generic(self, argument_types: Any, named: Any) -> Any:
            # Without this, a step would be compiled again for each constant argument.
            argument_types = tuple(map(types.unliteral, argument_types))
            return None if named else result_of(argument_types)(*argument_types)

    infer_global(function, types.Function(Template))
    lower_builtin(function, types.VarArg(types.Any))(emit)


def call_directly(function: Callable[..., Any], inlined: bool, has_forms: bool = False) -> None:
    """With `has_forms`, `function` takes its arguments' types and returns what is to be called."""

    @functools.cache
    def compiled(argument_types: Any) -> Any:
        form = function(*argument_types) if has_forms else function
        return compile_step(form, argument_types, inlined)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        step = compiled(signature.args)
        context.add_linking_libs([step.library])
        callee = context.declare_function(builder.module, step.fndesc)
        return _call(context, builder, callee, signature, args, inlined)

    _register(function, lambda given: compiled(given).signature.return_type, emit)


def call_on_demand(function: Any, dispatcher: Any) -> None:
    """The first call goes back to Python, where `dispatcher` loads or compiles the function."""
    function.dispatcher = dispatcher

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"{function.__module__}.{function.__name__}.{zlib.crc32(str(signature).encode())}"
        kind = context.call_conv.get_function_type(signature.return_type, signature.args)
        if (known := builder.module.globals.get(name)) is None:
            known = cgutils.add_global_variable(builder.module, cgutils.intp_t, name)
            known.linkage, known.initializer = "internal", cgutils.intp_t(0)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(known))):
            find = functools.partial(_address, function.__module__, function.__name__, signature)
            builder.store(_call_python(context, builder, find), known)
        callee = builder.inttoptr(builder.load(known), kind.as_pointer())
        return _call(context, builder, callee, signature, args, inlined=False)

    def result_of(argument_types: Any) -> Any:
        *parameters, result = function.__annotations__.values()
        if isinstance(result, TypeVar):
            return argument_types[parameters.index(result)]
        return _numba_type(result)

    _register(function, result_of, emit)


def _call(context: Any, builder: Any, callee: Any, signature: Any, args: Any, inlined: bool) -> Any:
    """Emit a call, which passes on any exception."""
    attributes = None if inlined else ("noinline",)
    status, result = context.call_conv.call_function(
        builder, callee, signature.return_type, signature.args, args, attributes
    )
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)
    return result


def _address(module: str, name: str, signature: Any) -> int:
    dispatcher = getattr(importlib.import_module(module), name).dispatcher
    dispatcher.compile(signature)
    compiled = dispatcher.overloads[signature.args]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def _call_python(context: Any, builder: Any, function: Callable[[], int]) -> Any:
    """Emit a call of a picklable function. If it raises, so does the kernel."""
    python = context.get_python_api(builder)
    lock = python.gil_ensure()
    callee = python.unserialize(python.serialize_object(function))
    result = python.call_function_objargs(callee, ())
    python.decref(callee)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
        python.gil_release(lock)
        context.call_conv.return_exc(builder)
    number = builder.ptrtoint(python.long_as_voidptr(result), cgutils.intp_t)
    python.decref(result)
    python.gil_release(lock)
    return number


def _numba_type(annotation: Any) -> Any:
    if fields := getattr(annotation, "_fields", None):
        members = [_numba_type(annotation.__annotations__[field]) for field in fields]
        return types.BaseTuple.from_types(members, annotation)
    if typing.get_origin(annotation) is tuple:
        return types.BaseTuple.from_types(list(map(_numba_type, typing.get_args(annotation))))
    return types.none if annotation is None else as_numba_type(annotation)
