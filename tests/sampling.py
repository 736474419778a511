"""A test marked `sample(n)` runs n cases of its sweep by default, and the rest with `-m slow`."""

import os
from collections import defaultdict

import pytest


def mark_the_rest_slow(items):
    if "POLYOPT_SEEDS" in os.environ:  # a search runs every seed that it asks for
        return
    sweeps = defaultdict(list)
    for item in items:
        marks = {mark.name: mark for mark in item.iter_markers()}
        if "sample" in marks and not marks.keys() & {"slow", "gpu"}:
            sweeps[item.parent, item.originalname, *marks["sample"].args].append(item)
    for (*_, count), cases in sweeps.items():
        seen = set()
        for _ in range(min(count, len(cases))):
            # The first of the cases that bring the most values not yet tried.
            chosen = max(cases, key=lambda case: len(_values(case) - seen))
            seen |= _values(chosen)
            cases.remove(chosen)
        for case in cases:
            case.add_marker(pytest.mark.slow)


def _values(case):
    return {(name, repr(value)) for name, value in case.callspec.params.items()}
