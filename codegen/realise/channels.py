"""The arrays of the `channels` layout: filled with live-in values, then kept current.

Only a plain assignment is taken to serve a later read. Whatever else is read is copied in.
"""

from __future__ import annotations

from dataclasses import dataclass

from polyopt.codegen.realise.scratch import Scratch
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine
from polyopt.nest.analysis.control import within
from polyopt.nest.analysis.dependences import Computation, prime
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.ir import Access, Assign, Block, Expr, Mode, Node, Reduce, Scope, Variable
from polyopt.nest.points import EVERYTHING, Points, union
from polyopt.nest.scanning import Item, key, scan
from polyopt.nest.storage import Storage
from polyopt.partitions.plan.plans import CopiedChannel, Region, subscript_names


@dataclass(frozen=True)
class _Array:
    channel: CopiedChannel
    variable: Variable
    origin: tuple[Affine, ...]
    held: Points  # the elements that have a place in it

    def element(self, access: Access) -> Access:
        subscripts = walk.affine_subscripts(access)
        assert subscripts is not None
        place = zip(self.channel.place(subscripts), self.origin, strict=True)
        return walk.element(self.variable, *(value - low for value, low in place))


class ChannelArrays:
    def __init__(self, region: Region, computation: Computation, scratch: Scratch) -> None:
        self._statements = region.step.statements
        self._computation = computation
        self._inner_mode = Mode.THREADS if scratch.machine.is_gpu else Mode.SERIAL
        self._arrays = [self._allocate(channel, scratch) for channel in region.channels]

    def redirect(self, statement: Statement, body: Block) -> Block:
        """The statement's code, reading from its channels."""
        moved: dict[Expr, Expr] = {
            reference.access: array.element(reference.access)
            for array in self._arrays
            for reader, reference in array.channel.reads
            if reader is statement
        }
        return walk.map_expressions(body, lambda expr: walk.replace_parts(expr, moved))

    def around(self, body: Block) -> Block:
        if not self._arrays:
            return body
        filling = tuple(node for array in self._arrays for node in self._copy_in(array))
        variables = tuple(array.variable for array in self._arrays)
        return (Scope(variables, filling + walk.rewrite_nodes(body, self._mirrored)),)

    def _mirrored(self, node: Node) -> Block:
        if not isinstance(node, Assign | Reduce):
            return (node,)
        own = (each for each in self._arrays if each.channel.array == node.target.variable)
        return (node, *(Assign(each.element(node.target), node.target) for each in own))

    def _allocate(self, channel: CopiedChannel, scratch: Scratch) -> _Array:
        array = channel.array
        writes = [
            (statement, each)
            for statement in self._statements
            for each in statement.references
            if each.writes and each.variable == array
        ]
        names = subscript_names(array)
        held = union(_elements(s, each, each.points) for s, each in (*channel.reads, *writes))
        held = held if held.is_simple else held.convex_cover() & within(array, names)
        origin, shape = held.box(channel.axes, names)
        variable = scratch.array(f"{array.name}.channel", array.type, shape)
        scratch.storage.append(Storage.of(variable))
        return _Array(channel, variable, origin, held)

    def _copy_in(self, array: _Array) -> Block:
        source = array.channel.array
        names = subscript_names(source)
        live = union(
            _elements(s, each, self._unproduced(s, each)) for s, each in array.channel.reads
        )
        if not live.is_simple:
            live = array.held  # copying more than is needed does no harm
        element = walk.element(source, *map(affine, names))
        order = (key(names[0], Mode.THREADS), *(key(each, self._inner_mode) for each in names[1:]))
        copy = Assign(array.element(element), element)
        return scan([Item(tuple(names), live, order, (copy,))], EVERYTHING, compact=True)

    def _unproduced(self, statement: Statement, read: Reference) -> Points:
        """The operations whose read no earlier write of the region is sure to have served."""
        unprimed = {prime(name): name for name in statement.variables}
        served = union(
            each.pairs.without(each.source.variables).renamed(unprimed)
            for each in self._computation.dependences
            if (each.sink, each.sink_reference) == (statement, read)
            and each.source in self._statements
            and isinstance(each.source.node, Assign)
        )
        return read.points - served


def _elements(statement: Statement, reference: Reference, operations: Points) -> Points:
    assert reference.subscripts is not None
    values = dict(zip(subscript_names(reference.variable), reference.subscripts, strict=True))
    return operations.image(values, statement.variables)
