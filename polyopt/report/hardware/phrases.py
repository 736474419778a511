"""The phrases that the text and the HTML of the hardware section share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from string import ascii_uppercase

from polyopt.report.model.hardware import Candidate, Hardware, Operand, Supply

FIGURES = ("elements", "links", "longest", "memory bits", "cycles", "systolic")
_QUEUED = {
    "input": "is loaded into a queue",
    "queue": "is queued, straight from the element that computes it",
    "constant": "is a constant in a queue",
}
_KEPT = {
    "register": "in a register",
    "row_end": "in a register, from the end of the last sweep",
    "memory": "in a memory, from the last sweep",
}


def functions(texts: Sequence[str]) -> str:
    return f"J({', '.join(texts)})" if texts else "top"


def costs(found: Candidate) -> tuple[str, ...]:
    """One for each of the `FIGURES`."""
    if found.obstacle:
        return ("-",) * len(FIGURES)
    numbers = found.elements, found.links, found.longest_link, found.memory_bits, found.cycles
    return (*(f"{each:,}" for each in numbers), "yes" if found.systolic else "no")


def operand(found: Operand, hardware: Hardware) -> str:
    is_alone = all(each.statement == found.statement for each in hardware.operands)
    return found.read if is_alone else f"{found.statement} {found.read}"


def supply(found: Supply) -> str:
    if found.way in _QUEUED:
        return _QUEUED[found.way]
    if found.way == "formula":
        return f"is `{found.value}`"
    hop = f"({', '.join(map(str, found.hop))})" if found.hop and any(found.hop) else None
    cycles = f"{found.delay} cycle{'s' * (found.delay != 1)}"
    if found.delay is None:
        how = f"moves by {hop} after waiting" if hop else "stays"
        how += f" {_KEPT[found.way]}"
    elif found.delay:
        how = f"moves by {hop} in {cycles}" if hop else f"stays for {cycles}"
    else:
        how = f"is broadcast along {hop}" if hop else "is wired within the cycle"
    return f"{how}; it was {found.value}" if found.value else how


def kind_name(number: int) -> str:
    return ascii_uppercase[number] if number < len(ascii_uppercase) else "?"


def kinds(hardware: Hardware) -> list[tuple[str, str]]:
    """The name of each kind of element in the array that is drawn, and what it runs."""
    found = []
    for number, count in Counter(e.kind for e in hardware.elements if not e.array).items():
        kind = hardware.kinds[number]
        who = "1 element runs" if count == 1 else f"{count:,} elements run"
        lines = f"line{'s' * (len(kind.lines) > 1)} {', '.join(map(str, kind.lines))}"
        source = f", from {lines}" if kind.lines else ""
        found.append((kind_name(number), f"{who} {', '.join(kind.statements)}{source}"))
    return found
