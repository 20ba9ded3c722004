"""Seeded damage to good input: to its bytes, its words, and the values in its JSON."""

import gzip
import json
import re

_SPACED_WORDS = r"""
    0 -1 1 2 6 7 12 13 100 101 128 32768 4294967296 1e999 2.5 -0 0x10 1_0 nan NaN inf true false null None
    [ ] { } [] {} [[ ]] " ' ''' = , ; : / @ @3 # . ? & % %00 - + \ \u0000 \ud800 1979-05-27
    R3 p6 R0 X9 players licences license licence_pool version kind record final count raise drawn fiasco
    colours cards_each hand_size rows row_count catch_size tiny 3 4 5 row end
"""
WORDS = [
    *_SPACED_WORDS.split(),
    '"""',
    *("", " ", "\n", "\r", "\t", "\0", "\ufeff", "\u2028", "\xa0", "\u0130", "\xb2", "\u0663", "e\u0301", "\U0001f41f"),
    *("9" * 5000, "0x" + "f" * 5000, "[" * 3000, "a." * 3000, "x" * 70_000),
]
VALUES = [
    None,
    True,
    -1,
    0,
    1,
    3,
    13,
    2**70,
    2.5,
    float("nan"),
    "",
    "R3",
    "modest",
    "\ud800",
    [],
    {},
    [[]],
    [None],
    {"": 1},
]
ENCODINGS = ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def mangled_text(text, rng):
    """One to four changes to a text."""
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        text = rng.choice((_word, _word, _word, _stretch, _json_value))(text, rng)
    return text


def mangled_file(text, rng):
    """The bytes of a changed text, at times in another encoding, compressed or damaged."""
    text = mangled_text(text, rng) if rng.random() < 0.85 else text
    data = text.encode(rng.choice(ENCODINGS) if rng.random() < 0.2 else "utf-8", "replace")
    data = gzip.compress(data, mtime=0) if rng.random() < 0.1 else data
    return mangled_bytes(data, rng) if rng.random() < 0.2 else data


def mangled_bytes(data, rng, within=None):
    """Bytes that are cut off, or have a few others put in."""
    place = rng.randrange(min(within or len(data), len(data)) + 1)
    rest = data[place + rng.randrange(3) :] if rng.random() < 0.7 else b""
    return data[:place] + rng.randbytes(rng.randrange(3)) + rest


def _word(text, rng):
    words = re.findall(r"\w+|\W", text) or [""]
    place = rng.choice([place for place, word in enumerate(words) if word != " "] or [0])
    alike = [word for word in words if (len(word), word.isdigit()) == (len(words[place]), words[place].isdigit())]
    words[place] = rng.choice((words[place], "", "", "")) + rng.choice(rng.choice((WORDS, WORDS, words, alike)))
    return "".join(words)


def _stretch(text, rng):
    low = rng.randrange(len(text) + 1)
    high = low + rng.choice((1, 3, 10, 100, len(text)))
    part = text[low:high]
    return text[:low] + rng.choice(("", part * 2, part.swapcase(), part[::-1])) + text[high:]


def _json_value(text, rng):
    first, _, rest = text.partition("\n")
    try:
        holder = root = [json.loads(first)]
        key = 0
        while isinstance(holder[key], dict | list) and holder[key] and (holder is root or rng.random() < 0.7):
            holder = holder[key]
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if holder is not root and rng.random() < 0.2:
            del holder[key]
        else:
            holder[key] = rng.choice(VALUES)
        return f"{json.dumps(root[0])}\n{rest}"
    except (ValueError, RecursionError):
        return _word(text, rng)
