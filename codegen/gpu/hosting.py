"""Prints the host's side of a nest as Python, which is where the drivers are called from."""

from __future__ import annotations

import re
from collections.abc import Iterator

from polyopt.base.errors import Fault, InternalError
from polyopt.base.operators import Op
from polyopt.codegen import low
from polyopt.codegen.gpu.compile import llvm_text, ptx_text
from polyopt.codegen.gpu.launches import NARROW, STATUS, Launches

_SPELLINGS = {Op.AND: "and", Op.OR: "or"}  # the host applies them only to truth values
_INFIX = {Op.ADD, Op.SUB, Op.MUL, Op.FLOORDIV, Op.MOD, Op.LT, Op.LE, Op.GT, Op.GE, Op.EQ, Op.NE}


def host_source(launches: Launches) -> tuple[str, tuple[Fault, ...]]:
    """`def host(gpu, *frame)`, where `gpu` is a `NestRun`, and the faults that it numbers."""
    printer = _Printer(launches)
    frame = "".join(f", {printer.name(each)}" for each in launches.host.parameters)
    state = "".join(f"{printer.name(each)}, " for each in (STATUS, *launches.scalars))
    lines = [
        f"{state}= gpu.state({len(launches.scalars)})",
        f"{printer.name(NARROW)} = gpu.narrow",
        *printer.block(launches.host.body),
    ]
    return "\n    ".join([f"def host(gpu{frame}):", *lines]) + "\n", tuple(printer.faults)


def listing(launches: Launches, to: str) -> str:
    """The kernels as "llvm", or else as PTX, under a comment that says how they are launched."""
    mark, text = (";", llvm_text) if to == "llvm" else ("//", ptx_text)
    lines = ["The host runs this function. A launch names a kernel, its blocks and its parameters."]
    lines += ["", *host_source(launches)[0].splitlines(), ""]
    return "".join(f"{mark} {line}".rstrip() + "\n" for line in lines) + text(launches.kernels)


class _Printer:
    def __init__(self, launches: Launches) -> None:
        self.kernels = launches.kernels
        self.faults: list[Fault] = []
        self._names: dict[low.Buffer | low.Var, str] = {}

    def name(self, thing: low.Buffer | low.Var) -> str:
        """The number keeps it apart from every other name, and from Python's own."""
        stem = "_".join(re.findall("[A-Za-z][A-Za-z0-9]*", thing.name))
        return self._names.setdefault(thing, f"{stem}_{len(self._names)}")

    def block(self, block: low.Block) -> Iterator[str]:
        for statement in block:
            yield from self._statement(statement)

    def _under(self, heading: str, block: low.Block) -> Iterator[str]:
        yield heading
        yield from (f"    {line}" for line in [*self.block(block)] or ["pass"])

    def _statement(self, statement: low.Stmt) -> Iterator[str]:
        text = self._expression
        match statement:
            case low.Set(var, value):
                yield f"{self.name(var)} = {text(value)}"
            case low.If(condition, then, otherwise):
                yield from self._under(f"if {text(condition)}:", then)
                if otherwise:
                    yield from self._under("else:", otherwise)
            case low.For(var, start, stop, step, body):
                turns = f"range({text(start)}, {text(stop)}, {step})"
                yield from self._under(f"for {self.name(var)} in {turns}:", body)
            case low.Allocate(buffer, count, body):
                yield f"{self.name(buffer)} = gpu.allocate({text(count)} * {buffer.scalar.size})"
                yield from self.block(body)
                yield f"gpu.release({self.name(buffer)})"
            case low.Fail(fault, values):
                self.faults.append(fault)
                yield f"gpu.fail({', '.join([str(len(self.faults)), *map(text, values)])})"
            case low.Service(_, _, (low.Const(position), blocks)):
                arguments = map(self.name, self.kernels[int(position)].function.parameters)
                yield f"gpu.launch({position}, {text(blocks)}, ({', '.join(arguments)},))"
            case _:
                raise InternalError(f"the host cannot run a {type(statement).__name__}")

    def _expression(self, expr: low.Expr) -> str:
        text = self._expression
        match expr:
            case low.Const(value):
                return repr(value)
            case low.Var():
                return self.name(expr)
            case low.Cast(value, scalar):
                return f"float({text(value)})" if scalar.is_float else text(value)
            case low.Select(condition, then, otherwise):
                return f"({text(then)} if {text(condition)} else {text(otherwise)})"
            case low.Apply(Op.MIN | Op.MAX as op, (left, right)):
                return f"{op.value}({text(left)}, {text(right)})"
            case low.Apply(op, (left, right)) if op in _INFIX or op in _SPELLINGS:
                return f"({text(left)} {_SPELLINGS.get(op, op.value)} {text(right)})"
        raise InternalError(f"the host cannot evaluate {expr}")
