"""Names that are unique in a nest and stay close to the user's."""

from __future__ import annotations

from collections.abc import Container, Iterable


def unused(name: str, *taken: Container[str]) -> str:
    """The name itself if it is free, or else the first free one of `name.2`, `name.3` and so on."""
    candidate, count = name, 1
    while any(candidate in names for names in taken):
        count += 1
        candidate = f"{name}.{count}"
    return candidate


class Names:
    """Hands out names. Loops share theirs with other loops, unless one encloses the other."""

    def __init__(self, arguments: Iterable[str], reserved_for_loops: Iterable[str]) -> None:
        self._variables = set(arguments)
        self._reserved = frozenset(reserved_for_loops)
        self._loops: set[str] = set()

    def variable(self, name: str, *, of_loop: bool = False) -> str:
        name = unused(name, self._variables, self._loops, () if of_loop else self._reserved)
        self._variables.add(name)
        return name

    def is_loop(self, name: str) -> bool:
        return name in self._loops

    def loop(self, name: str, enclosing: Container[str]) -> str:
        name = unused(name, self._variables, enclosing)
        self._loops.add(name)
        return name
