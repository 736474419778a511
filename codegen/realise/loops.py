"""Finishing a generated loop for its level: accumulators, vector lanes and threads.

The loop may be any stretch of the level's cells. It assumes that no scalar's life is cut by its
ends, and that its `Reduce` nodes are those that the level accumulates.
"""

from __future__ import annotations

from dataclasses import replace

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.realise.batches import in_batches
from polyopt.codegen.realise.contests import in_two_passes
from polyopt.codegen.realise.log_sums import by_exponentials
from polyopt.codegen.realise.private import by_lane, in_blocks, with_own
from polyopt.codegen.realise.scratch import Scratch
from polyopt.nest import walk
from polyopt.nest.affine import TRUE, Condition
from polyopt.nest.analysis.control import Reach, is_affine, reached_blocks, runs
from polyopt.nest.analysis.work import lane_bytes
from polyopt.nest.ir import (
    Assign,
    Block,
    Const,
    Holds,
    If,
    Loop,
    Mode,
    Node,
    Reduce,
    Variable,
)
from polyopt.nest.points import where
from polyopt.nest.rewrites.accumulation import accumulation
from polyopt.partitions.plan.plans import Level

# A loop on both threads and lanes is cut into blocks of this many vectors, or fewer if loops
# inside it make each vector a lot of work.
_VECTORS_PER_BLOCK = 256
_VECTORS_PER_OUTER_BLOCK = 4


def finish_loop(
    loop: Loop,
    level: Level,
    own: tuple[Variable, ...],
    bests: frozenset[Variable],
    scratch: Scratch,
) -> Block:
    """Each thread and lane has its `own` copy of some arrays. Contests are for the `bests`."""
    # A GPU's threads are launched by the host, which cannot test the device's scalars.
    is_launched = scratch.machine.is_gpu and not level.accumulated
    if not is_launched and (guard := _common_guard(loop)) is not None:
        inside = tuple(n for node in loop.body if isinstance(node, If) for n in node.then)
        finished = finish_loop(replace(loop, body=inside), level, own, bests, scratch)
        return walk.when(runs(loop), (replace(guard, then=finished),))
    if level.batch and level.vector:
        return in_batches(_ascending(loop), level.batch, level.threads, own, scratch)
    before: Block = ()
    after: Block = ()
    vector = level.vector and _lanes_agree(loop)
    if level.accumulated:
        updates = [node for node in walk.nodes(loop.body) if isinstance(node, Reduce)]
        if any(loop.variable in walk.names(update.target) for update in updates):
            return (loop,)
        before, loop, after = _with_accumulators(loop, scratch)
    if vector and bests:
        start, loop, decision = in_two_passes(loop, bests, scratch, _in_lanes)
        before, after = before + start, after + decision
    if vector and level.in_step:
        return (*before, *_in_step(loop, level), *after)
    if level.accumulated and not vector and (passes := by_exponentials(loop, scratch)):
        return (*before, *passes, *after)
    is_threaded = level.threads and not level.accumulated
    if vector and (is_threaded or own):
        loop = _vector_blocks(_in_lanes(loop), own, scratch)
    elif vector:
        loop = _in_lanes(loop)
    elif is_threaded and own:
        loop = in_blocks(_ascending(loop), level.grain, scratch) if level.grain > 1 else loop
        loop = replace(loop, body=with_own(loop.body, own))
    return (*before, replace(loop, mode=Mode.THREADS) if is_threaded else loop, *after)


def _in_lanes(loop: Loop) -> Loop:
    return replace(_ascending(loop), mode=Mode.VECTOR)


def _in_step(loop: Loop, level: Level) -> Block:
    """isl may copy a statement to both sides of a test, and then the page's order is not kept."""
    if any(isinstance(node, If) and is_affine(node.condition) for node in loop.body):
        return (loop,)
    lanes = replace(loop, mode=Mode.VECTOR, in_step=level.in_step)
    return (lanes,) if level.apart == TRUE else (If(Holds(level.apart), (lanes,), (loop,)),)


def _common_guard(loop: Loop) -> If | None:
    """A test of scalars that governs the whole body and that the loop cannot change."""
    first = loop.body[0]
    if not isinstance(first, If) or walk.names(first.condition) or walk.can_fault(first.condition):
        return None
    changed = walk.written(loop.body)
    if any(each.subscripts or each.variable in changed for each in walk.accesses(first.condition)):
        return None
    alike = (
        isinstance(n, If) and n.condition == first.condition and not n.otherwise for n in loop.body
    )
    governs_something = any(block for node in loop.body for block in walk.blocks(node))
    return first if all(alike) and governs_something else None


def _lanes_agree(loop: Loop) -> bool:
    inner = (node for node in walk.nodes(loop.body) if isinstance(node, Loop))
    return all(
        each.mode is Mode.SERIAL and loop.variable not in each.start.names() | each.stop.names()
        for each in inner
    )


def _with_accumulators(loop: Loop, scratch: Scratch) -> tuple[Block, Loop, Block]:
    """Each target is contracted to a register in the loop, and updated once after it."""
    before: list[Node] = []
    after: list[Node] = []

    def gather(block: Block, reach: Reach) -> Block:
        return tuple(new for node in block for new in gathered(node, reach))

    def gathered(node: Node, reach: Reach) -> Block:
        if not isinstance(node, Reduce):
            inner = (gather(*each) for each in reached_blocks(node, reach))
            return (walk.map_blocks(node, lambda _: next(inner)),)
        parts = accumulation(node, never_empty=True)
        partial = scratch.scalar(f"{node.target.variable.name}.partial", parts.type)
        before.append(Assign(partial, parts.start))
        update = Reduce(partial, parts.op, parts.value, node.span)
        if reach == everywhere:
            after.extend(walk.when(runs(loop), (parts.combine(partial),)))
            return (update,)
        happened = scratch.scalar(f"{node.target.variable.name}.updated", Scalar.BOOL)
        before.append(Assign(happened, Const(False, Scalar.BOOL)))
        # Where no update could happen, a scalar's register may belong to another iteration.
        possible = TRUE if node.target.subscripts else _somewhere(reach)
        after.extend(walk.when(possible, (If(happened, (parts.combine(partial),)),)))
        return (update, Reduce(happened, Op.OR, Const(True, Scalar.BOOL)))

    everywhere = Reach().inside(loop)
    gathering = replace(loop, body=gather(loop.body, everywhere))
    return tuple(before), gathering, tuple(after)


def _somewhere(reach: Reach) -> Condition:
    return where(reach.condition).without(reach.loops).condition()


def _ascending(loop: Loop) -> Loop:
    if loop.step > 0:
        return loop
    last = loop.start + (loop.start - loop.stop - 1) // -loop.step * loop.step
    return replace(loop, start=last, stop=loop.start + 1, step=-loop.step)


def _vector_blocks(loop: Loop, own: tuple[Variable, ...], scratch: Scratch) -> Loop:
    has_loops = any(isinstance(node, Loop) for node in walk.nodes(loop.body))
    vectors = _VECTORS_PER_OUTER_BLOCK if has_loops or own else _VECTORS_PER_BLOCK
    count = vectors * scratch.machine.vector_bytes // lane_bytes(loop.body)
    return by_lane(loop, count, own, scratch)
