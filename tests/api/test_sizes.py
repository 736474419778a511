"""Each call is planned for a class of its sizes, and its scratch is bounded by its data."""

import numpy as np
import pytest

import polyopt
from benchmarks.nests import cliffs
from polyopt.api.arguments import size_values
from polyopt.api.kernel import dispatcher_of
from polyopt.apps.specs import cyk
from polyopt.base.sizes import rounded
from polyopt.runtime.jit import backend

pytestmark = pytest.mark.usefixtures("by_size")


def sizes_of(kernel, *args):
    dispatcher = dispatcher_of(kernel)
    return dispatcher.sizes(dispatcher.describe(args))


def compiled(kernel, *args):
    dispatcher = dispatcher_of(kernel)
    return dispatcher.variant(dispatcher.describe(args)).compiled


def blank(*shape):
    """It takes no memory, but has the strides of a dense array."""
    return np.lib.stride_tricks.as_strided(np.zeros(1), shape, np.empty((0, *shape)).strides[1:])


def chart(n):
    return np.zeros((n + 1, n)), n


def test_a_small_call_runs_as_written_and_a_large_one_in_tiles():
    kernel = polyopt.kernel(cyk)
    assert [compiled(kernel, *chart(n)).layout for n in (8, 900)] == ["source", "blocked"]
    assert compiled(kernel.options(by_size=False), *chart(8)).layout == "blocked"
    assert compiled(kernel.options(layout="blocked"), *chart(8)).layout == "blocked"


def test_a_few_classes_serve_all_sizes():
    kernel = polyopt.kernel(cyk)
    classes = {n: sizes_of(kernel, np.zeros((n, n)), n) for n in range(2000)}
    assert len(set(classes.values())) <= 6
    # The native entry tells calls apart by no more than this.
    assert len({(rounded(n), sizes) for n, sizes in classes.items()}) == len(
        {*map(rounded, classes)}
    )


def test_the_class_does_not_depend_on_the_threads():
    kernel = polyopt.kernel(cyk)
    assert len({sizes_of(kernel.options(threads=n), *chart(300)) for n in (1, 2, 7)}) == 1


def test_a_tiny_extent_is_a_constant_only_in_a_large_call():
    kernel = polyopt.kernel(cliffs.close_pairs)
    assert not sizes_of(kernel, np.zeros((100, 3)), 0.1).fixed
    assert sizes_of(kernel, np.zeros((3000, 3)), 0.1).constants == {
        "x.shape[1]": 3,
        "x.strides[0]": 3,
    }
    assert sizes_of(kernel, np.zeros((3000, 6))[:, :3], 0.1).constants == {"x.shape[1]": 3}


def test_calls_that_differ_in_a_constant_get_their_own_code():
    kernel, rng = polyopt.kernel(cliffs.product), np.random.default_rng(0)
    for fields, room in [(3, 3), (2, 2), (3, 4), (4, 4), (3, 3)]:
        a = rng.integers(0, 9, (100_000, room)).astype(float)[:, :fields]
        b, c = rng.integers(0, 9, (fields, 3)).astype(float), np.zeros((100_000, 3))
        kernel(a, b, c)
        assert (c == a @ b).all()


def test_classes_with_equal_plans_share_their_code(monkeypatch, tmp_path):
    def scale(x):
        for i in range(len(x)):
            x[i] *= 3

    monkeypatch.setenv("POLYOPT_CACHE_DIR", str(tmp_path))
    kernel, texts, build = polyopt.kernel(scale), [], backend.object_code
    monkeypatch.setattr(backend, "object_code", lambda *a: texts.append(a[0]) or build(*a))
    for n in (10_000, 100_000, 3_000_000):
        kernel(x := np.ones(n))
        assert (x == 3).all()
    assert sum("kernel_scale" in each for each in texts) == 1


@pytest.mark.parametrize("layout", ["auto", "blocked", "channels"])
@pytest.mark.parametrize(
    ("function", "args"),
    [
        (cliffs.bounded_spans, (blank(11, 800_000), 800_000, 10)),
        (cliffs.banded_update, (blank(1_000_000, 5), 5)),
        (cliffs.close_pairs, (blank(20_000, 3), 0.1)),
        (cliffs.product, (blank(2, 4_000_000), blank(4_000_000, 2), blank(2, 2))),
        (cliffs.product, (blank(400_000, 3), blank(3, 3), blank(400_000, 3))),
    ],
)
@pytest.mark.filterwarnings("ignore::polyopt.PolyoptWarning")
def test_scratch_is_a_small_multiple_of_the_data(function, args, layout):
    kernel = polyopt.kernel(function, layout=layout)
    found, arguments = compiled(kernel, *args), dispatcher_of(kernel).describe(args)
    data = sum(each.nbytes for each in args if isinstance(each, np.ndarray))
    assert found.scratch_bytes(size_values(found.nest.arguments, arguments)) <= 8 * data


def test_check_also_tries_the_plan_for_large_sizes():
    kernel = polyopt.kernel(cyk)
    kernel.check(np.ones((9, 8)), 8)
    variants = dispatcher_of(kernel).program._variants.values()
    assert {each.compiled.layout for each in variants} == {"source", "blocked"}


def test_too_small_an_array_of_many_axes_is_named():
    def corner(x):
        for i in range(2):
            x[0, 0, 0, 0, 0, 0, 0, 0, i] = 1

    with pytest.raises(IndexError, match="axis 8 of `x` has length 1, but the loops need 2"):
        polyopt.kernel(corner)(np.zeros((1,) * 9))
