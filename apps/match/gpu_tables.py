"""What stays on a GPU from one search to the next: an automaton's tables, and the kernels."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Hashable

from polyopt.apps.match.automaton import Automaton
from polyopt.apps.match.routines import FILLER, written
from polyopt.runtime import host
from polyopt.runtime.gpu.choice import device_for
from polyopt.runtime.gpu.device import Device, Image
from polyopt.runtime.gpu.job import Job, Loaded
from polyopt.runtime.products import remembered

_ONLY_FOR_THE_HOST = ("lengths", "shorter", "ranges", "buckets")
_NO_BYTE = 256


class LastingJob(Job):
    """Ends when its owner is dropped, as pinning memory takes longer than searching it."""

    def __init__(self, device: Device, owner: object) -> None:
        super().__init__(device)
        weakref.finalize(owner, self.close).atexit = False


class Tables:
    """Several searches may use them at once. The `device` is by default the target's own."""

    def __init__(self, automaton: Automaton, target: str, device: Device | None = None) -> None:
        self.automaton, self.device = automaton, device or device_for(target)
        shape, job = automaton.shape, LastingJob(self.device, self)
        images = [_image(target, "gpu_scan_code.scanning", shape.state_bytes, shape.backwards)]
        images.append(_image(target, "gpu_scan_code.gathering"))
        if shape.folded:
            images.append(_image(target, "gpu_text_code.folding"))
        self.kernels: dict[str, Loaded] = {}
        self.arguments = {
            "reach": automaton.reach(padded=False),
            "padded_reach": automaton.reach(padded=True),
            "filler": FILLER if shape.folded else _NO_BYTE,
        }
        with self.device.current():
            job.stream()
            for image in images:
                self.kernels.update(job.load(image))
            for name, part in automaton.parts.items():
                if name not in _ONLY_FOR_THE_HOST:
                    self.arguments[name] = part if isinstance(part, int) else job.copy_of(part)


@functools.cache
def _image(target: str, name: str, *choices: Hashable) -> Image:
    def build() -> Image:
        from polyopt.codegen.gpu.compile import compile_kernels

        return compile_kernels(written(name, *choices), target)

    return remembered(("words", target, name, choices, host.machine(None)), build)
