"""One program in every layout, on every target and from both languages."""

import contextlib
from dataclasses import replace

from tests.programs.compiled import TARGETS, check_compiled
from tests.programs.generator import in_c
from tests.programs.stages import check_stages
from tests.programs.trials import Unfit


def check_everywhere(program):
    options = {name: v for name, v in program.options.items() if name not in ("time", "target")}
    for layout in ("source", "channels", "blocked", "auto"):
        own = replace(program, options=options | {"layout": layout})
        check_stages(own)
        check_compiled(own, "cpu")
    for target in TARGETS.keys() - {"cpu"}:
        check_compiled(own, target)
    if own.has_c_form:
        with contextlib.suppress(Unfit):
            check_compiled(in_c(own, own.arrays or "variable"), "cpu")
    return "everywhere"
