"""Random numbers that depend on no library's version: SplitMix64 hashes of a key and a counter."""

import hashlib

import numpy as np

from fatfish_env.errors import ArgumentError, shown
from fatfish_env.utils.arrays import Array

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
MIX_2 = np.uint64(0x94D049BB133111EB)
_ONE, _SHIFT_1, _SHIFT_2, _SHIFT_3 = (np.array(number, np.uint64) for number in (1, 30, 27, 31))
LICENCE_COUNTER = 1000
"""Licences are drawn with counters from here on, so that a deal has the same cards with and without them."""


def stream_key(seed: int, stream: str) -> np.uint64:
    """Return the key from which the deals of one seed and one stream descend."""
    digest = hashlib.blake2b(f"{stream}:{seed:x}".encode(errors="surrogatepass"), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


def draw_keys(rng: np.random.Generator, count: int) -> Array:
    """Return uint64 keys. NumPy promises that a bit generator's raw stream stays; its other methods may change."""
    try:
        source = rng.bit_generator
    except AttributeError:
        raise ArgumentError(f"rng must come from numpy.random.default_rng, not be {shown(rng)}") from None
    return source.random_raw(count)


def mix(keys: Array, counters: Array | int) -> Array:
    """Return a new key for each key and counter; they broadcast."""
    bits: Array = keys + (np.array(counters, ndmin=1).astype(np.uint64) + _ONE) * GOLDEN
    bits ^= bits >> _SHIFT_1
    bits *= MIX_1
    bits ^= bits >> _SHIFT_2
    bits *= MIX_2
    bits ^= bits >> _SHIFT_3
    return bits


def mix_one(key: int, counter: int) -> int:
    """Return `mix` of plain integers."""
    bits = (key + (counter + 1) * int(GOLDEN)) % 2**64
    bits = (bits ^ (bits >> 30)) * int(MIX_1) % 2**64
    bits = (bits ^ (bits >> 27)) * int(MIX_2) % 2**64
    return bits ^ (bits >> 31)


def below(keys: Array, counters: Array | int, limits: Array | int) -> Array:
    """Return a whole number from 0 up to but excluding each limit."""
    upper_half = (mix(keys, counters) >> np.uint64(32)).astype(np.int64)
    return (upper_half * limits) >> 32


def choose(allowed: Array, keys: Array, counters: Array | int = 0) -> Array:
    """Return the place of one uniformly chosen True in each row of `allowed`."""
    so_far = allowed.T.astype(np.int8, order="C")
    for place in range(1, len(so_far)):  # many times faster than `cumsum` along so short an axis
        so_far[place] += so_far[place - 1]
    passed = (so_far <= below(keys, counters, so_far[-1]).astype(np.int8)).sum(0, dtype=np.int8)
    return np.asarray(passed * (so_far[-1] > 0), np.int64)


def draw_from(probabilities: Array, rng: np.random.Generator) -> Array:
    """Return one place for each row of `probabilities`."""
    with np.errstate(divide="ignore"):
        return draw_actions(np.log(probabilities), rng)


def draw_actions(logits: Array, rng: np.random.Generator) -> Array:
    """Return one place from the softmax of each row of `logits`, drawn by adding Gumbel noise."""
    bits = mix(draw_keys(rng, len(logits))[:, None], np.arange(logits.shape[1])) >> np.uint64(12)
    return np.asarray((logits - np.log(-np.log((bits + 0.5) / 2**52))).argmax(1))
