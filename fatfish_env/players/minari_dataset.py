"""A rollout as a Minari dataset. Only this module needs the extra ``minari``."""

from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

from fatfish_env.errors import ArgumentError, FatFishError, shown
from fatfish_env.games import Games
from fatfish_env.players.decisions import NO_LINE
from fatfish_env.utils.arrays import Array

if TYPE_CHECKING:
    from fatfish_env.players.rollout import Played, Rollout

try:
    from minari import create_dataset_from_buffers
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.storage import get_dataset_path
except ImportError as cause:
    raise FatFishError('to_minari needs Minari: pip install ".[minari]" in the checkout') from cause


def write_dataset(rollout: "Rollout", played: "Played", dataset_id: str, metadata: dict[str, Any]) -> Any:
    """Write one episode for each seat of each game, and return the dataset."""
    try:
        parse_dataset_id(dataset_id)
    except (ValueError, TypeError):
        raise ArgumentError(f"a Minari id is like fatfish/ppo-v0, with a version, not {shown(dataset_id)}") from None
    if (path := get_dataset_path(dataset_id)).exists():
        raise ArgumentError(f"the Minari dataset {dataset_id} exists in {path}: give another name or version")
    if not len(rollout):
        raise ArgumentError("the rollout has no lines to write")
    ended = {game: (made.ended, index) for places, made in played.batches for index, game in enumerate(places.tolist())}
    episodes = [lines[lines != NO_LINE] for lines in rollout.episodes()]
    buffers = [_episode(rollout, lines, *ended[rollout.game[lines[0]]]) for lines in episodes]
    return create_dataset_from_buffers(dataset_id, buffers, **_environment(played) | metadata)


def _episode(rollout: "Rollout", lines: Array, ended: Games, game: int) -> Any:
    """Return one seat's lines, followed by what it sees after the last action of the game."""
    last = ended[game].view(int(rollout.seat[lines[0]]))
    terminations, truncations = rollout.terminal[lines], np.zeros(len(lines), bool)
    truncations[-1] = not terminations[-1]
    masks = np.concatenate([rollout.mask[lines], last.action_mask()])
    return EpisodeBuffer(
        observations=np.concatenate([rollout.observation[lines], last.observe()]),
        actions=rollout.action[lines],
        rewards=rollout.reward[lines],
        terminations=terminations,
        truncations=truncations,
        infos={"action_mask": masks.view(np.int8), "seat": last.seat.repeat(len(masks))},
    )


def _environment(played: "Played") -> dict[str, Any]:
    """Return Minari's keywords for the environment, or only for its spaces if no single one has played these games."""
    (_, first), *others = played.batches
    games, kind = first.ended, next(iter(first.weights))
    env = gymnasium.make("fatfish_env:FatFish-v0", rules=games.rules, reward=kind, licence_block=games.licence_block)
    if others or first.weights != {kind: 1}:
        return {"observation_space": env.observation_space, "action_space": env.action_space}
    return {"env": env, "eval_env": env}
