"""Implements the types and primitives of `lanes.py` for numba, as LLVM IR. Only the compiler imports this."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_builtin, lower_getattr_generic, models, register_model, type_callable

from dbscan_cli.native import lanes
from dbscan_cli.native.arguments import TASK_COUNT
from dbscan_cli.native.lanes import LANES

INT32, INT64 = ir.IntType(32), ir.IntType(64)
VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


class BufferType(types.Type):
    """A C-ordered array as a pointer and a row length: no reference count, no negative indices."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Buffer({dtype})")


class RecordType(types.Type):
    """A named tuple behind a pointer. Passed by value, one with many arrays doubles the compile time."""

    def __init__(self, fields: Any) -> None:
        self.fields = fields
        super().__init__(f"Record({fields.instance_class.__name__})")

    @property
    def key(self) -> Any:
        return self.fields


@register_model(RecordType)
class RecordModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        fields = [manager.lookup(field).get_value_type() for field in numba_type.fields]
        super().__init__(manager, numba_type, ir.LiteralStructType([*fields, INT64.as_pointer()]).as_pointer())


@infer_getattr
class RecordFields(AttributeTemplate):
    key = RecordType

    def generic_resolve(self, record: RecordType, name: str) -> Any:
        return dict(zip(record.fields.fields, record.fields.types, strict=True)).get(name)


@lower_getattr_generic(RecordType)
def _field(_context: Any, builder: Any, record: RecordType, pointer: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, pointer, 0, record.fields.fields.index(name)))


@register_model(LanesType)
class LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, ir.VectorType(manager.lookup(numba_type.dtype).get_value_type(), LANES))


@register_model(BufferType)
class BufferModel(models.StructModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        members = [("data", types.CPointer(numba_type.dtype)), ("width", types.int64)]
        super().__init__(manager, numba_type, members)


DOUBLES = LanesType(types.float64)


def make_buffer(builder: Any, data: Any, width: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, [data, width])


def make_record(builder: Any, fields: list[Any], block: Any) -> Any:
    """Puts a named tuple on the stack. One more field points to the call's block of words, for `is_cancelled`."""
    return cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, [*fields, block]))


def task_count(builder: Any, block: Any) -> Any:
    """Emits an atomic load of the task count, which the caller sets to 0 to cancel the call."""
    return builder.load_atomic(builder.gep(block, [INT64(TASK_COUNT)]), "monotonic", 8)


def _is_cancelled(builder: Any, record: Any) -> Any:
    block = builder.load(cgutils.gep_inbounds(builder, record, 0, len(record.type.pointee.elements) - 1))
    return builder.icmp_signed("==", task_count(builder, block), INT64(0))


def _address(builder: Any, buffer: Any, *index: Any) -> Any:
    offset = index[-1]
    if len(index) == 2:
        offset = builder.add(builder.mul(index[0], builder.extract_value(buffer, 1)), offset)
    return builder.gep(builder.extract_value(buffer, 0), [offset], inbounds=True)


def _lanes_address(builder: Any, buffer: Any, row: Any, start: Any) -> Any:
    address = _address(builder, buffer, row, start)
    return builder.bitcast(address, ir.VectorType(address.type.pointee, LANES).as_pointer())


def _element_address(builder: Any, buffer: Any, index: Any) -> Any:
    parts = [index] if index.type == INT64 else cgutils.unpack_tuple(builder, index, 2)
    return _address(builder, buffer, *parts)


def _widened(numba_type: Any) -> Any:
    """Returns the type with integers as int64, so that no primitive has to convert."""
    if isinstance(numba_type, types.BaseTuple):
        return types.UniTuple(types.int64, len(numba_type))
    return types.int64 if isinstance(numba_type, types.Integer) else numba_type


def _define(function: Any, typer: Callable[..., Any], emit: Callable[..., Any], *accepts: Any) -> None:
    """Registers a function with numba.

    `typer` maps argument types to a signature, `emit` generates the IR, and `accepts` lists the argument type classes.
    """

    def typed(first: Any, second: Any = None, third: Any = None, fourth: Any = None) -> Any:
        args = [arg for arg in (first, second, third, fourth) if arg is not None]  # numba would bundle *args
        fits = len(args) == len(accepts) and all(map(isinstance, args, accepts))
        return typer(*map(_widened, args)) if fits else None

    type_callable(function)(lambda _context: typed)

    @lower_builtin(function, *accepts)
    def lower(context: Any, builder: Any, call: Any, args: Any) -> Any:
        value = emit(builder, *args)
        return context.get_dummy_value() if call.return_type == types.none else value


def _primitive(function: Any, result: Any, emit: Callable[..., Any], *accepts: Any) -> None:
    """Registers a function with a fixed result type. A `result` of None means lanes of the arguments' dtype."""

    def typer(*args: Any) -> Any:
        return (result or LanesType(next(arg.dtype for arg in args if hasattr(arg, "dtype"))))(*args)

    _define(function, typer, emit, *accepts)


def _broadcast(builder: Any, value: Any, vector: Any = VECTOR) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    if value.type != vector.element:
        value = builder.fptrunc(value, vector.element)
    first = builder.insert_element(vector(ir.Undefined), value, INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT32, LANES)(None))


def _each_lane(name: str) -> Callable[[Any, Any], Any]:
    def emit(builder: Any, values: Any) -> Any:
        full_name = f"llvm.{name}.v{LANES}{values.type.element.intrinsic_name}"
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(values.type, [values.type]), full_name
        )
        return builder.call(function, [values])

    return emit


def _on_pairs(function: Any, result: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    def on_lanes(builder: Any, first: Any, second: Any) -> Any:
        vector = first.type if isinstance(first.type, ir.VectorType) else second.type
        return emit(builder, _broadcast(builder, first, vector), _broadcast(builder, second, vector))

    for accepts in ((LanesType, LanesType), (LanesType, types.Float), (types.Float, LanesType)):
        _primitive(function, result, on_lanes, *accepts)


def _arithmetic(name: str) -> Callable[[Any, Any, Any], Any]:
    """Returns an emitter of one operation. Fused multiply-add is allowed only in float32, which only prefilters."""
    return lambda b, x, y: getattr(b, name)(x, y, flags=() if x.type == VECTOR else ("contract",))


def _mask(comparison: str) -> Callable[[Any, Any, Any], Any]:
    return lambda b, x, y: b.zext(b.bitcast(b.fcmp_ordered(comparison, x, y), ir.IntType(LANES)), INT64)


def _pick(comparison: str) -> Callable[[Any, Any, Any], Any]:
    return lambda b, x, y: b.select(b.fcmp_ordered(comparison, x, y), x, y)


def _fold(pick: Callable[[Any, Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Returns an emitter that reduces lanes to one number by halving."""

    def emit(builder: Any, values: Any) -> Any:
        while half := values.type.count // 2:
            indices = (ir.VectorType(INT32, half)(list(range(at, at + half))) for at in (0, half))
            values = pick(builder, *(builder.shuffle_vector(values, values, index) for index in indices))
        return builder.extract_element(values, INT32(0))

    return emit


def _where(builder: Any, mask: Any, chosen: Any, other: Any) -> Any:
    # Testing a bit per lane vectorises everywhere; a cast to 32 single bits does not.
    wide = ir.VectorType(INT64, LANES)
    bits = wide([1 << lane for lane in range(LANES)])
    is_set = builder.icmp_signed("==", builder.and_(_broadcast(builder, mask, wide), bits), bits)
    return builder.select(is_set, chosen, _broadcast(builder, other, chosen.type))


def _compare_and_swap(builder: Any, buffer: Any, index: Any, expected: Any, value: Any) -> Any:
    old, new = builder.trunc(expected, INT32), builder.trunc(value, INT32)
    return builder.extract_value(builder.cmpxchg(_address(builder, buffer, index), old, new, "seq_cst"), 1)


def _get(builder: Any, buffer: Any, index: Any) -> Any:
    value = builder.load(_element_address(builder, buffer, index))
    return builder.sext(value, INT64) if isinstance(value.type, ir.IntType) else value


for _index in (types.Integer, types.BaseTuple):
    _define(
        operator.getitem,
        lambda buffer, index: _widened(buffer.dtype)(buffer, index),
        _get,
        BufferType,
        _index,
    )
    _define(
        operator.setitem,
        lambda buffer, index, _: types.none(buffer, index, buffer.dtype),
        lambda b, buffer, index, value: b.store(value, _element_address(b, buffer, index)),
        BufferType,
        _index,
        types.Type,
    )

_PLACE = (BufferType, types.Integer, types.Integer)
_primitive(lanes.load, None, lambda b, *place: b.load(_lanes_address(b, *place), align=4), *_PLACE)
_primitive(
    lanes.store,
    types.none,
    lambda b, buffer, row, start, values: b.store(values, _lanes_address(b, buffer, row, start), align=8),
    *_PLACE,
    LanesType,
)
_primitive(lanes.broadcast, DOUBLES, _broadcast, types.Float)
_primitive(lanes.absolute, None, _each_lane("fabs"), LanesType)
_primitive(lanes.sqrt, None, _each_lane("sqrt"), LanesType)
_primitive(lanes.reduce_min, types.float64, _fold(_pick("<")), LanesType)
_primitive(lanes.reduce_sum, types.float64, _fold(lambda b, x, y: b.fadd(x, y)), LanesType)
_primitive(lanes.reduce_max, types.float64, _fold(_pick(">")), LanesType)
_primitive(lanes.count_bits, types.int64, lambda b, mask: b.ctpop(mask), types.Integer)
_primitive(lanes.lowest_bit, types.int64, lambda b, mask: b.cttz(mask, ir.IntType(1)(1)), types.Integer)
_primitive(lanes.compare_and_swap, types.boolean, _compare_and_swap, *_PLACE, types.Integer)
_primitive(lanes.is_cancelled, types.boolean, _is_cancelled, RecordType)
for _other in (LanesType, types.Float):
    _primitive(lanes.where, None, _where, types.Integer, LanesType, _other)
_on_pairs(operator.add, None, _arithmetic("fadd"))
_on_pairs(operator.sub, None, _arithmetic("fsub"))
_on_pairs(operator.mul, None, _arithmetic("fmul"))
_on_pairs(operator.truediv, None, _arithmetic("fdiv"))
_on_pairs(lanes.minimum, None, _pick("<"))
_on_pairs(lanes.maximum, None, _pick(">"))
_on_pairs(lanes.less_equal, types.int64, _mask("<="))
_on_pairs(lanes.less, types.int64, _mask("<"))


@type_callable(lanes.stack_array)
def _type_stack_array(_context: Any) -> Any:
    def typed(rows: Any, columns: Any) -> Any:
        is_constant = isinstance(rows, types.IntegerLiteral) and isinstance(columns, types.IntegerLiteral)
        return BufferType(types.float64) if is_constant else None

    return typed


@lower_builtin(lanes.stack_array, types.IntegerLiteral, types.IntegerLiteral)
def _stack_array(_context: Any, builder: Any, call: Any, _args: Any) -> Any:
    rows, columns = (arg.literal_value for arg in call.args)
    with builder.goto_entry_block():
        memory = builder.alloca(ir.ArrayType(ir.DoubleType(), rows * columns))
    memory.align = 64
    return make_buffer(builder, builder.bitcast(memory, ir.DoubleType().as_pointer()), INT64(columns))
