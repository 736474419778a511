"""The compiler for stream programs, as the ordered list of its passes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from polyopt.base.errors import ScheduleError, SpecError
from polyopt.base.machine import Machine
from polyopt.base.scalars import Scalar
from polyopt.bits import stage_of
from polyopt.codegen.gpu.compile import compile_kernels
from polyopt.codegen.gpu.firings import firing_kernel
from polyopt.codegen.pipeline.firings.batches import lanes_for
from polyopt.dataflow import graph
from polyopt.dataflow.firings.balance import Actor, dealing, gathering, repetitions
from polyopt.dataflow.firings.firing import Firing
from polyopt.dataflow.firings.fusion import fused
from polyopt.dataflow.firings.placement import placed
from polyopt.dataflow.firings.rates import with_rates
from polyopt.dataflow.firings.tidying import guarded, tidied
from polyopt.frontend.python.firings import translate_firing
from polyopt.nest import walk
from polyopt.nest.ir import Assign
from polyopt.nest.points import budget
from polyopt.stream.assembly import assemble
from polyopt.stream.built import Built, Section, Settings, Step
from polyopt.stream.parts import Deal, Gather, Network, Node, Written
from polyopt.stream.values import Given

_Types = dict[int, Scalar]


def analyse(
    network: Network, given: Mapping[int, Given], sources: Sequence[Scalar]
) -> tuple[list[Actor], _Types]:
    """The kernels with their rates, and each stream's type."""
    types, actors = dict(zip(network.sources, sources, strict=True)), []
    with budget():
        for at, node in enumerate(network.nodes):
            work = _work(node, at, given, [types[each] for each in node.inputs])
            made = [each.type for each in work.outputs] if isinstance(work, Firing) else [Scalar.U8]
            types |= dict(zip(node.outputs, made, strict=True))
            actors.append(Actor(node.name, work, node.inputs, node.outputs, (at,)))
    return actors, types


def _work(
    node: Node, at: int, given: Mapping[int, Given], types: list[Scalar]
) -> Firing | graph.Graph:
    match node.work:
        case Written(inputs=inputs):
            source, values, outputs, lists = given[at]
            firing = translate_firing(
                source, dict(zip(inputs, types, strict=True)), outputs, values
            )
            _require_only_read(firing, lists)
            keys = {variable: f"{at} {name}" for variable, name in firing.arguments.items()}
            return with_rates(tidied(guarded(replace(firing, arguments=keys))))
        case Deal(weights):
            return tidied(dealing(weights, types[0]))
        case Gather(weights):
            joined = Scalar(np.result_type(*(each.value for each in types)).name)
            return tidied(gathering(weights, types, joined))
    if types != [Scalar.U8]:
        raise ScheduleError(
            f"the bit program `{node.name}` takes uint8, and is given {types[0].value}"
        )
    return stage_of(node.work)


def _require_only_read(firing: Firing, lists: Sequence[str]) -> None:
    """An element of a list takes the type of whatever is stored in it, and a state has one type."""
    names = {variable: name for variable, name in firing.arguments.items() if name in lists}
    for node in walk.nodes(firing.body):
        if isinstance(node, Assign) and (name := names.get(node.target.variable)):
            raise SpecError(
                f"`{name}` is a list or a tuple, which a kernel can only read",
                node.target.span or firing.span,
                f"Give the state as an array: {name}=np.array(...).",
            )


def build(
    network: Network,
    given: Mapping[int, Given],
    sources: Sequence[Scalar],
    settings: Settings,
    machine: Machine,
    with_code: bool = True,
) -> Built:
    actors, types = analyse(network, given, sources)
    kernels, sections = _steps(actors), []
    for own, on_gpu, ends in placed(actors, network, settings.target != "cpu"):
        own = fused(own, ends[1]) if "fusion" in settings.optimisations else own
        steps = _steps(own) if on_gpu else _on_cpu(own, settings, machine)
        section = Section(steps, *ends)
        if with_code and on_gpu:
            firings = (each.work for each in own if isinstance(each.work, Firing))
            code = [firing_kernel(each, f"kernel{at}") for at, each in enumerate(firings)]
            section = section._replace(image=compile_kernels(code, settings.target))
        elif with_code:
            section = section._replace(plan=assemble(own, section, types, machine))
        sections.append(section._replace(on_gpu=on_gpu))
    return Built(types, kernels, tuple(sections))


def _steps(actors: Sequence[Actor]) -> tuple[Step, ...]:
    counts = repetitions(actors)
    period = math.lcm(*(each.denominator for each in counts.values()))

    def step(actor: Actor) -> Step:
        work, (pops, peeks, pushes) = actor.work, actor.rates or (None, (), ())
        keys = work.arguments if isinstance(work, Firing) else {}
        state = tuple(keys[each] for each in work.state) if isinstance(work, Firing) else ()
        place = (actor.name, actor.members, actor.inputs, actor.outputs)
        count = int(counts.get(actor, 0) * period)
        is_bits = not isinstance(work, Firing)
        return Step(*place, pops, peeks, pushes, count, (*keys.values(),), state, is_bits)

    return tuple(map(step, actors))


def _on_cpu(actors: Sequence[Actor], settings: Settings, machine: Machine) -> tuple[Step, ...]:
    def mapped(actor: Actor, step: Step) -> Step:
        if not (isinstance(actor.work, Firing) and actor.is_stateless):
            return step
        lanes = lanes_for(actor.work, machine) if "batching" in settings.optimisations else 1
        return step._replace(lanes=lanes, is_split="fission" in settings.optimisations)

    return tuple(map(mapped, actors, _steps(actors)))
