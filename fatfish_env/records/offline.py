"""Records as data for offline learning."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fatfish_env.actions import NO_ACTION
from fatfish_env.formats.reading import FilePath
from fatfish_env.records.reader import records_in
from fatfish_env.records.record import Record
from fatfish_env.records.replay import Replay, batches
from fatfish_env.rules import NOBODY
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import whole_number


class Transitions(NamedTuple):
    """The decisions of some whole games, by game and then in the order of play. They are each array's first axis."""

    game: Array
    """The place of the game among the records."""
    seat: Array
    observation: Array
    mask: Array
    action: Array
    reward: Array
    """What the seat gets until its next decision. Its first also gets what came before, as in the environments."""
    terminal: Array
    """Whether this is the seat's last decision in a finished game."""


def transitions(
    records: Iterable[Record] | Record | FilePath,
    *,
    games_per_batch: int = 256,
    reward: str = "margin",
    licence_block: bool | None = None,
    engine: str | None = None,
) -> Iterator[Transitions]:
    """Yield every decision in some records, or in a file of them. The games of one batch have the same rules."""
    size = whole_number("games_per_batch", games_per_batch, 1, 2**20)
    for places, batch in batches(records_in(records), size):
        replay = Replay(batch, engine=engine, reward=reward, licence_block=licence_block)
        if replay.actions.size:
            yield _decisions(replay, places)


def _decisions(replay: Replay, places: Array) -> Transitions:
    games, is_taken = replay.games, replay.actions != NO_ACTION
    count, lines = is_taken.sum(), (is_taken.cumsum() - 1).reshape(is_taken.shape)
    seen = games.current_player, games.observe(), games.action_mask()
    seat, observation, mask = columns = [np.empty((count, *each.shape[1:]), each.dtype) for each in seen]
    latest = np.full((len(games), games.rules.players), NOBODY)  # the line of each seat's last decision so far
    owed, reward = np.zeros(latest.shape), np.zeros(count)
    for step, (acts, rewards) in enumerate(replay.steps()):
        line = lines[acts, step]
        for column, values in zip(columns, seen, strict=True):
            column[line] = values[acts]
        latest[acts, seat[line]] = line
        owed += rewards
        has_decided = latest != NOBODY
        reward[latest[has_decided]] += owed[has_decided]
        owed[has_decided] = 0
        seen = games.current_player, games.observe(), games.action_mask()
    terminal = np.zeros(count, bool)
    terminal[latest[games.done]] = True
    game, action = np.repeat(places, is_taken.sum(1)), replay.actions[is_taken].astype(np.int64)
    return Transitions(game, seat, observation, mask, action, reward.astype(np.float32), terminal)
