"""Numba's compiler, without the work that these kernels do not need.

Numba optimises each function with all that it calls, and turns it into machine code. A step that
lies five calls deep is thus compiled five times. Here a step stays LLVM code, and is compiled once,
as part of its kernel.
"""

import functools
import itertools
import sys
import threading
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from numba.core import compiler, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target

#: Kernels never allocate, so they run without Numba's reference counting.
OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_NOTICE_SECONDS = 2  # of compiling one kernel, after which the user is told why they wait
#: Numba's passes for `with`, closures, array expressions and the like, none of which kernels use.
_UNUSED_PASSES = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.DeadBranchPrune,
    untyped_passes.RewriteSemanticConstants,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.InlineOverloads,
    typed_passes.NopythonRewrites,
)


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Only move variables to registers, so that there is less to link and to inline."""
        module.data_layout = self._codegen._data_layout
        builder, passes = self._codegen._pass_builder(), llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, builder)


class _StepLibrary(_Library):
    """One step's LLVM code, without that of the steps that it calls."""

    def finalize(self) -> None:
        self._finalized = True


class _KernelLibrary(_Library):
    def finalize(self) -> None:
        """Link each step once, as private code, whose calls LLVM is then free to change."""
        steps: dict[_StepLibrary, list[str]] = {}
        waiting = self._linking_libraries.copy()
        self._linking_libraries.clear()
        while waiting:
            library = waiting.pop()
            if not isinstance(library, _StepLibrary):  # one of Numba's own functions
                self._linking_libraries.append(library)
            elif library not in steps:
                steps[library] = [function.name for function in library.get_defined_functions()]
                self._final_module.link_in(library._final_module, preserve=True)
                waiting += library._linking_libraries
        for name in itertools.chain(*steps.values()):
            self.get_function(name).linkage = llvm.Linkage.internal
        super().finalize()

    def _optimize_final_module(self) -> None:
        """Without Numba's first round, which is for reference counts."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes[:] = [each for each in pipeline.passes if each[0] not in _UNUSED_PASSES]
        return [pipeline]


class KernelCompiler(_Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), function.__name__)
        self.state.library.enable_object_caching()
        notice = threading.Timer(_NOTICE_SECONDS, _announce)
        notice.start()
        try:
            return super().compile_extra(function)
        finally:
            notice.cancel()


def compile_step(function: Callable[..., Any], argument_types: tuple[Any], inlined: bool) -> Any:
    """Numba's `CompileResult`, whose library can only be linked into another."""
    flags, context = compiler.Flags(), cpu_target.target_context
    options = {"no_cpython_wrapper": True, "forceinline": inlined, "nopython": True}
    cpu_target.options.parse_as_flags(flags, OPTIONS | options)
    flags.no_compile = True
    library = _StepLibrary(context.codegen(), function.__name__)
    given: Any = cpu_target.typing_context, context, library, argument_types, None, flags, {}
    return _Compiler(*given).compile_extra(function)


@functools.cache
def _announce() -> None:
    print("gpuforest: compiling kernels for this CPU. Later runs reuse them.", file=sys.stderr)
