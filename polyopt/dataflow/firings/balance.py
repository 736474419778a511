"""A graph of kernels whose types and rates are known, and its balance equations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from polyopt.base.errors import ScheduleError, Span
from polyopt.base.scalars import Scalar
from polyopt.dataflow.firings.firing import Firing, Rates, port
from polyopt.dataflow.graph import Graph
from polyopt.nest.affine import affine
from polyopt.nest.ir import Assign, Block, Cast, Loop, Variable
from polyopt.nest.walk import element

_NOWHERE = Span("<stream>", 0, 0, 0, "")
_ONE_TO_ONE = Rates((1,), (1,), (1,))


@dataclass(frozen=True, eq=False)
class Actor:
    """A firing, or a bit program from bytes to bytes. Streams are known by their numbers.

    `members` are the positions of the graph's kernels that it stands for.
    """

    name: str
    work: Firing | Graph
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    members: tuple[int, ...]

    @property
    def rates(self) -> Rates | None:
        return self.work.rates if isinstance(self.work, Firing) else _ONE_TO_ONE

    @property
    def is_stateless(self) -> bool:
        """Whether its firings can run in any order, which takes fixed rates too."""
        return isinstance(self.work, Firing) and bool(self.rates) and not self.work.state


def dealing(weights: Sequence[int], scalar: Scalar) -> Firing:
    """Deals so many items to each output in turn."""
    source, targets = (
        port("dealt", scalar),
        [port(f"hand{at}", scalar) for at in range(len(weights))],
    )
    body = _copies([(each, source) for each in targets], weights, is_dealing=True)
    total = (sum(weights),)
    return Firing(
        (source,), tuple(targets), {}, body, _NOWHERE, Rates(total, total, tuple(weights))
    )


def gathering(weights: Sequence[int], scalars: Sequence[Scalar], joined: Scalar) -> Firing:
    """Takes so many items from each input in turn."""
    sources, target = (
        [port(f"hand{at}", each) for at, each in enumerate(scalars)],
        port("joined", joined),
    )
    body = _copies([(target, each) for each in sources], weights, is_dealing=False)
    rates = Rates(tuple(weights), tuple(weights), (sum(weights),))
    return Firing(tuple(sources), (target,), {}, body, _NOWHERE, rates)


def _copies(
    pairs: Sequence[tuple[Variable, Variable]], weights: Sequence[int], is_dealing: bool
) -> Block:
    loops, item = [], affine("round.item")
    for at, ((target, source), weight) in enumerate(zip(pairs, weights, strict=True)):
        among_all = item + sum(weights[:at])
        value = Cast(element(source, among_all if is_dealing else item), target.type)
        copy = Assign(element(target, item if is_dealing else among_all), value)
        loops.append(Loop("round.item", affine(0), affine(weight), 1, (copy,)))
    return tuple(loops)


def repetitions(actors: Sequence[Actor]) -> dict[Actor, Fraction]:
    """How often each actor with fixed rates fires, relative to those that it is joined to.

    If two paths disagree, a buffer on one would grow without end, which is a `ScheduleError`.
    """
    ends: dict[int, list[tuple[Actor, int]]] = defaultdict(list)
    for actor in actors:
        for stream, items in _edges(actor):
            ends[stream].append((actor, items))
    counts: dict[Actor, Fraction] = {}
    flows: dict[int, Fraction] = {}
    for first in (each for each in actors if each.rates):
        pending = [] if first in counts else [first]
        counts.setdefault(first, Fraction(1))
        while pending:
            # In the graph's order, a conflict shows at the kernel where the paths meet.
            pending.remove(actor := min(pending, key=actors.index))
            for stream, items in _edges(actor):
                if flows.setdefault(stream, counts[actor] * items) != counts[actor] * items:
                    raise _imbalance(stream, actor, counts[actor] * items / flows[stream], actors)
                for other, theirs in ends[stream]:
                    if other not in counts:
                        counts[other] = flows[stream] / theirs
                        pending.append(other)
    return counts


def _edges(actor: Actor) -> list[tuple[int, int]]:
    if not (rates := actor.rates):
        return []
    return [*zip(actor.inputs + actor.outputs, rates.pops + rates.pushes, strict=True)]


def _imbalance(
    stream: int, actor: Actor, ratio: Fraction, actors: Sequence[Actor]
) -> ScheduleError:
    writer = next((each for each in actors if stream in each.outputs), None)
    reader = actor if stream in actor.inputs else next(a for a in actors if stream in a.inputs)
    taken, given = (ratio if reader is actor else 1 / ratio).as_integer_ratio()
    origin = f"`{writer.name}`" if writer else "the input"
    place = f"input {reader.inputs.index(stream) + 1} of " * (len(reader.inputs) > 1)
    return ScheduleError(
        f"the rates are inconsistent on the edge from {origin} to {place}`{reader.name}`: for "
        f"every {given} that arrive there, the rest of the graph needs {taken}",
        hint="A buffer would grow without end. Change the weights of the split or the join.",
    )
