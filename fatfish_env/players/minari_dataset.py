"""Episodes as a Minari dataset. Writing one needs the extra ``minari``."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np

from fatfish_env.actions import ACTIONS
from fatfish_env.errors import ArgumentError, FatFishError, shown
from fatfish_env.games import Games
from fatfish_env.layout import HIGH, LOW, observation_size
from fatfish_env.utils.arrays import Array


class Episode(NamedTuple):
    """The decisions of one seat in one game.

    Attributes:
        opponents: What `make_agent` makes them from, in playing order after the seat; None where that is unknown.
        ended: The game after its last action, as a batch of one.
    """

    observations: Array
    masks: Array
    actions: Array
    rewards: Array
    seat: int
    opponents: tuple[str | None, ...]
    ended: Games


def write_dataset(dataset_id: str, episodes: list[Episode], metadata: dict[str, Any]) -> Any:
    """Write the episodes, and return the dataset."""
    try:
        from minari import create_dataset_from_buffers
        from minari.data_collector import EpisodeBuffer
        from minari.dataset.minari_dataset import parse_dataset_id
        from minari.storage import get_dataset_path
    except ImportError as cause:
        raise FatFishError('to_minari needs Minari: pip install ".[minari]" in the checkout') from cause
    try:
        parse_dataset_id(dataset_id)
    except (ValueError, TypeError):
        raise ArgumentError(f"a Minari id is like fatfish/ppo-v0, with a version, not {shown(dataset_id)}") from None
    if (path := get_dataset_path(dataset_id)).exists():
        raise ArgumentError(f"the Minari dataset {dataset_id} exists in {path}: give another name or version")
    if not episodes:
        raise ArgumentError("the rollout has no decisions to write")
    buffers = [EpisodeBuffer(**_arrays(episode)) for episode in episodes]
    return create_dataset_from_buffers(dataset_id, buffers, **_environment(episodes) | metadata)


def _arrays(episode: Episode) -> dict[str, Any]:
    """Return a seat's decisions, followed by what it sees after the last action of the game."""
    last = episode.ended.view(episode.seat)
    is_last = np.arange(len(episode.actions)) == len(episode.actions) - 1
    masks = np.concatenate([episode.masks, last.action_mask()])
    return {
        "observations": np.concatenate([episode.observations, last.observe()]),
        "actions": episode.actions,
        "rewards": episode.rewards,
        "terminations": is_last & last.done,
        "truncations": is_last & ~last.done,
        "infos": {"action_mask": masks.view(np.int8), "seat": last.seat.repeat(len(masks))},
    }


def _environment(episodes: list[Episode]) -> dict[str, Any]:
    """Return Minari's keywords for the environment, or only for its spaces if no single one has played the episodes."""
    first = episodes[0]
    games = first.ended
    are_alike = all(each.opponents == first.opponents and each.ended.rules == games.rules for each in episodes)
    if None in first.opponents or not are_alike:
        size = observation_size(games.licence_block)
        observations = gymnasium.spaces.Box(LOW[:size], HIGH[:size], dtype=np.float32)
        return {"observation_space": observations, "action_space": gymnasium.spaces.Discrete(ACTIONS)}
    has_one_seat = all(each.seat == first.seat for each in episodes)
    env = gymnasium.make(
        "fatfish_env:FatFish-v0",
        rules=games.rules,
        opponents=list(first.opponents),
        seat=first.seat if has_one_seat else None,
        reward=games.reward,
        licence_block=games.licence_block,
    )
    return {"env": env, "eval_env": env}
