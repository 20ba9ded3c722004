"""Random numbers that depend on no library's version: SplitMix64 hashes of a key and a counter."""

import hashlib

import numpy as np

from fatfish_env.engine.state import Array
from fatfish_env.errors import ArgumentError, shown

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
MIX_1, MIX_2 = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
LICENCE_COUNTER = 1000
"""Licences are drawn with counters from here on, so that a deal has the same cards with and without them."""


def stream_key(seed: int, stream: str) -> np.uint64:
    """Return the key from which the deals of one seed and one stream descend."""
    digest = hashlib.blake2b(f"{stream}:{seed:x}".encode(), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


def draw_keys(rng: np.random.Generator, count: int) -> Array:
    """Return uint64 keys. NumPy promises that a bit generator's raw stream stays; its other methods may change."""
    try:
        return rng.bit_generator.random_raw(count)
    except AttributeError:
        raise ArgumentError(f"rng must come from numpy.random.default_rng, not be {shown(rng)}") from None


def mix(keys: Array, counters: Array | int) -> Array:
    """Return a new key for each key and counter; they broadcast."""
    bits = keys + (np.atleast_1d(counters).astype(np.uint64) + np.uint64(1)) * GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * MIX_1
    bits = (bits ^ (bits >> np.uint64(27))) * MIX_2
    return bits ^ (bits >> np.uint64(31))


def below(keys: Array, counters: Array | int, limits: Array | int) -> Array:
    """Return a whole number from 0 up to but excluding each limit."""
    upper_half = (mix(keys, counters) >> np.uint64(32)).astype(np.int64)
    return (upper_half * limits) >> 32


def choose(allowed: Array, keys: Array, counters: Array | int = 0) -> Array:
    """Return the place of one uniformly chosen True in each line of `allowed`."""
    so_far = allowed.cumsum(1, dtype=np.int8)
    return np.asarray((so_far > below(keys, counters, so_far[:, -1])[:, None]).argmax(1))
