"""Splits vectors into pieces that each fit one register and have a power of two of lanes.

GCC keeps a vector that is wider than the machine's in memory, and C has no other lengths.
Statements that share a vector register are cut at the same lanes, to suit their widest element.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence

from polyopt.base.errors import InternalError
from polyopt.base.operators import Op
from polyopt.codegen import low
from polyopt.codegen.c import names
from polyopt.codegen.c.algebra import Sum, known
from polyopt.codegen.c.webs import Classes
from polyopt.codegen.low import build, walk

_Lane = tuple[low.Expr, int]  # a piece, and a position in it


def split_vectors(body: low.Block, vector_bytes: int, disjoint: bool) -> low.Block:
    groups = Classes[low.Var]()
    users = [(each, _vector_registers(each)) for each in walk.statements(body)]
    for _, registers in users:
        for first, second in itertools.pairwise(registers):
            groups.join(first, second)
    widest: dict[low.Var, int] = {}
    for statement, registers in users:
        for group in map(groups.find, registers[:1]):
            widest[group] = max(widest.get(group, 1), _widest(statement))
    serials = itertools.count()

    def split(block: low.Block) -> low.Block:
        writer = _Writer(disjoint, serials)
        for statement in block:
            registers = _vector_registers(statement)
            size = widest[groups.find(registers[0])] if registers else _widest(statement)
            writer.width = vector_bytes // size
            writer.statement(walk.map_blocks(statement, split))
        return tuple(writer.written)

    return split(body)


def _vector_registers(statement: low.Stmt) -> list[low.Var]:
    target = [statement.var] if isinstance(statement, low.Set) else []
    return [var for var in target + walk.registers(walk.own(statement)) if var.type.lanes > 1]


def _widest(statement: low.Stmt) -> int:
    """The size of the widest element, leaving out indices, which are used one by one."""

    def size(expr: low.Expr) -> int:
        kind = low.type_of(expr)
        inner = walk.operands(expr)[isinstance(expr, low.Load) :]
        return max([kind.scalar.size if kind.lanes > 1 else 1, *map(size, inner)])

    return max(map(size, walk.own(statement)[isinstance(statement, low.Store) :]), default=1)


class _Writer:
    """Writes one block. What several pieces share is computed once, while it stays valid."""

    def __init__(self, disjoint: bool, serials: Iterator[int]) -> None:
        self.written: list[low.Stmt] = []
        self.width = 1
        self._disjoint = disjoint
        self._serials = serials
        self._shared: dict[low.Expr, low.Var] = {}

    def statement(self, statement: low.Stmt) -> None:
        match statement:
            case low.Set(var, value):
                targets, values = self._registers(var), self._split(value)
                self.written += map(low.Set, targets, values)
                self._forget(e for e in self._shared if set(targets) & set(walk.registers([e])))
            case low.Store(buffer):
                self._store(statement)
                self._forget(e for e in self._shared if self._reading(buffer, [e]))
            case _:
                self.written.append(walk.map_own(statement, self._scalar))
                if walk.blocks(statement):
                    self._shared.clear()

    def _store(self, store: low.Store) -> None:
        lanes = build.lanes_of(store.value)
        indices, values = self._indices(store.index, lanes), self._split(store.value)
        masks = self._masks(store.mask, lanes)
        in_place = build.lanes_of(store.index) == 1 and all(
            (load.buffer, load.index, load.lanes) == (store.buffer, store.index, lanes)
            for load in self._reading(store.buffer, walk.own(store))
        )
        if len(values) > 1 and not in_place and self._reading(store.buffer, walk.own(store)):
            # Every lane must read before any writes.
            indices, values = ([self._share(x) for x in each] for each in (indices, values))
            masks = [mask and self._share(mask) for mask in masks]
        self.written += map(functools.partial(low.Store, store.buffer), indices, values, masks)

    def _reading(self, buffer: low.Buffer, exprs: Iterable[low.Expr]) -> list[low.Load]:
        return [load for load in walk.loads(exprs) if load.buffer == buffer or not self._disjoint]

    def _forget(self, stale: Iterable[low.Expr]) -> None:
        for expr in list(stale):
            del self._shared[expr]

    def _share(self, expr: low.Expr, tag: str = "%shared") -> low.Expr:
        if isinstance(expr, low.Var) or not (walk.registers([expr]) or walk.loads([expr])):
            return expr
        return self._copy(expr, tag)

    def _copy(self, expr: low.Expr, tag: str = "%shared") -> low.Var:
        if expr not in self._shared:
            var = self._shared[expr] = low.Var(f"{tag}{next(self._serials)}", low.type_of(expr))
            self.written.append(low.Set(var, expr))
        return self._shared[expr]

    def _cuts(self, lanes: int) -> list[range]:
        cuts, start = [], 0
        while start < lanes:
            count = min(self.width, 1 << (lanes - start).bit_length() - 1)
            cuts.append(range(start, start + count))
            start += count
        return cuts

    def _registers(self, var: low.Var) -> list[low.Var]:
        cuts = self._cuts(var.type.lanes)
        if len(cuts) == 1:
            return [var]
        stem = names.stem(var.name)
        return [
            low.Var(f"{stem and f'{stem}.{k}'}%{k}.{var.name}", low.Type(var.type.scalar, len(cut)))
            for k, cut in enumerate(cuts)
        ]

    def _scalar(self, expr: low.Expr) -> low.Expr:
        (only,) = self._split(expr)
        return only

    def _repeated(self, expr: low.Expr, count: int) -> list[low.Expr]:
        value = self._scalar(expr)
        return [self._share(value) if count > 1 else value] * count

    def _indices(self, index: low.Expr, lanes: int) -> list[low.Expr]:
        cuts = self._cuts(lanes)
        if build.lanes_of(index) > 1 or len(cuts) == 1:
            return self._split(index)
        first = Sum.of(self._scalar(index))
        base = self._share(Sum(first.terms).expression(), names.ADDRESS)
        return [build.apply(Op.ADD, base, first.constant + cut.start) for cut in cuts]

    def _masks(self, mask: low.Expr | None, lanes: int) -> list[low.Expr | None]:
        if mask is None or known(mask):
            return [None] * len(self._cuts(lanes))
        return [*self._split(mask)]

    def _split(self, expr: low.Expr) -> list[low.Expr]:
        kind = low.type_of(expr)
        cuts = self._cuts(kind.lanes)
        match expr:
            case low.Const(value):
                return [low.Const(value, low.Type(kind.scalar, len(cut))) for cut in cuts]
            case low.Var():
                return [*self._registers(expr)]
            case low.Iota():
                iotas = (low.Iota(low.Type(kind.scalar, len(cut))) for cut in cuts)
                return [build.apply(Op.ADD, i, c.start) for i, c in zip(iotas, cuts, strict=True)]
            case low.Broadcast(value):
                return list(map(build.widen, self._repeated(value, len(cuts)), map(len, cuts)))
            case low.Apply(op, operands, fused, expansion):
                rows = zip(*map(self._split, operands), strict=True)
                return [low.Apply(op, row, fused, expansion) for row in rows]
            case low.Cast(value, scalar):
                return [low.Cast(piece, scalar) for piece in self._split(value)]
            case low.Select(condition, then, otherwise):
                is_shared = build.lanes_of(condition) == 1
                tests = (
                    self._repeated(condition, len(cuts)) if is_shared else self._split(condition)
                )
                return list(map(low.Select, tests, self._split(then), self._split(otherwise)))
            case low.Load(buffer, index, lanes, mask):
                columns = self._indices(index, lanes), map(len, cuts), self._masks(mask, lanes)
                return list(map(functools.partial(low.Load, buffer), *columns))
            case low.Shuffle(sources, picks):
                available = [lane for source in sources for lane in self._lanes(source)]
                return [_pick([available[picks[k]] for k in cut]) for cut in cuts]
            case low.Fold(op, value):
                return [self._fold(op, value)]
        raise InternalError(f"{type(expr).__name__} is only for stream kernels, and has no C form")

    def _lanes(self, expr: low.Expr) -> list[_Lane]:
        # Copied even from registers, which the statement may be about to set piece by piece.
        pieces = map(self._copy, self._split(expr))
        return [(piece, lane) for piece in pieces for lane in range(build.lanes_of(piece))]

    def _fold(self, op: Op, value: low.Expr) -> low.Expr:
        """By halves, in the order of the LLVM emitter."""
        if build.lanes_of(value).bit_count() > 1:
            return self._halve(op, [_pick([lane]) for lane in self._lanes(value)])
        last = self._halve(op, self._split(value))
        return low.Fold(op, last) if build.lanes_of(last) > 1 else last

    def _halve(self, op: Op, values: list[low.Expr]) -> low.Expr:
        if len(values) == 1:
            return values[0]
        half = len(values) // 2
        pairs = zip(values[:half], values[half : 2 * half], strict=True)
        result = self._halve(op, [self._share(low.Apply(op, pair)) for pair in pairs])
        return low.Apply(op, (result, values[-1])) if len(values) % 2 else result


def _pick(lanes: Sequence[_Lane]) -> low.Expr:
    sources = list(dict.fromkeys(piece for piece, _ in lanes))
    first, last, count = sources[0], sources[-1], build.lanes_of(sources[0])
    if len(sources) > 2 or build.lanes_of(last) != count:
        half = len(lanes) // 2
        return low.Shuffle((_pick(lanes[:half]), _pick(lanes[half:])), tuple(range(len(lanes))))
    picks = tuple(sources.index(piece) * count + lane for piece, lane in lanes)
    if len(sources) == 2:
        return low.Shuffle((first, last), picks)
    return first if picks == tuple(range(count)) else low.Shuffle((first,), picks)
