"""A Python function as a kernel's source. A cached one needs no translator."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from polyopt.base.scalars import Signature
from polyopt.frontend.python.capture import array_ranks, capture
from polyopt.frontend.source import Declared
from polyopt.nest.ir import Nest


class PythonSource:
    conform = arrange = None  # any values will do, and the translation follows their types

    def __init__(self, function: Callable[..., object]) -> None:
        self._captured = captured = capture(function)
        self.tables = captured.tables
        self.fingerprint = captured.fingerprint
        self.bindings = captured.bindings
        self.is_current = captured.is_current
        self.interpret = captured.interpret

    def declarations(self) -> Mapping[str, Declared]:
        ranks = array_ranks(self._captured)
        return {name: Declared((None,) * rank) for name, rank in ranks.items()}

    def translate(self, signature: Signature) -> Nest:
        from polyopt.frontend.python.translate import translate  # a cached call does without it

        return translate(self._captured, signature)

    def remarks(self, signature: Signature) -> tuple[str, ...]:
        return ()
