"""An FM demodulator, as a stream program: interleaved I and Q samples in, and sound out.

python examples/fm_radio.py
"""

import math

import numpy as np

from polyopt import stream

RATE, DEVIATION, DECIMATION = 240_000, 75_000, 5


@stream.kernel
def discriminate(src, dst, gain):
    """The angle between one sample and the next."""
    i, q = src.pop(), src.pop()
    next_i, next_q = src.peek(0), src.peek(1)
    dst.push(gain * math.atan2(i * next_q - q * next_i, i * next_i + q * next_q))


@stream.kernel
def decimate(src, dst, taps, factor):
    total = 0.0
    for k in range(len(taps)):
        total += taps[k] * src.peek(k)
    dst.push(total)
    for _ in range(factor):
        src.pop()


@stream.kernel
def de_emphasise(src, dst, weight, level):
    """A kernel's state is an array that it writes."""
    level[0] += weight * (src.pop() - level[0])
    dst.push(level[0])


low_pass = np.sinc((np.arange(48) - 23.5) * 2 * 15_000 / RATE) * np.hamming(48)
radio = stream.pipeline(
    discriminate(gain=RATE / (2 * math.pi * DEVIATION)),
    decimate(low_pass / low_pass.sum(), DECIMATION),
    de_emphasise(weight=1 - math.exp(-DECIMATION / (RATE * 75e-6)), level=np.zeros(1)),
)


def broadcast(sound):
    return np.exp(2j * np.pi * DEVIATION / RATE * np.cumsum(sound)).view(np.float64)


if __name__ == "__main__":
    print(radio.explain())
    heard = radio.run(broadcast(np.sin(2 * np.pi * 440 / RATE * np.arange(RATE))))
    pitch = np.abs(np.fft.rfft(heard)).argmax() * RATE / DECIMATION / len(heard)
    print(f"a tone of {pitch:.0f} Hz")
