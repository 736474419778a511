"""The public interface, pinned. A line of interface.txt may gain optional parts, and never goes."""

import importlib
import inspect
import re
from pathlib import Path

import pytest

from polyopt import cli
from polyopt.api.kernel import OptionValues
from polyopt.cli import grep_flags
from polyopt.cli.parsing import Parser
from polyopt.stream.graphs import RunOptions

HERE = Path(__file__).parent
MODULES = ["polyopt", "polyopt.bits", "polyopt.stream"]
ONLY_RETURNED = {"Report", "Bits", "Program", "Text", "Graph"}
OPERATOR = re.compile("__(init|call|and|or|xor|invert|eq|le|lt|iter|getitem)__")


def public():
    for module in map(importlib.import_module, MODULES):
        yield from ((f"{module.__name__}.{name}", getattr(module, name)) for name in module.__all__)


def signature(function):
    whole = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in whole.parameters.values()]
    return str(whole.replace(parameters=bare, return_annotation=whole.empty))


def python_lines():
    for name, value in public():
        if not inspect.isclass(value):
            yield name + (signature(value) if inspect.isfunction(value) else "")
            continue
        yield f"class {name}({', '.join(base.__name__ for base in value.__bases__)})"
        for member, each in sorted(vars(value).items()):
            if member == "__init__" and value.__name__ in ONLY_RETURNED:
                continue
            is_function = callable(each) and inspect.isfunction(inspect.unwrap(each))
            if is_function and (OPERATOR.fullmatch(member) or member[0] != "_"):
                yield f"{name}.{member}{signature(each)}"
            elif not member.startswith("_"):
                yield f"{name}.{member}"
    for options in (OptionValues, RunOptions):
        yield from (f"{options.__name__}: {name}" for name in options.__annotations__)


def command_lines():
    commands = Parser(description="", example="").add_subparsers()
    for name in dict.fromkeys(cli._MODULES.values()):
        importlib.import_module(f"polyopt.cli.{name}").register(commands)
    for command, parser in sorted(commands.choices.items()):
        for action in parser._actions:
            count = {None: " VALUE", 0: ""}.get(action.nargs, f" VALUE{action.nargs}")
            choices = f" of {' '.join(map(str, action.choices))}" if action.choices else ""
            for flag in action.option_strings or [f"<{action.metavar}>"]:
                yield f"polyopt {command} {flag}{count}{choices}"
    letters, values = grep_flags.LETTERS, grep_flags.VALUES
    yield from (f"polyopt grep -{letter} for --{name}" for letter, name in letters.items())
    yield from (f"polyopt grep --{name}{value}" for name, value in values.items())


def test_signatures_and_flags_are_as_released():
    pinned = (HERE / "interface.txt").read_text(encoding="utf-8").splitlines()
    assert sorted([*python_lines(), *command_lines()]) == pinned


@pytest.mark.parametrize("module", MODULES)
def test_the_reference_lists_exactly_the_public_names(module):
    page = (HERE.parent / "docs/reference.md").read_text(encoding="utf-8")
    rows = re.findall(rf"^\| `{re.escape(module)}` \| (.*?) \|", page, re.MULTILINE)
    listed = re.findall(r"`(\w+)`", " ".join(rows))
    assert sorted(listed) == sorted(importlib.import_module(module).__all__)
