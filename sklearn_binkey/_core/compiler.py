"""numba's compiler, without the LLVM passes that only delay a kernel's first call.

By default each function is optimized three times and translated to machine code, and then again
inside every caller. Here that happens once, on a kernel with all its helpers linked in.
"""

from types import FunctionType

from llvmlite.binding import Linkage, ModuleRef, create_new_module_pass_manager
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult


class _KernelLibrary(JITCodeLibrary):
    def _optimize_functions(self, ll_module: ModuleRef) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        # Unless these passes come first, a loop over a range keeps a redundant counter and test.
        passes = create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.add_jump_threading_pass()
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        passes.run(self._final_module, self._codegen._pass_builder())
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _HelperLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        """Keep the unoptimized module for the callers, and leave no function to translate."""
        self._shared_module = self._final_module.clone()
        for function in self._final_module.functions:
            if not function.is_declaration:
                self._shared_module.get_function(function.name).linkage = Linkage.linkonce_odr
                function.linkage = Linkage.available_externally


class KernelCompiler(Compiler):
    library_class = _KernelLibrary

    def compile_extra(self, func: FunctionType) -> CompileResult:
        codegen = self.state.targetctx.codegen()
        self.state.library = self.library_class(codegen, func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


class HelperCompiler(KernelCompiler):
    library_class = _HelperLibrary
