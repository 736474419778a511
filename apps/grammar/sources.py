"""Finds the tables for a grammar however it is given, and keeps them in memory and on disk."""

from __future__ import annotations

import functools
import hashlib
import os
import pickle
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from polyopt.apps.grammar import reading
from polyopt.apps.grammar.tables import Tables
from polyopt.apps.io.files import name_of, open_text
from polyopt.base.errors import InputError
from polyopt.runtime import cache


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
    text = source if isinstance(source, str) else repr(source)
    digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
    key = f"grammar {_own_digest()} {mode} {type(source).__name__} {digest}"
    if stored := cache.load(key):
        tables: Tables = pickle.loads(stored)
        return tables

    from polyopt.apps.grammar.preparation import prepare  # NetworkX is slow to import

    tables = prepare(reading.from_text(source, file) if isinstance(source, str) else source, mode)
    cache.store(key, pickle.dumps(tables))
    return tables


@functools.cache
def _own_digest() -> str:
    """Tables that another version of this package prepared may mean something else."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
