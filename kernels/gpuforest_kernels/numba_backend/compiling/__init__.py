"""The decorators with which kernels are written.

    kernel      is called from Python
    on_demand   is called from compiled code, but only in some tasks
    routine     is any other step that is called from compiled code
    inline      is such a step that is compiled into its callers

The first two are compiled when they first run, together with their steps, and cached on disk.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
import numpy as np

from .cache import KernelCache
from .calls import call_directly, call_on_demand
from .pipeline import OPTIONS, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    return _dispatcher(function)


def on_demand(function: Function) -> Function:
    """Its callers go by its return annotation, in which `int` and `float` have 64 bits.

    A `TypeVar` there stands for the type of the first argument that has it too.
    """
    call_on_demand(function, _dispatcher(function, no_cpython_wrapper=True))
    return function


def routine(function: Function) -> Function:
    call_directly(function, inlined=False)
    return function


def inline(function: Function) -> Function:
    call_directly(function, inlined=True)
    return function


def by_type(choose: Callable[..., Any]) -> Callable[..., Any]:
    """A step with several forms. `choose` takes its arguments' Numba types and returns one."""
    call_directly(choose, inlined=True, has_forms=True)
    return choose


def read_only(array: np.ndarray) -> np.ndarray:
    """A read-only view. Numba would compile a kernel twice if it got both kinds of array."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


def _dispatcher(function: Callable[..., Any], **options: bool) -> Any:
    dispatcher = numba.njit(pipeline_class=KernelCompiler, **OPTIONS, **options)(function)
    with suppress(RuntimeError):  # if no cache folder is writable
        dispatcher._cache = KernelCache(function)
    return dispatcher
