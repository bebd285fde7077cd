"""Lean kernels whose loops are vectorised by hand, and which LLVM therefore leaves as written.

Unrolling them further makes them no faster, and adds half to the time it takes to compile them.
"""

from typing import Any

from numba.core import compiler, compiler_machinery, lowering, typed_passes

from .jit import Function, helper, kernel


class _Lower(lowering.Lower):
    def setup_function(self, fndesc: Any) -> None:
        super().setup_function(fndesc)
        self.function.attributes.add("optsize")


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.BaseNativeLowering):
    _name = "segvox_lowering_as_written"

    @property
    def lowering_class(self) -> Any:
        return _Lower


class _Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> Any:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


def vector_kernel(function: Function) -> Function:
    return kernel(function, _nrt=False, pipeline_class=_Compiler)


def vector_helper(function: Function) -> Function:
    return helper(function, _nrt=False, pipeline_class=_Compiler)
