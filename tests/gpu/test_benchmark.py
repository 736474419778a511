"""The benchmark for GPUs runs in simulation, and its yardsticks are what they claim to be."""

import pytest

from benchmarks import gpu, gpu_nests
from polyopt.codegen.gpu.compile import ptx_text


@pytest.mark.slow
def test_the_part_on_nests_checks_every_contender(capsys):
    gpu.main(["nests", "--target", "cuda-sim", "--small"])
    printed = capsys.readouterr().out
    assert "| n = 130 |" in printed and "All results agree" in printed


def test_the_peak_is_measured_on_as_many_multiply_adds_as_are_counted():
    ptx = ptx_text([gpu_nests.peak_kernel()])
    assert ptx.count("fma.rn.f32") == gpu_nests.CHAINS * gpu_nests.UNROLLED
