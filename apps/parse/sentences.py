"""Sentences, from the lines of a file or as a caller gives them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from polyopt.apps.io.files import NOT_TEXT, NOT_UTF8, name_of, open_text
from polyopt.apps.parse.trees import leaves
from polyopt.base.errors import InputError

_BEST_PARSE = re.compile(r"-?\d+(?:\.\d+|(?:\.\d+)?e[-+]\d+)\t(.*)")


class Sentence(NamedTuple):
    """Text that is still to be split, or tokens."""

    content: str | tuple[str, ...]
    place: str = ""


def as_sentence(given: object) -> Sentence:
    if isinstance(given, str):
        return Sentence(given)
    tokens = tuple(given) if isinstance(given, Iterable) else (given,)
    for token in tokens:
        if not isinstance(token, str):
            raise InputError(f"a sentence is a str or a list of them, but this has {token!r}")
    return Sentence(tuple(map(str, tokens)))


def read_sentences(path: str, chars: bool) -> Iterator[Sentence | InputError]:
    """Every line, even a blank one, so that results line up with their input.

    One that `parse` printed stands for the words of its tree.
    """
    with open_text(path) as file:
        for number, line in enumerate(file, start=1):
            place = f"{name_of(path)}:{number}"
            text = line.removeprefix("\ufeff").removesuffix("\n")
            if NOT_TEXT.search(line):
                yield InputError(f"{place}: {NOT_UTF8}")
            elif (best := _BEST_PARSE.fullmatch(text)) and (words := leaves(best[1])) is not None:
                yield Sentence(tuple("\t" if chars and x == r"\t" else x for x in words), place)
            else:
                yield Sentence(text, place)
