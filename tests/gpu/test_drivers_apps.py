"""The applications with the target "cuda", through each driver package and the mock libcuda."""

import numpy as np
import pytest

import polyopt
from tests.gpu.mock_libcuda import NO_DEVICE, PER_THREAD
from tests.gpu.mock_support import each_driver, mocked, run_mocked

WORDS, TEXT = [b"he", b"she", b"hers"], b"ushers\nnothing\nshe said\n" * 50


@pytest.fixture
def files(tmp_path):
    (words := tmp_path / "words").write_bytes(b"\n".join(WORDS))
    (text := tmp_path / "text").write_bytes(TEXT)
    return ["-f", str(words), str(text)]


@mocked()
def test_a_matcher_searches_host_and_device_memory(cuda):
    matcher = polyopt.Matcher(WORDS, target="cuda")
    on_device = cuda.foreign(np.frombuffer(TEXT, np.uint8), PER_THREAD)
    assert matcher.count(TEXT) == matcher.count(on_device) == 250
    assert cuda.launches


@each_driver
@pytest.mark.parametrize("command", ["match", "grep"])
def test_a_command_prints_what_it_does_on_the_cpu(driver, command, files):
    cpu, gpu = (
        run_mocked(driver, "polyopt", command, *files, "--target", each) for each in ("cpu", "cuda")
    )
    assert (gpu.returncode, gpu.stderr) == (0, "")
    assert gpu.stdout == cpu.stdout != ""


@each_driver
@pytest.mark.parametrize("command", ["match", "grep"])
@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        ({"init": NO_DEVICE}, "finds no GPU"),
        ({"memory": 16}, "out of memory"),
        ({"failed_launch": 1}, "an illegal memory access"),
    ],
)
def test_a_command_reports_only_the_cause(driver, command, files, faults, cause):
    done = run_mocked(driver, "polyopt", command, *files, "--target", "cuda", **faults)
    assert (done.returncode, done.stdout) == (2, "")
    first, *hint = done.stderr.splitlines()
    assert cause in first and len(hint) <= 1 and "mock libcuda" not in done.stderr, done.stderr
