"""Chooses the target of a kernel, and imports no other."""

from __future__ import annotations

from typing import Any

from polyopt.api.calls.cpu import CpuTarget
from polyopt.api.calls.target import Target
from polyopt.base.options import GPU_TARGETS, Options
from polyopt.base.turns import COMPILER


def target_of(options: Options) -> Target[Any]:
    if options.target == "cpu":
        return CpuTarget(options)
    with COMPILER:  # a child that was forked meanwhile could never finish the import
        if options.target in GPU_TARGETS:
            from polyopt.api.calls.gpu import GpuTarget

            return GpuTarget(options)
        from polyopt.api.calls.parabix import ParabixTarget

        return ParabixTarget(options)
