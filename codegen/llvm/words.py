"""Writes LLVM functions that know one type, the 64-bit word, which may also be an address.

It is for glue between C interfaces, where the low IR has neither pointers nor calls. An operation
runs where it is written.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from polyopt.codegen.llvm.builder import Builder, Module


def _binary(opcode: str) -> Callable[[Word, Word | int], Word]:
    return lambda self, other: self.procedure.word(f"{opcode} i64 {self}, {other}")


def _comparison(predicate: str) -> Callable[[Word, Word | int], Word]:
    def method(self: Word, other: Word | int) -> Word:
        holds = self.procedure.code.let(f"icmp {predicate} i64 {self}, {other}")
        return self.procedure.word(f"zext i1 {holds} to i64")

    return method


class Word:
    """Operators take it as signed, and a comparison gives 0 or 1. As an address, it has items."""

    def __init__(self, procedure: Procedure, name: str) -> None:
        self.procedure = procedure
        self._name = name

    __add__, __sub__, __mul__ = _binary("add"), _binary("sub"), _binary("mul")
    __and__, __or__ = _binary("and"), _binary("or")
    __lshift__, __rshift__, unsigned_shift = _binary("shl"), _binary("ashr"), _binary("lshr")
    quotient = _binary("sdiv")  # towards zero
    __lt__, __le__, __gt__ = _comparison("slt"), _comparison("sle"), _comparison("sgt")
    eq, ne = _comparison("eq"), _comparison("ne")

    def __str__(self) -> str:
        return self._name

    def __bool__(self) -> bool:
        raise TypeError("this value is known only at run time")

    def __getitem__(self, index: Word | int) -> Word:
        return self.at(index).load()

    def __setitem__(self, index: Word | int, value: Word | int) -> None:
        self.at(index).store(value)

    def at(self, index: Word | int) -> Word:
        """The address of an item."""
        return self + index * 8

    def load(self, size: int = 8) -> Word:
        """An unsigned number of so many bytes at this address."""
        loaded = self.procedure.code.let(f"load i{8 * size}, ptr {self._pointer()}, align 1")
        if size == 8:
            return Word(self.procedure, loaded)
        return self.procedure.word(f"zext i{8 * size} {loaded} to i64")

    def store(self, value: Word | int) -> None:
        self.procedure.code.do(f"store i64 {value}, ptr {self._pointer()}, align 1")

    def choose(self, then: Word | int, otherwise: Word | int) -> Word:
        return self.procedure.word(f"select i1 {self.truth()}, i64 {then}, i64 {otherwise}")

    def truth(self) -> str:
        return self.procedure.code.let(f"icmp ne i64 {self}, 0")

    def leading_zeros(self) -> Word:
        return self.procedure.word(f"call i64 @llvm.ctlz.i64(i64 {self}, i1 false)")

    def converted(self, *steps: str) -> Word:
        """After casts such as `sitofp double`, the last of which must end in `i64`."""
        kind, value = "i64", str(self)
        for opcode, wanted in map(str.split, steps):
            kind, value = wanted, self.procedure.code.let(f"{opcode} {kind} {value} to {wanted}")
        return Word(self.procedure, value)

    def __call__(self, *operands: Word | int) -> Word:
        """Calls the function at this address."""
        return self.procedure.word(f"call i64 {self._pointer()}({_listed(operands)})")

    def _pointer(self) -> str:
        return self.procedure.code.let(f"inttoptr i64 {self} to ptr")


class Variable(Word):
    """It is read wherever it is used. `Procedure.var` of one makes a copy."""

    def __str__(self) -> str:
        return self.procedure.code.let(f"load i64, ptr {self._name}")

    def set(self, value: Word | int) -> None:
        self.procedure.code.do(f"store i64 {value}, ptr {self._name}")


class Procedure:
    """A function from words to a word. Every path must end in `return_`."""

    def __init__(self, module: Module, name: str, arity: int) -> None:
        self.code = Builder(module)
        self.parameters = [Word(self, f"%p{at}") for at in range(arity)]
        self._name = name

    def __enter__(self) -> Procedure:
        return self

    def __exit__(self, *exception: object) -> None:
        self.code.do("unreachable")
        header = f"i64 @{self._name}({_listed(tuple(self.parameters))})"
        self.code.module.define(self._name, header, self.code.text())

    def word(self, instruction: str) -> Word:
        return Word(self, self.code.let(instruction))

    def var(self, initial: Word | int = 0) -> Variable:
        variable = Variable(self, self.code.alloca("i64", "v"))
        variable.set(initial)
        return variable

    def stack(self, count: int) -> Word:
        """The address of so many words, which last until the function returns."""
        return self.word(f"ptrtoint ptr {self.code.alloca(f'[{count} x i64]', 's')} to i64")

    def call(self, name: str, *operands: Word | int) -> Word:
        """A result that is narrower than a word has junk above it, and `void` is all junk."""
        self.code.module.declare(name, f"declare i64 @{name}({', '.join(['i64'] * len(operands))})")
        return self.word(f"call i64 @{name}({_listed(operands)})")

    def call_on_double(self, name: str, bits: Word) -> Word:
        self.code.module.declare(name, f"declare i64 @{name}(double)")
        return self.word(f"call i64 @{name}(double {bits.converted('bitcast double')})")

    def return_(self, value: Word | int) -> None:
        self.code.do(f"ret i64 {value}")
        self.code.begin(self.code.name("after"))

    def return_if(self, condition: Word, value: Word | int) -> None:
        with self.if_(condition):
            self.return_(value)

    @contextmanager
    def if_(self, condition: Word) -> Iterator[None]:
        then, after = self.code.name("then"), self.code.name("after")
        self.code.do(f"br i1 {condition.truth()}, label {then}, label {after}")
        self.code.begin(then)
        yield
        self._continue_at(after)

    @contextmanager
    def while_(self, condition: Callable[[], Word]) -> Iterator[None]:
        self._continue_at(top := self.code.name("top"))
        with self.if_(condition()):
            yield
            self.code.jump(top)
            self.code.begin(self.code.name("after"))

    @contextmanager
    def for_(self, stop: Word) -> Iterator[Word]:
        index = self.var()
        with self.while_(lambda: index < stop):
            yield index
            index.set(index + 1)

    def switch(self, selector: Word, cases: Mapping[int, Callable[[], object]]) -> None:
        """The selector must be one of the cases."""
        labels = {number: self.code.name("case") for number in cases}
        table = " ".join(f"i64 {number:d}, label {label}" for number, label in labels.items())
        after = self.code.name("after")
        self.code.do(f"switch i64 {selector}, label {after} [{table}]")
        for number, write in cases.items():
            self.code.begin(labels[number])
            write()
            self.code.jump(after)
        self.code.begin(after)

    def _continue_at(self, label: str) -> None:
        self.code.jump(label)
        self.code.begin(label)


def _listed(operands: tuple[Word | int, ...]) -> str:
    return ", ".join([f"i64 {each}" for each in operands])
