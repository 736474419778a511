"""The command `profile`."""

from __future__ import annotations

import inspect
import json
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict

from polyopt.base.errors import InputError, PolyoptError, is_outcome
from polyopt.base.speculation import Speculation
from polyopt.cli.output import notify
from polyopt.cli.parsing import Commands, add_options, chosen_options
from polyopt.cli.specs import add_operands

_NOTES = """\
inputs:
  data.npz                  one input: arguments saved by np.savez(file, a=a, n=n)
  n=100  a=data.npy         an argument that all inputs share, as for `run`
Without an .npz file, the shared arguments are the only input."""
_SETTINGS = {
    "cores": "the cores that share a loop",
    "spawn": "the cost of starting a round of tasks",
    "commit": "the cost of committing a speculative task",
    "squash": "the cost of undoing tasks that read too early",
    "task": "the least operations in a task",
}


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "profile",
        help="find out why a loop is serial, and whether it need be",
        description="Trace a loop nest's dependences on several inputs, rerun its loops in other "
        "orders, and give each loop a verdict. For a recursive Python function, test its calls "
        "for divide and conquer. What is observed is no proof, and changes no generated code.",
        notes=_NOTES,
        example="polyopt profile examples/scatter.py x=float64 to=int64 n=8\n"
        "polyopt profile kernel.c small.npz large.npz --cores 8 --json",
    )
    add_operands(parser, "INPUT", "an .npz file, or NAME=VALUE")
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")
    group = parser.add_argument_group("speculation, with costs in operations")
    for name, default in asdict(Speculation()).items():
        explanation = f"{_SETTINGS[name]} (default: {default})"
        group.add_argument(f"--{name}", metavar="N", type=int, default=default, help=explanation)
    add_options(parser, without=("layout", "threads", "target", "cpu", "tile", "time", "space"))
    parser.set_defaults(run=_profile)


def _profile(args: Namespace) -> int:
    from polyopt.api.kernel import dispatcher_of, profile_of
    from polyopt.api.tools import samples
    from polyopt.api.tools.profile import Prepared, Recursion
    from polyopt.cli.archives import read_archive
    from polyopt.cli.operands import find_kernel, read_values

    speculation = Speculation.of({name: getattr(args, name) for name in _SETTINGS})
    kernel = find_kernel(args.spec, args.defines, args.folders).options(**chosen_options(args))
    files = [each for each in args.values if each.lower().endswith(".npz") or "=" not in each]
    shared = read_values([each for each in args.values if each not in files])
    parameters = inspect.signature(kernel.py_func, follow_wrapped=False).parameters
    recursion, place = Recursion.of(kernel.py_func), ""

    def inputs() -> Iterator[tuple[str, Prepared]]:
        nonlocal place
        for file in files or [""]:
            place = ""
            given = (read_archive(file, list(parameters)) if file else {}) | shared
            place = file and f"{file}: "
            if recursion:
                if any(isinstance(each, samples.Random) for each in given.values()):
                    raise InputError("a recursive function needs real arrays, from .npz or .npy")
                yield file or "the input", recursion.prepare((), given)
                continue
            dispatcher, values = samples.call_for(dispatcher_of(kernel), given, general=True)
            absent = [
                n
                for n, v in zip(dispatcher.names, values, strict=True)
                if n in parameters and n not in given and hasattr(v, "shape")
            ]
            if file and absent:
                notify(f"note: {place}random data stand in for {', '.join(absent)}")
            yield file or "the input", (dispatcher, values)

    try:
        profile = profile_of(kernel, inputs(), speculation)
    except PolyoptError as error:
        if error.span:
            raise
        raise InputError(place + error.message, hint=error.hint) from None
    except Exception as error:
        if not (recursion or is_outcome(error)):
            raise
        raise InputError(f"{place}{type(error).__name__}: {error}") from error
    print(json.dumps(profile.to_dict(), indent=2) if args.json else profile)
    return 0
