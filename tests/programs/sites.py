"""The places in a program's syntax tree, and what a person might write at each."""

import ast
import copy
from dataclasses import dataclass

INDICES = ("i", "j", "k", "l", "r")
LINE = "line"  # the one name that is bound to a slice
ROOMY = ("w", "s", "t", "u", "v", "z", "note")  # any index, or sum of two, is in range


def code(text):
    return ast.parse(text).body


def expression(text):
    return ast.parse(text, mode="eval").body


def text(node):
    return ast.unparse(node)


def names(*nodes):
    return {each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)}


def targets(*nodes):
    """What the statements assign to, at any depth."""
    inside = (each for node in nodes for each in ast.walk(node))
    assignments = (each for each in inside if isinstance(each, ast.Assign | ast.AugAssign))
    found = (
        each.targets[0] if isinstance(each, ast.Assign) else each.target for each in assignments
    )
    return [each for each in found if not has_slices(each)]


def elements(*nodes):
    found = (each for node in nodes for each in ast.walk(node) if isinstance(each, ast.Subscript))
    return [each for each in found if isinstance(each.value, ast.Name) and not has_slices(each)]


def has_slices(*nodes):
    return any(isinstance(each, ast.Slice) for node in nodes for each in ast.walk(node))


def is_allocation(node):
    return isinstance(node, ast.Assign) and "np" in names(node.value) and not has_slices(node)


def substitute(root, old, new):
    for parent in ast.walk(root):
        for field, value in ast.iter_fields(parent):
            if value is old:
                setattr(parent, field, new)
            elif isinstance(value, list):
                value[:] = [new if each is old else each for each in value]


@dataclass(frozen=True)
class Site:
    """A statement, with the indices and the scalars that are sure to be set before it."""

    block: list
    node: ast.stmt
    indices: tuple
    scalars: tuple
    parent: "Site | None"

    @property
    def at(self):
        return self.block.index(self.node)

    @property
    def ancestors(self):
        """Innermost first."""
        return [self.parent, *self.parent.ancestors] if self.parent else []

    @property
    def loops(self):
        return [each for each in self.ancestors if isinstance(each.node, ast.For)]

    def before(self, statements):
        self.block[self.at : self.at] = statements

    def after(self, statements):
        self.block[self.at + 1 : self.at + 1] = statements

    def knows(self, node):
        """Whether an expression means something here."""
        arrays = {each.value.id for each in elements(node)}
        known = {*self.indices, *self.scalars, "n", "m", "min", "max", "abs"}
        return names(node) - arrays <= known and arrays - {*ROOMY, "x", "y", "p"} <= known


def sites(block, indices=(), scalars=(), parent=None):
    for node in block:
        site = Site(block, node, indices, scalars, parent)
        yield site
        if isinstance(node, ast.For):
            yield from sites(node.body, (*indices, *sorted(names(node.target))), scalars, site)
        elif isinstance(node, ast.While):
            yield from sites(node.body, indices, scalars, site)
        elif isinstance(node, ast.If):
            yield from sites(node.body, indices, scalars, site)
            yield from sites(node.orelse, indices, scalars, site)
        for name in sorted(_surely_set([node])):
            if name in INDICES:
                indices = (*indices, name)
            elif name not in scalars and name != LINE:
                scalars = (*scalars, name)


def _surely_set(block):
    found = set()
    for node in block:
        if isinstance(node, ast.If):
            found |= _surely_set(node.body) & _surely_set(node.orelse)
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            found.add(node.targets[0].id)
    return found


class Writer:
    """Makes up values and conditions, mostly from what the program near a site already uses."""

    def __init__(self, rng, body):
        self.rng, self.body = rng, body

    def pick(self, *choices):
        return self.rng.choice(choices)

    def chance(self, probability):
        return self.rng.random() < probability

    def fresh(self, *wanted):
        taken = names(*self.body)
        numbered = (f"{name}{count}" for count in ("", *range(2, 99)) for name in wanted)
        return next(name for name in numbered if name not in taken)

    def numbers(self, site):
        arrays = {each.value.id for each in elements(*self.body)}
        return [each for each in site.scalars if each not in arrays]

    def index(self, site, inner=0.6):
        if not site.indices:
            return self.pick("0", "n")
        return site.indices[-1] if self.chance(inner) else self.rng.choice(site.indices)

    def pair(self, site):
        """Two indices, which differ if they can."""
        if len(set(site.indices)) < 2:
            return self.index(site), self.pick("0", "1", self.index(site))
        pair = self.rng.sample(sorted(set(site.indices)), 2)
        return sorted(pair) if self.chance(0.7) else pair

    def element(self, site, vectors, tables):
        if len(site.indices) > 1 and self.chance(0.6):
            return f"{self.rng.choice(tables)}[{', '.join(self.pair(site))}]"
        index = self.index(site)
        index = self.pick(*[index] * 7, f"{index} + 1", f"p[{index}]", "0")
        return f"{self.rng.choice(vectors)}[{index}]"

    def datum(self, site):
        return self.element(site, "s", "w")

    def place(self, site):
        """Somewhere to keep a result."""
        return self.element(site, "zzv", "uut")

    def neighbour(self, site, candidates):
        """One of these, or another element of the same array."""
        known = [each for each in candidates if site.knows(each) and "-" not in text(each)]
        if not known:
            return self.datum(site)
        return self.alias(site, known) if self.chance(0.5) else text(self.rng.choice(known))

    def alias(self, site, candidates):
        """An element that is one of these in some iterations: on the diagonal, or at an edge."""
        found = copy.deepcopy(self.rng.choice(candidates or [expression("s[0]")]))
        if isinstance(found, ast.Subscript) and found.value.id in ROOMY:
            if not isinstance(found.slice, ast.Tuple):
                found.slice = expression(self.pick("0", self.index(site)))
            elif self.chance(0.5):
                found.slice.elts.reverse()
            else:
                found.slice.elts[self.pick(0, 1)] = expression("0")
        return text(found)

    def operand(self, site):
        scalars, roll = self.numbers(site), self.rng.random()
        if roll < 0.25 and scalars:
            return self.pick(scalars[-1], self.rng.choice(scalars))
        return self.neighbour(site, elements(site.node)) if roll < 0.5 else self.datum(site)

    def value(self, site):
        first = self.operand(site)
        if self.chance(0.6):
            return first
        second = self.pick(self.operand(site), self.operand(site), "1", self.index(site))
        return self.pick("{} + {}", "{} - {}", "{} * {}", "max({}, {})").format(first, second)

    def border(self, site, index):
        """A test for the first or the last iteration of a loop."""
        loop = next((each.node for each in site.loops if each.node.target.id == index), None)
        bounds = [text(each) for each in loop.iter.args] if loop else ["n"]
        start, stop, step = (*["0"] * (len(bounds) == 1), *bounds, "1", "1")[:3]
        if elements(*loop.iter.args) if loop else False:
            return f"{index} == 0"
        last = f"{stop} + 1" if step.startswith("-") else f"{stop} - 1"
        return f"{index} == {self.pick(start, last)}"

    def affine_test(self, site):
        first, second = self.pair(site)
        index = self.index(site)
        corner = " and ".join(self.border(site, each) for each in site.indices[-2:]) or "n > m"
        return self.pick(
            self.border(site, index),
            self.border(site, index),
            self.border(site, self.index(site, inner=0)),
            corner,
            f"{first} == {second}",
            f"{first} {self.pick('==', '!=', '<', '>=')} {second}",
            self.pick(f"{index} > 1", f"{index} < m", f"abs({first} - {second}) < 3"),
            self.pick(f"{index} % 2 == 0", f"({first} + {second}) % 2 == 1", f"{index} < n // 2"),
        )

    def data_test(self, site):
        changed = [each for each in targets(site.node) if site.knows(each)]
        subject = self.neighbour(site, changed) if self.chance(0.35) else self.operand(site)
        other = self.pick("0", "1", "2", "2", self.datum(site))
        return f"{subject} {self.pick('>', '>', '<', '!=', '>=')} {other}"

    def mixed_test(self, site):
        parts = [self.affine_test(site), self.data_test(site)][:: self.pick(1, 1, -1)]
        return f" {self.pick('and', 'or')} ".join(f"({each})" for each in parts)

    def test(self, site):
        return self.pick(*[self.affine_test, self.data_test] * 2, self.mixed_test)(site)
