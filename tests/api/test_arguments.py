"""Every kind of argument gives Python's result, or an error that says what to pass instead."""

import array
import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import polyopt
from polyopt.api.arguments import describe, overlaps_itself


@polyopt.kernel
def add(dst, src):
    for i in range(len(dst)):
        dst[i] += src[i]


@polyopt.kernel
def number(table):
    for i in range(table.shape[0]):
        for j in range(table.shape[1]):
            table[i, j] += 10 * i + j


@polyopt.kernel
def total(x, n):
    result = 0
    for i in range(n):
        result += x[i]
    return result


@polyopt.kernel
def identity(x):
    return x


def misaligned(values):
    shifted = np.zeros(8 * len(values) + 1, np.uint8)[1:].view(np.int64)
    shifted[:] = values
    return shifted


def test_overlap_is_noticed_after_calls_without_it():
    add(np.arange(3), np.arange(3))
    a = np.array([1, 2, 3, 4])
    add(a[1:], a[:3])
    assert a.tolist() == [1, 3, 6, 10]


@pytest.mark.parametrize(
    "views",
    [
        lambda a: (a, a),
        lambda a: (a[1:], a[:-1]),
        lambda a: (a[::-1], a),
        lambda a: (a[::2], a[1::2]),
        lambda a: (a[2::2], a[:-2:2]),
        lambda a: (as_strided(a, (50,), (0,)), np.arange(50)),
        lambda a: (a, np.broadcast_to(np.int64(7), a.shape)),
        lambda a: (a[:50], a.view(np.int32)),
    ],
)
def test_views(views):
    got, wanted = np.arange(100), np.arange(100)
    add(*views(got))
    add.py_func(*views(wanted))
    assert got.tolist() == wanted.tolist()


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a,
        lambda a: a.T,
        lambda a: a[::-1, ::-2],
        lambda a: a[1:5, 2:],
        lambda a: a[:, 3:4],
        lambda a: a[2:3, ::2],
        lambda a: a[:0],
        lambda a: as_strided(a, (5, 20), (8, 8)),
    ],
)
def test_strides(view):
    got, wanted = np.zeros((6, 21)), np.zeros((6, 21))
    number(view(got))
    number.py_func(view(wanted))
    assert got.tolist() == wanted.tolist()


def test_self_overlap_is_never_missed():
    random = np.random.default_rng(0)
    for _ in range(500):
        shape, steps = random.integers(1, 4, 3), random.integers(-6, 7, 3)
        view = as_strided(np.arange(100)[50:], shape, 8 * steps)
        assert overlaps_itself(view) or len(np.unique(view)) == view.size


def test_short_axes_need_no_variants_of_their_own():
    a = np.zeros((4, 4))
    views = [a, a[:1], a[:, :1], a[:0], a.T[:1, :1], a[::2, :1], a[:, :1].T[:0]]
    assert len({describe("a", view).type for view in views}) == 1


@pytest.mark.parametrize("make", [misaligned, lambda values: np.array(values, ">i8")])
def test_foreign_memory_is_copied_in_and_out(make):
    dst = make([1, 2, 3])
    add(dst, make([10, 20, 30]))
    assert dst.tolist() == [11, 22, 33]
    with pytest.raises(polyopt.SpecError, match="misaligned or byte-swapped and also overlaps"):
        add(dst[1:], dst[:-1])


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview, lambda b: array.array("B", b)])
def test_buffers_hold_python_numbers(kind):
    result = total(kind(b"\xff\xff\xff"), 3)
    assert (type(result), result) == (int, 765)


def test_buffers_and_memory_maps_are_written_in_place(tmp_path):
    for dst in (bytearray(2), np.memmap(tmp_path / "data", np.uint8, "w+", shape=2)):
        add(dst, b"\1\2")
        assert list(dst) == [1, 2]


def test_read_only_arguments():
    frozen = np.arange(3)
    add(frozen, np.arange(3))
    frozen.flags.writeable = False
    add(np.arange(3), frozen)
    with pytest.raises(ValueError, match=r"'dst' is read-only.*dst\.copy\(\)"):
        add(frozen, np.arange(3))
    with pytest.raises(TypeError, match=r"'dst' is read-only.*bytearray\(dst\)"):
        add(b"ab", b"\0\0")


@pytest.mark.parametrize(
    "value", [True, -(2**63), 0.1, np.True_, np.int8(-3), np.uint64(2**64 - 1), np.float32(0.1)]
)
def test_scalars_pass_unchanged(value):
    @polyopt.kernel
    def store(out, x):
        out[0] = x

    out = np.zeros(1, np.asarray(value).dtype)
    store(out, value)
    assert out[0] == value
    assert type(identity(value)) is type(value)


@pytest.mark.parametrize("n", [4, np.uint64(4), np.int8(4)])
def test_sizes_of_any_integer_type(n):
    assert total(np.arange(9), n) == 6


@pytest.mark.parametrize(
    ("value", "advice"),
    [
        (range(2), "type range; pass a NumPy array, such as np.asarray(x)"),
        ({1: 2}, "type dict; pass a NumPy array, a number, a str, a buffer such as bytes"),
        (1j, "type complex"),
        (np.float16(1), "dtype float16; pass a Python number"),
        (np.zeros(1, np.float16), "pass x.astype(np.float32)"),
        (np.zeros(1, complex), "pass x.real and x.imag"),
        (np.zeros(1, object), "dtype object; pass an array of bool, integers"),
        (np.zeros(1, "i4,f4"), "pass each field"),
        (np.array(["a"]), "pass x.view(np.uint32)"),
        (np.array([b"a"]), "pass x.view(np.uint8)"),
        (np.array(1.0), "pass x[()] for its value"),
        (np.ma.array([1]), "pass a plain array, such as x.filled()"),
        (np.ones((1, 1)).view(np.matrix), "is a matrix, which has its own rules for indexing"),
        (2**63, "does not fit in int64; pass np.uint64(x)"),
        (-(2**70), "does not fit in int64; pass float(x)"),
        (np.broadcast_to(0.0, 2**40), "extents must be below 2**40"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_unsupported(value, advice):
    with pytest.raises(polyopt.SpecError, match=f"argument 'x' .*{re.escape(advice)}"):
        identity(value)


@pytest.mark.parametrize("n", [2**40, -(2**40), 2**100, np.uint64(2**64 - 1)])
def test_huge_sizes(n):
    with pytest.raises(polyopt.SpecError, match=r"'n' is used as a size.*below 2\*\*40"):
        total(np.arange(3), n)
