"""Compiles a kernel with numba into an object file that needs nothing of numba to run.

Each function is compiled ahead of time and alone, as `numba.pycc` does it; LLVM then links, inlines and
optimises the whole once. Through `njit`, every caller would be turned into machine code along with all
that it calls, which takes half as long again.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from typing import Any

import llvmlite.binding as llvm
from numba import types
from numba.core import cgutils, compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin

from dbscan_cli.engine.native import runtime
from dbscan_cli.engine.native.lowering import INT64, BufferType, RecordType, make_buffer

_modules: dict[str, str] = {}  # the LLVM code of each compiled function, by its symbol


@cache
def _context() -> Any:
    return cpu_target.target_context.with_aot_codegen("kernels")


@cache
def _compiled(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    cpu_target.typing_context.refresh()
    _context().refresh()
    flags = compiler.Flags()  # without fast-math, which would change answers
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    flags.error_model = "numpy"
    result = compiler.compile_extra(cpu_target.typing_context, _context(), function, args, None, flags, {})
    result.library.finalize()
    _modules[result.fndesc.llvm_func_name] = result.library.get_llvm_str()
    return result


@cache
def _make_callable(function: Callable[..., Any]) -> None:
    class Template(AbstractTemplate):
        key = function

        def generic(self, args: Any, _keywords: Any) -> Any:
            return _compiled(function, tuple(map(types.unliteral, args))).signature

    infer_global(function, types.Function(Template))

    @lower_builtin(function, types.VarArg(types.Any))
    def lower(context: Any, builder: Any, call: Any, args: Any) -> Any:
        return context.call_internal_no_propagate(builder, _compiled(function, call.args).fndesc, call, args)[1]


def _numba_type(shape: Any) -> Any:
    if shape is int:
        return types.int64
    if shape is float:
        return types.float64
    if isinstance(shape, str):
        return BufferType(getattr(types, shape))
    kind, fields = shape
    members = [_numba_type(field) for field in fields]
    return types.Tuple(members) if kind is tuple else RecordType(types.NamedTuple(members, kind))


def _read(context: Any, builder: Any, shape: Any, words: Iterator[Any]) -> Any:
    """The reverse of `runtime._flatten`."""
    numba_type = _numba_type(shape)
    if shape is int or shape is float:
        return builder.bitcast(next(words), context.get_value_type(numba_type))
    if isinstance(shape, str):
        pointer = context.get_data_type(numba_type.dtype).as_pointer()
        return make_buffer(builder, builder.inttoptr(next(words), pointer), next(words))
    fields = [_read(context, builder, field, words) for field in shape[1]]
    if shape[0] is tuple:
        return context.make_tuple(builder, numba_type, fields)
    return cgutils.alloca_once_value(builder, context.make_tuple(builder, numba_type.fields, fields))


def _entry_point(function: Callable[..., None], shape: Any) -> Any:
    """What each thread runs: it takes the next task until none is left."""

    @intrinsic
    def arguments(_typing: Any, block: Any) -> Any:
        def emit(context: Any, builder: Any, _call: Any, args: Any) -> Any:
            words = (builder.load(builder.gep(args[0], [INT64(at)])) for at in count(runtime.ARGUMENTS))
            return _read(context, builder, shape, words)

        return _numba_type(shape)(block), emit

    @intrinsic
    def next_task(_typing: Any, block: Any) -> Any:
        return types.int64(block), lambda _c, builder, _s, args: builder.atomic_rmw(
            "add", args[0], INT64(1), "monotonic"
        )

    def entry(block: Any) -> None:
        args = arguments(block)
        task = next_task(block)
        while task < block[runtime.TASK_COUNT]:
            function(task, *args)
            task = next_task(block)

    return entry


def _linked(symbol: str) -> Any:
    """The function with all that it calls."""
    module, linked = llvm.parse_assembly(_modules[symbol]), {symbol}
    while missing := {used.name for used in module.functions if used.name in _modules} - linked:
        for name in sorted(missing):
            module.link_in(llvm.parse_assembly(_modules[name]))
        linked |= missing
    return module


def compile_kernel(function: Callable[..., None], shape: Any, symbol: str) -> bytes:
    with global_compiler_lock:
        for helper in runtime.COMPILED_FUNCTIONS:
            _make_callable(helper)
        entry = _compiled(_entry_point(function, shape), (types.CPointer(types.int64),)).fndesc.llvm_func_name
    module = _linked(entry)
    for defined in module.functions:
        if defined.name == entry:
            defined.name = symbol
        elif not defined.is_declaration:
            defined.linkage = "internal"
            defined.add_function_attribute("alwaysinline")
    for variable in module.global_variables:
        variable.linkage = "internal"
    machine = runtime.target_machine()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    # The vectors are explicit, and the remaining loops are too short to gain from being vectorised.
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    return machine.emit_object(module)
