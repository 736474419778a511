"""Which variable a local array has, and through how many loops it lasts.

A place that makes an array may run again while a name still holds its last one, as in
`prev = cur; cur = np.zeros(n)`. It then takes another variable, the first that no name holds.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from types import ModuleType

import numpy as np

from polyopt.base.scalars import Scalar
from polyopt.frontend.python.capturing.capture import Function
from polyopt.frontend.python.numbers.values import Value
from polyopt.frontend.python.state.bindings import (
    NUMBER,
    Binding,
    Form,
    Option,
    Passage,
    Site,
    arrays_in,
    map_leaves,
)
from polyopt.frontend.python.state.paths import Paths
from polyopt.frontend.python.state.things import NONE, Array, Static, Thing
from polyopt.nest.affine import Affine
from polyopt.nest.ir import Role, Variable

_ANY = Variable("any", Scalar.BOOL, Role.LOCAL)
_LASTING = str | bytes | type | np.dtype | np.ufunc | ModuleType | Function | None


@dataclass(frozen=True)
class _Made:
    """Stands for a local array's variable, whose name may differ in the next round."""

    key: Hashable
    generation: int


@dataclass(frozen=True)
class _ArrayForm:
    variable: _Made | Variable
    pattern: Hashable


@dataclass(frozen=True)
class _Constant:
    kind: type
    value: object


@dataclass(frozen=True)
class _Opaque:
    """The form of a thing that is good only for the paths that lead straight from its making."""

    site: Site
    options: tuple[tuple[str, Form], ...]


class Lifetimes:
    def __init__(self, paths: Paths) -> None:
        self._paths, self._facts = paths, paths.facts
        self._earlier = self._facts.templates  # of the arrays that the last round made
        # One that has been dropped and made again is kept, or that could go on for ever.
        self._facts.templates = {k: v for k, v in self._earlier.items() if k in self._facts.dropped}
        self._keys: dict[str, _Made] = {}
        self._declared: set[_Made] = set()
        self._revived: set[_Made] = set()
        self._shapes: dict[Site, set[tuple[Affine, ...]]] = {}
        self.made: list[Variable] = []
        self._pinned: list[Binding] = []  # what the open loops run over

    def form(self, thing: Thing, site: Site) -> Form:
        match thing:
            case Value():
                return NUMBER
            case tuple():
                return type(thing), *(self.form(each, (site, n)) for n, each in enumerate(thing))
            case Array(variable):
                own = self._keys.get(variable.name, variable)
                return _ArrayForm(own, replace(thing, variable=_ANY).pattern)
            case Static(value) if isinstance(value, _LASTING) or type(value) is type(len):
                return _Constant(type(value), value)
        return _Opaque(site, tuple(self._paths.taken))

    def declare(self, site: Site, template: Variable) -> Variable:
        """The variable for an array that is made here. No name that is still of use holds it."""
        key = site, template.type, len(template.shape) if template.resized else template.shape
        held = {each.generation for each in self._held(key)}
        own = _Made(key, min(set(range(len(held) + 1)) - held))
        depth = self._facts.depths.get(own, len(template.made_in))
        if not template.resized and (outlived := template.made_in[depth:]):
            shapes = self._shapes.setdefault(site, set())
            shapes.add(template.shape)
            if len(shapes) > 2 or not all(n.names().isdisjoint(outlived) for n in template.shape):
                self._facts.mark((site, "resized"))
        self._facts.templates[own] = template = replace(template, made_in=template.made_in[:depth])
        self._facts.changed |= own in self._revived and template != self._earlier[own]
        self._declared.add(own)
        self.made.append(variable := self._variable(own, template))
        return variable

    def must_resize(self, site: Site) -> bool:
        """Whether its arrays last beyond a turn of a loop, and their shape goes on changing."""
        return (site, "resized") in self._facts.marks

    def _variable(self, own: _Made, template: Variable) -> Variable:
        variable = self._paths.webs.declare(own, template)
        self._keys[variable.name] = own
        return variable

    def _held(self, key: Hashable) -> Iterator[_Made]:
        """A name with several options has the statement translated for each in the next round."""
        for binding in self._pinned:
            yield from _made_at(binding, key)
        for frame in self._paths.frame.chain():
            for name, binding in frame.bindings.items():
                if binding.is_number or not (own := _made_at(binding, key)):
                    continue
                if name not in frame.mentioned and not binding.passed <= self._facts.followed:
                    continue  # it is never read again
                if len(binding.options) == 1:
                    yield from own
                else:
                    self._facts.fork_on(frame.statement, name)

    @contextmanager
    def pinning(self, names: Collection[str]) -> Iterator[None]:
        """Keeps the arrays that these names hold now, as a loop over them does."""
        count, bindings = len(self._pinned), self._paths.frame.bindings
        self._pinned += (bindings[name] for name in names if name in bindings)
        try:
            yield
        finally:
            del self._pinned[count:]

    def has_none(self) -> bool:
        """Whether this code is for the case that some name is None, which it is not always."""
        return any(self.form(NONE, None) in _parts(form) for _, form in self._paths.taken)

    def prolong(self, thing: Thing, passed: Collection[Passage]) -> None:
        """Notes that the arrays are read, after going round or out of these loops."""
        for array in arrays_in(thing) if passed else ():
            depth = min(each.around for each in passed)
            if depth < len(array.variable.made_in):
                self._facts.depths[self._keys[array.variable.name]] = depth
                self._facts.changed = True

    def revived(self, form: Form, option: Option) -> Option | None:
        """An option from an earlier round, unless it has an array that is no longer made."""
        variables = [each.variable for each in _parts(form) if isinstance(each, _ArrayForm)]
        made = [each for each in variables if isinstance(each, _Made)]
        templates = self._earlier | self._facts.templates
        if gone := [each for each in made if each not in templates]:
            self._facts.dropped.update(gone)
            return None
        self._revived.update(each for each in made if each not in self._declared)
        rest = iter(variables)

        def renewed(leaf: Thing) -> Thing:
            if isinstance(leaf, Array) and isinstance(own := next(rest), _Made):
                return replace(leaf, variable=self._variable(own, templates[own]))
            return leaf

        return replace(option, thing=map_leaves(option.thing, renewed))

    def finish(self) -> None:
        """Ends a round, which is not the last if it has used an array that it did not make."""
        self._facts.changed |= not self._revived <= self._facts.templates.keys()


def is_opaque(form: Form) -> bool:
    return any(isinstance(each, _Opaque) for each in _parts(form))


def _parts(form: Form) -> Iterator[Form]:
    if isinstance(form, tuple):
        for each in form:
            yield from _parts(each)
    else:
        yield form


def _made_at(binding: Binding, key: Hashable) -> list[_Made]:
    parts = (part for form in binding.options for part in _parts(form))
    variables = (part.variable for part in parts if isinstance(part, _ArrayForm))
    return [each for each in variables if isinstance(each, _Made) and each.key == key]
