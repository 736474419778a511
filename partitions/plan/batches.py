"""A batch: a level whose cells are whole problems, of which each vector lane runs one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from polyopt.base.sizes import Sizes
from polyopt.nest import walk
from polyopt.nest.affine import Affine
from polyopt.nest.analysis.divergence import counter_of, mentioned
from polyopt.nest.analysis.outlines import lengths, typical
from polyopt.nest.analysis.reductions import as_contest, as_reduction
from polyopt.nest.analysis.scalars import exposure
from polyopt.nest.ir import Access, Assign, Block, DataLoop, Loop, Node, Role

Path = tuple[Loop | DataLoop, ...]
_FILLED = 0.75


@dataclass(frozen=True)
class Batch:
    """So many `lanes` run at once, and each has `own_bytes` of arrays.

    `varying` names what differs between them. If it `is_sorted`, problems of like length go
    together.
    """

    lanes: int
    own_bytes: float
    varying: frozenset[str]
    is_sorted: bool


def placed(block: Block, path: Path) -> Iterator[tuple[Node, Path]]:
    """Every node, with the loops around it."""
    for node in block:
        yield node, path
        for inner in walk.blocks(node):
            yield from placed(inner, (*path, *walk.as_counted(node)))


def likely_lengths(path: Sequence[Loop | DataLoop], sizes: Sizes) -> list[float]:
    """A loop with bounds from the data goes most of the way along the padded rows that it walks."""
    found = lengths(path, sizes)
    for at, loop in enumerate(path):
        if isinstance(loop, DataLoop) and (extents := list(_walked(loop))):
            found[at] = max(min(typical(each, sizes) for each in extents) * _FILLED, 1)
    return found


def _walked(loop: DataLoop) -> Iterator[Affine]:
    for each in walk.block_accesses(loop.body):
        if len(each.subscripts) > 1 or each.variable.role is Role.LOCAL:
            for subscript, extent in zip(each.subscripts, each.variable.shape, strict=True):
                parts = list(walk.accesses(subscript))
                if Access(loop.variable) in parts and not any(part.subscripts for part in parts):
                    yield extent


def folds(node: Node) -> bool:
    return bool(as_reduction(node, True) or as_contest(node))


def recurs(loop: Loop | DataLoop) -> bool:
    """Whether it seems to read what it has written before, other than to reduce into it."""
    rest = walk.rewrite_nodes(loop.body, lambda each: () if folds(each) else (each,))
    scalars = {each for each in exposure(rest)[0] if not each.shape}
    stores = [each for each in walk.nodes(loop.body) if isinstance(each, Assign)]
    targets = {each.target for each in stores}
    others = {a.variable for each in stores for a in walk.accesses(each.value) if a not in targets}
    others |= {
        each.target.variable
        for each in stores
        if each.target.subscripts
        and each.target in walk.accesses(each.value)
        and not (folds(each) or counter_of(loop) in mentioned(each.target))
    }
    return bool(walk.written(loop.body) & (scalars | others))
