"""What the flags of `grep` ask for, with GNU's rules on which of them wins."""

from __future__ import annotations

import os
import re
from typing import Any, NamedTuple

from polyopt.apps.batch.schedule import Schedule
from polyopt.apps.grep.files import Selection
from polyopt.apps.grep.listing import UNLIMITED
from polyopt.apps.grep.printing import Style
from polyopt.apps.grep.programs import Search
from polyopt.apps.grep.report import Wanted
from polyopt.apps.io import lists
from polyopt.base.errors import InputError
from polyopt.cli import locales
from polyopt.cli.grep_dialect import any_basic
from polyopt.cli.grep_flags import Flag, UsageError
from polyopt.frontend.regex.query import Query, Syntax

# Flags that are a value of another, so that whichever comes last wins.
_SHORTHANDS = {
    "text": ("binary-files", "text"),
    "I": ("binary-files", "without-match"),
    "recursive": ("directories", "recurse"),
    "dereference-recursive": ("directories", "recurse"),
    "files-with-matches": ("list", "matching"),
    "files-without-match": ("list", "others"),
    "with-filename": ("names", True),
    "no-filename": ("names", False),
    "ignore-case": ("fold", True),
    "no-ignore-case": ("fold", False),
    "no-group-separator": ("group-separator", None),
}
_SYNTAXES: dict[str, Syntax] = {
    "extended-regexp": "extended",
    "perl-regexp": "perl",
    "basic-regexp": "basic",
    "fixed-strings": "fixed",
}
_NO_NOTES = {"binary", "no-messages", "quiet"}
_DEFAULT_COLOURS = b"mt=01;31:fn=35:ln=32:bn=32:se=36"

Given = dict[str, Any]
Origins = dict[bytes, tuple[str, int]]


class Request(NamedTuple):
    search: Search
    selection: Selection
    wanted: Wanted
    style: Style
    schedule: Schedule
    notices: list[str]
    may_be_basic: bool  # and no syntax was named


def request(flags: list[Flag], operands: list[str]) -> Request:
    given: Given = dict(flags)
    given.update(_SHORTHANDS.get(name, (name, value)) for name, value in flags)
    if all(name not in given for name in ("regexp", "file")):
        if not operands:
            raise UsageError("no pattern is given")
        flags, operands = [("regexp", operands[0]), *flags], operands[1:]
    wanted = _wanted(given)
    origins, notices = _patterns(flags, given)
    query, invert = _query(origins, given, wanted), "invert-match" in given
    if not query.patterns:  # no line matches, as if every line matched and -v were flipped
        query, invert = Query((b"",), terminators=query.terminators), not invert
    threads, segment, block_bits = (_number(given, x) for x in ("threads", "segment", "block-bits"))
    settled = given.keys() & {*_SYNTAXES, "no-messages"}
    may_be_basic = not settled and any_basic(query.patterns)
    locate = wanted.needs_places or (may_be_basic and invert)
    return Request(
        Search(query, invert, locate, block_bits, _target(given)),
        _selection(flags, given, operands),
        wanted,
        _style(given),
        Schedule(given.get("pipeline", "auto"), threads, segment).checked(),
        [] if given.keys() & _NO_NOTES else notices,
        may_be_basic,
    )


def _target(given: Given) -> str:
    if (target := given.get("target", "cpu")) != "cpu":
        from polyopt.base.options import require_device_target  # slow to import

        require_device_target(target)
    return str(target)


def _wanted(given: Given) -> Wanted:
    output = given.get("list", "count" if "count" in given else "lines")
    both, before, after = (_context(given, f"{x}context") for x in ("", "before-", "after-"))
    before, after = (both or 0 if each is None else each for each in (before, after))
    limit = _number(given, "max-count", "invalid max count")
    binary_files = _choice(given, "binary-files", "binary", "text", "without-match")
    prints = output == "lines" and "quiet" not in given
    return Wanted(
        "nothing" if "quiet" in given else output,
        UNLIMITED if limit is None or limit < 0 else limit,
        before if prints else 0,
        after if prints else 0,
        "text" if "null-data" in given else binary_files or "binary",
        errors="no-messages" not in given,
        notes=not given.keys() & _NO_NOTES and binary_files != "without-match",
    )


def _patterns(flags: list[Flag], given: Given) -> tuple[Origins, list[str]]:
    """Each pattern with where it first stands, and what looks like a slip in their files."""
    origins: Origins = {}
    notices: list[str] = []
    for name, value in flags:
        if name in ("regexp", "file") and value is not None:
            if name == "regexp":
                place, lines = "pattern", [os.fsencode(value).split(b"\n")]
            elif "binary" in given:
                place, lines = value, [lists.saved_lines(lists.contents(value, unpack=iter))]
            else:
                data = lists.contents(value)
                place, lines = value, [lists.entries(data, may_hold_cr=True)]
                blanks_match = "line-regexp" not in given
                notices += lists.slips(value, lines[0], blanks_match, locales.is_utf8())
                if "line-regexp" in given:  # the text may have been saved in the same way
                    lines.append(lists.saved_lines(data))
            for version in lines:
                for number, line in enumerate(version, 1):
                    origins.setdefault(line, (place, number))
    return origins, notices


def _query(origins: Origins, given: Given, wanted: Wanted) -> Query:
    if len(syntaxes := [name for name in _SYNTAXES if name in given]) > 1:
        raise InputError("conflicting matchers specified")
    # As in GNU grep, a NUL ends a line of a binary file. Before the first NUL that changes nothing.
    terminators = b"\n" if wanted.binary_files == "text" else b"\n\0"
    return Query(
        tuple(origins),
        _SYNTAXES[syntaxes[0]] if syntaxes else "extended",
        given.get("fold", False),
        "word-regexp" in given and "line-regexp" not in given,
        "line-regexp" in given,
        b"\0" if "null-data" in given else terminators,
        tuple(origins.values()) if "file" in given else (),
        locales.is_utf8(),
    )


def _selection(flags: list[Flag], given: Given, operands: list[str]) -> Selection:
    globs, folders = [], []
    for name, value in flags:
        if name in ("include", "exclude"):
            globs.append((os.fsencode(value or ""), name == "include"))
        elif name == "exclude-from":
            globs += [(x, False) for x in lists.read_list(value or "") if x]
        elif name == "exclude-dir":
            folders.append(os.fsencode(value or "").rstrip(b"/") or b"/")
    return Selection(
        [os.fsencode(each) for each in operands],
        _choice(given, "directories", "read", "recurse", "skip") or "read",
        _choice(given, "devices", "read", "skip"),
        "dereference-recursive" in given,
        globs,
        folders,
        os.fsencode(given.get("label", "(standard input)")),
        given.get("names"),
    )


def _style(given: Given) -> Style:
    separator = given.get("group-separator", "--")
    grouped = any(f"{each}context" in given for each in ("", "before-", "after-"))
    return Style(
        numbers="line-number" in given,
        offsets="byte-offset" in given,
        only_matching="only-matching" in given,
        null_after_name="null" in given,
        tabs="initial-tab" in given,
        group_separator=os.fsencode(separator) if grouped and separator is not None else None,
        colours=_colours() if _coloured(given.get("color", "never")) else {},
    )


def _coloured(when: str | None) -> bool:
    if when is None or when.lower() in ("auto", "tty", "if-tty"):
        return os.isatty(1) and os.environ.get("TERM", "dumb") != "dumb"
    if when.lower() not in ("always", "yes", "force", "never", "no", "none"):
        raise UsageError(f"--color must be never, always or auto, not {when!r}")
    return not when.lower().startswith("n")


def _colours() -> dict[bytes, bytes]:
    colours = {}
    older = os.environb.get(b"GREP_COLOR")
    for setting in (_DEFAULT_COLOURS, older and b"mt=" + older, os.environb.get(b"GREP_COLORS")):
        for entry in (setting or b"").split(b":"):
            part, equals, colour = entry.partition(b"=")
            if colour.strip(b"0123456789;"):  # nothing else may reach the terminal
                break
            if equals or part in (b"ne", b"rv"):
                colours.update(dict.fromkeys((b"ms", b"mc") if part == b"mt" else (part,), colour))
    return colours


def _choice(given: Given, name: str, *choices: str) -> Any:
    if name in given and given[name] not in choices:
        raise UsageError(f"--{name} must be one of {', '.join(choices)}, not {given[name]!r}")
    return given.get(name)


def _number(given: Given, name: str, complaint: str | None = None) -> int | None:
    if name not in given:
        return None
    if not (match := re.fullmatch(r"\s*([-+]?)0*([0-9]+)", given[name])):
        raise InputError(complaint or f"--{name} must be an integer, not {given[name]!r}")
    return min(int(match[1] + match[2][:20]), UNLIMITED)


def _context(given: Given, name: str) -> int | None:
    complaint = f"{given.get(name)}: invalid context length argument"
    if (lines := _number(given, name, complaint)) is not None and lines < 0:
        raise InputError(complaint)
    return lines
