"""The loops, accesses and branches of a nest, named by their places in the source.

The names are the same for all argument types, so that what different inputs show can be merged.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from polyopt.base.errors import Span
from polyopt.nest import walk
from polyopt.nest.ir import Access, Assign, Block, Expr, If, Nest, Node, Role, Variable
from polyopt.profiling import idioms
from polyopt.profiling.exits import is_endless, with_counted_loops
from polyopt.profiling.idioms import AnyLoop
from polyopt.profiling.neighbours import neighbours

# What the front end keeps beside a variable.
_BOOKKEEPING = ("bound", "type", "next")


class Header(NamedTuple):
    span: Span
    counter: str


Path = tuple[Header, ...]  # a loop, after those around it
Branch = tuple[Span, int]  # one `if` can become several, each inside the last


class Site(NamedTuple):
    """A read or a write in the source."""

    path: Path
    variable: str
    span: Span
    writes: bool


@dataclass
class Facts:
    """What the text says of one loop. Variables go by their names in the nest."""

    step: int
    repeats: bool = True  # whether its iterations are all alike, so that every order is the same
    inductions: set[str] = field(default_factory=set)
    private: set[str] = field(default_factory=set)
    outliving: set[str] = field(default_factory=set)  # its variables that are used elsewhere
    work_arrays: set[str] = field(default_factory=set)
    updates: dict[Site, str] = field(default_factory=dict)  # with their operators
    bounds: set[Site] = field(default_factory=set)
    written: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Outline:
    file: str
    loops: Mapping[Path, Facts]
    sites: Mapping[Site, bool]  # whether a write may come later than the site's own statement
    branches: tuple[Branch, ...]
    pairs: Mapping[tuple[Path, Path], bool]  # neighbouring loops, and whether they can be swapped
    variables: Mapping[str, Variable]


def spelling(name: str) -> str:
    """A variable's name in the source."""
    return name.partition(".")[0]


def inside(path: Path, loop: AnyLoop) -> Path:
    assert loop.span is not None
    name = loop.variable if isinstance(loop.variable, str) else loop.variable.name
    return (*path, Header(loop.span, "position" if "at" in name.split(".")[1:] else spelling(name)))


def is_within(path: Path, loop: Path) -> bool:
    return path[: len(loop)] == loop


def located(nest: Nest) -> Nest:
    """The nest with a place for every access: one that the source does not spell has its node's."""

    def change(node: Node) -> Block:
        def placed(expr: Expr) -> Expr:
            expr = walk.map_operands(expr, placed)
            if isinstance(expr, Access) and expr.span is None:
                return replace(expr, span=getattr(node, "span", None) or nest.span)
            return expr

        return (walk.map_own_expressions(node, placed),)

    return replace(nest, body=walk.rewrite_nodes(with_counted_loops(nest).body, change))


def site_of(path: Path, access: Access, writes: bool) -> Site:
    assert access.span is not None
    return Site(path, access.variable.name, access.span, writes)


def branch_of(node: If, around: tuple[Span | None, ...]) -> Branch | None:
    if node.span is None or not node.span.text.startswith(("if", "elif")):
        return None
    return node.span, around.count(node.span)


def outline(nest: Nest, reassociate: bool) -> Outline:
    """Of a nest that is `located`."""
    survey = _Survey(idioms.mentions(nest.body), reassociate)
    survey.block(nest.body, (), ())
    variables = {each.name: each for each in (*nest.arguments, *survey.mentions)}

    def is_traced(name: str) -> bool:
        if variables[name].shape:
            return True
        writers = (facts for facts in survey.loops.values() if name in facts.written)
        is_own = set(name.split(".")[1:]).isdisjoint(_BOOKKEEPING)
        return is_own and any(name not in facts.private for facts in writers)

    traced = set(filter(is_traced, variables))
    return Outline(
        nest.span.file,
        survey.loops,
        {site: lingers for site, lingers in survey.sites.items() if site.variable in traced},
        tuple(survey.branches),
        survey.pairs,
        variables,
    )


class _Survey:
    def __init__(self, mentions: Counter[Variable], reassociate: bool) -> None:
        self.mentions, self.reassociate = mentions, reassociate
        self.loops: dict[Path, Facts] = {}
        self.sites: dict[Site, bool] = {}
        self.branches: dict[Branch, None] = {}
        self.pairs: dict[tuple[Path, Path], bool] = {}

    def block(self, block: Block, path: Path, around: tuple[Span | None, ...]) -> None:
        for pair in neighbours(block):
            key = inside(path, pair.first), inside(path, pair.second)
            self.pairs[key] = self.pairs.get(key, True) and pair.swapped is not None
        for node in block:
            target = node.target if isinstance(node, Assign) else None
            for site, access in _sites(node, path):
                self.sites[site] = self.sites.get(site, False) or access != target
            if isinstance(node, AnyLoop) and idioms.is_written_loop(node):
                self._loop(node, inside(path, node))
                self.block(node.body, inside(path, node), ())
                continue
            if isinstance(node, If) and (branch := branch_of(node, around)):
                self.branches[branch] = None
            for inner in walk.blocks(node):
                self.block(inner, path, (*around, getattr(node, "span", None)))

    def _loop(self, loop: AnyLoop, path: Path) -> None:
        """A loop that is in a helper may be met several times."""
        facts = self.loops.setdefault(path, Facts(loop.step))
        facts.repeats &= is_endless(loop) or idioms.ignores_counter(loop)
        facts.outliving |= {
            each.name
            for each, count in idioms.mentions((loop,)).items()
            if each.role is not Role.LOCAL or count < self.mentions[each]
        }
        facts.bounds |= {site for site, _ in _sites(loop, path[:-1])}
        facts.inductions |= {each.name for each in idioms.inductions(loop)}
        facts.private |= {each.name for each in idioms.private_scalars(loop, self.mentions)}
        facts.work_arrays |= {each.name for each in idioms.work_arrays(loop)}
        facts.written |= {each.name for each in walk.written((loop,))}
        for node, place in _placed(loop.body, path):
            if found := idioms.accumulation(node, loop, self.reassociate):
                operator, targets = found
                for part in walk.nodes((node,)):
                    for site, access in _sites(part, place):
                        if idioms.plain(access) in targets:
                            facts.updates.setdefault(site, operator)


def _sites(node: Node, path: Path) -> Iterator[tuple[Site, Access]]:
    uses = [(access, False) for access in idioms.reads(node)]
    uses += [(node.target, True)] if isinstance(node, Assign) else []
    for access, writes in uses:
        yield site_of(path, access, writes), access


def _placed(block: Block, path: Path) -> Iterator[tuple[Node, Path]]:
    for node in block:
        yield node, path
        is_loop = isinstance(node, AnyLoop) and idioms.is_written_loop(node)
        within = inside(path, node) if isinstance(node, AnyLoop) and is_loop else path
        for inner in walk.blocks(node):
            yield from _placed(inner, within)
