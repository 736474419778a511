"""Writes the native entry, which is the same for all kernels.

A call checks that the function is unchanged, binds its values, reads them into registers, and
follows the first route that fits among those of its key. Two calls share a key only if their values
agree in type, flags and unit strides, and their extents and integers are `rounded` alike.

A function here gives up by returning null. If no exception is set, the call then goes to Python.
"""

from __future__ import annotations

from collections.abc import Callable

from polyopt.api import sequences
from polyopt.api.calls.direct import abi
from polyopt.api.calls.direct.abi import Callee, Code, Form, Kind, Maker, Step, Watch
from polyopt.base.machine import Machine
from polyopt.base.sizes import TINY
from polyopt.codegen.llvm.builder import Module
from polyopt.codegen.llvm.words import Procedure, Word
from polyopt.runtime.jit import backend
from polyopt.runtime.records import Record, words

_INT = 0xFFFFFFFF  # the part of a word that holds a C int
_STRIDES_AND_FORMAT = 0x1C  # PyBUF_RECORDS_RO
_KEY_BYTES = abi.MOST_VALUES * (15 + abi.MOST_AXES) + 8


class _Buffer(Record):
    """A `Py_buffer`."""

    data: int
    owner: int
    length: int
    itemsize: int
    read_only_and_rank: int
    format: int
    shape: int
    strides: int
    suboffsets: int
    internal: int


class _Call(Record):
    """One call's state. It holds its objects and buffers to the end, as the GIL will be let go."""

    callee: int
    objects: int  # the values come first
    object_count: int
    buffers: int
    buffer_count: int
    registers: int
    filled: int  # the address after the registers that the values take


def object_code(machine: Machine) -> bytes:
    """It exports `call` and `look`, each a `PyCFunctionWithKeywords`."""
    probes = ' "probe-stack"="inline-asm"' * ("linux" in machine.triple)
    module = Module("nounwind" + probes)
    for name, write, arity in (
        ("is_current", _is_current, 1),
        ("bind", _bind, 3),
        ("read", _read, 1),
        ("follow", _follow, 2),
        ("dispatch", _dispatch, 3),
        ("release", _release, 1),
        ("call", _call, 3),
        ("look", _look, 3),
    ):
        with Procedure(module, f"polyopt.{name}", arity) as code:
            write(code, *code.parameters)
    return backend.object_code(str(module), machine.triple, quick=True)


def _call(code: Procedure, owner: Word, args: Word, kwargs: Word) -> None:
    call = _begin(code, owner)
    result = code.call("polyopt.dispatch", call, args, kwargs)
    code.call("Py_IncRef", result)
    code.call("polyopt.release", call)
    code.return_if(result, result)
    code.return_if(code.call("PyErr_Occurred"), 0)
    code.return_(code.call("PyObject_Call", call[_Call.callee][Callee.slow], args, kwargs))


def _look(code: Procedure, owner: Word, args: Word, kwargs: Word) -> None:
    """The values' registers and then the key, as a pair of bytes. It is empty if there are none."""
    call, count = _begin(code, owner), code.var()
    parts = code.stack(2)
    with code.if_(code.call("polyopt.bind", call, args, kwargs)):
        parts[1] = code.call("polyopt.read", call)
        with code.if_(parts[1]):
            start = call[_Call.registers]
            parts[0] = code.call("PyBytes_FromStringAndSize", start, call[_Call.filled] - start)
            _hold(call, parts[0])
            count.set(2)
    result = code.var()
    with code.if_(code.call("PyErr_Occurred").eq(0)):
        result.set(_tuple(code, parts, count))
    code.call("polyopt.release", call)
    code.return_(result)


def _begin(code: Procedure, owner: Word) -> Word:
    """The owner is a tuple, which starts with the bytes of a `Callee`."""
    call = code.stack(words(_Call))
    call[_Call.callee] = code.call("PyBytes_AsString", code.call("PyTuple_GetItem", owner, 0))
    call[_Call.objects] = code.stack(abi.MOST_VALUES + abi.MOST_OBJECTS + 2)
    call[_Call.buffers] = code.stack(abi.MOST_VALUES * words(_Buffer))
    call[_Call.object_count] = call[_Call.buffer_count] = 0
    registers = code.stack(abi.MOST_CONSTANTS + abi.MOST_REGISTERS)
    call[_Call.registers] = registers.at(abi.MOST_CONSTANTS)
    return call


def _release(code: Procedure, call: Word) -> None:
    with code.for_(call[_Call.buffer_count]) as at:
        code.call("PyBuffer_Release", call[_Call.buffers].at(at * words(_Buffer)))
    with code.for_(call[_Call.object_count]) as at:
        code.call("Py_DecRef", call[_Call.objects][at])
    code.return_(0)


def _hold(call: Word, new: Word) -> None:
    count = call[_Call.object_count]
    call[_Call.objects][count] = new
    call[_Call.object_count] = count + 1


def _keep(code: Procedure, call: Word, borrowed: Word) -> Word:
    code.call("Py_IncRef", borrowed)
    return _adopt(code, call, borrowed)


def _adopt(code: Procedure, call: Word, new: Word) -> Word:
    code.return_if(new.eq(0), 0)
    _hold(call, new)
    return new


def _forgive(code: Procedure, callee: Word) -> None:
    """Drops an error that Python will meet again, and word better. Ctrl-C goes on up."""
    code.return_if((code.call("PyErr_ExceptionMatches", callee[Callee.exception]) & _INT).eq(0), 0)
    code.call("PyErr_Clear")


def _dispatch(code: Procedure, call: Word, args: Word, kwargs: Word) -> None:
    """The result, which the call holds."""
    callee = call[_Call.callee]
    code.return_if(code.call("polyopt.is_current", callee).eq(0), 0)
    code.return_if(code.call("polyopt.bind", call, args, kwargs).eq(0), 0)
    code.return_if((key := code.call("polyopt.read", call)).eq(0), 0)
    routes = _keep(code, call, code.call("PyDict_GetItem", callee[Callee.routes], key))
    held = call[_Call.object_count]
    with code.for_(code.call("PyTuple_Size", routes)) as at:
        route = code.call("PyBytes_AsString", code.call("PyTuple_GetItem", routes, at))
        result = code.call("polyopt.follow", call, route)
        code.return_if(result | call[_Call.object_count].ne(held), result)
        code.return_if(code.call("PyErr_Occurred"), 0)
    code.return_(0)


def _is_current(code: Procedure, callee: Word) -> None:
    with code.for_(callee[Callee.watch_count]) as at:
        watch, found = callee[Callee.watches].at(at * words(Watch)), code.var()
        with code.if_(watch[Watch.borrow]):
            found.set(watch[Watch.borrow](watch[Watch.holder], watch[Watch.name]))
        with code.if_(watch[Watch.borrow].eq(0)):
            found.set(code.call("PyObject_GetAttr", watch[Watch.holder], watch[Watch.name]))
            with code.if_(found.eq(0)):
                _forgive(code, callee)
            code.call("Py_DecRef", found)
        code.return_if(found.ne(watch[Watch.value]), 0)
    code.return_(1)


def _bind(code: Procedure, call: Word, args: Word, kwargs: Word) -> None:
    callee, given = call[_Call.callee], code.call("PyTuple_Size", args)
    function, positional = callee[Callee.function], callee[Callee.positional]
    code.return_if(given > positional, 0)
    unused = code.var()
    with code.if_(kwargs):
        unused.set(code.call("PyDict_Size", kwargs))
    with code.for_(callee[Callee.parameters]) as at:
        value, name = code.var(), callee[Callee.names][at]
        with code.if_(at < given):
            value.set(code.call("PyTuple_GetItem", args, at))
        with code.if_(value.eq(0) & unused.ne(0) & (callee[Callee.positional_only] <= at)):
            value.set(code.call("PyDict_GetItem", kwargs, name))
            unused.set(unused - value.ne(0))
        with code.if_(value.eq(0) & (at < positional)):
            code.return_if((defaults := code.call("PyFunction_GetDefaults", function)).eq(0), 0)
            place = at - positional + code.call("PyTuple_Size", defaults)
            code.return_if(place < 0, 0)
            value.set(code.call("PyTuple_GetItem", defaults, place))
        with code.if_(value.eq(0)):
            code.return_if((defaults := code.call("PyFunction_GetKwDefaults", function)).eq(0), 0)
            value.set(code.call("PyDict_GetItem", defaults, name))
        _keep(code, call, value)
    with code.for_(callee[Callee.table_count]) as at:
        _keep(code, call, callee[Callee.tables][at])
    code.return_(unused.eq(0))


def _read(code: Procedure, call: Word) -> None:
    """Fills the values' registers, and gives the key."""
    reader = _Reader(code, call)
    with code.for_(call[_Call.object_count]) as at:
        reader.expect(call[_Call.objects][call[_Call.object_count] - at - 1])
    with code.while_(lambda: reader.waiting):
        reader.waiting.set(reader.waiting - 1)
        reader.value(reader.pending[reader.waiting])
    call[_Call.filled] = reader.register
    key = code.call("PyBytes_FromStringAndSize", reader.key, reader.key_end - reader.key)
    code.return_(_adopt(code, call, key))


class _Reader:
    def __init__(self, code: Procedure, call: Word) -> None:
        self.code, self.call, self.callee = code, call, call[_Call.callee]
        self.key = code.stack(_KEY_BYTES // 8 + 1)
        self.key_end, self.register = code.var(self.key), code.var(call[_Call.registers])
        # A stack of the values that are yet to be read, and a count of all that it has had.
        self.pending, self.waiting, self.count = code.stack(abi.MOST_VALUES), code.var(), code.var()
        self.width = code.stack(1)  # of a string's letters
        # Of an array or a buffer.
        self.data, self.itemsize, self.rank, self.shape, self.strides = (
            code.var() for _ in range(5)
        )

    def expect(self, value: Word) -> None:
        self.code.return_if(self.count.eq(abi.MOST_VALUES), 0)
        self.pending[self.waiting] = value
        self.waiting.set(self.waiting + 1)
        self.count.set(self.count + 1)

    def value(self, value: Word) -> None:
        code, kind, word = self.code, self.code.var(self.callee[Callee.kinds]), self.code.var()
        own = (value + abi.TYPE).load()
        with code.while_(lambda: kind[Kind.type].ne(own) & kind[Kind.type].ne(0)):
            kind.set(kind.at(words(Kind)))
        self._note((kind - self.callee[Callee.kinds]) >> 3, 1)
        with code.if_(kind[Kind.form].eq(Form.STR)):
            code.return_if(self.callee[Callee.ascii_header].eq(0), 0)
            with code.if_((value + sequences.LENGTH).load() <= self.callee[Callee.longest_word]):
                word.set(code.call("PyDict_GetItem", self.callee[Callee.words], value))
            self._note(word, 8)
        with code.if_(kind[Kind.type].eq(0)):
            self._other(value, own)
        with code.if_(kind[Kind.type]):
            self._leaf(value, kind)

    def _other(self, value: Word, kind: Word) -> None:
        """A tuple, or else a value that is known by its address."""
        code, fixed = self.code, self.code.var(self.callee[Callee.fixed])
        is_tuple = code.call("PyType_GetFlags", kind) & abi.IS_TUPLE
        self._note(is_tuple.choose(kind + 1, value), 8)
        with code.if_(is_tuple):
            self._note(length := code.call("PyTuple_Size", value), 1)
            with code.for_(length) as at:
                self.expect(code.call("PyTuple_GetItem", value, length - at - 1))
        with code.while_(lambda: is_tuple.eq(0) & fixed[0].ne(value)):
            code.return_if(fixed[0].eq(0), 0)
            fixed.set(fixed.at(1))

    def _leaf(self, value: Word, kind: Word) -> None:
        code = self.code
        self._give(value)
        self.rank.set(-1)
        spare = kind[Kind.spare_bits]

        def bits() -> Word:
            return (value + abi.BODY).load() << spare

        forms: dict[int, Callable[[], None]] = {
            Form.ARRAY: lambda: self._array(value),
            Form.BUFFER: lambda: self._buffer(value),
            Form.STR: lambda: self._str(value),
            Form.INT: lambda: self._int(value),
            Form.FLOAT: lambda: self._give(bits().unsigned_shift(spare)),
            Form.SIGNED: lambda: self._integer(bits() >> spare, True),
            Form.UNSIGNED: lambda: self._integer(bits().unsigned_shift(spare), False),
        }
        code.switch(kind[Kind.form], forms)
        with code.if_(self.rank > -1):
            self._axes()

    def _int(self, value: Word) -> None:
        overflow = self.code.stack(1)
        number = self.code.call("PyLong_AsLongLongAndOverflow", value, overflow)
        self.code.return_if(overflow.load(4), 0)
        self._integer(number, True)

    def _integer(self, number: Word, is_signed: bool) -> None:
        self._give(number)
        self._note((number < 0).choose(-1, _bucket(number)) if is_signed else _bucket(number), 1)

    def _array(self, value: Word) -> None:
        code, root, dtype = self.code, self.code.var(value), (value + abi.DTYPE).load()
        ndarray = self.callee[Callee.kinds][Kind.type]

        def is_view() -> Word:
            base = code.var()
            with code.if_((root + abi.TYPE).load().eq(ndarray)):
                base.set((root + abi.BASE).load())
            return base

        with code.while_(is_view):
            root.set((root + abi.BASE).load())
        self._note((root + abi.TYPE).load(), 8)  # it tells whether a mapped file may be behind it
        self.itemsize.set((dtype + abi.DTYPE_SIZE).load())
        code.return_if(self.itemsize > 8, 0)
        self._note((dtype + abi.DTYPE_KIND).load(1), 1)
        self._note((dtype + abi.DTYPE_ORDER).load(1), 1)
        flags = abi.C_CONTIGUOUS | abi.F_CONTIGUOUS | abi.ALIGNED | abi.WRITEABLE
        self._note((value + abi.FLAGS).load(4) & flags, 2)
        self.data.set((value + abi.DATA).load())
        self.rank.set((value + abi.RANK).load(4))
        self.shape.set((value + abi.SHAPE).load())
        self.strides.set((value + abi.STRIDES).load())

    def _buffer(self, value: Word) -> None:
        """Only one with a single axis, and aligned items that one letter describes."""
        code, call, count = self.code, self.call, self.call[_Call.buffer_count]
        view = call[_Call.buffers].at(count * words(_Buffer))
        with code.if_(code.call("PyObject_GetBuffer", value, view, _STRIDES_AND_FORMAT) & _INT):
            _forgive(code, self.callee)
            code.return_(0)
        call[_Call.buffer_count] = count + 1
        self.data.set(view[_Buffer.data])
        self.itemsize.set(view[_Buffer.itemsize])
        self.rank.set(view[_Buffer.read_only_and_rank] >> 32)
        self.shape.set(view[_Buffer.shape])
        self.strides.set(view[_Buffer.strides])
        code.return_if(self.rank.ne(1) | (view[_Buffer.format] + 1).load(1), 0)
        code.return_if((self.data | self.strides[0]) & (self.itemsize - 1), 0)
        self._note(view[_Buffer.format].load(1), 1)
        self._note(view[_Buffer.read_only_and_rank], 1)

    def _str(self, value: Word) -> None:
        state, stride = (value + sequences.STATE).load(1), self.width
        self.code.return_if((state & sequences.COMPACT).eq(0), 0)
        headers = self.callee[Callee.ascii_header], self.callee[Callee.other_header]
        self.data.set(value + (state & sequences.ASCII).choose(*headers))
        self.itemsize.set(state >> sequences.WIDTH_SHIFT & sequences.WIDTH_MASK)
        stride.store(self.itemsize)
        self.rank.set(1)
        self.shape.set(value + sequences.LENGTH)
        self.strides.set(stride)

    def _axes(self) -> None:
        code, ends = self.code, self.code.var(self.register)
        code.return_if(self.rank > abi.MOST_AXES, 0)
        self._note(self.itemsize | self.rank << 4, 1)
        self.register.set(ends.at(3))
        low, high, is_empty = code.var(self.data), code.var(self.data + self.itemsize), code.var()
        with code.for_(self.rank) as axis:
            extent, stride = self.shape[axis], self.strides[axis]
            code.return_if((stride > abi.STRIDE_LIMIT) | (stride < -abi.STRIDE_LIMIT), 0)
            self._give(extent)
            self._give(stride)
            self._note(_bucket(extent) | stride.eq(self.itemsize) << 7, 1)
            reach = (extent - 1) * stride
            low.set(low + (reach < 0).choose(reach, 0))
            high.set(high + (reach < 0).choose(0, reach))
            is_empty.set(is_empty | extent.eq(0))
        ends[0], ends[1], ends[2] = self.data, is_empty.choose(0, low), is_empty.choose(0, high)

    def _give(self, word: Word) -> None:
        self.register.store(word)
        self.register.set(self.register.at(1))

    def _note(self, word: Word, size: int) -> None:
        """Adds the word's low bytes to the key."""
        self.key_end.store(word)
        self.key_end.set(self.key_end + size)


def _bucket(unsigned: Word) -> Word:
    octave = unsigned.leading_zeros() * -1 + (64 + TINY + 1 - TINY.bit_length())
    return ((unsigned > TINY) | (unsigned < 0)).choose(octave, unsigned)


def _follow(code: Procedure, call: Word, route: Word) -> None:
    registers, constants = call[_Call.registers], route[0]
    code.call("memcpy", registers - constants * 8, route.at(1), constants * 8)
    step, target = code.var(route.at(constants + 1)), code.var(call[_Call.filled])
    with code.while_(lambda: step.ne(0)):
        _step(code, call, step, target)
        step.set(step.at(words(Step)))
        target.set(target.at(1))


def _step(code: Procedure, call: Word, step: Word, target: Word) -> None:
    registers = call[_Call.registers]
    first, second = registers.at(step[Step.a]), registers.at(step[Step.b])
    a, b, c, d = (registers[step[field]] for field in (Step.a, Step.b, Step.c, Step.d))

    def gives(compute: Callable[[], Word]) -> Callable[[], None]:
        return lambda: target.store(compute())

    def makes(compute: Callable[[], Word]) -> Callable[[], None]:
        return gives(lambda: _adopt(code, call, compute()))

    widened = "trunc i32", "bitcast float", "fpext double", "bitcast i64"
    narrowed = "bitcast double", "fptrunc float", "bitcast i32", "zext i64"
    steps: dict[int, Callable[[], None]] = {
        Code.AT_MOST: lambda: code.return_if(a > b, 0),
        Code.CURRENT: lambda: code.return_if(code.call("polyopt.is_current", a).eq(0), 0),
        Code.APART: gives(lambda: (b <= c) | (d <= a)),
        Code.COPY: gives(lambda: a),
        Code.ADD: gives(lambda: a + b),
        Code.MULTIPLY: gives(lambda: a * b),
        Code.DIVIDE: gives(lambda: _floor(a, b)),
        Code.REMAINDER: gives(lambda: a - _floor(a, b) * b),
        Code.SELECT: gives(lambda: a.choose(b, c)),
        Code.LOAD: gives(lambda: (a + b).load()),
        Code.STORE: lambda: (a + b).store(c),
        Code.ADDRESS: gives(lambda: first),
        Code.INT_TO_DOUBLE: gives(lambda: a.converted("sitofp double", "bitcast i64")),
        Code.DOUBLE_TO_FLOAT: gives(lambda: a.converted(*narrowed)),
        Code.FLOAT_TO_DOUBLE: gives(lambda: a.converted(*widened)),
        Code.MAKE: makes(lambda: a(b, c, d, 0)),
        Code.MAKE_FLOAT: makes(lambda: code.call_on_double("PyFloat_FromDouble", a)),
        Code.MAKE_TUPLE: makes(lambda: _tuple(code, first, b)),
        Code.MAKE_OWNER: makes(lambda: code.call("polyopt.own", a, b)),
        Code.MAKE_ARRAY: gives(lambda: _array(code, call, first)),
        Code.RUN: gives(lambda: _run(code, call, a, second, c, d)),
        Code.RETURN: lambda: code.return_(a),
    }
    code.switch(step[Step.code], steps)


def _array(code: Procedure, call: Word, maker: Word) -> Word:
    """NumPy takes over a reference to the dtype, and one to the base."""
    shape, rank = maker.at(words(Maker)), maker[Maker.rank]
    code.call("Py_IncRef", maker[Maker.dtype])
    strides = maker[Maker.base].choose(shape.at(rank), 0)
    layout = rank, shape, strides, maker[Maker.data], maker[Maker.flags]
    array = _adopt(code, call, maker[Maker.new](maker[Maker.type], maker[Maker.dtype], *layout, 0))
    with code.if_(maker[Maker.base]):
        code.call("Py_IncRef", maker[Maker.base])
        code.return_if(maker[Maker.set_base](array, maker[Maker.base]) & _INT, 0)
    return array


def _floor(dividend: Word, divisor: Word) -> Word:
    whole = dividend.quotient(divisor)
    return whole - (whole * divisor > dividend)


def _run(
    code: Procedure, call: Word, kernel: Word, frame: Word, threads: Word, judge: Word
) -> Word:
    stopped = code.var()
    with code.if_(kernel):
        report = _adopt(code, call, code.call("polyopt.run", kernel, frame, threads))
        with code.if_(code.call("PyBytes_Size", report)):
            _adopt(code, call, code.call("PyObject_CallOneArg", judge, report))
            stopped.set(1)
    return stopped


def _tuple(code: Procedure, items: Word, count: Word) -> Word:
    made = code.call("PyTuple_New", count)
    with code.for_(made.choose(count, 0)) as at:
        code.call("Py_IncRef", items[at])
        code.call("PyTuple_SetItem", made, at, items[at])
    return made
