"""The lanes of a search whose scans run on a GPU."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from polyopt.apps.editd import programs
from polyopt.apps.editd.lanes import Lanes
from polyopt.apps.editd.methods import Filter
from polyopt.apps.editd.patterns import Pattern
from polyopt.apps.editd.pieces import Numbers
from polyopt.apps.editd.tables import Lane
from polyopt.runtime import records
from polyopt.runtime.gpu.device import Image
from polyopt.runtime.pipeline.families import Call


class GpuLanes(Lanes):
    """A scan's kernel is its number among the `images`, and `calls` has each kernel's calls."""

    def __init__(
        self,
        patterns: Sequence[Pattern],
        filters: Sequence[Filter],
        strands: int,
        cpu: str | None,
        target: str,
    ) -> None:
        self.target = target
        self.images: dict[Image, int] = {}
        super().__init__(patterns, filters, strands, cpu)
        self.compiled = programs.gpu_classes(self.classes, target)
        calls = self._all_calls()
        kernels = self.scans[calls[:, 1] + Call.kernel]
        order = np.argsort(kernels, kind="stable")
        self.calls = np.split(calls[order], np.flatnonzero(np.diff(kernels[order])) + 1)

    def _scan(
        self, pieces: tuple[Sequence[int], ...], edits: int
    ) -> tuple[Sequence[int], Sequence[int]]:
        image, inputs = programs.gpu_scan(pieces, edits, self.target)
        number = self.images.setdefault(image, len(self.images))
        return [*Call(kernel=number, inputs=len(inputs), outputs=len(pieces))], inputs

    def _all_calls(self) -> Numbers:
        """Each is a lane's number, and the place of the record of one of its scans."""
        counts, places = self.table[:, Lane.scan_count], self.table[:, Lane.scans].copy()
        calls = []
        for step in range(counts.max()):
            own = places[lanes := np.flatnonzero(counts > step)]
            calls.append(np.column_stack([lanes, own]))
            ports = self.scans[own + Call.inputs] + self.scans[own + Call.outputs]
            places[lanes] += records.words(Call) + ports
        return np.concatenate(calls)
