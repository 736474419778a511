"""Gives names their meanings, reading a declaration from outside only when a name needs it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pycparser import c_ast

from polyopt.base.errors import Span, SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend.c import literals
from polyopt.frontend.c import syntax as c
from polyopt.frontend.c.dialects import INFERRED
from polyopt.frontend.c.outline import Item, Outline
from polyopt.frontend.c.parse import Parser

# A string is a function of the library's.
Meaning = c.Symbol | c.Function | c.Literal | c.Type | str

_INTEGERS = {
    "char": (Scalar.I8, Scalar.U8),
    "short": (Scalar.I16, Scalar.U16),
    "long": (Scalar.I64, Scalar.U64),
    "int": (Scalar.I32, Scalar.U32),
}
_OTHERS = {"float": Scalar.F32, "double": Scalar.F64, "_Bool": Scalar.BOOL}
_TYPES = "Use integers, _Bool, float and double, and arrays of them."


@dataclass
class Scope:
    """The names that were declared in parsed code, and declarations that are still unread."""

    parent: Scope | None = None
    unread: Sequence[Item] = ()
    parameters: dict[str, Callable[[], Meaning]] = field(default_factory=dict)
    names: dict[str, Meaning] = field(default_factory=dict)

    def typedefs(self) -> set[str]:
        own = {name for item in self.unread for name in item.typedefs}
        return own | self.parent.typedefs() if self.parent else own


class Declarations:
    """The half of the reader that knows declarations and types."""

    def __init__(self, outline: Outline, constant: Callable[[c.Expression], int | None]) -> None:
        self.parser = Parser(outline)
        self.globals = Scope(unread=outline.items)
        self.outside: list[c.Symbol] = []  # those that were read on demand
        self.statics: list[c.Symbol] = []  # those of them that parsed code declares
        self.definitions: list[range] = []  # the tokens of the functions that were read
        self.read: list[range] = []  # those, and the tokens of all else that was
        self.constant = constant

    def expression(self, node: Any, scope: Scope) -> c.Expression:
        raise NotImplementedError

    def statement(self, node: Any, scope: Scope) -> c.Statement:
        raise NotImplementedError

    def lookup(self, name: str, start: Scope) -> Meaning | None:
        scope: Scope | None = start
        while scope:
            if name in scope.parameters:
                scope.names[name] = scope.parameters.pop(name)()
            elif name not in scope.names and (
                items := [i for i in scope.unread if name in i.names]
            ):
                self.require_one(name, items)
                self._read(name, max(items, key=self._completeness), scope)
            if name in scope.names:
                return scope.names[name]
            scope = scope.parent
        return None

    def require_one(self, name: str, items: Sequence[Item]) -> None:
        """C++ lets overloads and namespaces give one name several meanings."""
        outline = self.parser.outline
        found = [i for i in items if any(self._completeness(i)[:2]) or name in i.typedefs]
        if len(found) > 1 and (outline.is_cpp or found[0].body):
            span = outline.span(outline.find(name, found[1].tokens)[0])
            raise SpecError(f"`{name}` is defined twice", span, "Give each a name of its own.")

    def enclosing(self, function: Item, declarations: Sequence[Item]) -> Scope:
        """The scope of a region, without reading any more of its function than it needs."""
        outline = self.parser.outline
        scope = Scope(self.globals)
        for item in outline.heading(function):

            def read(item: Item = item) -> c.Symbol:
                self.read.append(item.tokens)
                [node] = self.parser.parse(item.tokens, scope.typedefs(), "void f(", ");")
                self.outside.append(self._parameter(node.type.args.params[0], scope))
                return self.outside[-1]

            scope.parameters.update(dict.fromkeys(item.names, read))
        inner = scope
        for item in declarations:
            inner = Scope(inner, [item])
        return Scope(inner)

    def declare(self, node: Any, scope: Scope, may_infer: bool = False) -> c.Symbol | None:
        """Enters one declarator in a scope. Gives its symbol if it is a variable."""
        self._enumerations(node.type, scope)
        if node.name is None:
            return None
        if isinstance(node, c_ast.Typedef):
            kind = scope.names[node.name] = self.type(node.type, scope)
            if any(each and self.constant(each) is None for each in kind.extents):
                hint = "Write the extents in each variable's declaration."
                raise SpecError("a typedef must have constant extents", self._name(node), hint)
            return None
        if isinstance(node.type, c_ast.FuncDecl):
            if scope is not self.globals:  # a prototype in a block names the file's function
                scope.names.pop(node.name, None)
            return None
        if "extern" in node.storage and self.lookup_elsewhere(node.name, scope):
            return None
        lasts = scope is self.globals or {"static", "extern"} & set(node.storage)
        storage = c.Storage.STATIC if lasts else c.Storage.AUTOMATIC
        if may_infer and not lasts and node.init and _base_names(node) == [INFERRED]:
            kind = c.Type(Scalar.I32, is_const="const" in node.quals, is_inferred=True)
        else:
            kind = self.type(node.type, scope)
        symbol = scope.names[node.name] = self._symbol(node, kind, storage)
        return symbol

    def lookup_elsewhere(self, name: str, scope: Scope) -> bool:
        """Makes a block's `extern` name the global, if the file has one."""
        if scope is not self.globals and (meaning := self.lookup(name, self.globals)):
            scope.names[name] = meaning
            return True
        return False

    def initialiser(self, node: Any, symbol: c.Symbol, scope: Scope) -> c.Initialiser:
        if isinstance(node, c_ast.NamedInitializer):
            return self._designated(node, symbol, scope)
        span = self.parser.span(node)
        if isinstance(node, c_ast.InitList):
            items = (self.initialiser(each, symbol, scope) for each in node.exprs)
            return c.Braces(tuple(items), span=span)
        if isinstance(node, c_ast.Constant) and node.value[0] == '"' and symbol.type.rank:
            codes = [*literals.characters(node.value), 0]
            return c.Braces(tuple(c.Literal(n, Scalar.I32, span=span) for n in codes), span=span)
        return self.expression(node, scope)

    def _designated(self, node: Any, symbol: c.Symbol, scope: Scope) -> c.Designated:
        value = self.initialiser(node.expr, symbol, scope)
        # Some versions of pycparser put each position in a node of its own.
        listed = [next(iter(n)) if "Designator" in type(n).__name__ else n for n in node.name]
        positions = [self.constant(self.expression(each, scope)) for each in listed]
        known = tuple(each for each in positions if each is not None and each >= 0)
        if len(known) < len(positions) or len(known) > symbol.type.rank:
            message = f"this is not a constant position in `{symbol.name}`"
            raise SpecError(message, self.parser.span(node.name[-1]), "List the values in order.")
        return c.Designated(known, value, span=value.span)

    def type(self, node: Any, scope: Scope) -> c.Type:
        match node:
            case c_ast.Typename():
                return self.type(node.type, scope)
            case c_ast.ArrayDecl() | c_ast.PtrDecl():
                inner = self.type(node.type, scope)
                is_pointer = isinstance(node, c_ast.PtrDecl)
                extent = None if is_pointer or not node.dim else self.expression(node.dim, scope)
                is_jagged = inner.is_jagged or inner.is_pointer
                extents = (extent, *inner.extents)
                return c.Type(inner.scalar, extents, is_pointer, is_jagged, inner.is_const)
            case c_ast.TypeDecl(type=c_ast.IdentifierType() | c_ast.Enum()):
                kind = self._base(node.type, scope)
                return replace(kind, is_const=kind.is_const or "const" in (node.quals or ()))
            case c_ast.TypeDecl(type=c_ast.Struct() | c_ast.Union()):
                hint = "Use an array or a scalar for each member."
                raise SpecError("structs are not supported", self.parser.span(node.type), hint)
        raise SpecError("this type is not supported", self.parser.span(node), _TYPES)

    def _base(self, node: Any, scope: Scope) -> c.Type:
        is_enum = isinstance(node, c_ast.Enum)
        names = [_tag(node)] if is_enum else node.names
        if names == [INFERRED]:
            message = "a type can be inferred only for a number that the kernel declares"
            raise SpecError(message, self.parser.span(node), "Write the type.")
        if len(names) == 1 and names[0] in _OTHERS:
            return c.Type(_OTHERS[names[0]])
        if set(names) <= {*_INTEGERS, "signed", "unsigned"}:
            width = next((word for word in _INTEGERS if word in names), "int")
            return c.Type(_INTEGERS[width]["unsigned" in names])
        if len(names) == 1 and isinstance(meaning := self.lookup(names[0], scope), c.Type):
            return meaning
        message = f"the type `{' '.join(names)}` is not supported"
        raise SpecError(message, self.parser.span(node), _TYPES)

    def _enumerations(self, node: Any, scope: Scope) -> None:
        while isinstance(node, c_ast.TypeDecl | c_ast.ArrayDecl | c_ast.PtrDecl):
            node = node.type
        if not isinstance(node, c_ast.Enum) or not node.values:
            return
        value, lowest = -1, 0
        for member in node.values.enumerators:
            span = self.parser.span(member)
            given = (
                self.constant(self.expression(member.value, scope)) if member.value else value + 1
            )
            if given is None or not Scalar.I32.lowest <= given <= Scalar.I32.highest:
                raise SpecError("this is not a constant int", span, "Use a const variable.")
            value, lowest = given, min(lowest, given)
            scope.names[member.name] = c.Literal(value, Scalar.I32, span=span)
        scope.names[_tag(node)] = c.Type(Scalar.I32 if lowest < 0 else Scalar.U32)  # as gcc does

    def _completeness(self, item: Item) -> tuple[bool, bool, bool, int]:
        words = self.parser.outline.words[item.tokens.start : item.tokens.stop]
        return item.body is not None, "=" in words, "extern" not in words, item.tokens.start

    def _read(self, name: str, item: Item, scope: Scope) -> None:
        typedefs = scope.typedefs() - item.names
        self.read.append(item.tokens)
        nodes = self.parser.parse(item.tokens, typedefs, "", "")
        if item.body is not None:
            self.definitions.append(item.tokens)
            self._function(nodes[0])
            return
        # A prototype stays so. Anything else that mentions itself is not read again.
        scope.names[name] = name
        self._enumerations(nodes[0].type, scope)
        for node in (each for each in nodes if each.name == name):
            if symbol := self.declare(node, scope):
                self.outside.append(symbol)
                self._constant_initialiser(node.init, symbol, scope)

    def _constant_initialiser(self, node: Any, symbol: c.Symbol, scope: Scope) -> None:
        """An initialiser from outside the kernel matters only if it may be a constant."""
        if node is not None and symbol.is_table:  # which nothing else can fill
            symbol.initial = self.initialiser(node, symbol, scope)
            return
        if node is not None and not any(isinstance(n, c_ast.FuncCall) for n in _descendants(node)):
            try:
                symbol.initial = self.initialiser(node, symbol, scope)
                return
            except SpecError:
                pass
        if node is not None:
            symbol.initial = c.Call("", (), span=symbol.span)

    def _function(self, node: Any) -> None:
        scope, heading = Scope(self.globals), node.decl.type
        listed = heading.args.params if heading.args else []
        parameters = tuple(self._parameter(each, scope) for each in listed if not _is_void(each))
        span = self._name(node.decl)
        returns = None if _is_void(heading) else self.type(heading.type, scope)
        if returns and returns.rank:
            hint = "Take the array as a parameter, and fill it."
            raise SpecError("a function cannot return a pointer", span, hint)
        function = c.Function(node.decl.name, parameters, returns.scalar if returns else None, span)
        self.globals.names[function.name] = function
        function.body = self.statement(node.body, scope)

    def _parameter(self, node: Any, scope: Scope) -> c.Symbol:
        if not isinstance(node, c_ast.Decl):
            hint = "Give each parameter a type and a name."
            raise SpecError("this parameter is not supported", self.parser.span(node), hint)
        kind = self.type(node.type, scope)
        symbol = self._symbol(node, replace(kind, is_pointer=kind.rank > 0), c.Storage.PARAMETER)
        scope.names[symbol.name] = symbol
        return symbol

    def _symbol(self, node: Any, kind: c.Type, storage: c.Storage) -> c.Symbol:
        return c.Symbol(node.name, kind, storage, self._name(node), self._position(node))

    def _position(self, node: Any) -> int:
        while not isinstance(node, c_ast.TypeDecl):
            node = node.type
        return self.parser.position(node)

    def _name(self, node: Any) -> Span:
        return self.parser.outline.span(self._position(node))


def _tag(enum: Any) -> str:
    return f"enum {enum.name or ''}"


def _base_names(node: Any) -> list[str]:
    """The words of a declaration's type, unless that is an array, a pointer or the like."""
    base = getattr(getattr(node, "type", None), "type", None)
    return base.names if isinstance(base, c_ast.IdentifierType) else []


def _is_void(node: Any) -> bool:
    return _base_names(node) == ["void"]


def _descendants(node: Any) -> Iterator[Any]:
    yield node
    for child in node:
        yield from _descendants(child)
