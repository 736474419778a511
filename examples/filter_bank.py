"""A bank of band-pass filters, as a stream program: one signal in, and one out for each band.

python examples/filter_bank.py
"""

import itertools

import numpy as np

from polyopt import stream

RATE = 16_000
EDGES = (100, 1000, 2500, 4500, 7000)


@stream.kernel
def fir(src, dst, taps):
    total = taps[0] * src.peek(0)
    for k in range(1, len(taps)):
        total += taps[k] * src.peek(k)
    dst.push(total)
    src.pop()


def band_pass(low, high, count=64):
    """The taps of the difference of two low-pass filters, under a Hamming window."""
    times = np.arange(count) - (count - 1) / 2
    below, above = (2 * edge / RATE * np.sinc(2 * edge / RATE * times) for edge in (low, high))
    return ((above - below) * np.hamming(count)).astype(np.float32)


BANDS = [band_pass(low, high) for low, high in itertools.pairwise(EDGES)]
bank = stream.splitjoin(*(fir(taps) for taps in BANDS), join=None)

if __name__ == "__main__":
    tone = np.sin(2 * np.pi * 3500 / RATE * np.arange(RATE)).astype(np.float32)
    print(bank.explain(tone))
    for (low, high), band in zip(itertools.pairwise(EDGES), bank.run(tone), strict=True):
        print(f"{low} to {high} Hz: amplitude {np.abs(band).max():.2f}")
