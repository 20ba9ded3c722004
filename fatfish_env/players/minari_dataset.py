"""Episodes as a Minari dataset. Writing one needs the extra ``minari``."""

from typing import Any

import gymnasium
import numpy as np

from fatfish_env.actions import ACTIONS
from fatfish_env.errors import ArgumentError, FatFishError, shown
from fatfish_env.games import View
from fatfish_env.layout import HIGH, LOW, observation_size
from fatfish_env.players.played import Played


def write_dataset(dataset_id: str, episodes: list[Any], played: Played, metadata: dict[str, Any]) -> Any:
    """Write episodes, each the `Rollout` of one seat in one of the `played` games, and return the dataset."""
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
    endings = {place: game for places, ended in played.batches for place, game in zip(places, ended, strict=True)}
    buffers = []
    tables = set()
    for episode in episodes:
        place = np.searchsorted(played.numbers, episode.game[0])
        seat = int(episode.seat[0])
        ended = endings[place]
        buffers.append(EpisodeBuffer(**_arrays(episode, ended.view(seat))))
        others = np.roll(played.line_ups[place, : ended.rules.players], -seat)[1:]
        tables.add((ended.rules, tuple(map(played.sources.get, others))))

    rules, opponents = tables.pop()
    if tables or None in opponents:  # No single environment has played these episodes, so only its spaces are known.
        size = observation_size(ended.licence_block)
        observations = gymnasium.spaces.Box(LOW[:size], HIGH[:size], dtype=np.float32)
        keywords = {"observation_space": observations, "action_space": gymnasium.spaces.Discrete(ACTIONS)}
        return create_dataset_from_buffers(dataset_id, buffers, **keywords | metadata)
    env = gymnasium.make(
        "fatfish_env:FatFish-v0",
        rules=rules,
        opponents=list(opponents),
        seat=seat if all(episode.seat[0] == seat for episode in episodes) else None,
        reward=ended.reward,
        licence_block=ended.licence_block,
    )
    return create_dataset_from_buffers(dataset_id, buffers, **{"env": env, "eval_env": env} | metadata)


def _arrays(episode: Any, last: View) -> dict[str, Any]:
    """Return a seat's decisions, followed by what it sees after the last action of the game."""
    is_last = np.arange(len(episode)) == len(episode) - 1
    masks = np.concatenate([episode.mask, last.action_mask()])
    return {
        "observations": np.concatenate([episode.observation, last.observe()]),
        "actions": episode.action,
        "rewards": episode.reward,
        "terminations": is_last & last.done,
        "truncations": is_last & ~last.done,
        "infos": {"action_mask": masks.view(np.int8), "seat": last.seat.repeat(len(masks))},
    }
