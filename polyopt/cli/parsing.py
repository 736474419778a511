"""The argument parser that every command uses, and the flags that stand for kernel options."""

from __future__ import annotations

import argparse
import sys
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from polyopt.base.options import DEVICE_TARGETS, LAYOUTS

if TYPE_CHECKING:
    from polyopt.api.kernel import OptionValues

Commands: TypeAlias = "argparse._SubParsersAction[Parser]"

_DEVICES = "cpu (default), cuda, or cuda-sim to simulate the GPU on the host"


class Parser(argparse.ArgumentParser):
    """Ends its help with an example, and reports a mistake in one line."""

    def __init__(self, *, description: str, example: str, notes: str = "", **rest: Any) -> None:
        super().__init__(
            description=textwrap.fill(description, 79),
            epilog=f"{notes}\n\nexamples:\n{textwrap.indent(example, '  ')}".lstrip(),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
            **rest,
        )

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        sys.stdout.flush()  # while help that cannot be written can still be reported in one line
        super().exit(status, message)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def integers(text: str) -> list[int]:
    try:
        return [int(item) for item in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected integers such as 1,2, not {text!r}") from None


def names(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def add_application_options(parser: Parser, without: Sequence[str] = ()) -> None:
    """The options of a command whose nest is fixed, so that `--target` says only where it runs."""
    add_options(parser, ("time", "space", "reassociate", "by_size", *without), only_devices=True)


def add_options(parser: Parser, without: Sequence[str] = (), only_devices: bool = False) -> None:
    """Add a flag for each kernel option. One that is not given leaves the kernel's own alone."""
    group = parser.add_argument_group("kernel options")

    def add(option: str, flag: str, **details: Any) -> None:
        if option not in without:
            group.add_argument(flag, dest=f"option_{option}", default=None, **details)

    add("layout", "--layout", metavar="NAME", help=f"auto (default), {', '.join(LAYOUTS)}")
    add("threads", "--threads", metavar="N", type=int, help="default: the usable cores")
    if only_devices:
        add("target", "--target", metavar="NAME", choices=DEVICE_TARGETS, help=_DEVICES)
    else:
        add("target", "--target", metavar="NAME", help=f"{_DEVICES}; parabix for a Boolean nest")
    add("cpu", "--cpu", metavar="NAME", help="an LLVM processor name, such as haswell")
    add("tile", "--tile", metavar="A,B", type=integers, help="tile sizes, overriding the model's")
    for option in ("time", "space"):
        explanation = f"impose the {option} partition, as affine expressions in the loop variables"
        add(option, f"--{option}", metavar="E,F", type=names, action="extend", help=explanation)
    add("reassociate", "--no-reassociate", action="store_false", help="sum floats in source order")
    add("by_size", "--any-size", action="store_false", help="use one plan, whatever the sizes")


def chosen_options(args: argparse.Namespace) -> OptionValues:
    chosen: Any = {
        name.removeprefix("option_"): value
        for name, value in vars(args).items()
        if name.startswith("option_") and value is not None
    }
    options: OptionValues = chosen
    return options
