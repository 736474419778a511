"""A run-length coder and its decoder, as stream programs whose rates depend on the data.

python examples/run_length.py
"""

import numpy as np

from polyopt import stream

END = -1


@stream.kernel
def encode(src, dst: np.uint8):
    """A run is complete only once another item follows it, so the input must close with END."""
    byte, count = src.pop(), 1
    while count < 255 and src.peek(0) == byte:
        src.pop()
        count += 1
    dst.push(count)
    dst.push(byte)


@stream.kernel
def decode(src, dst):
    count, byte = src.pop(), src.pop()
    for _ in range(count):
        dst.push(byte)


def compress(chunks):
    """Takes bytes a chunk at a time, and gives their code likewise."""

    def items():
        yield from (np.frombuffer(each, np.uint8) for each in chunks)
        yield [END]

    return encode.chunks(items(), dtype=np.int16)


if __name__ == "__main__":
    print(stream.pipeline(encode, decode).explain(np.int16))
    text = [b"W" * 300 + b"BB", b"BWWW"]
    code = np.concatenate(list(compress(text)))
    assert decode.run(code).tobytes() == b"".join(text)
    print("306 bytes become", *code)
