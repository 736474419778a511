"""Captures a function: its syntax, and everything outside it that gives it its meaning.

This runs before the cache is consulted, so it imports nothing heavy.
"""

from __future__ import annotations

import ast
import builtins
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import FunctionType

import numpy as np

from polyopt.base.errors import SpecError
from polyopt.frontend.names import unused
from polyopt.frontend.python.capturing.definitions import Definition, find
from polyopt.frontend.python.capturing.forms import (
    LONGEST_WORD,
    Fixed,
    Form,
    Items,
    Leaf,
    fields_of,
    is_table,
    leaves_of,
    named_key,
    put_together,
)
from polyopt.frontend.python.capturing.jitted import is_vectorized, plain
from polyopt.frontend.python.capturing.ranks import implied_ranks
from polyopt.frontend.python.capturing.scopes import inner_names
from polyopt.frontend.source import ABSENT, Binding

_MOST_HELPERS = 200
_NUMPYS_SUMS = frozenset(
    {"sum", "prod", "mean", "var", "std", "nansum", "nanmean", "norm", "dot", "matmul", "trace"}
)


@dataclass(frozen=True)
class Table:
    """An outside array, which the nest takes as an extra argument of this name."""

    name: str


@dataclass(frozen=True)
class Unusable:
    """An outside name that is an error if the translation gets as far as using it."""

    message: str
    hint: str | None


@dataclass(frozen=True, eq=False)
class Function:
    """A definition with the values of its outside names, such as `GAP` and `np.inf`."""

    definition: Definition
    outside: dict[str, object] = field(default_factory=dict)
    defaults: dict[str, object] = field(default_factory=dict)
    is_vectorized: bool = False  # so its text says what it makes of numbers, and not of arrays


@dataclass(frozen=True, eq=False)
class Capture:
    function: Function
    parameters: tuple[str, ...]
    tables: tuple[tuple[str, object], ...]
    fingerprint: str  # of all that can affect the translation or its messages
    bindings: tuple[Binding, ...]
    forms: tuple[Form, ...]  # of the parameters, with each fixed value as the translation sees it
    words: frozenset[str]  # a leaf's form says which of these it is
    _functions: tuple[Function, ...]
    _live: FunctionType
    _given: tuple[Form, ...]

    @property
    def leaves(self) -> tuple[str, ...]:
        """The names of what the nest takes before the tables."""
        return tuple(name for form in self.forms for name in leaves_of(form))

    def is_current(self) -> bool:
        """Whether every outside name is still bound to the object that was captured."""
        return all(each.fetch() is each.value for each in self.bindings)

    def given(self, forms: Sequence[Form]) -> Capture:
        """The function for arguments of these forms."""
        return replace(capture(self._live, forms), words=self.words)

    def interpret(self, leaves: Sequence[object]) -> object:
        named = dict(zip(self.leaves, leaves, strict=True))
        values = [put_together(form, named.__getitem__) for form in self._given]
        count = self._live.__code__.co_argcount
        keywords = zip(self.parameters[count:], values[count:], strict=True)
        return self._live(*values[:count], **dict(keywords))


def capture(function: Callable[..., object], forms: Sequence[Form] | None = None) -> Capture:
    """Without forms, each parameter is a leaf."""
    live = plain(function)
    if not isinstance(live, FunctionType):
        raise SpecError(
            f"a kernel must be a plain Python function, not a {type(function).__name__}",
            hint="Write it with `def`, and put @polyopt.kernel below any other decorator.",
        )
    definition = find(live)
    names = definition.parameters
    given = tuple(map(Leaf, names) if forms is None else forms)
    captor = _Captor(definition, [*names, *(name for form in given for name in leaves_of(form))])
    root = captor.add(live, definition)
    captor.finish()
    seen = tuple(map(captor.resolve, names, given))
    captor.finish()
    digest = hashlib.sha256(ascii(captor.facts).encode()).hexdigest()
    tables = tuple(captor.tables.items())
    bindings = tuple(captor.bindings.values())
    words = frozenset(word for each in captor.functions.values() for word in _words(each))
    functions = tuple(captor.functions.values())
    return Capture(root, names, tables, digest, bindings, seen, words, functions, live, given)


def _words(function: Function) -> Iterator[str]:
    """The strings that it tests for, such as the "full" of `mode == "full"`."""
    for test in (node for node in function.definition.walk() if isinstance(node, ast.Compare)):
        for node in ast.walk(test):
            named = function.outside.get(dotted(node) or "")
            value = node.value if isinstance(node, ast.Constant) else named
            for each in value if isinstance(value, tuple) else [value]:
                if isinstance(each, str) and 1 < len(each) <= LONGEST_WORD:
                    yield str.__str__(each)


def has_numpys_sums(source: Capture) -> bool:
    """Whether it may leave a sum or a product to NumPy, whose order no option gives."""

    def is_one(function: Function, node: ast.AST) -> bool:
        if (path := dotted(node)) in function.outside:
            value = function.outside[path or ""]
            is_numpys = str(getattr(value, "__module__", "")).startswith("numpy")
            return is_numpys and getattr(value, "__name__", "") in _NUMPYS_SUMS
        is_method = isinstance(node, ast.Attribute) and node.attr in _NUMPYS_SUMS
        return is_method or isinstance(node, ast.MatMult)

    return any(is_one(f, node) for f in source._functions for node in f.definition.walk())


def array_ranks(source: Capture) -> dict[str, int]:
    """The parameters that are used as arrays, with the ranks that their uses imply."""
    ranks = _ranks(source.function, {})
    return {name: ranks[name] for name in source.parameters if name in ranks}


def _ranks(function: Function, seen: dict[Function, dict[str, int]]) -> dict[str, int]:
    def callee(node: ast.expr) -> tuple[tuple[str, ...], Mapping[str, int]] | None:
        helper = function.outside.get(dotted(node) or "")
        if not isinstance(helper, Function):
            return None
        return helper.definition.parameters, _ranks(helper, seen)

    if function not in seen:
        seen[function] = {}
        seen[function] = implied_ranks(function.definition, callee)
    return seen[function]


def dotted(node: ast.AST) -> str | None:
    """The text of a name with any attributes, such as `np.inf`."""
    attributes: list[str] = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(attributes)]) if isinstance(node, ast.Name) else None


class _Captor:
    def __init__(self, root: Definition, arguments: Sequence[str]) -> None:
        self.root, self.arguments = root, arguments
        self.functions: dict[FunctionType, Function] = {}
        self.pending: list[FunctionType] = []
        self.tables: dict[str, object] = {}
        self.bindings: dict[tuple[int, str, bool], Binding] = {}
        self.facts: list[object] = []

    def add(self, live: FunctionType, definition: Definition) -> Function:
        self.functions[live] = Function(definition)
        self.pending.append(live)
        return self.functions[live]

    def finish(self) -> None:
        while self.pending:
            live = self.pending.pop(0)
            function = self.functions[live]
            definition = function.definition
            self.facts.append((definition.file, definition.node.lineno, definition.text))
            self.facts.append(definition.node.col_offset)
            self._watch(live, "__code__")
            self._resolve_names(live, function)
            if definition is not self.root:  # the caller supplies the kernel's own defaults
                self._resolve_defaults(live, function)

    def resolve(self, name: str, form: Form) -> Form:
        match form:
            case Fixed(value):
                return replace(form, value=self._classify(name, value, False))
            case Items(kind, items):
                self.facts.append((name, len(items), named_key(kind)))
                return Items(kind, tuple(self.resolve(name, each) for each in items))
        self.facts.append(form)
        return form

    def _resolve_names(self, live: FunctionType, function: Function) -> None:
        nodes = list(function.definition.walk())
        indexed, inner = _indexed(nodes), inner_names(nodes)
        found: dict[str, object] = {}
        for path in filter(None, (dotted(node) for node in nodes if node not in inner)):
            name, *attributes = path.split(".")
            if name in function.definition.local_names or path in function.outside:
                continue
            if name not in found:
                found[name] = self._lookup(live, name)
            value = found[name]
            for attribute in attributes:
                if value is ABSENT or isinstance(value, np.ndarray | np.iinfo | np.finfo):
                    break  # the translation knows the attributes of these
                name = f"{name}.{attribute}"
                if name not in found:
                    found[name] = self._watch(value, attribute)
                value = found[name]
            else:
                function.outside[path] = self._classify(path, value, path in indexed)

    def _resolve_defaults(self, live: FunctionType, function: Function) -> None:
        self._watch(live, "__defaults__")
        self._watch(live, "__kwdefaults__")
        positional = function.definition.parameters[: live.__code__.co_argcount]
        defaults = dict(zip(positional[::-1], (live.__defaults__ or ())[::-1], strict=False))
        if (by_keyword := live.__kwdefaults__) is not None:
            for name in function.definition.parameters[len(positional) :]:
                if (value := self._watch(by_keyword, name, is_item=True)) is not ABSENT:
                    defaults[name] = value
        indexed = _indexed(list(function.definition.walk()))
        for name, value in defaults.items():
            function.defaults[name] = self._classify(name, value, name in indexed)

    def _watch(self, holder: object, name: str, is_item: bool = False) -> object:
        binding = Binding(holder, sys.intern(name), is_item)
        value = binding.fetch()
        if not inspect.ismethod(value) and not _is_builtin_method(value):  # new at every access
            self.bindings.setdefault((id(holder), name, is_item), binding._replace(value=value))
        return value

    def _lookup(self, live: FunctionType, name: str) -> object:
        if name in live.__code__.co_freevars and live.__closure__:
            cell = live.__closure__[live.__code__.co_freevars.index(name)]
            return self._watch(cell, "cell_contents")
        value = self._watch(live.__globals__, name, is_item=True)
        if value is ABSENT:
            return self._watch(vars(builtins), name, is_item=True)
        return value

    def _classify(self, name: str, value: object, indexed: bool) -> object:
        """What the translation sees of an outside value. Records it for the fingerprint."""
        value, vectorized = plain(value), is_vectorized(value)
        if value is ABSENT:
            value = Unusable(f"{name} is not defined", "Define it before the first call.")
        elif isinstance(value, FunctionType) and not _is_library(value):
            value = self._helper(value)
        elif isinstance(value, np.ndarray | list | bytearray) or (indexed and _is_indexable(value)):
            value = self._table(name, value)
        self.facts.append((name, self._describe(value), vectorized))
        if vectorized and isinstance(value, Function):
            return replace(value, is_vectorized=True)
        return value

    def _helper(self, live: FunctionType) -> Function | Unusable:
        if live in self.functions:
            return self.functions[live]
        if len(self.functions) > _MOST_HELPERS:
            message = f"a kernel may use at most {_MOST_HELPERS} helper functions"
            return Unusable(message, "Split the function into several kernels.")
        try:
            return self.add(live, find(live))
        except SpecError as error:
            return Unusable(error.message, error.hint)

    def _table(self, name: str, value: object) -> Table | Unusable:
        if isinstance(value, list | tuple) and not is_table(value):
            return Unusable(
                f"{name} is not a rectangular table of all ints, all floats or all bools",
                f"Make it an array: np.array({name}).",
            )
        if isinstance(value, np.ndarray) and value.ndim == 0:
            return Unusable(f"{name} is an array with no axes", f"Make it a scalar: {name}[()].")
        for known, table in self.tables.items():
            if table is value:
                return Table(known)
        name = unused(name, self.tables, self.arguments)
        self.tables[name] = value
        return Table(name)

    def _describe(self, value: object) -> object:
        kind = f"{type(value).__module__}.{type(value).__qualname__}"
        match value:
            case Function():
                return list(self.functions.values()).index(value)
            case tuple():
                return named_key(type(value)), [self._describe(each) for each in value]
            case type() if fields_of(value):
                defaults = vars(value).get("_field_defaults", {})
                return named_key(value), self._describe(tuple(defaults.values()))
            case int():
                return kind, hex(value)
            case float() | np.floating():
                return kind, float(value).hex(), bool(np.signbit(value))
            case np.integer() | np.bool_():
                return kind, int(value)
            case str() | bytes() | np.dtype() | np.iinfo() | np.finfo() | Table() | Unusable():
                return kind, repr(value)
        names = (getattr(value, attribute, None) for attribute in ("__module__", "__name__"))
        return kind, [name for name in names if isinstance(name, str)]


def _indexed(nodes: Sequence[ast.AST]) -> set[str | None]:
    """The names that are subscripted or looped over."""
    found = {dotted(n.value) for n in nodes if isinstance(n, ast.Subscript)}
    found |= {dotted(n.iter) for n in nodes if isinstance(n, ast.For | ast.comprehension)}
    for call in (n for n in nodes if isinstance(n, ast.Call)):
        if dotted(call.func) in ("enumerate", "reversed", "zip"):
            found.update(map(dotted, call.args))
    return found


def _is_indexable(value: object) -> bool:
    if isinstance(value, str):
        return len(value) > LONGEST_WORD
    return isinstance(value, tuple | bytes) and not fields_of(type(value))


def _is_builtin_method(value: object) -> bool:
    owner = value.__self__ if inspect.isbuiltin(value) else None
    return owner is not None and not inspect.ismodule(owner)


def _is_library(function: FunctionType) -> bool:
    module = function.__globals__.get("__name__", "")
    package = str(module).partition(".")[0]
    if package in sys.stdlib_module_names:  # unless a module of the user's shadows the name
        return function.__code__.co_filename.startswith((sys.base_prefix, "<frozen"))
    return package in ("numpy", "numba")
