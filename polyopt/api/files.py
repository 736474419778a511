"""Runs the Python file of a specification, and picks the function in it that is to be compiled."""

from __future__ import annotations

import dis
import hashlib
import linecache
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from types import FunctionType, ModuleType

from polyopt.base.errors import InputError, PolyoptError, Span, SpecError


def run_file(path: Path) -> ModuleType:
    """The file as a new module. It never comes from a `.pyc`, which can miss a quick edit."""
    if path.suffix.lower() != ".py":
        raise InputError(f"{path}: a specification must be a .py, .c or .cpp file")
    try:
        text = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if b"\0" in text:
        raise InputError(f"{path} is binary or UTF-16; save it as UTF-8")
    file = str(path.absolute())
    linecache.cache.pop(file, None)
    module = ModuleType(f"_polyopt_spec_{hashlib.sha256(ascii(file).encode()).hexdigest()[:16]}")
    module.__file__ = file
    sys.modules[module.__name__] = module
    folder = str(path.absolute().parent)
    sys.path.insert(0, folder)  # as for a script, so that it can import its neighbours
    try:
        exec(compile(text, file, "exec", dont_inherit=True), vars(module))
    except PolyoptError:
        raise
    except SyntaxError as error:
        span = _syntax_span(error)
        raise SpecError(error.msg if span else f"{path}: {error.msg}", span) from error
    except (Exception, SystemExit) as error:
        cause = traceback.format_exception_only(error)[0].strip()
        span = _raising_span(error, file)
        raise InputError(f"running {path.name} raised {cause}", span) from error
    finally:
        if folder in sys.path:
            sys.path.remove(folder)
    return module


def choose(path: Path, functions: Mapping[str, FunctionType], wanted: str | None) -> str:
    """The name of the wanted function, or else of the only one with parameters and a loop."""
    if not functions:
        raise InputError(f"{path} defines no function")
    if wanted is not None:
        if wanted not in functions:
            raise InputError(f"{path} has no function '{wanted}'; it has {', '.join(functions)}")
        return wanted
    first, *others = [name for name in functions if _is_nest(functions[name])] or functions
    if others:
        names = ", ".join((first, *others))
        raise InputError(f"{path} has several functions ({names}); name one, as in {path}:{first}")
    return first


def _is_nest(function: FunctionType) -> bool:
    code = function.__code__
    has_loop = any(each.opname == "FOR_ITER" for each in dis.get_instructions(code))
    return has_loop and code.co_argcount + code.co_kwonlyargcount > 0


def _syntax_span(error: SyntaxError) -> Span | None:
    if not (error.filename and error.lineno and error.text):
        return None
    start = max((error.offset or 1) - 1, 0)
    end = (error.end_offset or 0) - 1 if error.end_lineno == error.lineno else start
    return Span(error.filename, error.lineno, start, end, error.text.rstrip())


def _raising_span(error: BaseException, file: str) -> Span | None:
    """The last line of the file that the error passed through."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename == file and frame.lineno:
            text = linecache.getline(file, frame.lineno).rstrip()
            return Span(file, frame.lineno, len(text) - len(text.lstrip()), len(text), text)
    return None
