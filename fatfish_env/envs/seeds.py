"""What an environment's seed decides: the deals and the learner's seats."""

from typing import Any

import numpy as np
from gymnasium.utils import seeding

from fatfish_env.games import Games
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import GOLDEN, LICENCE_COUNTER, below, draw_keys, mix, mix_one, stream_key
from fatfish_env.utils.checks import whole_number

_SEAT_COUNTER = 2 * LICENCE_COUNTER
"""Beyond the counters that a deal uses, so that the seat tells nothing of the cards."""
_PER_GOLDEN = np.uint64(pow(int(GOLDEN), -1, 2**64))


def checked_seed(seed: object) -> int | None:
    """Return the argument ``seed=`` as an int, or None."""
    return None if seed is None else whole_number("seed", seed, 0)


def fresh_seed(rng: np.random.Generator) -> int:
    """Return a seed that is drawn from `rng`."""
    return int(draw_keys(rng, 1)[0])


def first_seed(env: Any) -> int:
    """Seed a Gymnasium environment that was given no seed, so that its ``np_random_seed`` repeats what follows."""
    if env.np_random_seed == -1:  # The user has set a generator, whose seed is unknown.
        return fresh_seed(env.np_random)
    env._np_random, seed = seeding.np_random(env.np_random_seed)
    return seed


def drawn_seats(games: Games, chosen: Array) -> Array:
    """Return a seat for each chosen game. Like its deal, it depends only on seed, index and episode."""
    if len(games) == 1:  # Plain integers are ten times quicker than arrays of one.
        key = mix_one(mix_one(int(games._key), games._deal_ids.item()), games._episodes.item())
        return np.array([(mix_one(key, _SEAT_COUNTER) >> 32) * games.rules.players >> 32])
    keys = mix(mix(np.array([games._key]), games._deal_ids[chosen]), games._episodes[chosen])
    return below(keys, _SEAT_COUNTER, games.rules.players)


def reseed(games: Games, chosen: Array, seeds: list[int], indices: Array | int) -> None:
    """Make the next `reset` of the chosen games start the deals that other seeds give at `indices`.

    A deal is hashed from ``key + deal_id * GOLDEN``, modulo 2**64, where the key comes from the seed. A batch has only
    one key, so each game gets the deal id that makes this sum what the other seed's key would have made it.
    """
    keys = np.array([stream_key(seed, "play") for seed in seeds], np.uint64)
    games._deal_ids[chosen] = ((keys - games._key) * _PER_GOLDEN).view(np.int64) + indices
    games._episodes[chosen] = -1
