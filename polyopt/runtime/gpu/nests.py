"""Runs the host's side of a loop nest, on arrays that are already on the device."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from polyopt.base.errors import DeviceError, Fault
from polyopt.runtime.gpu.device import Image
from polyopt.runtime.gpu.job import Job
from polyopt.runtime.native.support import MAX_REPORTED

# A block of threads does about this much of one thread's work in the time that a launch takes.
NARROW_CYCLES = 200_000.0
_STATUS = struct.Struct(f"{1 + MAX_REPORTED}q")
STATUS_BYTES = _STATUS.size


class NestProgram(NamedTuple):
    """The kernels, and the Python function that launches them, with the faults that it finds."""

    image: Image
    source: str
    faults: tuple[Fault, ...]

    def host(self) -> Callable[..., None]:
        scope: dict[str, Any] = {}
        exec(compile(self.source, "<launches>", "exec"), scope)
        function: Callable[..., None] = scope["host"]
        return function


class NestRun:
    """What the host's function may do during one call."""

    def __init__(self, job: Job, program: NestProgram) -> None:
        self._job, self._program = job, program
        self._kernels = list(job.load(program.image).values())
        self._status = 0
        self.narrow = NARROW_CYCLES
        self._sizes: dict[int, int] = {}
        self._spare: list[int] = []

    def allocate(self, size: int) -> int:
        """Launches run in order, so memory can be used again without waiting for them."""
        if fitting := [each for each in self._spare if self._sizes[each] >= size]:
            self._spare.remove(address := min(fitting, key=self._sizes.__getitem__))
            return address
        while self._spare:
            self._job.release(self._spare.pop())
        try:
            self._sizes[address := self._job.allocate(size)] = size
        except DeviceError as error:
            hint = "This is for an array of the kernel's own; `explain` lists them for each layout."
            raise DeviceError(error.message, hint=error.hint or hint) from None
        return address

    def release(self, address: int) -> None:
        self._spare.append(address)

    def state(self, scalars: int) -> list[int]:
        """The addresses of the status, and of so many scalars."""
        self._status = self._job.zeros(STATUS_BYTES + 8 * scalars)
        return [self._status, *(self._status + STATUS_BYTES + 8 * at for at in range(scalars))]

    def launch(self, position: int, blocks: int, arguments: Sequence[int]) -> None:
        self._job.launch_in_order(self._kernels[position], blocks, arguments)

    def fail(self, number: int, *values: int) -> None:
        raise self._program.faults[number - 1].exception(*values)

    def finish(self) -> None:
        raise_fault(self._job, self._status, self._program.image)


def raise_fault(job: Job, status: int, image: Image) -> None:
    """Waits for the kernels, and raises the first fault that any has met."""
    number, *values = _STATUS.unpack(job.read(status, STATUS_BYTES))
    if number:
        raise image.faults[number - 1].exception(*values)
