"""The object code of stream kernels.

Lowering a large bit program takes as long as LLVM does, so the cache knows bit programs by their
structure. A new pattern then pays nothing for the kernels that it shares with an earlier one.
"""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from polyopt.base.errors import Fault
from polyopt.base.machine import Machine
from polyopt.codegen.llvm.compile import module_text, symbol
from polyopt.codegen.parabix.lowering import lower
from polyopt.dataflow.bits import ir
from polyopt.dataflow.graph import Count, Kernel, Stream, Transpose, Untranspose
from polyopt.runtime import cache
from polyopt.runtime.identity import identity
from polyopt.runtime.jit import farm
from polyopt.runtime.jit.loading import Binary
from polyopt.runtime.pipeline.plan import Contract


class Compiled(NamedTuple):
    binary: Binary
    contract: Contract


def compile_kernels(
    kernels: Sequence[Kernel],
    machine: Machine,
    block_bits: int,
    faults: dict[Fault, int],
    tell: Callable[[int], object],
    quick: bool = True,
) -> list[Compiled]:
    """The kernels' faults join those given. `tell` hears how many kernels are finished."""
    keys = [_key(kernel, machine, block_bits) for kernel in kernels]
    stored = {at: cache.load(key) for at, key in enumerate(keys) if key}
    done: dict[int, Compiled] = {at: pickle.loads(each) for at, each in stored.items() if each}
    missing = [at for at in range(len(kernels)) if at not in done]
    lowered: list[tuple[str, int, Contract]] = []

    def texts() -> Iterator[str]:
        for at in missing:
            routine = lower(kernels[at], machine, block_bits)
            function = routine.function
            lowered.append((symbol(function), 8 * len(function.parameters), routine.contract))
            yield module_text(function, machine, faults)

    codes = farm.object_codes(texts(), machine.triple, lambda count: tell(len(done) + count), quick)
    for at, code, (name, frame_size, contract) in zip(missing, codes, lowered, strict=True):
        done[at] = Compiled(Binary(code, name, (), frame_size), contract)
        if key := keys[at]:
            cache.store(key, pickle.dumps(done[at]))
    return [done[at] for at in range(len(kernels))]


def _key(kernel: Kernel, machine: Machine, block_bits: int) -> str | None:
    found = description(kernel)
    return found and repr(("stream kernel", identity(), machine, block_bits, found))


def description(kernel: Kernel) -> str | None:
    """All of a kernel that its code depends on, for the kinds that have no faults to number."""
    if isinstance(body := kernel.body, ir.Program):
        structure = _structure(body, kernel.inputs)
    elif isinstance(body, Transpose | Untranspose | Count):
        structure = repr(body)
    else:
        return None
    shapes = [[(s.scalar, s.count) for s in side] for side in (kernel.inputs, kernel.outputs)]
    return repr((shapes, structure))


def _structure(program: ir.Program, inputs: Sequence[Stream]) -> str:
    """A digest that does not depend on the names of streams, or on other kernels' expressions."""
    numbers: dict[object, int] = {each: at for at, each in enumerate(inputs)}

    def plain(part: object) -> object:
        if isinstance(part, ir.Bits | Stream):
            return numbers.setdefault(part, len(numbers))
        return tuple(map(plain, part)) if isinstance(part, tuple) else part

    steps = [
        (plain(each), type(each.node).__name__, *map(plain, vars(each.node).values()))
        for each in program.expressions()
        if not isinstance(each.node, ir.Variable)
    ]
    return hashlib.sha256(repr((steps, plain(program.outputs))).encode()).hexdigest()
