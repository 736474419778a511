"""Finds the packages' jitted functions, by taking the place of Numba's decorators."""

import ast
import contextlib
import copy
import functools
import importlib
import importlib.util
import signal
import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import ClassVar
from unittest import mock

import numba
import numpy as np
from numba.typed import typeddict, typedlist

from polyopt.frontend.python.capturing.definitions import find

PACKAGES = {name: name for name in ("aeon", "tslearn", "librosa", "quantecon")}
PACKAGES["umap"] = "umap-learn"
CALLED, GUESSED = "Real calls", "Guessed values"

_JIT = numba.jit


class Jitted:
    """Runs as plain Python, and keeps the arguments of its first call that returns."""

    found: ClassVar = {}  # by name
    source = CALLED  # of the calls that are being made

    def __init__(self, function, signature, options):
        functools.update_wrapper(self, function)
        self.py_func, self.signature, self.targetoptions = function, signature, options
        self.name = f"{function.__module__}.{function.__name__}"
        self.arguments = self.origin = None
        is_own = function.__module__.partition(".")[0] in PACKAGES
        if is_own and self.found.setdefault(self.name, self).py_func.__code__ != function.__code__:
            self.name += f":{function.__code__.co_firstlineno}"
            self.found.setdefault(self.name, self)

    def __call__(self, *args, **kwargs):
        first = self.found.get(self.name)
        if first is None or first.arguments is not None:
            return self.py_func(*args, **kwargs)
        before = copy.deepcopy((args, kwargs))
        result = self.py_func(*args, **kwargs)
        self.arguments, self.origin, self.found[self.name] = before, self.source, self
        return result

    def __deepcopy__(self, memo):
        return self

    @functools.cached_property
    def dispatcher(self):
        """What the package would have made."""
        options = {"nopython": True, **self.targetoptions, "cache": False}
        return _JIT(self.signature, **options)(self.py_func)

    @property
    def _numba_type_(self):
        """By this Numba takes it for the dispatcher, as a helper or an argument."""
        return numba.typeof(self.dispatcher)

    @property
    def package(self):
        return PACKAGES[self.name.partition(".")[0]]

    @property
    def has_loop(self):
        return any(isinstance(each, ast.For | ast.While) for each in find(self.py_func).walk())


def jit(function=None, **options):
    def decorate(decorated, signature=function):
        made = Jitted(getattr(decorated, "py_func", decorated), signature, options)
        return made.dispatcher if made.name.startswith("numba.") else made

    is_function = hasattr(function, "__code__") or isinstance(function, Jitted)
    return decorate(function, None) if is_function else decorate


@contextlib.contextmanager
def in_python():
    """What is decorated meanwhile is `Jitted`, and Numba's lists and dicts are Python's."""
    disabled = SimpleNamespace(DISABLE_JIT=True)
    with (
        mock.patch.multiple(numba, jit=jit, njit=jit),
        mock.patch.object(typedlist, "config", disabled),
        mock.patch.object(typeddict, "config", disabled),
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
    ):
        yield


class Overdue(BaseException):
    """No handler of a package's catches it."""


@contextlib.contextmanager
def limited(seconds):
    """By the processor's time, so that the load on the machine changes nothing."""

    def interrupt(*_):
        raise Overdue

    signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def import_all():
    """Every module that mentions the decorators, but for tests and those that lack a library."""
    for package in PACKAGES:
        root = Path(importlib.util.find_spec(package).origin).parent
        for path in sorted(root.rglob("*.py")):
            parts = path.relative_to(root.parent).with_suffix("").parts
            if "tests" not in parts and "jit" in path.read_text("utf-8"):
                with contextlib.suppress(ImportError):
                    importlib.import_module(".".join(parts).removesuffix(".__init__"))


def with_loops():
    return [each for _, each in sorted(Jitted.found.items()) if each.has_loop]
