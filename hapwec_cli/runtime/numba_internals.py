"""All that reaches past numba's public interface. It buys speed, and nothing depends on it.

Importing this fails under a numba that it was not tested with, and `kernels` then uses plain
`njit`, which gives the same results.
"""

import ctypes
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from types import SimpleNamespace
from typing import Any, cast

import llvmlite.binding
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import caching, cgutils, codegen, compiler, serialize
from numba.core.runtime import _nrt_python  # type: ignore[attr-defined]
from numba.extending import intrinsic

from hapwec_cli.runtime import kernel_cache
from hapwec_cli.runtime.kernel_cache import Processor, portable_processors

TESTED_RELEASE = "0.68."
if not numba.__version__.startswith(TESTED_RELEASE) or cast(Any, numba.config).DISABLE_JIT:
    raise ImportError(f"this needs numba {TESTED_RELEASE}x with its compiler on")


def cached_kernel(njit: Callable[..., Any], function: Callable[..., Any]) -> Any:
    dispatcher = njit(_nrt=True, no_cfunc_wrapper=True, pipeline_class=_KernelCompiler)(function)
    dispatcher._cache = _Cache(function)
    return dispatcher


def inlined_helper(njit: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """It counts no references, which would cost an atomic operation per array and call."""
    dispatcher = njit(
        _nrt=False,
        no_cfunc_wrapper=True,
        no_cpython_wrapper=True,
        forceinline=True,
        pipeline_class=_HelperCompiler,
    )(function)
    template_for = dispatcher.get_call_template
    # Left alone, numba compiles a fresh copy for each constant that it sees passed.
    dispatcher.get_call_template = lambda args, kws: template_for(
        [types.unliteral(arg) for arg in args], kws
    )
    return dispatcher


class _KernelLibrary(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Only shrink them. The full optimiser sees them once they are inlined in a kernel."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes = llvmlite.binding.create_new_function_pass_manager()
                passes.add_sroa_pass()
                passes.add_simplify_cfg_pass()
                passes.add_aggressive_dce_pass()
                passes.run(function, self._codegen._pass_builder())

    def add_ir_module(self, module: Any) -> None:
        """The wrapper that Python calls only unpacks arguments, and is not worth optimising."""
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)


class _HelperLibrary(_KernelLibrary):
    """A helper runs only inside kernels, so it needs no machine code of its own."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._codegen = cast(Any, SimpleNamespace(set_env=lambda name, environment: None))

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _KernelCompiler(compiler.Compiler):
    library_class = _KernelLibrary

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__name__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _HelperCompiler(_KernelCompiler):
    library_class = _HelperLibrary


class _Cache(caching.NullCache):
    """Takes the place of a dispatcher's own cache."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        settings, processor = _settings(sig, target_context)
        for payload in kernel_cache.entries(self._function, settings, [processor, *_portable()]):
            with suppress(Exception):
                return _load(payload, target_context)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not cres.library.has_dynamic_globals:  # addresses, valid in this process only
            # The last part lists Python objects of inlined functions, which never use them.
            payload = serialize.dumps(cres._reduce()[:-1])
            kernel_cache.save(self._function, *_settings(sig, cres.target_context), payload)


def _settings(signature: Any, context: Any) -> tuple[str, Processor]:
    """What shapes a kernel besides its source, and the processor that it is compiled for."""
    system, model, features = context.codegen().magic_tuple()
    return f"{signature} {system} {context.enable_boundscheck}", (model, features)


@cache
def _portable() -> list[Processor]:
    features = llvmlite.binding.get_host_cpu_features()
    return portable_processors({name for name, present in features.items() if present})


def portable_processor() -> Processor:
    return _portable()[0]


def _load(payload: bytes, context: Any) -> Any:
    """As numba does it, less what only compiling needs, which would be most of a start."""
    (name, kind, (machine_code, bitcode)), descriptor, *rest = pickle.loads(payload)
    _declare_runtime()
    context.codegen()._engine._defined_symbols.add(descriptor.llvm_cpython_wrapper_name)
    stored = name, kind, (machine_code, llvmlite.binding.parse_assembly("").as_bitcode())
    result = cast(Any, compiler.CompileResult)._rebuild(context, stored, descriptor, *rest, ())
    # Another kernel that calls this one needs its intermediate code, if it is compiled.
    result.library._get_module_for_linking = partial(llvmlite.binding.parse_bitcode, bitcode)
    return result


@cache
def _declare_runtime() -> None:
    """The C half of numba's runtime. Each kernel holds its own copy of the other half."""
    for name, address in _nrt_python.c_helpers.items():
        llvmlite.binding.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


def integer_loader(dtype: type) -> Any:
    stored = numba.from_dtype(np.dtype(dtype))

    def load(typing_context: Any, data: Any, offset: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            array = context.make_array(signature.args[0])(context, builder, arguments[0])
            if context.enable_boundscheck:
                last = builder.add(arguments[1], arguments[1].type(stored.bitwidth // 8 - 1))
                for end in (arguments[1], last):
                    cgutils.do_boundscheck(context, builder, end, array.nitems)
            pointer = builder.gep(array.data, [arguments[1]])
            pointer = builder.bitcast(pointer, context.get_value_type(stored).as_pointer())
            return context.cast(builder, builder.load(pointer, align=1), stored, types.int64)

        return types.int64(data, types.int64), generate

    load.__qualname__ = f"load_{stored}"
    return intrinsic(load)


@intrinsic
def prefetch(typing_context: Any, data: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        pointer, word = builder.gep(array.data, [arguments[1]]), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [pointer, word(0), word(3), word(1)])  # to read, keep, as data

    return types.void(data, types.int64), generate


def external_function(library: str, name: str, result: type, arguments: int) -> Any:
    """Linked by name, so that a kernel that calls it can be cached."""
    address = ctypes.cast(getattr(ctypes.CDLL(library), name), ctypes.c_void_p).value
    llvmlite.binding.add_symbol(f"hapwec_{name}", address)
    signature = numba.from_dtype(np.dtype(result))(*[types.intp] * arguments)
    return types.ExternalFunction(f"hapwec_{name}", signature)
