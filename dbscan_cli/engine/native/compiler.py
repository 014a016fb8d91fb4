"""Compiles a kernel with numba into an object file that needs nothing of numba to run."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import llvmlite.binding as llvm
import numba
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from dbscan_cli.engine.native import runtime
from dbscan_cli.engine.native.lowering import INT64, BufferType, RecordType, make_buffer

# No fast-math: it would change answers.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_registered: set[Callable[..., Any]] = set()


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

    return numba.cfunc(types.void(types.CPointer(types.int64)), error_model="numpy")(entry)


def _trap_runtime_calls(module: Any) -> None:
    """numba adds code to report exceptions. Kernels raise none, and its runtime will not be loaded."""
    names = [used.name for used in module.functions if used.is_declaration]
    traps = [
        f"define void @{name}() {{ call void @llvm.trap() unreachable }}"
        for name in names
        if name.startswith(("numba_", "NRT_", "Py"))
    ]
    module.link_in(llvm.parse_assembly("\n".join(["declare void @llvm.trap()", *traps])))


def compile_kernel(function: Callable[..., None], shape: Any, symbol: str) -> bytes:
    for helper in runtime.COMPILED_FUNCTIONS - _registered:
        register_jitable(**_OPTIONS)(helper)
        _registered.add(helper)
    entry = _entry_point(function, shape)
    module = llvm.parse_assembly(entry.inspect_llvm())
    _trap_runtime_calls(module)
    for defined in module.functions:
        if defined.name == entry.native_name:
            defined.name = symbol
        elif not defined.is_declaration:
            defined.linkage = "internal"
            defined.add_function_attribute("alwaysinline")
    machine = runtime.target_machine()
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    # The vectors are explicit, and the remaining loops are too short to gain from being vectorised.
    tuning.loop_vectorization = tuning.slp_vectorization = False
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    return machine.emit_object(module)
