"""What stays on a GPU from one search to the next: an automaton's tables, and the kernels."""

from __future__ import annotations

import weakref

from polyopt.apps.match import writers
from polyopt.apps.match.automaton import Automaton
from polyopt.apps.match.records import FILLER
from polyopt.apps.native.routines import image
from polyopt.runtime.gpu.choice import device_for
from polyopt.runtime.gpu.device import Device
from polyopt.runtime.gpu.job import Job, Loaded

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
        images = [image(writers.scanning, shape.state_bytes, shape.backwards, target=target)]
        images.append(image(writers.gathering, target=target))
        if shape.folded:
            images.append(image(writers.folding, target=target))
        self.kernels: dict[str, Loaded] = {}
        self.arguments = {
            "reach": automaton.reach(padded=False),
            "padded_reach": automaton.reach(padded=True),
            "filler": FILLER if shape.folded else _NO_BYTE,
        }
        with self.device.current():
            job.stream()
            for each in images:
                self.kernels.update(job.load(each))
            for name, part in automaton.parts.items():
                if name not in _ONLY_FOR_THE_HOST:
                    self.arguments[name] = part if isinstance(part, int) else job.copy_of(part)
