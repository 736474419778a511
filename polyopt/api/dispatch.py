"""Sends each call to a variant that is right for its arguments' types, strides and overlaps."""

from __future__ import annotations

import contextlib
import inspect
import operator
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import FunctionType
from typing import Any

from polyopt.api import tuned
from polyopt.api.arguments import (
    Argument,
    borrowed,
    copied_pieces,
    describe,
    entangled,
    is_among,
    require_apart,
    require_own_rows,
    require_writable,
    signature_of,
    usable,
    with_shared_copies,
    write_back,
)
from polyopt.api.calls.cpu import CpuCall
from polyopt.api.calls.direct.entry import Entry
from polyopt.api.calls.direct.routes import Served
from polyopt.api.remote import Remote
from polyopt.api.targets import target_of
from polyopt.api.variants import Program, Variant
from polyopt.base.errors import AssumptionError, SpecError
from polyopt.base.options import GPU_TARGETS, Options
from polyopt.base.scalars import ArrayType, Holder, Signature
from polyopt.base.sizes import Sizes
from polyopt.base.turns import COMPILER
from polyopt.frontend.python.capturing.forms import Form, Leaf, take_apart
from polyopt.frontend.python.source import PythonSource
from polyopt.nest.ir import Nest
from polyopt.runtime import host

UNLIKE_CALLS = "the inputs must agree in which arguments are None, tuples or functions"
_MOST_FORMS = 64
_MISSING = object()

# The dispatchers that have looked for tuned tile sizes, and must look again after any tuning.
_settled: weakref.WeakSet[Dispatcher] = weakref.WeakSet()


class Dispatcher:
    """Calls one program under one set of options. Values are positional, with defaults filled.

    A call with a tuple, None or the like goes to another dispatcher, which is `formed` for such
    calls and takes their leaves as its values.
    """

    def __init__(
        self, program: Program, function: FunctionType, options: Options, use_tuned: bool = True
    ) -> None:
        self.program = program
        self.function = function
        self._signed = self._defaults(), inspect.signature(function, follow_wrapped=False)
        source = program.source
        self._python = source if isinstance(source, PythonSource) else None
        self.names = list(self._python.leaves if self._python else self.signature.parameters)
        self._copies = self._python.copies if self._python else frozenset()
        self._plain = tuple(map(Leaf, self.names))
        self._formed: dict[tuple[Form, ...], Dispatcher] = {}
        self._conform = program.source.conform
        self.target = target_of(options)
        self.on_gpu = options.target in GPU_TARGETS
        self.options = options
        self.threads = options.threads or host.default_threads()
        self.entry = Entry(function, source, self.threads)
        self._conforming_entry = Entry(function, source, self.threads, self.names)
        self._teaches = weakref.WeakSet([self.entry, self._conforming_entry])
        self._use_tuned = use_tuned and options.tile is None
        self._tuned: dict[Signature, Options] = {}

    @property
    def signature(self) -> inspect.Signature:
        """With the defaults as they are now."""
        (before, signature), now = self._signed, self._defaults()
        if len(before) != len(now) or not all(map(operator.is_, before, now)):
            signature = inspect.signature(self.function, follow_wrapped=False)
            self._signed = now, signature
        return signature

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """One for each value. A tuple's item has one with no default."""
        own, item = (
            self.signature.parameters,
            inspect.Parameter("item", inspect.Parameter.KEYWORD_ONLY),
        )
        return {name: own.get(name, item) for name in self.names}

    def _defaults(self) -> tuple[object, ...]:
        by_keyword = self.function.__kwdefaults__ or {}
        return (self.function.__defaults__, *by_keyword, *by_keyword.values())

    def bind(self, args: Sequence[object], kwargs: Mapping[str, object]) -> tuple[object, ...]:
        return self.conformed(self._bound(args, kwargs))

    def prepare(
        self, args: Sequence[object], kwargs: Mapping[str, object], general: bool = False
    ) -> Call:
        """The dispatcher for a call, and the values that it takes.

        A `general` one is not made for the values of the call's flags and strings.
        """
        values = dict(zip(self.names, self._bound(args, kwargs), strict=True))
        formed, leaves = self._formed_for(values, general)
        return formed, formed.conformed(tuple(leaves.values()))

    def prepare_some(
        self, given: Mapping[str, object], general: bool = False
    ) -> tuple[Dispatcher, dict[str, object]]:
        """The same for some arguments by name. The others have their defaults' forms."""
        defaults = {name: each.default for name, each in self.parameters.items()}
        values = {
            name: given.get(name, _MISSING if each is inspect.Parameter.empty else each)
            for name, each in defaults.items()
        }
        formed, leaves = self._formed_for(values, general)
        known = {name: v for name, v in leaves.items() if name in given or name not in values}
        return formed, {name: v for name, v in given.items() if name not in values} | known

    def _formed_for(
        self, values: dict[str, object], general: bool = False
    ) -> tuple[Dispatcher, dict[str, object]]:
        if self._python is None:
            return self, values
        forms, leaves = take_apart(values, self._python.words, general)
        if forms == self._plain:
            return self, leaves
        formed = self._formed.get(forms)
        if formed is None or not formed.program.source.is_current():
            program = self.program.derived(self._python.given(forms))
            formed = Dispatcher(program, self.function, self.options, self._use_tuned)
            formed._teaches.add(self.entry)
            if len(self._formed) >= _MOST_FORMS:
                self._formed.clear()
            self._formed[forms] = formed
        return formed, leaves

    def _bound(self, args: Sequence[object], kwargs: Mapping[str, object]) -> tuple[object, ...]:
        if not kwargs and len(args) == len(self.names) == self.function.__code__.co_argcount:
            return tuple(args)
        try:
            bound = self.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self.function.__name__}(): {error}") from None
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def named(self, args: Sequence[object], kwargs: Mapping[str, object]) -> dict[str, object]:
        """The arguments by name, though some may be missing and some may name no parameter."""
        known = {name: value for name, value in kwargs.items() if name in self.names}
        try:
            return {**kwargs, **self.signature.bind_partial(*args, **known).arguments}
        except TypeError as error:
            raise TypeError(f"{self.function.__name__}(): {error}") from None

    def is_call(self, given: Mapping[str, object]) -> bool:
        """Whether every parameter without a default is given."""
        parameters = self.signature.parameters.values()
        return all(each.name in given or each.default is not each.empty for each in parameters)

    def conformed(self, values: tuple[object, ...]) -> tuple[object, ...]:
        values = self.target.dressed(values)
        return self._conform(tuple(map(borrowed, self.names, values))) if self._conform else values

    def open(self, slow: Callable[..., Any]) -> Callable[..., Any]:
        """What to call in place of `slow`, which gets only the calls that it must `serve`."""
        return self.entry.open(slow) if self.options.target == "cpu" else slow

    def serve(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Any:
        """Make a call, and teach the entry to make others like it."""
        return self._serve(self.entry, args, kwargs)

    def call(self, values: tuple[Any, ...]) -> Any:
        """With values that conform. The tools time this, so it has an entry too."""
        entry = self._conforming_entry
        result = entry.open(_missed)(*values) if self.options.target == "cpu" else _missed
        return self._serve(entry, values, {}) if result is _missed else result

    def call_carefully(self, values: tuple[Any, ...]) -> Any:
        """Call the nest as written, with none of the optimiser's work."""
        arguments = self.describe(values)
        return self._run(arguments, self.variant(arguments, careful=True))[0]

    def interpret(self, values: Sequence[object]) -> object:
        """Call the plain function."""
        return self.program.source.interpret(values)

    def is_parabix(self, to: str = "") -> bool:
        """Whether the code is a bit program, which depends on some of the arguments' values."""
        return self.options.target == "parabix" or to == "pablo"

    def updated(self, changes: Mapping[str, object]) -> Dispatcher:
        return Dispatcher(self.program, self.function, self.options.updated(changes))

    def untuned(self) -> Dispatcher:
        """One that leaves the tile sizes to the model, whatever tuning has found."""
        return Dispatcher(self.program, self.function, self.options, use_tuned=False)

    def options_for(self, arguments: Sequence[Argument]) -> Options:
        """The options, with the tile sizes that were tuned for arguments of these types."""
        return self._options_for(signature_of(arguments))

    def adopt(self, arguments: Sequence[Argument], tile: tuned.Tile | None) -> bool:
        """Make these the tuned sizes. Says whether other processes will see them too."""
        with COMPILER:
            saved = tuned.remember(self.program, signature_of(arguments), self.options, tile)
            for each in _settled:
                each._tuned.clear()
                for entry in list(each._teaches):
                    entry.forget()
        return saved

    def describe(self, values: Sequence[object]) -> list[Argument]:
        """The values, followed by the function's constant tables."""
        named = (*zip(self.names, values, strict=True), *self.program.source.tables)
        return with_shared_copies([self._describe(*each) for each in named])

    def _describe(self, name: str, value: object) -> Argument:
        argument = describe(name, value)
        if isinstance(argument.type, ArrayType) and argument.type.holder is Holder.EMPTY:
            declared = self.program.source.declarations().get(name)
            return describe(name, value, len(declared.extents) if declared else 1)
        return argument

    def variant(self, arguments: Sequence[Argument], careful: bool = False) -> Variant:
        signature = signature_of(arguments)
        options = self._careful_options(arguments) if careful else self._options_for(signature)
        return self.program.variant(signature, options, careful, self.sizes(arguments))

    def sizes(self, arguments: Sequence[Argument], known: Mapping[str, int] | None = None) -> Sizes:
        """Those that the call is planned for, or would be if only these were `known`."""
        return self.program.sizes(arguments, self.options, known)

    def nest(self, arguments: Sequence[Argument]) -> Nest:
        return self.program.nest(signature_of(arguments))

    def _careful_options(self, arguments: Sequence[Argument]) -> Options:
        """The careful variant is serial, so it runs where the arrays are."""
        if self.on_gpu and not any(isinstance(each.view, Remote) for each in arguments):
            return replace(self.options, target="cpu")
        return self.options

    def _options_for(self, signature: Signature) -> Options:
        if not self._use_tuned:
            return self.options
        if (options := self._tuned.get(signature)) is None:
            with COMPILER:
                tile = tuned.recall(self.program, signature, self.options)
                options = self._tuned[signature] = replace(self.options, tile=tile)
                _settled.add(self)
        return options

    def _serve(self, entry: Entry, args: Sequence[object], kwargs: Mapping[str, object]) -> Any:
        before = entry.look(args, kwargs)
        given = whole = args if entry.conforming else self._bound(args, kwargs)
        formed, pieces = self, []
        if not entry.conforming:
            formed, leaves = self._formed_for(dict(zip(self.names, given, strict=True)))
            given = tuple(leaves.values())
            if formed is not self and (pieces := list(copied_pieces(whole))):
                kept = (each for name, each in leaves.items() if name not in formed._copies)
                if not any(is_among(each, pieces) for each in kept):
                    return formed.call(formed.conformed(given))  # which can have a route
        arguments = formed.describe(given if entry.conforming else self.conformed(tuple(given)))
        variant = formed.variant(arguments)
        for position in variant.written:
            require_writable(arguments[position])
            require_apart(arguments[position], pieces)
        result, tried = formed._run(arguments, variant)
        if not entry.admits(formed.program.source, whole):
            return result
        # Another thread may have changed an array meanwhile.
        if before and (after := entry.look(args, kwargs)) and before[:2] == after[:2]:
            calls = [each.run for each in tried if isinstance(each.run, CpuCall)]
            everything, is_entangled = (*given, *after.tables), tried[0] is not variant
            entry.learn(
                after,
                Served(everything, arguments, variant.written, calls, is_entangled),
                formed.program.source,
            )
        return result

    def _run(self, arguments: Sequence[Argument], variant: Variant) -> tuple[Any, list[Variant]]:
        """The result, and the variants that were tried for it."""
        require_own_rows(arguments, variant.written)
        shared = entangled(arguments, variant.written)
        if any(isinstance(each.view, Remote) for each in arguments):
            for each in (arguments[at] for at in sorted(shared)):
                if not isinstance(each.view, Remote):
                    raise SpecError(
                        f"argument '{each.name}' overlaps host memory that the kernel writes, "
                        "which a copy on the GPU would not; pass a copy, or only host arrays"
                    )
        given = [each.given for each in arguments]
        values = [usable(each, at in shared) for at, each in enumerate(arguments)]
        try:
            if not shared:
                with contextlib.suppress(AssumptionError):
                    return variant.run(values, given, self.threads), [variant]
            careful = self.variant(arguments, careful=True)
            tried = [careful] if shared else [variant, careful]
            return careful.run(values, given, self.threads), tried
        finally:
            for at in variant.written:
                write_back(arguments[at], values[at])


Call = tuple[Dispatcher, tuple[object, ...]]


def _missed(*values: object) -> object:
    return _missed
