"""The flags of `grep`, read by GNU's rules.

Neither argparse nor getopt can take `-15`, or a `--color` whose value is optional.
"""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Sequence

from polyopt.base.errors import InputError

_ABOVE = """\
usage: polyopt grep [FLAG ...] PATTERNS [FILE ...]

Print the lines that match, as `grep -E` does. PATTERNS has one pattern a line.
With no FILE, or with -, read stdin; with -r, the current folder.
Text is UTF-8, or bytes if the locale is set to C, as by LC_ALL=C.
"""
_BELOW = """\
The exit status is 0 if a line was selected, 1 if none was, and 2 after an error.

examples:
  polyopt grep -n '\\p{Lu}\\p{Ll}{10,}' book.txt
  polyopt grep -rl --include='*.py' -w TODO
"""
_MODES = """auto (default), sequential, pipeline, data-pipeline,
tasks (files side by side) or chunks (of one file)"""

# Each flag's letters, its long names, its value and its help. It goes by its first long name.
_SECTIONS = {
    "patterns": (
        ("E", "extended-regexp", "", "POSIX extended syntax with Perl's escapes (default)"),
        ("P", "perl-regexp", "", "the same, but Perl's meaning wherever they differ"),
        ("G", "basic-regexp", "", "POSIX basic syntax, as plain `grep` has it"),
        ("F", "fixed-strings", "", "plain strings"),
        ("e", "regexp", "=PATTERNS", "search for these; may be repeated"),
        ("f", "file", "=FILE", "search for each line of FILE"),
        ("U", "binary", "", "take such a file as it is, BOM and CRs included"),
        ("iy", "ignore-case", "", "fold case; -y is the same"),
        ("", "no-ignore-case", "", "do not (default)"),
        ("w", "word-regexp", "", "match only whole words"),
        ("x", "line-regexp", "", "match only whole lines"),
        ("v", "invert-match", "", "select the lines that do not match"),
        ("z", "null-data", "", "lines end with NUL"),
    ),
    "output": (
        ("c", "count", "", "the number of selected lines in each file"),
        ("l", "files-with-matches", "", "the names of the files that have one"),
        ("L", "files-without-match", "", "the names of those that have none"),
        ("q", "quiet silent", "", "nothing; stop at the first selected line"),
        ("o", "only-matching", "", "each match on a line of its own"),
        ("m", "max-count", "=NUM", "leave a file after NUM selected lines"),
        ("s", "no-messages", "", "say nothing of unreadable files"),
        ("n", "line-number", "", "start each line with its number"),
        ("b", "byte-offset", "", "start each line with its offset"),
        ("H", "with-filename", "", "start each line with its file's name"),
        ("h", "no-filename", "", "never do"),
        ("", "label", "=NAME", "the name of stdin"),
        ("Z", "null", "", "end file names with NUL"),
        ("T", "initial-tab", "", "line the text up after these prefixes"),
        ("A", "after-context", "=NUM", "NUM lines after each selected one"),
        ("B", "before-context", "=NUM", "NUM lines before it"),
        ("C", "context", "=NUM", "both; -NUM is the same"),
        ("", "group-separator", "=TEXT", "between groups of lines (default: --)"),
        ("", "no-group-separator", "", "nothing between them"),
        ("", "color colour", "[=WHEN]", "never (default), always or auto; see GREP_COLORS"),
        ("", "line-buffered", "", "accepted: output never waits for more input"),
    ),
    "files": (
        ("r", "recursive", "", "search folders, skipping the links in them"),
        ("R", "dereference-recursive", "", "search folders, following links"),
        ("", "include", "=GLOB", "search only files with such names"),
        ("", "exclude", "=GLOB", "skip files with such names"),
        ("", "exclude-from", "=FILE", "skip those that match a line of FILE"),
        ("", "exclude-dir", "=GLOB", "skip folders with such names"),
        ("d", "directories", "=ACTION", "read (default), skip or recurse"),
        ("D", "devices", "=ACTION", "read or skip devices and FIFOs"),
        ("", "binary-files", "=TYPE", "binary (default), text or without-match"),
        ("a", "text", "", "print the lines of files that have a NUL too"),
        ("I", "", "", "take such files not to match"),
    ),
    "running": (
        ("", "target", "=NAME", "cpu (default), cuda, or cuda-sim to simulate a GPU"),
        ("", "pipeline", "=MODE", _MODES),
        ("", "threads", "=NUM", "default: the usable cores"),
        ("", "segment", "=BYTES", "what a kernel takes at a time"),
        ("", "block-bits", "=NUM", "the width of a block of a bit stream"),
        ("", "profile", "", "print each kernel's cycles per byte to stderr"),
        ("", "explain", "", "print the kernels and bit programs; search nothing"),
        ("V", "version", "", ""),
        ("", "help", "", ""),
    ),
}
_HELP_COLUMN = 30

_FLAGS = [
    (letters, names.split(), value)
    for section in _SECTIONS.values()
    for letters, names, value, _ in section
]
LETTERS = {each: names[0] if names else each for letters, names, _ in _FLAGS for each in letters}
VALUES = {each: value[:1] for _, names, value in _FLAGS for each in names}  # "", "=" or "["
_FIRST_NAMES = {each: names[0] for _, names, _ in _FLAGS for each in names}

Flag = tuple[str, str | None]


class UsageError(InputError):
    def __init__(self, message: str) -> None:
        super().__init__(f"{message} (see polyopt grep --help)")


def help_text() -> str:
    lines = [_ABOVE]
    for title, section in _SECTIONS.items():
        lines += [f"{title}:", *itertools.starmap(_help_entry, section), ""]
    return "\n".join([*lines, _BELOW])


def _help_entry(letters: str, names: str, value: str, text: str) -> str:
    spellings = [f"-{each}" for each in letters[:1]] + [f"--{x}{value}" for x in names.split()]
    left, below = ("  " if letters else "      ") + ", ".join(spellings), "\n" + " " * _HELP_COLUMN
    left = left.ljust(_HELP_COLUMN) if len(left) + 2 <= _HELP_COLUMN else left + below
    return (left + text.replace("\n", below)).rstrip()


def split(arguments: Sequence[str]) -> tuple[list[Flag], list[str]]:
    """The flags in order, by their long names and with their values, and the operands."""
    flags: list[Flag] = []
    operands: list[str] = []
    rest = iter(arguments)
    for argument in rest:
        if argument == "--":
            operands += rest
        elif argument.startswith("--"):
            flags.append(_long(argument, rest))
        elif argument.startswith("-") and argument != "-":
            flags += _bundle(argument[1:], rest)
        else:
            operands += [argument, *rest] if "POSIXLY_CORRECT" in os.environ else [argument]
    return flags, operands


def _long(argument: str, rest: Iterator[str]) -> Flag:
    given, equals, value = argument[2:].partition("=")
    spellings = [given] if given in VALUES else [x for x in VALUES if x.startswith(given)]
    names = sorted({_FIRST_NAMES[each] for each in spellings})
    if not names:
        raise UsageError(f"unrecognized option '{argument}'")
    if len(names) > 1:
        choices = " ".join(f"'--{each}'" for each in names)
        raise UsageError(f"option '--{given}' is ambiguous; possibilities: {choices}")
    (name,) = names
    if equals and not VALUES[name]:
        raise UsageError(f"option '--{name}' doesn't allow an argument")
    if equals or VALUES[name] != "=":
        return name, value if equals else None
    if (following := next(rest, None)) is None:
        raise UsageError(f"option '--{name}' requires an argument")
    return name, following


def _bundle(letters: str, rest: Iterator[str]) -> Iterator[Flag]:
    while letters:
        if digits := "".join(itertools.takewhile("0123456789".__contains__, letters)):
            yield "context", digits
            letters = letters[len(digits) :]
            continue
        letter, letters = letters[0], letters[1:]
        if (name := LETTERS.get(letter)) is None:
            raise UsageError(f"invalid option -- '{letter}'")
        if not VALUES.get(name):
            yield name, None
        elif (value := letters or next(rest, None)) is None:
            raise UsageError(f"option requires an argument -- '{letter}'")
        else:
            yield name, value
            return
