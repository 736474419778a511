"""Tuning real kernels by a clock that the tests control, and what later calls make of it."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

import polyopt
from polyopt.api import tuned
from polyopt.api.dispatch import Dispatcher
from polyopt.api.kernel import dispatcher_of
from polyopt.api.tools import tuning
from polyopt.partitions.plan.tile_sizes import tile_sizes
from polyopt.runtime import cache, host
from tests.partitions.harness import plan_of
from tests.programs import sweeps

SPEC = """\
def product(c, a, b, n):
    for i in range(n):
        for j in range(n):
            for k in range(n):
                c[i, j] += a[i, k] * b[k, j]
"""
FASTEST = (64, 128)
CALL = """\
import sys, numpy, polyopt
from polyopt.api.kernel import dispatcher_of
kernel = polyopt.load("spec.py", "product").options(by_size=False)
args = *numpy.ones((3, 9, 9)), 9
kernel(*args)
dispatcher = dispatcher_of(kernel)
print(dispatcher.variant(dispatcher.describe(args)).compiled.tile, "islpy" in sys.modules)
"""


def arguments(dtype=np.float64, n=40):
    return *np.random.default_rng(0).integers(0, 9, (3, n, n)).astype(dtype), n


def tile_in_use(kernel, args):
    dispatcher = dispatcher_of(kernel)
    return dispatcher.variant(dispatcher.describe(args)).compiled.tile


class Clock:
    """Each call of a kernel takes a second, or half with the fastest tile."""

    def __init__(self, monkeypatch):
        self.now, self.fastest = 0.0, FASTEST
        call = Dispatcher.call

        def timed(dispatcher, values):
            self.now += 0.5 if dispatcher.options.tile == self.fastest else 1
            return call(dispatcher, values)

        monkeypatch.setattr(Dispatcher, "call", timed)
        monkeypatch.setattr(tuning.tune, "__defaults__", (lambda: self.now,))


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """The tests share their compiled code, and nothing else."""
    return tmp_path_factory.mktemp("compiled")


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


@pytest.fixture
def product(clock, compiled, monkeypatch, any_size):
    monkeypatch.setenv("POLYOPT_CACHE_DIR", str(compiled))
    monkeypatch.setattr(tuned, "_unsaved", {})
    monkeypatch.chdir(compiled)
    (compiled / "spec.py").write_text(SPEC)
    yield polyopt.load("spec.py", "product")
    for entry in tuned_entries(compiled):
        entry.unlink()


def tuned_entries(folder):
    return [each for each in folder.glob("*.polyopt") if each.stat().st_size < 100]


# The model's check and first timing, one candidate, and the shortest final.
ONE_CANDIDATE = 17


def test_the_report(product):
    args = arguments()
    found = product.tune(*args, seconds=ONE_CANDIDATE)
    assert all(map(np.array_equal, args, arguments()))
    assert (found.tile, found.model_gap, found.elapsed <= ONE_CANDIDATE) == (FASTEST, 1.0, True)
    assert "later calls use tile 64,128; the model's choice takes 100% longer" in str(found)
    data = json.loads(json.dumps(found.to_dict()))
    assert (data["model_tile"], data["tile"], data["model_gap"]) == ([64, 64], [64, 128], 1.0)
    assert [(a["model"], a["speedup"]) for a in data["attempts"]] == [(True, 1), (False, 2)]


def test_later_calls_use_the_winner(product):
    args = arguments()
    siblings = [product, product.options(threads=1), polyopt.load("spec.py", "product")]
    siblings.append(product.options(by_size=False))
    for each in siblings:
        each(*arguments())
    product.tune(*args, seconds=ONE_CANDIDATE)
    for each in (*siblings, pickle.loads(pickle.dumps(product))):
        assert not dispatcher_of(each).entry.routes
        assert tile_in_use(each, args) == FASTEST
    product.check(*args)
    assert product.emit("llvm", *args) == product.options(tile=FASTEST).emit("llvm", *args)
    report = str(product.explain(*args))
    assert "j // 128" in report and "tuning chose `tile=[64, 128]`" in report
    child = subprocess.check_output([sys.executable, "-c", CALL], text=True)
    assert child.strip() == "(64, 128) False"


def test_the_winner_is_only_for_those_types_and_options(product):
    product.tune(*arguments(), seconds=ONE_CANDIDATE)

    def tile(kernel, args):
        dispatcher = dispatcher_of(kernel)
        return dispatcher.options_for(dispatcher.describe(args)).tile

    assert tile(product, arguments(n=7)) == FASTEST
    assert tile(product, arguments(np.int64)) is None
    assert tile(product.options(tile=[8]), arguments()) == (8,)
    for options in ({"reassociate": False}, {"layout": "blocked"}, {"cpu": host.machine(None).cpu}):
        assert tile(product.options(**options), arguments()) is None


def test_a_cached_call_does_not_look_again(product, monkeypatch):
    strided = (*(each[::2, ::2] for each in arguments(n=8)[:3]), 4)
    product(*strided)
    product(*arguments())
    monkeypatch.setattr(cache, "load", None)
    product(*strided)
    product(*arguments())


def test_tuning_again_can_restore_the_model(product, clock):
    product.tune(*arguments(), seconds=ONE_CANDIDATE)
    assert product.tune(*arguments(), seconds=0.1).tile == FASTEST
    clock.fastest = None
    found = product.tune(*arguments(), seconds=0.1)
    assert (found.tile, found.model_gap) == (None, 0)
    assert "the model's choice stays" in str(found)
    assert tile_in_use(product, arguments()) == (64, 64)


@pytest.mark.parametrize("content", [None, b"[0]", b"{", b"\xff", b'"big"'])
def test_a_damaged_entry_is_a_miss(product, compiled, monkeypatch, content):
    product.tune(*arguments(), seconds=ONE_CANDIDATE)
    (entry,) = tuned_entries(compiled)
    entry.write_bytes(entry.read_bytes().replace(b"128]", b"256]"))
    if content:
        load = cache.load
        monkeypatch.setattr(cache, "load", lambda key: load(key) or content)
    assert tile_in_use(polyopt.load("spec.py", "product"), arguments()) == (64, 64)


def test_without_a_cache_the_winner_lasts_for_the_process(product, monkeypatch):
    monkeypatch.setattr(cache, "store", lambda key, data: None)
    assert "for one process only" in str(product.tune(*arguments(), seconds=ONE_CANDIDATE))
    assert tile_in_use(product, arguments()) == FASTEST


@pytest.mark.parametrize(("n", "against"), [(40, "Python"), (90, "the model's choice")])
def test_a_wrong_candidate_stops_the_search(product, compiled, monkeypatch, n, against):
    call = Dispatcher.call
    monkeypatch.setattr(Dispatcher, "call", lambda d, v: None if d.options.tile else call(d, v))
    with pytest.raises(polyopt.MismatchError, match=f"in tile 64,128, but .* in {against}"):
        product.tune(*arguments(n=n), seconds=100)
    assert not tuned_entries(compiled)


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"layout": "source"}, "no tiles to tune: only the blocked layout has them"),
        ({"time": ["k"]}, "no tiles to tune: `time` and `space` impose"),
        ({"tile": [8]}, "has its `tile` option set"),
    ],
)
def test_options_that_leave_nothing_to_tune(product, options, why):
    with pytest.raises(polyopt.ScheduleError, match=why):
        product.options(**options).tune(*arguments())


def test_a_nest_without_tiles():
    with pytest.raises(polyopt.ScheduleError, match="`dot` has no tiles to tune: it runs in the"):
        polyopt.kernel(sweeps.dot).tune(np.ones(5), np.ones(5))


def test_overlapping_arguments(product):
    a, b, _, n = arguments()
    with pytest.raises(polyopt.InputError, match="overlap"):
        product.tune(a, a, b, n)


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), float("inf"), "5", True, None])
def test_a_bad_budget(product, seconds):
    with pytest.raises(polyopt.InputError, match="positive number of seconds"):
        product.tune(*arguments(), seconds=seconds)


@pytest.mark.parametrize(
    ("name", "tile"),
    [
        ("jacobi", (8, 16, 256)),
        ("seidel", (4, 8, 128)),
        ("levenshtein", (512, 128)),
        ("binomial_tree", (16, 256)),
        ("triangular_product", (32, 16)),
    ],
)
def test_the_search_starts_from_the_option_that_gives_the_models_plan(name, tile):
    function, make = sweeps.CASES[name]
    assert tile_sizes(plan_of(function, *make(5), layout="blocked", tile=tile)) == tile
