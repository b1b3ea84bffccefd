"""Numba's compiler, less the work that kernels do not need.

Numba optimises each function and makes machine code of it, then does both again in its caller, at every depth
of calls. Here a helper stays LLVM's intermediate code, and is optimised once, as a part of its kernel.
"""

import gc
import inspect
from typing import Any

from numba import _dynfunc
from numba.core import codegen, compiler, typed_passes, untyped_passes
from numba.core.compiler_machinery import LoweringPass, register_pass


class _HelperLibrary(codegen.JITCodeLibrary):
    """Code for other libraries to take in, which never reaches the execution engine by itself."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@register_pass(mutates_CFG=False, analysis_only=True)
class _OfferToCallers(LoweringPass):
    """A pass that gives a helper a dummy entry point from Python, as callers look functions up by that."""

    _name = "fastforest_offer_to_callers"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function, environment = state.cr.fndesc, state.cr.env
        entry = _dynfunc.make_function(function.lookup_module(), function.qualname, "", 0, environment, ())
        state.cr = state.cr._replace(cfunc=entry)
        state.targetctx.insert_user_function(entry, function, [state.library])
        return False


class Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        state = self.state
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        # These fuse expressions of whole arrays, where kernels have loops.
        needless = {typed_passes.NopythonRewrites}
        if not any(map(inspect.iscode, state.func_id.code.co_consts)):
            needless.add(untyped_passes.InlineClosureLikes)
        pipeline.passes = [step for step in pipeline.passes if step[0] not in needless]
        if state.flags.no_cpython_wrapper:
            state.library = _HelperLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
            state.flags.no_compile = True
            pipeline.add_pass_after(_OfferToCallers, typed_passes.NativeLowering)
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        """Compile with the garbage collector off, as it would walk the many live objects again and again."""
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()
