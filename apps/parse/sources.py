"""Finds the tables for a grammar however it is given, and keeps them in memory and on disk."""

from __future__ import annotations

import functools
import os
from typing import Any, Protocol, TypeAlias

from polyopt.apps.io.files import name_of, open_text
from polyopt.apps.parse import reading
from polyopt.apps.parse.tables import Tables
from polyopt.base.errors import InputError
from polyopt.runtime.products import remembered


class NltkGrammar(Protocol):
    def start(self) -> Any: ...

    def productions(self) -> Any: ...


GrammarSource: TypeAlias = str | os.PathLike[str] | NltkGrammar


def tables_for(grammar: GrammarSource, mode: str) -> Tables:
    """A string is the grammar itself if it has an arrow or several lines, and otherwise a path."""
    if isinstance(grammar, str) and any(mark in grammar for mark in ("->", "→", "\n")):
        return _prepared(grammar, "<grammar>", mode)
    if isinstance(grammar, str | os.PathLike):
        path = os.fspath(grammar)
        with open_text(path) as file:
            text = file.read()
        return _prepared(text, name_of(path), mode)
    if not (hasattr(grammar, "productions") and hasattr(grammar, "start")):
        kind = type(grammar).__name__
        raise InputError(f"the grammar must be text, a path or an NLTK grammar, not {kind}")
    return _prepared(reading.from_nltk(grammar.start(), tuple(grammar.productions())), "", mode)


@functools.lru_cache(8)
def _prepared(source: str | reading.Grammar, file: str, mode: str) -> Tables:
    def build() -> Tables:
        from polyopt.apps.parse.preparation import prepare  # NetworkX is slow to import

        return prepare(reading.from_text(source, file) if isinstance(source, str) else source, mode)

    return remembered(("grammar", mode, file, source), build)
