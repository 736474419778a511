"""The plans for nests that are not products: tiled bands, pivots and partial results."""

import functools

import pytest

from polyopt.nest.affine import Quotient
from polyopt.partitions.layouts.tiled import has_tiles
from polyopt.partitions.plan.plans import Leaf, Level, descend
from tests.partitions.harness import assert_agrees, scheduled
from tests.programs.interpreter import interpreted
from tests.programs.sweeps import CASES

ALIGNMENTS = ("levenshtein", "common_subsequence", "local_alignment")


@functools.cache
def found(name, **options):
    function, make = CASES[name]
    return scheduled(function, *make(5), **options).plan


def deepest(plan):
    """The levels around the statement with the most, and their functions for that statement."""
    steps = (each for region in plan.regions for each in descend(region.step))
    leaf, levels = max((s for s in steps if isinstance(s[0], Leaf)), key=lambda s: len(s[1]))
    return levels, [level.functions[leaf.statements[0]] for level in levels]


def tiles(function):
    return {str(a.dividend): a.divisor for a, _ in function.terms if isinstance(a, Quotient)}


def partial_results(plan):
    arrays = {r.variable for each in plan.computation.statements for r in each.references}
    return {v.name.partition(".")[0]: len(v.shape) for v in arrays if ".by_block" in v.name}


@pytest.mark.parametrize(("name", "skewed"), [("jacobi", "2 * _ + i"), ("seidel", "_ + i")])
def test_stencils_are_tiled_in_time_and_run_as_wavefronts(name, skewed):
    (front, across, *_), functions = deepest(found(name))
    assert (front.kind, across.kind, across.threads) == ("time", "space", True)
    assert tiles(functions[0]).keys() == {"_", skewed}
    assert tiles(functions[1]).keys() == {"_"}
    assert len(tiles(functions[2])) == 1


def test_jacobi_keeps_its_rows_in_vectors():
    levels, functions = deepest(found("jacobi"))
    assert (str(functions[-1]), levels[-1].vector) == ("j", True)


def test_seidel_has_no_recurrence_in_its_innermost_loop():
    levels, _ = deepest(found("seidel"))
    assert (levels[-1].kind, levels[-1].carried) == ("space", ())


@pytest.mark.parametrize("name", ALIGNMENTS)
def test_alignments_run_along_antidiagonals_in_vectors_and_threads(name):
    levels, functions = deepest(found(name))
    roles = [(each.kind, each.threads, each.vector) for each in levels]
    time = ("time", False, False)
    assert roles == [time, ("space", True, False), time, ("space", False, True)]
    assert tiles(functions[0]).keys() == {"i", "i + j"}
    assert str(functions[2]) == "i + j"


def test_the_tile_option_sets_the_sizes_and_its_last_repeats():
    _, functions = deepest(found("jacobi", layout="blocked", tile=(8, 64)))
    sizes = {key: size for function in functions for key, size in tiles(function).items()}
    assert sizes == {"_": 8, "2 * _ + i": 64, "2 * _ + j": 64}


@pytest.mark.parametrize("layout", ["source", "channels"])
def test_only_the_blocked_layout_has_tiles(layout):
    assert not any(has_tiles(each.step) for each in found("jacobi", layout=layout).regions)


def test_shortest_paths_is_split_around_its_pivots():
    plan = found("shortest_paths")
    assert len(plan.computation.statements) == 9
    paths = [levels for s, levels in descend(plan.regions[0].step) if isinstance(s, Leaf)]
    assert all(levels[0].kind == "time" and levels[-1].kind == "space" for levels in paths)
    # The four quadrants around row k and column k hold nearly all the work.
    fast = [levels for levels in paths if levels[1].threads and levels[-1].vector]
    assert len(fast) >= 4


@pytest.mark.parametrize(("name", "ranks"), [("dot", {"total": 1}), ("normal_product", {"y": 2})])
def test_blocks_with_their_own_partial_results_are_threaded(name, ranks):
    plan = found(name)
    assert partial_results(plan) == ranks
    steps = (region.step for region in plan.regions)
    main = max(steps, key=lambda step: len(list(descend(step))))
    assert main.threads and set(map(str, main.functions.values())) == {"partial.block"}
    assert any(isinstance(each, Level) and each.vector for each, _ in descend(main))


@pytest.mark.parametrize("name", ["dot", "normal_product"])
def test_sums_kept_in_order_have_no_partial_results(name):
    assert not partial_results(found(name, reassociate=False))


@pytest.mark.parametrize("name", ["jacobi", "seidel", "levenshtein", "shortest_paths"])
def test_parallel_cells_may_run_in_any_order(name):
    function, make = CASES[name]
    scrambled = interpreted(scheduled(function, *make(5), tile=(2, 4)).nest)
    for n in (1, 3, 13):
        assert_agrees(function, scrambled, make(n), 1e-12, f"n = {n}")
