"""Naive search for words, and awkward inputs to compare with it."""

import io

CASES = [
    "kK\N{KELVIN SIGN}",
    "sS\u017f",
    "aA",
    "éÉ",
    "σςΣ",
    "ßẞ",
    "ⱥȺ",
    "\u0440\u0420",
    "𐐨𐐀",
    "-",
    "中",
]
FOLD = {ord(case): cases[0] for cases in CASES for case in cases}


def naive(words, text, longest=False):
    found = []
    for word in set(words):
        at, number = text.find(word), words.index(word)
        while at >= 0:
            found.append((at, at + len(word), number))
            at = text.find(word, at + 1)
    if not longest:
        return sorted(found, key=lambda row: (row[1], row[0]))
    chosen = []
    for row in sorted(found, key=lambda row: (row[0], -row[1])):
        if not chosen or row[0] >= chosen[-1][1]:
            chosen.append(row)
    return chosen


def naive_ignoring_case(words, text, longest):
    offsets = [0]
    for letter in text:
        offsets.append(offsets[-1] + len(letter.encode(errors="surrogateescape")))
    found = naive([word.translate(FOLD) for word in words], text.translate(FOLD), longest)
    return [(offsets[start], offsets[end], word) for start, end, word in found]


class Dribble(io.RawIOBase):
    def __init__(self, data, rng):
        self.data, self.rng = io.BytesIO(data), rng

    def readinto(self, room):
        return self.data.readinto(room[: self.rng.choice([1, 2, 7, 300, 20_000])])
