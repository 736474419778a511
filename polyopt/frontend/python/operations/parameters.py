"""Makes the things that a kernel's parameters are bound to, from the leaves of their forms."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from polyopt.base.errors import SpecError
from polyopt.frontend.python.capturing.capture import Capture
from polyopt.frontend.python.capturing.forms import Form, Gathered, Items, Leaf, Records, fields_of
from polyopt.frontend.python.data.pieces import listed, zipped
from polyopt.frontend.python.operations.library import Call
from polyopt.frontend.python.state.context import Context
from polyopt.frontend.python.state.things import Array, Thing


def parameters(
    context: Context,
    source: Capture,
    leaves: Mapping[str, Thing],
    outside: Callable[[object], Thing],
) -> dict[str, Thing]:
    def thing(form: Form) -> Thing:
        match form:
            case Leaf(_, bool(flag)):
                return outside(flag)
            case Leaf(name, word):
                if word is not None:
                    context.words[name] = {each: each == word for each in source.words}
                return leaves[name]
            case Items(kind, items):
                return tuple.__new__(kind, map(thing, items))
            case Gathered(elements, layout, columns):
                return listed(array(elements), array(Leaf(layout)) if layout else None, columns)
            case Records(kind, names):
                return zipped(kind, tuple(array(Leaf(name)) for name in names))
        return outside(form.value)

    def array(form: Form) -> Array:
        found = thing(form)
        assert isinstance(found, Array)
        return found

    return dict(zip(source.parameters, map(thing, source.forms), strict=True))


def named_tuple(call: Call, outside: Callable[[object], Thing]) -> Thing:
    """What a call of a named tuple's class makes."""
    kind = call.function
    assert isinstance(kind, type)
    fields, defaults = fields_of(kind), vars(kind).get("_field_defaults")
    if defaults is None:
        message = f"{call.name} is derived from a named tuple, and may make its items itself"
        raise SpecError(message, call.span, "Call the named tuple's own class.")
    given = {*fields[: len(call.positional)], *call.keywords}
    items = zip(fields, call.arguments(*fields, optional=len(defaults)), strict=True)
    return tuple.__new__(
        kind, [x if name in given else outside(defaults[name]) for name, x in items]
    )
