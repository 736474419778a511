"""The Aho-Corasick matcher on a GPU, against naive search."""

import io
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import polyopt
from polyopt.apps.match import gpu_scan_code, gpu_text_code
from polyopt.apps.match.automaton import LONGEST_WORD, Automaton
from polyopt.apps.match.gpu_layout import PIECE, SHORTEST_PART, STAGE, THREADS
from polyopt.apps.match.gpu_search import GpuSearch
from polyopt.apps.match.gpu_tables import Tables
from polyopt.apps.match.search import Sizes
from polyopt.codegen.gpu.compile import ptx_text
from polyopt.codegen.low import WARP
from polyopt.runtime import memory
from polyopt.runtime.gpu.choice import device_for
from polyopt.runtime.gpu.job import job_on
from polyopt.runtime.gpu.simulator import Simulator
from tests.apps.match.word_oracles import CASES, Dribble, naive, naive_ignoring_case
from tests.gpu.support import TARGETS, assemble

BLOCK = THREADS * SHORTEST_PART
on_each_target = pytest.mark.parametrize("target", TARGETS)
both_ways = pytest.mark.parametrize("longest", [False, True])


def searcher(words, target, longest=False, ignore_case=False, streams=2, device=None, **sizes):
    tables = Tables(Automaton(words, ignore_case, longest, 1), target, device)
    return GpuSearch(tables, 2, streams, Sizes(**{"window": 3 * BLOCK} | sizes))


def listed(search, source):
    flat = [x for rows in search.rows(search.cut(source)) for x in rows]
    return list(zip(flat[::3], flat[1::3], flat[2::3], strict=True))


def check(search, source, expected):
    assert listed(search, source) == expected
    assert search.count(search.cut(source)) == len(expected)


def device_array(address, *shape, **more):
    described = {"data": (address, True), "shape": shape, "typestr": "|u1", "version": 3}
    return SimpleNamespace(__cuda_array_interface__=described | more)


def check_from_everywhere(rng, target, words, text, expected, **options):
    window = rng.choice([333, WARP * SHORTEST_PART + 1, 2 * BLOCK])
    sizes = {"window": window, "in_place": 2 * window, "fetched": rng.choice([50, 9999])}
    search = searcher(words, target, streams=rng.choice([1, 2, 3, 8]), **options, **sizes)
    check(search, text, expected)
    assert listed(search, Dribble(text, rng)) == expected
    with job_on(device_for(target)) as job:
        skew = rng.randrange(PIECE)
        check(search, device_array(job.copy_of(bytes(skew) + text) + skew, len(text)), expected)


@on_each_target
@both_ways
@pytest.mark.parametrize("seed", range(10))
def test_random_bytes(seed, longest, target):
    rng = random.Random(seed)
    letters = [b"ab", b"abA\n", b"\0\xff\x80a", bytes(range(256))][seed % 4]
    least, most = [(1, 3), (1, 9), (6, 70), (6, 700), (15, 18)][seed % 5]
    words = [bytes(rng.choices(letters, k=rng.randint(least, most))) for _ in range(20)]
    text = b"".join(rng.choices([*words, *(each[1:] for each in words)], k=4000))[:9000]
    check_from_everywhere(rng, target, words, text, naive(words, text, longest), longest=longest)


@on_each_target
@both_ways
@pytest.mark.parametrize("seed", range(8))
def test_random_cases(seed, longest, target):
    rng = random.Random(seed)
    groups = [CASES[seed], *rng.sample(CASES, 2)]
    words = ["".join(rng.choices("".join(groups), k=rng.choice([1, 4, 40]))) for _ in range(8)]
    strays = ["\udcd0 ", "\udce2\udc84 ", "\udce0\udc81\udc8b", "Z", "\n"]
    cases = {case: group for group in CASES for case in group}
    plain = "".join(rng.choices(words + strays, k=300)) + words[0]
    text = "".join(rng.choice(cases.get(letter, letter)) for letter in plain)
    expected = naive_ignoring_case(words, text, longest)
    encoded = [word.encode() for word in words], text.encode(errors="surrogateescape")
    check_from_everywhere(rng, target, *encoded, expected, longest=longest, ignore_case=True)


@on_each_target
@both_ways
def test_a_word_that_folding_shrinks_to_a_third(longest, target):
    text = "\N{KELVIN SIGN}" * 400
    search = searcher([b"k" * 50], target, longest, ignore_case=True, window=500)
    check(search, text.encode(), naive_ignoring_case(["k" * 50], text, longest))


@on_each_target
@both_ways
def test_sizes_around_every_boundary(longest, target):
    words, window = [b"abcab", b"bc", b"cabcabcabcabcabcab"], BLOCK + 1000
    search = searcher(words, target, longest, window=window)
    for edge in 1, PIECE, STAGE, SHORTEST_PART, WARP * SHORTEST_PART, BLOCK, window, 2 * window:
        for size in edge - 1, edge, edge + 1:
            text = (b"abc" * (size // 3 + 1))[:size]
            if size > 2 * WARP * SHORTEST_PART:  # naive search is slow where matches are dense
                text = text[:99].ljust(size - 2000, b".") + text[-2000:]
            check(search, text, naive(words, text, longest))


@on_each_target
@both_ways
@pytest.mark.parametrize("length", [2, PIECE + 1, PIECE + 2, STAGE + 1, STAGE + 2])
def test_the_overlap_is_long_enough(length, longest, target):
    word = b"<" + b"-" * (length - 2) + b">"
    text = word.ljust(length | 1) * 200  # an odd period brings it to every place in a part
    check(searcher([word], target, longest, window=1001), text, naive([word], text, longest))


@pytest.mark.sample(1)
@on_each_target
@both_ways
def test_the_longest_word_and_wide_states(longest, target):
    word = random.Random(0).randbytes(LONGEST_WORD).translate(b"ab" * 128)
    words, text = [word, word[500:520]], word[1:] + word + b"." + word
    search = searcher(words, target, longest, window=150_000)
    check(search, text, naive(words, text, longest))


@on_each_target
def test_counts_past_32_bits(target):
    words, size = [b"a" * n for n in range(1, 5001)], 1_000_000
    expected = sum(size - len(word) + 1 for word in words)
    assert polyopt.Matcher(words, target=target).count(b"a" * size) == expected > 1 << 32


@pytest.mark.parametrize("ignore_case", [False, True])
def test_dense_matches_in_more_text_than_the_device_holds(ignore_case):
    words, device = [b"a" * n for n in range(1, 4)], Simulator(seed=2, capacity=100_000)
    search = searcher(words, "cuda-sim", ignore_case=ignore_case, streams=3, device=device)
    text = b"a" * 5000 + b"." * 100_000 + b"aaa"
    check(search, text, naive(words, text))
    del search
    assert device.free_memory() == device.capacity


def test_a_device_that_is_too_small_says_so():
    search = searcher([b"a"], "cuda-sim", device=Simulator(capacity=5000))
    with pytest.raises(polyopt.DeviceError, match="out of memory"):
        listed(search, b"a")


class Fenced(Simulator):
    """A kernel that is given an address near the `fence` may touch only what is within it."""

    fence = 0, 0

    def _ends(self, address):
        first, end = self.fence
        return self.fence if first - PIECE < address < end else super()._ends(address)


@both_ways
@pytest.mark.parametrize("ignore_case", [False, True])
def test_nothing_outside_an_array_is_read(ignore_case, longest):
    words, around, device = [b"\0", b"aa", b"a\0", b"\0a", "é".encode()], b"a" * 200, Fenced()
    search = searcher(words, "cuda-sim", longest, ignore_case, device=device)
    with job_on(device) as job:
        start = job.copy_of(around)
        for skew in 0, 1, 15:
            for size in 0, 1, 2, 15, 16, 17, 31, 129:
                device.fence = (at := start + 32 + skew), at + size
                check(search, device_array(at, size), naive(words, around[:size], longest))


class Watched(Simulator):
    """Keeps the most streams that had a copy under way at once, all from pinned memory."""

    def __init__(self):
        super().__init__()
        self.pinned, self.copying, self.most, self.watching = set(), set(), 0, False

    def pin(self, size):
        self.pinned.add(memory.address(block := super().pin(size)))
        return block

    def upload(self, address, source, stream):
        assert memory.address(source) in self.pinned or not self.watching
        self.copying.add(stream)
        self.most = max(self.most, len(self.copying))
        super().upload(address, source, stream)

    def wait(self, stream):
        self.copying.discard(stream)
        super().wait(stream)


@pytest.mark.parametrize("streams", [1, 2, 5])
def test_every_stream_has_a_window_under_way(streams):
    search = searcher([b"he"], "cuda-sim", streams=streams, device=(device := Watched()), window=99)
    device.watching = True
    assert search.count(search.cut(b"the" * 1000)) == 1000
    assert device.most == streams


def test_matches_before_a_failure_to_read_are_reported():
    class Failing(io.BytesIO):
        def readinto1(self, room):
            return super().readinto1(room) or open(".")

    search, rows = searcher([b"he"], "cuda-sim", streams=4, window=30), []
    with pytest.raises(IsADirectoryError):
        rows.extend(len(each) // 3 for each in search.rows(search.cut(Failing(b"the" * 20))))
    assert rows == [10, 10]


@on_each_target
def test_the_python_interface(target, tmp_path):
    text = b"the cat" + b"." * (1 << 20) + b"the"
    (path := tmp_path / "text").write_bytes(text)
    matcher = pickle.loads(pickle.dumps(polyopt.Matcher(["he", "cat"], target=target, streams=2)))
    with job_on(device_for(target)) as job, ThreadPoolExecutor(2) as pool:
        address = job.copy_of(text)
        sources = text, path, io.BytesIO(text), device_array(address, len(text))
        assert list(pool.map(matcher.count, sources)) == [3] * 4
        table = device_array(address, 2, 2, typestr="<u2", strides=(4, 2))
        assert list(matcher.matches(table)) == [(1, 3, "he"), (4, 7, "cat")]
        with pytest.raises(polyopt.InputError, match="contiguous"):
            matcher.count(device_array(address, 4, strides=(2,)))
        with pytest.raises(polyopt.InputError, match="strings"):
            matcher.count(device_array(address, 4, typestr="<U2"))
    assert matcher.array(device_array(0, 0)).shape == matcher.array(b"").shape == (0, 3)
    assert list(polyopt.match([], b"text", target=target)) == []
    with pytest.raises(polyopt.DeviceError):
        matcher.count(device_array(memory.address(text), 7))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "gpu"}, "no target 'gpu'"),
        ({"streams": 2}, "for the targets cuda"),
        ({"target": "cuda-sim", "streams": 1.5}, "an integer from 1 to 32"),
    ],
)
def test_refused_options(options, message):
    with pytest.raises(polyopt.PolyoptError, match=message):
        polyopt.Matcher(["he"], **options)


def test_staging_has_no_bank_conflicts():
    turns = [[gpu_scan_code.served(lane, turn) for lane in range(WARP)] for turn in range(4)]
    reads = [[(lane, piece) for lane in range(WARP)] for piece in range(4)]
    assert sorted(sum(turns, [])) == sorted(sum(reads, []))  # noqa: RUF017
    for access in turns + reads:
        assert len({gpu_scan_code.slot(*each) % 32 for each in access}) == WARP


def test_the_kernels_assemble_with_wide_loads_and_no_spills():
    scans = [gpu_scan_code.scanning(n, backwards)[0] for n in (2, 4) for backwards in (False, True)]
    ptx = ptx_text([*scans, *gpu_scan_code.gathering(), *gpu_text_code.folding()])
    assert not any(assemble(ptx).values())
    for scan in ptx.split(".entry ")[1:5]:
        assert scan.count("ld.global.v4.b32") + scan.count("ld.global.v2.b64") == STAGE // PIECE
        assert "shared.b8" not in scan


def test_the_benchmark_runs():
    from benchmarks import gpu_match

    assert "streams=8" in "".join(gpu_match.run("cuda-sim", small=True))
