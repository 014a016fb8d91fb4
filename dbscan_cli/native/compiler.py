"""Compiles a kernel with numba into an object file that runs without numba.

numba translates the Python to unoptimised LLVM IR; LLVM then inlines and optimises the whole kernel once. Only
`tools/toolchain.py` imports this module.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from typing import Any

import llvmlite.binding as llvm
from numba import njit, types
from numba.extending import intrinsic, register_jitable

from dbscan_cli.native.arguments import ARGUMENTS, Signature
from dbscan_cli.native.lowering import INT64, BufferType, RecordType, make_buffer, make_record, task_count
from dbscan_cli.native.runtime import COMPILED_FUNCTIONS

# No fast-math, which would change answers, no allocator, and no wrappers, since Python never calls these functions.
_OPTIONS = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}


@cache
def _register(function: Callable[..., Any]) -> None:
    register_jitable(**_OPTIONS)(function)


def _numba_type(signature: Signature) -> Any:
    if signature is int:
        return types.int64
    if signature is float:
        return types.float64
    if isinstance(signature, str):
        return BufferType(getattr(types, signature))
    kind, fields = signature
    members = [_numba_type(field) for field in fields]
    return types.Tuple(members) if kind is tuple else RecordType(types.NamedTuple(members, kind))


def _unpack(context: Any, builder: Any, signature: Signature, block: Any, words: Iterator[Any]) -> Any:
    """Emits IR that reads an argument from the block: the inverse of `arguments.pack`."""
    numba_type = _numba_type(signature)
    if signature is int or signature is float:
        return builder.bitcast(next(words), context.get_value_type(numba_type))
    if isinstance(signature, str):
        pointer = context.get_data_type(numba_type.dtype).as_pointer()
        return make_buffer(builder, builder.inttoptr(next(words), pointer), next(words))
    kind, field_signatures = signature
    fields = [_unpack(context, builder, field, block, words) for field in field_signatures]
    if kind is tuple:
        return context.make_tuple(builder, numba_type, fields)
    return make_record(builder, fields, block)


@intrinsic
def _next_task(_typing: Any, block: Any) -> Any:
    """Atomically claims the next task number, or returns -1 if none is left."""

    def emit(_context: Any, builder: Any, _call: Any, args: Any) -> Any:
        task = builder.atomic_rmw("add", args[0], INT64(1), "monotonic")
        return builder.select(builder.icmp_signed("<", task, task_count(builder, args[0])), task, INT64(-1))

    return types.int64(block), emit


def _entry_point(function: Callable[..., None], signature: Signature) -> Callable[[Any], None]:
    """Returns what each thread runs: a loop that takes tasks until none is left."""

    @intrinsic
    def arguments(_typing: Any, block: Any) -> Any:
        def emit(context: Any, builder: Any, _call: Any, args: Any) -> Any:
            words = (builder.load(builder.gep(args[0], [INT64(at)])) for at in count(ARGUMENTS))
            return _unpack(context, builder, signature, args[0], words)

        return _numba_type(signature)(block), emit

    def kernel_entry_point(block: Any) -> None:
        args = arguments(block)
        task = _next_task(block)
        while task >= 0:
            function(task, *args)
            task = _next_task(block)

    return kernel_entry_point


def _target_machine(triple: str, level: str) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    baseline = "x86-64" if triple.startswith("x86_64") else "generic"
    cpu = baseline if level == "baseline" else level
    return llvm.Target.from_triple(triple).create_target_machine(cpu, opt=2, reloc="pic", codemodel="small")


def to_object_file(code: str, symbol: str, triple: str, level: str) -> bytes:
    """Inlines everything into the entry point, names that `symbol`, and returns its machine code."""
    module = llvm.parse_assembly(code)
    for defined in module.functions:
        if "kernel_entry_point" in defined.name:
            defined.name, defined.storage_class = symbol, "dllexport"
        elif not defined.is_declaration:
            defined.linkage = "internal"
            defined.add_function_attribute("alwaysinline")
    for variable in module.global_variables:
        if not variable.is_declaration:
            variable.linkage = "internal"
    machine = _target_machine(triple, level)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    # The vectors are explicit, and the remaining loops are too short to gain from being vectorised.
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    return machine.emit_object(module)


def to_llvm(function: Callable[..., None], signature: Signature) -> str:
    """Returns the kernel as unoptimised LLVM IR, which suits any 64-bit processor."""
    for callee in COMPILED_FUNCTIONS:
        _register(callee)
    argument_types = (types.CPointer(types.int64),)
    compiled = njit([argument_types], **_OPTIONS)(_entry_point(function, signature))
    return compiled.inspect_llvm(argument_types)
