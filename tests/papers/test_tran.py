"""The partition of the text in Tran et al., as the script in papers/tran runs it."""

import random
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from polyopt.apps.match.search import Sizes
from tests.gpu.support import TARGETS

SCRIPT = Path(__file__).parents[2] / "papers" / "tran" / "reproduce.py"
paper = SimpleNamespace(**runpy.run_path(str(SCRIPT)))

TEXT = bytes(random.Random(0).choices(b"ab ", [5, 5, 1], k=30_000))
WORDS = paper.patterns(TEXT, 200)


@pytest.mark.parametrize("lanes", [1, 3, 16])
def test_the_number_of_streams_changes_no_count(lanes):
    assert paper.count(paper.searcher(WORDS, lanes, 2), TEXT) == paper.count_naively(WORDS, TEXT)


@pytest.mark.parametrize("target", TARGETS)
def test_the_number_of_cuda_streams_changes_no_count(target):
    searches = paper.gpu_searchers(WORDS, target, Sizes(window=1000))
    assert {paper.count(each, TEXT) for each in searches} == {paper.count_naively(WORDS, TEXT)}


def test_parts_lose_matches_without_overlap_and_repeat_them_with_it():
    overlap = max(map(len, WORDS)) - 1
    apart, overlapping = (paper.count_in_parts(WORDS, TEXT, 100, each) for each in (0, overlap))
    assert apart < paper.count_naively(WORDS, TEXT) < overlapping
