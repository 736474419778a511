"""`Kernel`: a plain Python function that runs as compiled code, and the two ways to make one."""

from __future__ import annotations

import copy
import functools
import importlib
import inspect
import operator
import os
import sys
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from types import FunctionType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypedDict, TypeVar, Unpack, overload

from polyopt.api import files, numba_options
from polyopt.api.dispatch import Dispatcher
from polyopt.api.variants import Program, renewed, warn
from polyopt.base.errors import InputError, SpecError
from polyopt.base.options import LAYOUTS, STANDALONE_FORMATS, TUNING_SECONDS, Options
from polyopt.base.speculation import Speculation
from polyopt.base.turns import COMPILER
from polyopt.frontend.python.capturing.jitted import plain
from polyopt.frontend.python.source import PythonSource
from polyopt.frontend.source import C_SUFFIXES, SOURCE_ATTRIBUTE, Defines, Folder, Source

if TYPE_CHECKING:
    from polyopt.api.tools.agreement import Agreement
    from polyopt.api.tools.profile import Binder, Inputs
    from polyopt.report.comparison import Comparison
    from polyopt.report.profile.text import Profile
    from polyopt.report.report import Report
    from polyopt.report.tuning import Tuning

P = ParamSpec("P")
R = TypeVar("R")

_REMEMBERED_PROGRAMS = 16


class OptionValues(TypedDict, total=False):
    target: str
    layout: str
    threads: int | None
    reassociate: bool
    time: Sequence[str] | None
    space: Sequence[str] | None
    tile: Sequence[int] | None
    cpu: str | None
    by_size: bool


class NumbaOptions(OptionValues, total=False):
    """With those of Numba's decorators."""

    boundscheck: bool | None
    cache: bool
    debug: bool
    error_model: str
    fastmath: bool | set[str]
    forceinline: bool
    forceobj: bool
    inline: object
    locals: Mapping[str, object]
    looplift: bool
    nogil: bool
    nopython: bool
    parallel: object


class _Forwarded(property):
    """A method for which an instance has its `_entry`, which is reached with no Python frame."""

    def __init__(self, method: Callable[..., Any]) -> None:
        super().__init__(operator.attrgetter("_entry"))
        self.__wrapped__ = method

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        return self.__wrapped__(*args, **kwargs)


class Kernel(Generic[P, R]):
    """A function that is compiled at its first call with each combination of argument types."""

    def __init__(self, function: Callable[P, R], /, **options: Unpack[NumbaOptions]) -> None:
        settings = function._options if isinstance(function, Kernel) else Options()
        if not isinstance(inner := plain(function), FunctionType):
            raise SpecError(
                f"a kernel is made from a function written with def, not from {function!r}; "
                "options go by keyword, as in @polyopt.kernel(layout='blocked')"
            )
        functools.update_wrapper(self, inner, updated=())
        self._function = inner
        self._options: Options = settings.updated(numba_options.own_options(options))
        _remark(
            inner,
            numba_options.signature_of(function),
            {**numba_options.options_of(function), **options},
        )
        self._file: tuple[object, ...] | None = None  # the arguments of `load`
        self._programs: dict[str, Program] = {}  # shared with the kernels that `options` makes
        self._reset()

    @property
    def py_func(self) -> Callable[P, R]:
        """The plain function."""
        return self._function

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = self._entry(*args, **kwargs)
        return result

    if not TYPE_CHECKING:
        __call__ = _Forwarded(__call__)

    def options(self, **options: Unpack[OptionValues]) -> Kernel[P, R]:
        """A kernel like this one, with some of its options changed."""
        return self._with(self._options.updated(options))

    def check(self, /, *args: P.args, **kwargs: P.kwargs) -> Agreement:
        """Run the compiled code and the plain function on copies of the arguments.

        Raises `MismatchError` with the first element in which they differ.
        """
        from polyopt.api.tools.check import check

        return check(*self._dispatcher().prepare(args, kwargs))

    def explain(self, /, *args: object, **kwargs: object) -> Report:
        """How a call with these arguments would run, and why. Nothing is run.

        Arguments may be left out: such arrays are as annotated or else float64, and such sizes
        stay symbolic.
        """
        from polyopt.api.tools.explain import explain, explain_types

        dispatcher = self._dispatcher()
        given = dispatcher.named(args, kwargs)
        if given and dispatcher.is_call(given):
            return explain(*dispatcher.prepare(args, kwargs))
        return explain_types(*dispatcher.prepare_some(given))

    def emit(self, to: str, /, *args: object, **kwargs: object) -> str:
        """The code for arguments of these types, as "llvm", "asm", "c", "ptx" or "pablo".

        Nothing is run. Arguments may be left out, as for `explain`. "verilog" is hardware for the
        arguments' sizes, and with `testbench=True` has a bench for their values.
        """
        with COMPILER:
            from polyopt.api.tools.emit import emit
            from polyopt.api.tools.samples import stand_ins

        dispatcher = self._dispatcher()
        testbench = to == "verilog" and bool(kwargs.pop("testbench", False))
        given = dispatcher.named(args, kwargs)
        if dispatcher.is_call(given):
            dispatcher, values = dispatcher.prepare(args, kwargs, to in STANDALONE_FORMATS)
        else:
            dispatcher, given = dispatcher.prepare_some(given, to in STANDALONE_FORMATS)
            values = stand_ins(dispatcher, given, to)
        return emit(dispatcher, to, values, testbench)

    def compare(
        self,
        /,
        *args: object,
        layouts: Sequence[str] = LAYOUTS,
        threads: Sequence[int] | None = None,
        rounds: int = 5,
        **kwargs: object,
    ) -> Comparison:
        """Check each layout, then time it on copies of the arguments at each thread count."""
        from polyopt.api.tools.compare import compare

        dispatcher, values = self._dispatcher().prepare(args, kwargs)
        return compare(dispatcher, [values], layouts, threads, rounds)

    def tune(self, /, *args: object, seconds: float = TUNING_SECONDS, **kwargs: object) -> Tuning:
        """Search for faster tile sizes, on copies of the arguments, for about this long at most.

        Later calls with arguments of the same types use the winner, in any process.
        """
        from polyopt.api.tools.tuning import tune

        return tune(*self._dispatcher().prepare(args, kwargs), seconds)

    def profile(
        self,
        /,
        *inputs: object,
        cores: int = Speculation.cores,
        spawn: int = Speculation.spawn,
        commit: int = Speculation.commit,
        squash: int = Speculation.squash,
        task: int = Speculation.task,
        **kwargs: object,
    ) -> Profile:
        """Why each loop is serial, and whether it need be, from runs on copies of the inputs.

        Give the arguments of one call, or a tuple or a mapping of arguments for each of several.
        The five settings describe the speculation whose speed-up is estimated.
        """
        from polyopt.api.tools.profile import Recursion, numbered

        settings = {"cores": cores, "spawn": spawn, "commit": commit, "squash": squash}
        speculation = Speculation.of({**settings, "task": task})
        recursion = Recursion.of(self._function)
        bind: Binder = (
            recursion.prepare
            if recursion
            else functools.partial(self._dispatcher().prepare, general=True)
        )
        return profile_of(self, numbered(inputs, kwargs, bind), speculation)

    def __repr__(self) -> str:
        defaults = vars(Options())
        changed = (f" {k}={v!r}" for k, v in vars(self._options).items() if v != defaults[k])
        heading = f"{self._function.__qualname__}{inspect.signature(self._function)}"
        return f"<polyopt kernel {heading}{''.join(changed)}>"

    def __copy__(self) -> Kernel[P, R]:
        twin: Kernel[P, R] = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin._reset()
        return twin

    def __deepcopy__(self, memo: object) -> Kernel[P, R]:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        options = vars(self._options)
        if self._file:
            return _restore, (load, self._file, options)
        # A decorated function cannot be pickled, as its name now leads to the kernel.
        place = (self._function.__module__, self._function.__qualname__)
        named = _lookup(sys.modules.get(place[0]), place[1])
        if isinstance(named, Kernel) and named._function is self._function:
            return _restore, (_imported, place, options)
        return _restore, (Kernel, (self._function,), options)

    def _with(self, options: Options) -> Kernel[P, R]:
        twin = copy.copy(self)
        twin._options = options
        twin._reset()
        return twin

    def _reset(self) -> None:
        self._latest: Dispatcher | None = None
        # A weak reference, so that a kernel and its tables are freed as soon as they are dropped.
        known = weakref.ref(self), self._function, self._options
        self._slow = functools.partial(_serve, *known)
        self._entry: Callable[..., Any] = self._slow

    def _dispatcher(self) -> Dispatcher:
        """The dispatcher for the function as it is now: a global that it reads may have changed."""
        if self._latest is not None and self._latest.program.source.is_current():
            return self._latest
        function = self._function
        source: Source = getattr(function, SOURCE_ATTRIBUTE, None) or PythonSource(function)
        program = renewed(self._programs, source, _REMEMBERED_PROGRAMS)
        self._latest = latest = Dispatcher(program, function, self._options)
        self._entry = self._slow
        return latest


def _serve(
    owner: Callable[[], Kernel[..., Any] | None],
    function: FunctionType,
    options: Options,
    /,
    *args: object,
    **kwargs: object,
) -> Any:
    """A call that the native entry cannot make, or not yet. `__call__` may outlive its kernel."""
    kernel = owner() or Kernel(function)._with(options)
    dispatcher = kernel._dispatcher()
    kernel._entry = dispatcher.open(kernel._slow)
    return dispatcher.serve(args, kwargs)


def _remark(function: FunctionType, signature: object, options: Mapping[str, object]) -> None:
    for notice in numba_options.notices(signature, options):
        warn(f"for {function.__name__}, {notice}")


@overload
def kernel(function: Callable[P, R], /, **options: Unpack[NumbaOptions]) -> Kernel[P, R]: ...
@overload
def kernel(
    function: str | Sequence[object] | None = None, /, **options: Unpack[NumbaOptions]
) -> Callable[[Callable[P, R]], Kernel[P, R]]: ...
def kernel(function: Any = None, /, **options: Unpack[NumbaOptions]) -> Any:
    """Compile a loop nest. Use it as `@kernel`, `@kernel(threads=2)` or `kernel(function)`.

    It also takes what `numba.njit` does, such as a signature in place of the function.
    """
    if function is not None and not numba_options.is_signature(function):
        return Kernel(function, **options)

    def decorate(decorated: Callable[P, R]) -> Kernel[P, R]:
        made = Kernel(decorated, **options)
        _remark(made._function, function, {})
        return made

    return decorate


def load(
    path: Folder,
    function: str | None = None,
    defines: Defines | None = None,
    include_dirs: Folder | Iterable[Folder] = (),
) -> Kernel[..., Any]:
    """A kernel from a C or C++ file, or from a `.py` file, which is run as a module.

    Without a name, it is the file's only kernel or only function with a `#pragma scop`, or else
    its only function with a loop. `defines` and `include_dirs` are a C compiler's -D and -I.
    """
    if Path(path).suffix.lower() not in C_SUFFIXES:
        if list(defines or ()) or isinstance(include_dirs, os.PathLike) or tuple(include_dirs):
            raise InputError(f"{path}: macros and include folders are only for .c files")
        return _load_python(Path(path), function)
    with COMPILER:
        from polyopt.api.c_files import read_c
        from polyopt.frontend.c.request import Request

    source = read_c(request := Request.of(path, function, defines, include_dirs))
    loaded: Kernel[..., Any] = Kernel(source.function())
    folders = [Path(each).absolute() for each in request.include_dirs]
    loaded._file = (Path(path).absolute(), function, dict(request.defines), folders)
    return loaded


def _load_python(file: Path, function: str | None) -> Kernel[..., Any]:
    module = files.run_file(file)
    members = vars(module)
    kernels = {name: v._function for name, v in members.items() if isinstance(v, Kernel)}
    plain = {name: v for name, v in members.items() if isinstance(v, FunctionType)}
    own = {name: each for name, each in (plain | kernels).items() if each.__globals__ is members}
    if function is None:
        candidates = {name: own[name] for name in kernels if name in own} or own or kernels
    else:
        candidates = plain | kernels if function in plain else own | kernels
    name = files.choose(file, candidates, function)
    loaded: Kernel[..., Any] = Kernel(members[name])
    loaded._file = (file.absolute(), name)
    return loaded


def dispatcher_of(kernel: Kernel[..., Any]) -> Dispatcher:
    """For the command line, which must know a kernel's nest in order to make its arguments."""
    return kernel._dispatcher()


def profile_of(kernel: Kernel[..., Any], inputs: Inputs, speculation: Speculation) -> Profile:
    from polyopt.api.tools.profile import Recursion, profile_nest

    if recursion := Recursion.of(kernel._function):
        return recursion.profile(inputs, speculation, kernel._options.reassociate)
    return profile_nest(kernel._dispatcher(), inputs, speculation)


def _lookup(module: object, qualified_name: str) -> Any:
    return functools.reduce(
        lambda o, name: getattr(o, name, None), qualified_name.split("."), module
    )


def _imported(module: str, qualified_name: str) -> Kernel[..., Any]:
    return Kernel(_lookup(importlib.import_module(module), qualified_name))


def _restore(
    find: Callable[..., Kernel[..., Any]], where: Sequence[object], options: OptionValues
) -> Kernel[..., Any]:
    return find(*where).options(**options)
