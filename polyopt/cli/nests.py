"""The commands `run`, `check` and `emit`, which take a loop nest and its arguments."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Mapping
from typing import Any, BinaryIO

from polyopt.base.errors import InputError
from polyopt.base.options import EMIT_FORMATS, STANDALONE_FORMATS
from polyopt.cli.output import notify, replacing
from polyopt.cli.parsing import Commands, add_options
from polyopt.cli.specs import MISMATCH, VALUES, add_operands, dispatcher_for


def register(commands: Commands) -> None:
    run = commands.add_parser(
        "run",
        help="compile a loop nest and run it",
        description="Compile a loop nest, run it, and show what it wrote and returned.",
        notes=VALUES,
        example="polyopt run cyk n=1000 -o table.npz\n"
        "polyopt run examples/matmul.py a=left.npy b=right.npy",
    )
    add_operands(run)
    run.add_argument(
        "-o", "--output", metavar="OUT.npz", help="save every array and the returned values"
    )
    run.set_defaults(run=_run)

    check = commands.add_parser(
        "check",
        help="compare the compiled code with plain Python",
        description="Run the compiled code and plain Python on the same arguments and compare "
        "every element. Exits 1 if they differ. Python is slow, so keep the sizes small.",
        notes=VALUES,
        example="polyopt check cyk n=100 v=float32 --layout blocked",
    )
    add_operands(check)
    check.set_defaults(run=_check)

    emit = commands.add_parser(
        "emit",
        help="print the generated code",
        description="Print the code generated for a loop nest. It depends on the arguments' types "
        "alone, so sizes may be left out. --to pablo prints a Boolean nest as a bit program, which "
        "also depends on its short sizes and small tables. --to verilog builds an integer nest as "
        "an array of processing elements, at the sizes given. SPEC may also be a program of "
        "polyopt.bits.",
        notes=VALUES,
        example="polyopt emit cyk v=float32 --to asm --cpu haswell\n"
        "polyopt emit cyk n=8 v=int32 --to verilog --testbench -o cyk.v",
    )
    add_operands(emit)
    emit.add_argument("--to", required=True, choices=EMIT_FORMATS, help="the language")
    emit.add_argument("-o", "--output", metavar="FILE", default="-", help="default: stdout")
    emit.add_argument(
        "--testbench",
        action="store_true",
        help="with verilog: add a bench that prints PASS or FAIL",
    )
    emit.set_defaults(run=_emit)

    for parser in (run, check, emit):
        add_options(parser)


def _run(args: Namespace) -> int:
    from polyopt.api.tools import samples
    from polyopt.api.tools.agreement import observe
    from polyopt.cli.operands import kernel_errors, read_values

    with replacing(args.output) as file:
        dispatcher, values = samples.call_for(dispatcher_for(args), read_values(args.values))
        variant = dispatcher.variant(dispatcher.describe(values))
        outcome = observe(dispatcher.call, dispatcher.names, values)
        if outcome.error is not None:
            with kernel_errors():
                raise outcome.error
        if file:
            _save(file, outcome.values)
            return 0
    unchanged = {name for at, name in enumerate(dispatcher.names) if at not in variant.written}
    for name, value in outcome.values.items():
        if name not in unchanged:
            print(_shown(name, value))
    return 0


def _save(file: BinaryIO, values: Mapping[str, Any]) -> None:
    """Write an .npz. `np.savez` would take an array called `file` for its own parameter."""
    import zipfile

    import numpy as np

    with zipfile.ZipFile(file, "w") as archive:
        for name, value in values.items():
            key = name.replace("[", "_").removesuffix("]")
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(value))


def _shown(name: str, value: object) -> str:
    import numpy as np

    if not isinstance(value, np.ndarray):
        return f"{name} = {value!s}"
    return f"{name} = {value.dtype.name} array of shape {value.shape}\n{value}"


def _check(args: Namespace) -> int:
    from polyopt.api.tools import samples
    from polyopt.api.tools.agreement import MismatchError
    from polyopt.api.tools.check import check
    from polyopt.cli.operands import read_values

    dispatcher, values = samples.call_for(dispatcher_for(args), read_values(args.values))
    try:
        agreement = check(dispatcher, values)
    except MismatchError as error:
        print(f"mismatch: {error}")
        return MISMATCH
    if not agreement.elements and agreement.error is None:
        notify("note: these arguments leave nothing to compare")
    layout = dispatcher.variant(dispatcher.describe(values)).compiled.layout
    kind = "target" if dispatcher.is_parabix() else "layout"
    print(f"ok: the {layout} {kind} matches Python: {agreement}")
    return 0


def _emit(args: Namespace) -> int:
    from polyopt.api.tools import samples
    from polyopt.api.tools.emit import emit
    from polyopt.cli import bit_programs
    from polyopt.cli.operands import kernel_errors, read_values

    if args.testbench and args.to != "verilog":
        raise InputError("--testbench goes with --to verilog")
    with replacing(args.output) as file:
        assert file
        source = bit_programs.program_or(dispatcher_for, args)
        if isinstance(source, bit_programs.Program):
            text = source.emit(args.to)
        else:
            source, given = source.prepare_some(
                read_values(args.values), args.to in STANDALONE_FORMATS
            )
            values = samples.stand_ins(source, given, args.to)
            with kernel_errors():
                text = emit(source, args.to, values, args.testbench)
        file.write(text.encode(errors="surrogateescape") + b"\n" * (not text.endswith("\n")))
    return 0
