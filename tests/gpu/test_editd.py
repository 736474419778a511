"""`editd` on a GPU, against plain dynamic programming and against the CPU."""

import random

import pytest

from polyopt import DeviceError, InputError, editd
from polyopt.apps.editd import band, searcher
from polyopt.apps.editd.gpu_code import scan_kernel
from polyopt.apps.editd.scans import scan_graph
from polyopt.cli import main
from polyopt.codegen.gpu.compile import ptx_text
from tests.apps.editd.test_editd import check, copy_with_edits, dna, planted
from tests.gpu.small_devices import shrink
from tests.gpu.support import TARGETS, assemble, why_no_gpu


@pytest.mark.sample(3)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("method", "k"), [("auto", 0), ("auto", 3), ("base", 1), ("segments", 1)])
def test_hits_are_those_of_the_table(method, k, target):
    rng = random.Random(k)
    patterns = ["GATTACAGNR"] + [dna(rng, size) for size in (24, 70) if method == "auto"]
    texts = ["", "A", *(planted(rng, each, k, 5, 300) for each in patterns)]
    assert check(patterns, texts, k, all_ends=bool(k), method=method, target=target)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("length", [63, 64, 1023, 1025, 2047, 2048, 2049, 8192, 100_000])
def test_hits_across_blocks_and_chunks_of_a_record_larger_than_the_device(
    length, target, monkeypatch
):
    rng = random.Random(length)
    pattern, text = dna(rng, 24), list(dna(rng, length))
    for middle in range(2048, length - 50, 2048):
        start, copy = middle - rng.randrange(26), copy_with_edits(rng, pattern, 3)
        text[start : start + len(copy)] = copy
    text[:24] = text[-24:] = pattern
    shrink(monkeypatch, target, 80_000)
    hits = check([pattern], ["".join(text)], 3, all_ends=False, target=target)
    assert len(hits) > length // 2100


@pytest.mark.parametrize("target", TARGETS)
def test_a_crowded_text_is_searched_in_parts(target, monkeypatch):
    monkeypatch.setattr(searcher, "_MOST_ANCHORS", 100)
    assert len(check(["GATTACAGNR"], ["GATTACAGTA" * 150], 0, all_ends=False, target=target)) == 150


@pytest.mark.parametrize("target", TARGETS)
def test_more_marks_than_there_is_room_for(target, monkeypatch):
    shrink(monkeypatch, target, 40_000)
    arguments = ["A" * size for size in range(8, 40)] + ["T" * 9], "A" * 4500, 0
    hits = editd(*arguments, target=target)
    assert [(x.start, x.end) for x in hits] == [(4500 - n, 4500) for n in range(8, 40)] + [(0, 9)]


@pytest.mark.parametrize("target", TARGETS)
def test_the_command_prints_what_it_does_on_a_cpu(target, tmp_path, capfd):
    rng, path = random.Random(0), tmp_path / "text.fa"
    pattern = dna(rng, 24)
    path.write_text("".join(f">r{n}\n{planted(rng, pattern, 3, 3, 900)}\n" for n in range(4)))
    outputs = [
        (main(["editd", pattern, str(path), "-k", "3", "--target", each]), *capfd.readouterr())
        for each in (target, "cpu")
    ]
    assert outputs[0] == outputs[1]
    assert outputs[0][1].count("\n") > 12


def test_what_cannot_be_searched_is_refused():
    with pytest.raises(InputError, match="text 0"):
        editd("ACGTACGT", "ACGT" * 3000 + "!", 0, target="cuda-sim")
    with pytest.raises(InputError, match="no bit program to run on a GPU"):
        editd("ACGT", "ACGT", 0, method="unfiltered", target="cuda-sim")
    with pytest.raises(DeviceError, match="no target 'gpu'"):
        editd("ACGT", "ACGT", 0, target="gpu")


def test_a_missing_gpu_is_an_error(capfd):
    if not why_no_gpu():
        pytest.skip("there is a GPU")
    assert main(["editd", "ACGT", __file__, "-k", "1", "--target", "cuda"]) == 2
    out, err = capfd.readouterr()
    assert not out
    assert why_no_gpu() in err.splitlines()[0]


@pytest.mark.sample(1)
@pytest.mark.parametrize("edits", [0, 5])
def test_scans_assemble_without_spills(edits):
    (kernel,) = scan_graph([range(band.depth(edits))], edits).kernels
    assert not any(assemble(ptx_text([scan_kernel(kernel)])).values())
