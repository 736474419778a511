"""Calls a nest on a GPU. The caller's host arrays change only once the nest has ended well.

Each gets a dense copy of its own, which assumes that one that is written overlaps neither itself
nor another. The dispatcher keeps such calls away.
"""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from polyopt.api.arguments import Array
from polyopt.api.calls.outcomes import call_values, fresh_results, returned
from polyopt.api.calls.target import Bound, Target, Warn
from polyopt.api.remote import Remote
from polyopt.base.errors import DeviceError
from polyopt.base.machine import GPU, Machine
from polyopt.nest.ir import Nest, Role, Variable
from polyopt.passes.compiled import Compiled
from polyopt.runtime import host
from polyopt.runtime.gpu.choice import device_for
from polyopt.runtime.gpu.foreign import DeviceArray
from polyopt.runtime.gpu.job import Job, job_on
from polyopt.runtime.gpu.nests import NestProgram, NestRun


class GpuTarget(Target[NestProgram]):
    @property
    def machine(self) -> Machine:
        host.machine(self.options.cpu)  # refuses a wrong name, as for any target
        return GPU

    @property
    def processor(self) -> str:
        return device_for(self.options.target).name

    def dressed(self, values: tuple[object, ...]) -> tuple[object, ...]:
        return tuple(map(_dressed, values))

    def compile(self, nest: Nest, careful: bool) -> Compiled[NestProgram]:
        from polyopt.passes.gpu import compile_nest

        return compile_nest(nest, self.options, self.machine, careful)

    def bind(self, compiled: Compiled[NestProgram], key: str, warn: Warn) -> Bound:
        return _Call(compiled, self.options.target)


def _dressed(value: object) -> object:
    """The value itself, unless it is an array on a GPU."""
    if (found := DeviceArray.of(value)) is None:
        return value
    interface = {
        "version": 3,
        "data": (found.address or found.itemsize, found.read_only),  # NumPy refuses a null
        "shape": found.shape,
        "strides": found.strides,
        "typestr": found.typestr,
    }
    try:
        view = np.asarray(SimpleNamespace(__array_interface__=interface)).view(Remote)
    except (TypeError, ValueError) as error:
        raise DeviceError(f"this {type(value).__name__} cannot be used: {error}") from None
    if not view.ndim:
        raise DeviceError("a number on the GPU cannot be an argument; pass a Python number")
    if not (view.dtype.isnative and view.flags.aligned):
        raise DeviceError("an array on the GPU must be aligned, and in native byte order")
    view.owner, view.described = value, found
    return view


class _Call:
    def __init__(self, compiled: Compiled[NestProgram], target: str) -> None:
        self._nest, self._written = compiled.nest, compiled.written
        self._program, self._target = compiled.code, target
        self._host = compiled.code.host()

    def __call__(self, values: Sequence[Any], given: Sequence[object], threads: int) -> Any:
        nest = self._nest
        sizes, arrays = call_values(nest, values)
        results = fresh_results(nest, sizes)
        with job_on(device_for(self._target)) as job:
            frame = _Frame(job)
            for each in nest.arguments:
                if each.role is Role.SIZE:
                    frame.words.append(sizes[each.name])
                elif each.shape:
                    frame.add(each, arrays[each.name], each.name in self._written)
                else:
                    frame.words.append(int.from_bytes(arrays[each.name].tobytes(), "little"))
            addresses = [job.allocate(each.nbytes) for each in results.values()]
            self._host(run := NestRun(job, self._program), *frame.words, *addresses)
            run.finish()
            for address, result in zip(addresses, results.values(), strict=True):
                job.download(result.reshape(-1).data, address)
            frame.bring_back()
        owners = [each.owner if isinstance(each, Remote) else each for each in given]
        return returned(nest, owners, results)


class _Frame:
    """The arguments as the host's function takes them, with each array on the device."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.words: list[int] = []
        self._changed: list[tuple[Array, int]] = []

    def add(self, variable: Variable, array: Array, is_written: bool) -> None:
        if isinstance(array, Remote):
            if array.size:
                self._job.device.adopt(*array.described.extent, array.described.stream)
            address, strides = array.__array_interface__["data"][0], array.strides
        else:
            # A dense copy, in which the axis that the code takes to be adjacent still is.
            last = array.ndim - 1 if variable.unit_axis is None else variable.unit_axis
            turned = np.moveaxis(array, last, -1)
            address = self._job.copy_of(np.ascontiguousarray(turned).reshape(-1).data)
            steps = np.cumprod([array.itemsize, *turned.shape[:0:-1]]).tolist()[::-1]
            strides = (*steps[:last], steps[-1], *steps[last:-1])
            if is_written:
                self._changed.append((turned, address))
        self.words += [address, *array.shape, *(each // array.itemsize for each in strides)]

    def bring_back(self) -> None:
        """Straight into the caller's array, unless that has gaps."""
        for view, address in self._changed:
            dense = view if view.flags.c_contiguous else np.empty(view.shape, view.dtype)
            self._job.download(dense.reshape(-1).data, address)
            if dense is not view:
                self._job.wait()
                view[...] = dense
        self._job.wait()
