"""What holds a hot spot back. Each rule names an obstacle with the cycles that it may cost.

The cycles are those of one iteration on one thread, and the obstacle with the most is the answer.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from polyopt.base.operators import Op
from polyopt.nest import walk
from polyopt.nest.analysis.dependences import Dependence, Kind
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.analysis.work import arithmetic_cycles, is_costly
from polyopt.nest.ir import Access, Apply, Const, Expr, Role, Variable, type_of
from polyopt.partitions.plan.plans import Level
from polyopt.partitions.plan.strides import Direction, Stride, usual_stride
from polyopt.partitions.plan.tiling import Tiling
from polyopt.profiling.outline import spelling
from polyopt.report import naming, wording
from polyopt.report.footprints import CACHE_BYTES, array_bytes, is_swept
from polyopt.report.model import Obstacle
from polyopt.report.summary.running import carried, is_product, over, remark, serial_cause, starved
from polyopt.report.summary.spots import HotSpot
from polyopt.report.traffic import array_traffic

Weighed = Iterator[tuple[float, Obstacle]]

# Of an iteration's cycles: what an obstacle must cost to be named, and what is put down to the
# want of lanes, of threads, and to each test that may raise.
_LEAST_SHARE, _SCALAR_SHARE, _ONE_THREAD_SHARE, _CHECK_CYCLES = 0.25, 0.6, 0.4, 0.5
_SMALL = Obstacle("small call", None, "so little work that the call itself is much of the time")


def main_obstacle(spot: HotSpot, is_small: bool) -> Obstacle | None:
    if is_small:
        return _SMALL
    if is_product(spot):
        return None
    rules = _memory, _no_lanes, _chain, _costly_operation, _gathers, _strides, _checks, _one_thread
    found = (each for rule in rules for each in rule(spot))
    cycles, obstacle = max(found, key=lambda each: each[0], default=(0, None))
    return obstacle if cycles >= _LEAST_SHARE * spot.alone() else None


def moved(spot: HotSpot) -> dict[Variable, int]:
    """The traffic of the arrays that are known to outgrow the cache."""
    traffic = array_traffic(spot.region, spot.costs, spot.counter).items()
    sizes = spot.counter.sizes
    return {
        a: n.value for a, n in traffic if n.value and (array_bytes(a, sizes) or 0) > CACHE_BYTES
    }


def _memory(spot: HotSpot) -> Weighed:
    computing, waiting = map(sum, zip(*spot.costs.values(), strict=True))
    if (large := moved(spot)) and waiting > computing > 0:
        name = spelling(max(large, key=large.__getitem__).name)
        total = wording.byte_size(sum(large.values()))
        text = f"memory bandwidth: it moves {total} past the cache, above all for `{name}`"
        yield spot.alone() * waiting / computing, Obstacle("memory", name, text)


def _no_lanes(spot: HotSpot) -> Weighed:
    if spot.lanes > 1:
        return
    cycles = _SCALAR_SHARE * spot.alone()
    if isinstance(spot.step, Tiling):
        text = "it is no part of the tiles' product, so it runs without lanes"
        yield cycles, Obstacle("scalar", None, text)
    elif spot.is_left_early:
        yield cycles, Obstacle("data loop", None, "the data end its loop, which so has no lanes")
    elif spot.has_data_loop:
        loop = f"the loop over `{spot.inner_counter}`"
        plain = Obstacle("data loop", None, f"{loop} has bounds from the data, and no lanes")
        yield cycles, next((_scatter(*e, loop) for e in gathers(spot) if e[1].writes), plain)
    elif spot.loops:
        level, _ = spot.loops[-1]
        dependence = carried(spot, level)
        if dependence and not dependence.ends <= level.accumulated:
            yield cycles, _dependence(spot, level, dependence)
        elif why := remark(level, "scalar"):
            text = f"the loop {over(spot, level)} has no lanes, as {why}"
            yield cycles / 2, Obstacle("scalar", None, text)


def _chain(spot: HotSpot) -> Weighed:
    """Even in lanes, an iteration may wait for the one before."""
    for level, _ in () if spot.has_data_loop else spot.loops[-1:]:
        if dependence := carried(spot, level):
            free = [replace(each, carried=()) if each is level else each for each in spot.levels]
            yield spot.alone() - spot.alone(free), _dependence(spot, level, dependence)


def _dependence(spot: HotSpot, level: Level, dependence: Dependence) -> Obstacle:
    name, loop = spelling(dependence.variable.name), f"the loop {over(spot, level)}"
    ends = (
        (dependence.source, dependence.source_reference),
        (dependence.sink, dependence.sink_reference),
    )
    for statement, each in ends:
        if each.subscripts is None and not is_swept(statement, each):
            return _scatter(statement, each, loop)
    if dependence.kind in (Kind.FLOW, Kind.REDUCTION):
        read = naming.reference_text(*ends[1]) if dependence.variable.shape else name
        text = f"each iteration of {loop} waits for `{read}` from an earlier one"
        if dependence.variable.shape and not dependence.source_reference.reach.certain:
            text = text.replace(" waits ", " may wait ")
        return Obstacle("recurrence", name, text)
    text = f"iterations of {loop} overwrite what others use of `{name}`"
    return Obstacle("reuse", name, text)


def _scatter(statement: Statement, reference: Reference, loop: str) -> Obstacle:
    reads = (r for each in reference.access.subscripts for r in walk.accesses(each))
    kind = "from the data" if any(reads) else "that is not affine"
    text = f"`{naming.reference_text(statement, reference)}` has a subscript {kind}"
    text += f", so iterations of {loop} may meet at one element"
    return Obstacle("scatter", spelling(reference.variable.name), text)


def costly_operations(spot: HotSpot) -> dict[Apply, float]:
    """Those that are computed afresh in each iteration, with the cycles of each."""
    lanes, changing = spot.lanes, set(_direction(spot))
    changing |= {name for _, loop in spot.loops[-1:] for name in loop.direction}

    def varies(expr: Expr) -> bool:
        scalars = (each.variable for each in walk.accesses(expr) if not each.subscripts)
        return bool(walk.names(expr) & changing) or any(v.role is Role.LOCAL for v in scalars)

    bare = {part: _bare(part) for part in _parts(spot) if isinstance(part, Apply) and varies(part)}
    return {part: arithmetic_cycles(own, lanes) for part, own in bare.items() if is_costly(own)}


def _bare(part: Apply) -> Expr:
    """The operator alone, on operands that cost nothing."""

    def free(operand: Expr) -> Expr:
        plain = Access(Variable("operand", type_of(operand), Role.LOCAL))
        return operand if isinstance(operand, Const) else plain

    return walk.map_operands(part, free)


def _costly_operation(spot: HotSpot) -> Weighed:
    if costs := costly_operations(spot):
        ops = dict.fromkeys(each.op for each in sorted(costs, key=costs.__getitem__, reverse=True))
        names = [{Op.TRUNCDIV: "/", Op.REM: "%"}.get(op, op.value) for op in ops]
        text = f"the time to compute {wording.listed(names)}"
        yield sum(costs.values()), Obstacle("arithmetic", None, text)


def gathers(spot: HotSpot) -> list[tuple[Statement, Reference]]:
    return [
        (statement, each)
        for statement, each in spot.references
        if any(any(walk.accesses(subscript)) for subscript in each.access.subscripts)
        and usual_stride(each, _direction(spot)) is Stride.UNKNOWN
        and not is_swept(statement, each)
    ]


def _gathers(spot: HotSpot) -> Weighed:
    """Where one of them keeps the loop in order, that is the graver obstacle."""
    ordered = {each.variable for level, _ in spot.loops[-1:] for each in level.carried}
    if found := [pair for pair in gathers(spot) if pair[1].variable not in ordered]:
        names = _texts(found)
        verb = "has a subscript" if len(names) == 1 else "have subscripts"
        text = f"{wording.listed(names)} {verb} from the data"
        text += ", so each element is checked and reached by itself"
        cycles = len(names) * (spot.model.access_cycles[Stride.UNKNOWN] + _CHECK_CYCLES)
        yield cycles, Obstacle("gather", spelling(found[0][1].variable.name), text)


def _strides(spot: HotSpot) -> Weighed:
    def saving(references: Iterable[Reference]) -> float:
        better = replace(spot.model, adjacent={*spot.model.adjacent, *references})
        return spot.alone() - spot.alone(model=better)

    if spot.loops and (found := [pair for pair in spot.references if saving([pair[1]]) > 0]):
        names, level = _texts(found), _busiest(spot)[0]
        verb = "strides" if len(names) == 1 else "stride"
        text = f"{wording.listed(names)} {verb} through memory in the loop {over(spot, level)}"
        name = spelling(found[0][1].variable.name)
        yield saving(each for _, each in found), Obstacle("stride", name, text)


def _checks(spot: HotSpot) -> Weighed:
    tests = [part for part in _parts(spot) if walk.faults_here(part)]
    if count := sum(not isinstance(each, Access) for each in tests):
        text = f"{count} test{'s' * (count > 1)} in each iteration for an error that Python raises"
        yield count * _CHECK_CYCLES / spot.lanes, Obstacle("check", None, text)


def _one_thread(spot: HotSpot) -> Weighed:
    if cause := serial_cause(spot):
        yield _ONE_THREAD_SHARE * spot.alone(), _dependence(spot, *cause)
    elif level := starved(spot):
        text = f"too little work for threads in one run of the loop {over(spot, level)}"
        yield _ONE_THREAD_SHARE * spot.alone(), Obstacle("little work", None, text)


def _busiest(spot: HotSpot) -> tuple[Level, Direction]:
    """The loop with the lanes, or else the innermost."""
    level, loop = next((each for each in spot.loops if each[0].vector), spot.loops[-1])
    return level, loop.direction


def _direction(spot: HotSpot) -> Direction:
    is_plain = spot.loops and not isinstance(spot.step, Tiling)
    return _busiest(spot)[1] if is_plain else dict.fromkeys(spot.leader.variables[-1:], 1)


def _parts(spot: HotSpot) -> list[Expr]:
    """Subscripts that read no data are left out: away from the borders they are plain."""

    def parts(expr: Expr) -> Iterator[Expr]:
        yield expr
        for each in walk.operands(expr):
            if not isinstance(expr, Access) or any(walk.accesses(each)):
                yield from parts(each)

    expressions = walk.expressions(tuple(each.node for each in spot.together))
    return list(dict.fromkeys(part for each in expressions for part in parts(each)))


def _texts(members: Sequence[tuple[Statement, Reference]]) -> list[str]:
    return list(dict.fromkeys(naming.reference_text(*each) for each in members))
