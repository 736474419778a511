"""A Python function as a kernel's source. A cached one needs no translator."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from polyopt.base.scalars import Signature
from polyopt.frontend.python.capturing.capture import Capture, array_ranks, capture, has_numpys_sums
from polyopt.frontend.python.capturing.forms import Form, Gathered, leaves_of
from polyopt.frontend.source import Declared
from polyopt.nest.ir import Nest


class PythonSource:
    conform = arrange = None  # any values will do, and the translation follows their types

    def __init__(self, function: Callable[..., object] | Capture) -> None:
        self._captured = captured = function if isinstance(function, Capture) else capture(function)
        self.leaves = captured.leaves
        self.copies = frozenset(x for form in captured.forms for x in leaves_of(form, Gathered))
        self.words = captured.words
        self.tables = captured.tables
        self.fingerprint = captured.fingerprint
        self.bindings = captured.bindings
        self.is_current = captured.is_current
        self.interpret = captured.interpret

    def given(self, forms: Sequence[Form]) -> PythonSource:
        """One that takes the leaves of arguments of these forms."""
        return PythonSource(self._captured.given(forms))

    def declarations(self) -> Mapping[str, Declared]:
        ranks = array_ranks(self._captured)
        return {name: Declared((None,) * rank) for name, rank in ranks.items()}

    def has_numpys_sums(self) -> bool:
        return has_numpys_sums(self._captured)

    def translate(self, signature: Signature) -> Nest:
        from polyopt.frontend.python.translate import translate  # a cached call does without it

        return translate(self._captured, signature)

    def remarks(self, signature: Signature) -> tuple[str, ...]:
        return ()
