"""The hashes of `fatfish_env.utils.chance`, for one key at a time."""

import numpy as np

from fatfish_env.engine.compiler import inner
from fatfish_env.engine.state import MASKS
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import GOLDEN, MIX_1, MIX_2

# For every set of actions, as bits: how many it has, and which they are.
_SIZES = MASKS.sum(1).astype(np.int8)
_MEMBERS = np.argsort(~MASKS, axis=1, kind="stable").astype(np.int8)


@inner
def mix(key: np.uint64, counter: int) -> np.uint64:
    """Return a new key."""
    bits = key + (np.uint64(counter) + np.uint64(1)) * GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * MIX_1
    bits = (bits ^ (bits >> np.uint64(27))) * MIX_2
    return bits ^ (bits >> np.uint64(31))


@inner
def below(key: np.uint64, counter: int, limit: int) -> int:
    """Return a whole number from 0 up to but excluding the limit."""
    return int(np.int64(mix(key, counter) >> np.uint64(32)) * limit >> 32)


@inner
def choose(actions: int, key: np.uint64, counter: int) -> int:
    """Return one action, chosen uniformly from those whose bits are set."""
    index = np.uint64(actions)
    return int(np.int64(_MEMBERS[index, below(key, counter, _SIZES[index])]))


@inner
def draw(items: Array, size: int, place: int, key: np.uint64, counter: int) -> int:
    """Take the step at `place` of a Fisher-Yates shuffle of the first `size` items, and return the item drawn."""
    other = np.uint64(place + below(key, counter + place, size - place))
    item: int = items[other]
    items[other] = items[place]
    return item
