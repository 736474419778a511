"""From a plan to a nest: each region's hierarchy becomes loops, and its channels become arrays.

isl keeps the order of the operations, but may cut a loop between two statements of one cell, to
peel off one that runs only on a border. On threads or lanes that would lose a scalar, and anywhere
it makes one hard to verify. So the cells that pass a scalar are scanned whole.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from polyopt.base.machine import Machine
from polyopt.codegen.realise.channels import ChannelArrays
from polyopt.codegen.realise.contests import best_of
from polyopt.codegen.realise.contractions import contract
from polyopt.codegen.realise.loops import finish_loop
from polyopt.codegen.realise.private import PrivateArrays
from polyopt.codegen.realise.registers import register_item
from polyopt.codegen.realise.scratch import Scratch
from polyopt.nest import walk
from polyopt.nest.affine import affine
from polyopt.nest.analysis.dependences import Computation
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.ir import Block, Nest, Reduce, Role, Scope, Variable
from polyopt.nest.points import Points, union
from polyopt.nest.scanning import Item, Key, Unit, key, scan
from polyopt.nest.storage import Storage
from polyopt.partitions.lattice.operations import Functions, determines, operations_of
from polyopt.partitions.plan.plans import Leaf, Level, Plan, Region, Series, Step
from polyopt.partitions.plan.registers import RegisterTile
from polyopt.partitions.plan.tiling import Tiling

# Writes the code of a tiling, which differs by target, for these iterations of the loops around it.
TilingWriter = Callable[[Tiling, Points, Scratch], Block]


def realise(
    plan: Plan, machine: Machine, write_tiling: TilingWriter
) -> tuple[Nest, tuple[Storage, ...]]:
    """The nest that the plan runs, and the channels that it allocates."""
    nest = plan.computation.nest
    scratch = Scratch.beside(nest, machine)
    body = tuple(
        n
        for region in plan.regions
        for n in _region(region, plan.computation, scratch, write_tiling)
    )
    for contraction in (each for region in plan.regions for each in region.contractions):
        body = contract(body, contraction)
    used = dict.fromkeys(access.variable for access in walk.block_accesses(body))
    scoped = {v for node in walk.nodes(body) if isinstance(node, Scope) for v in node.variables}
    added = (
        each
        for each in used
        if each not in nest.variables
        and each not in scoped
        and (each.role is Role.LOCAL or (each.role is Role.SCRATCH and not each.shape))
    )
    kept = (v for v in nest.variables if v in used or not (v.shape and v.role is Role.LOCAL))
    return replace(nest, body=body, variables=(*kept, *added)), tuple(scratch.storage)


def _region(
    region: Region, computation: Computation, scratch: Scratch, write_tiling: TilingWriter
) -> Block:
    channels = ChannelArrays(region, computation, scratch)
    private = PrivateArrays(region, scratch)
    items = list(_Items(computation, channels, private, scratch, write_tiling).of(region.step, ()))
    return private.around(channels.around(scan(items, computation.possible_sizes)))


@dataclass(frozen=True)
class _Items:
    computation: Computation
    channels: ChannelArrays
    private: PrivateArrays
    scratch: Scratch
    write_tiling: TilingWriter

    def of(self, step: Step, path: tuple[Level | int, ...]) -> Iterator[Item]:
        """`path` has the levels above the step, and its place in each series."""
        match step:
            case Series(steps):
                for at, part in enumerate(steps):
                    yield from self.of(part, (*path, at))
            case Level():
                yield from self.of(step.inner, (*path, step))
            case RegisterTile(statements=(statement,)):
                assert statement.reduction is not None
                (update,) = self.redirect(statement, (statement.reduction,))
                assert isinstance(update, Reduce)
                yield register_item(step, update, self.keys(statement, path), self.scratch)
            case Leaf(statements):
                for run in _runs(statements, [each for each in path if isinstance(each, Level)]):
                    order = (*self.keys(run[0], path), *map(key, run[0].order))
                    body = tuple(node for each in run for node in self.body(each, path))
                    yield Item(run[0].variables, run[0].domain, order, body)
            case Tiling(statements, depth):
                first = statements[0]
                outer = union(each.domain.without(each.variables[depth:]) for each in statements)
                body = self.private.redirect(self.write_tiling(step, outer, self.scratch))
                yield Item(first.variables[:depth], outer, self.keys(first, path), body)

    def keys(self, statement: Statement, path: Sequence[Level | int]) -> tuple[Key, ...]:
        return tuple(
            Key(affine(each))
            if isinstance(each, int)
            else self.level_key(statement, each, path[:at])
            for at, each in enumerate(path)
        )

    def level_key(self, statement: Statement, level: Level, path: Sequence[Level | int]) -> Key:
        value = level.functions[statement]
        name = value.name or (-value).name
        span = next((loop.span for loop in statement.loops if loop.variable == name), None)
        own = self.private.unshared(level)
        bests = [best_of(self.body(each, path)) for each in level.contests]
        finish = functools.partial(
            finish_loop,
            # Writing to a channel too can make a contest something else.
            level=level if all(bests) else replace(level, vector=False),
            own=own,
            bests=frozenset(filter(None, bests)),
            scratch=self.scratch,
        )
        outer = [each.functions for each in path if isinstance(each, Level)]
        is_peeled = level.vector or (isinstance(level.inner, Leaf) and not level.threads)
        is_peeled &= not level.batch  # whose lanes have masks for that
        return Key(
            value,
            name or f"{level.kind}.{'cell' if value.is_linear else 'tile'}",
            span=span,
            finish=finish,
            unit=Unit(level.statements, is_peeled) if own or self.is_whole(level, outer) else None,
        )

    def is_whole(self, level: Level, outer: Sequence[Functions]) -> bool:
        passed = _passed_scalars(level)
        if level.threads or level.vector:
            return bool(passed)
        return any(
            (home := self.computation.private.get(scalar))
            and any(operations_of((each,)).zeros for each in users)
            and all(determines(each, [*outer, level.functions], home) for each in users)
            and not all(determines(each, outer, home) for each in users)
            for scalar, users in passed.items()
        )

    def body(self, statement: Statement, path: Sequence[Level | int]) -> Block:
        levels = (each for each in path if isinstance(each, Level))
        accumulated = [r for level in levels for s, r in level.accumulated if s is statement]
        code = statement.with_updates(accumulated, self.computation.reassociate)
        return self.redirect(statement, code)

    def redirect(self, statement: Statement, code: Block) -> Block:
        return self.private.redirect(self.channels.redirect(statement, code))


def _runs(statements: Sequence[Statement], levels: Sequence[Level]) -> list[list[Statement]]:
    """Neighbours that always run together, which isl scans much sooner as one."""

    def is_beside(first: Statement, second: Statement) -> bool:
        return (
            first.position[:-1] == second.position[:-1]
            and all(each.functions[first] == each.functions[second] for each in levels)
            and first.domain <= second.domain <= first.domain
        )

    runs: list[list[Statement]] = []
    for each in sorted(statements, key=lambda statement: statement.position):
        if runs and is_beside(runs[-1][-1], each):
            runs[-1].append(each)
        else:
            runs.append([each])
    return runs


def _passed_scalars(level: Level) -> dict[Variable, set[Statement]]:
    """Those that one of its statements sets and another uses, with all that use them."""
    users: dict[Variable, set[Statement]] = defaultdict(set)
    changed = set()
    for statement in level.statements:
        for each in statement.references:
            if not each.variable.shape and (statement, each) not in level.accumulated:
                users[each.variable].add(statement)
                changed |= {each.variable} if each.writes else set()
    return {scalar: own for scalar, own in users.items() if scalar in changed and len(own) > 1}
