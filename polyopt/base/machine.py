"""What the planner and the code generator know about a processor."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from polyopt.base.scalars import Scalar

LINE_BYTES = 64
# The least work that repays a spinning thread's part in a loop, and waking the workers.
THREAD_CYCLES, WAKE_CYCLES = 4_000, 400_000


class Machine(NamedTuple):
    """A code generation target, in LLVM's names, with the figures that size vectors and tiles."""

    triple: str
    cpu: str
    features: str
    vector_bytes: int
    vector_registers: int
    cheap_masks: bool  # masked loads and stores of every type take one instruction

    @property
    def architecture(self) -> str:
        return architecture_of(self.triple)

    @property
    def is_gpu(self) -> bool:
        return self.architecture == GPU.architecture

    def lanes(self, scalar: Scalar) -> int:
        return self.vector_bytes // scalar.size


def architecture_of(triple: str) -> str:
    return triple.partition("-")[0].replace("arm64", "aarch64")


# Any NVIDIA GPU. Its vector is a warp's worth of 32-bit words.
GPU = Machine("nvptx64-nvidia-cuda", "a CUDA GPU", "", 128, 255, cheap_masks=True)
