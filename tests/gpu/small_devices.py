"""Makes a device seem to have little memory, so that a short text takes many chunks."""

from polyopt.runtime.gpu import choice
from polyopt.runtime.gpu.simulator import Simulator


def shrink(monkeypatch, target, capacity, seed=1):
    """A simulator then also refuses to give more, and shuffles its threads."""
    if target == "cuda":
        monkeypatch.setattr(choice.device_for(target), "free_memory", lambda: capacity)
    else:
        device = Simulator(seed, capacity)
        monkeypatch.setattr(choice, "_simulator", lambda _: device)
