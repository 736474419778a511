"""Range checks that a loop gathers in registers, and tests once when it ends.

The loop goes on with a value that is out of range. So such a value may reach no subscript, bound,
condition or other statement's check, and no array but a plan's own, and nothing else may fault.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from polyopt.base.errors import Fault
from polyopt.base.intervals import Interval
from polyopt.base.operators import Op
from polyopt.base.scalars import Number, Scalar
from polyopt.codegen import low
from polyopt.codegen.low import build
from polyopt.codegen.lower.ranges import narrowest, range_of
from polyopt.nest import ir, walk

# What the copies of a check have in common, once its loops are unrolled.
_Site = tuple[Fault, Number, Number, Scalar]
_IRREGULAR = ir.DataLoop | ir.While | ir.Exit | ir.Raise | ir.Scope | ir.Wavefront
_UNSIGNED = {each.size: each for each in Scalar if each.is_integer and not each.is_signed}


def _site(check: ir.Checked) -> _Site:
    return check.fault, check.low, check.high, ir.type_of(check)


def _passing(check: ir.Checked) -> Interval:
    """A check inside this one may fail and spoil the range, but then that is the fault."""
    least, most = range_of(check.value)
    return int(max(least, check.low)), int(min(most, check.high))


def _faulting(expr: ir.Expr) -> Iterator[ir.Expr]:
    """In the order of evaluation."""
    for operand in walk.operands(expr):
        yield from _faulting(operand)
    if walk.faults_here(expr):
        yield expr


def deferrable(loop: ir.Loop) -> list[ir.Checked]:
    """The checks of a loop that has vectors in it, in order, if all of them can wait."""
    nodes = list(walk.nodes((loop,)))
    faulting = dict.fromkeys(p for expr in walk.expressions((loop,)) for p in _faulting(expr))
    checks = [p for p in faulting if isinstance(p, ir.Checked) and ir.type_of(p).is_integer]
    modes = {node.mode for node in nodes if isinstance(node, ir.Loop)}
    can_wait = (
        0 < len({*map(_site, checks)}) == len(faulting)
        and all(least <= most for least, most in map(_passing, checks))
        and ir.Mode.VECTOR in modes
        and ir.Mode.THREADS not in modes
        and not any(isinstance(node, _IRREGULAR) for node in nodes)
        and _is_contained(nodes)
    )
    return checks if can_wait else []


def _is_contained(nodes: list[ir.Node]) -> bool:
    """Whether values that have failed their checks can do no harm."""
    stores = [node for node in nodes if isinstance(node, ir.Assign | ir.Reduce)]
    spoilt: set[ir.Variable] = set()

    def reads_spoilt(expr: ir.Expr) -> bool:
        return any(access.variable in spoilt for access in walk.accesses(expr))

    def is_spoilt(expr: ir.Expr) -> bool:
        return walk.can_fault(expr) or reads_spoilt(expr)

    while more := {each.target.variable for each in stores if is_spoilt(each.value)} - spoilt:
        spoilt |= more

    parts = [p for n in nodes for e in walk.own_expressions(n) for p in walk.subexpressions(e)]
    steering = [each.condition for each in (*nodes, *parts) if isinstance(each, ir.If | ir.Select)]
    steering += [each for p in parts if isinstance(p, ir.Access) for each in p.subscripts]
    return (
        all(each.role is ir.Role.SCRATCH or not each.shape for each in spoilt)
        and not any(map(is_spoilt, steering))
        and not any(reads_spoilt(p) for p in parts if isinstance(p, ir.Checked))
    )


class Deferred:
    """Each lane keeps how far its values have been above the least allowed, without sign."""

    def __init__(self) -> None:
        self._sites: dict[_Site, dict[tuple[low.Type, int, int], low.Var]] = {}

    @property
    def is_open(self) -> bool:
        return bool(self._sites)

    @contextmanager
    def around(self, checks: list[ir.Checked], code: build.Code) -> Iterator[None]:
        """A check is tested before those that use its value, so that the fault is a true one."""
        self._sites = {_site(check): {} for check in checks}
        with code.block() as body:
            yield
        sites, self._sites = self._sites, {}
        registers = (each for site in sites.values() for each in site.values())
        code.add(*(low.Set(each, build.like(each, 0)) for each in registers), *body)
        for (fault, *_), site in sites.items():
            for (kind, least, most), register in site.items():
                value = build.apply(Op.ADD, build.cast(register, kind.scalar), least)
                code.fail_if(build.apply(Op.GT, register, most - least), fault, value)

    def gather(
        self, check: ir.Checked, value: low.Expr, active: low.Expr | None, code: build.Code
    ) -> low.Expr:
        """Gives the value back, by way of the narrowest lanes that can compute it."""
        site, scalar = self._sites[_site(check)], ir.type_of(check)
        least, most = _passing(check)
        narrow = narrowest(range_of(check.value), scalar)
        value = code.keep(build.cast(value, narrow))
        above = build.cast(build.apply(Op.SUB, value, least), _UNSIGNED[narrow.size])
        if active is not None:
            above = build.select(active, above, build.like(above, 0))
        key = low.Type(narrow, build.lanes_of(above)), least, most
        if key not in site:
            site[key] = code.register(low.type_of(above), "furthest")
        code.add(low.Set(site[key], build.apply(Op.MAX, site[key], above)))
        return build.cast(value, scalar)
