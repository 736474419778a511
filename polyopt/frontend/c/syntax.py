"""The part of C that kernels are written in, as a tree whose names are already resolved."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from enum import Enum

from polyopt.base.errors import Span
from polyopt.base.scalars import Number, Scalar


@dataclass(frozen=True)
class Type:
    """A number, or arrays of and pointers to numbers. An extent is None if it is not declared."""

    scalar: Scalar
    extents: tuple[Expression | None, ...] = ()
    is_pointer: bool = False  # on its first axis
    is_jagged: bool = False  # it has a pointer on a later axis
    is_const: bool = False
    is_inferred: bool = False  # its scalar is set when its declaration is translated

    @property
    def rank(self) -> int:
        return len(self.extents)


class Storage(Enum):
    PARAMETER = "parameter"
    AUTOMATIC = "automatic"
    STATIC = "static"  # a global, or a static local


@dataclass(eq=False)
class Symbol:
    name: str
    type: Type
    storage: Storage
    span: Span
    position: int  # of its name among the tokens
    initial: Initialiser | None = None

    @property
    def is_table(self) -> bool:
        kind = self.type
        is_array = kind.rank > 0 and not (kind.is_pointer or kind.is_jagged)
        return is_array and kind.is_const and self.storage is Storage.STATIC


@dataclass(eq=False)
class Function:
    name: str
    parameters: tuple[Symbol, ...]
    returns: Scalar | None
    span: Span
    body: Statement | None = None  # None while it is being read


@dataclass(frozen=True, eq=False)
class Node:
    span: Span = field(kw_only=True)


@dataclass(frozen=True, eq=False)
class Literal(Node):
    value: Number
    scalar: Scalar


@dataclass(frozen=True, eq=False)
class Name(Node):
    symbol: Symbol


@dataclass(frozen=True, eq=False)
class Subscript(Node):
    array: Expression
    index: Expression


@dataclass(frozen=True, eq=False)
class Unary(Node):
    operator: str  # + - ! ~ & sizeof
    operand: Expression


@dataclass(frozen=True, eq=False)
class Binary(Node):
    operator: str  # the comma is one
    left: Expression
    right: Expression


@dataclass(frozen=True, eq=False)
class Conditional(Node):
    test: Expression
    then: Expression
    otherwise: Expression


@dataclass(frozen=True, eq=False)
class Conversion(Node):
    scalar: Scalar
    operand: Expression


@dataclass(frozen=True, eq=False)
class Assignment(Node):
    """`target op= value`, or `target = value` without an operator. `i++` gives the old value."""

    target: Expression
    operator: str | None
    value: Expression
    gives_old: bool = False


@dataclass(frozen=True, eq=False)
class Call(Node):
    function: Function | str  # a name stands for the library's
    arguments: tuple[Expression, ...]
    is_overloaded: bool = False  # the library has a version for each type of argument


@dataclass(frozen=True, eq=False)
class Block(Node):
    """GNU's `({ statements; value; })`."""

    body: Statement
    value: Expression


Expression = (
    Literal
    | Name
    | Subscript
    | Unary
    | Binary
    | Conditional
    | Conversion
    | Assignment
    | Call
    | Block
)


@dataclass(frozen=True, eq=False)
class Braces(Node):
    items: tuple[Initialiser, ...]


@dataclass(frozen=True, eq=False)
class Designated(Node):
    position: tuple[int, ...]
    value: Initialiser


Initialiser = Expression | Braces | Designated


@dataclass(frozen=True, eq=False)
class Declaration(Node):
    symbol: Symbol
    initial: Initialiser | None


@dataclass(frozen=True, eq=False)
class Evaluation(Node):
    expression: Expression


@dataclass(frozen=True, eq=False)
class Assertion(Node):
    test: Expression


@dataclass(frozen=True, eq=False)
class Sequence(Node):
    statements: tuple[Statement, ...]


@dataclass(frozen=True, eq=False)
class Branch(Node):
    test: Expression
    then: Statement
    otherwise: Statement


@dataclass(frozen=True, eq=False)
class For(Node):
    """Any loop. Only a `do` has its body run before the first test."""

    start: Statement
    test: Expression
    steps: tuple[Expression, ...]
    body: Statement
    tests_first: bool = True


@dataclass(frozen=True, eq=False)
class Break(Node):
    pass


@dataclass(frozen=True, eq=False)
class Continue(Node):
    pass


@dataclass(frozen=True, eq=False)
class Return(Node):
    value: Expression | None


Jump = Break | Continue | Return
Statement = Declaration | Evaluation | Assertion | Sequence | Branch | For | Jump


def parts(*roots: Node) -> Iterator[Node]:
    """Every node under these, and once each the bodies of the functions that they call."""
    pending: list[object] = list(roots)
    seen = set()
    while pending:
        part = pending.pop()
        if isinstance(part, Node):
            yield part
            pending += (getattr(part, each.name) for each in fields(part))
        elif isinstance(part, tuple):
            pending += part
        elif isinstance(part, Function) and part not in seen:
            seen.add(part)
            pending.append(part.body)


def assigned(*roots: Node) -> set[Symbol]:
    """The variables that are assigned as a whole, as opposed to an element at a time."""
    targets = (part.target for part in parts(*roots) if isinstance(part, Assignment))
    return {target.symbol for target in targets if isinstance(target, Name)}


def mentioned(*roots: Node) -> set[Symbol]:
    return {part.symbol for part in parts(*roots) if isinstance(part, Name)}


def jumps(statement: Statement) -> set[type[Jump]]:
    """The kinds of jump by which it may be left."""
    match statement:
        case Sequence(statements):
            return set().union(*map(jumps, statements))
        case Branch(_, then, otherwise):
            return jumps(then) | jumps(otherwise)
        case For(body=body):
            return jumps(body) & {Return}
    return {type(statement)} if isinstance(statement, Jump) else set()


def falls_through(statement: Statement) -> bool:
    """Whether the statement after it may run next."""
    match statement:
        case Sequence(statements):
            return all(map(falls_through, statements))
        case Branch(_, then, otherwise):
            return falls_through(then) or falls_through(otherwise)
    return not isinstance(statement, Jump)


def is_pure(root: Node, own: Iterable[Symbol] = ()) -> bool:
    """Whether it assigns nothing but these variables and the scalars that it declares itself."""
    found = list(parts(root))
    functions = (part.function for part in found if isinstance(part, Call))
    private = {*own, *(part.symbol for part in found if isinstance(part, Declaration))}
    private.update(*(each.parameters for each in functions if isinstance(each, Function)))
    targets = (part.target for part in found if isinstance(part, Assignment))
    return all(isinstance(target, Name) and target.symbol in private for target in targets)
