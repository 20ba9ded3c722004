"""From the steps of a batch of games to one entry for each decision. Only here are rewards credited to seats."""

from collections.abc import Callable

import numpy as np

from fatfish_env.actions import ACTIONS, NO_ACTION
from fatfish_env.games import Games
from fatfish_env.utils.arrays import Array

NO_DECISION = -1


class StepLog:
    """Steps a batch of freshly dealt games, and notes who was on turn, the masks, the actions and the rewards.

    Attributes:
        dealt: The games before their first action.
        games: The games as they are now.
    """

    def __init__(self, dealt: Games) -> None:
        self.dealt = dealt
        self.games = dealt.copy()
        self.seats: list[Array] = []
        self.masks: list[Array] = []
        self.actions: list[Array] = []
        self.rewards: list[Array] = []

    def step(self, actions: Array) -> None:
        """Take one int8 action in each game. A game that gets NO_ACTION must get no further action."""
        self.seats.append(self.games.current_player)
        self.masks.append(self.games.action_mask())
        self.actions.append(actions)
        self.rewards.append(self.games._apply(actions))


class Decisions:
    """The decisions in a log, by game and then in the order of play.

    Attributes:
        game, seat, mask, action, reward, terminal: As in `Rollout`.
        ahead: How many decisions later the same seat decides again, or 0 if it does not.
        counts: (games,): how many decisions each game has.
        ended: The games after their last action.
    """

    def __init__(self, log: StepLog) -> None:
        self._dealt = log.dealt
        self.ended = log.games
        games = len(self.ended)
        # The log makes grids of (steps, games), and `cells` has each decision's place in such a grid.
        self._actions = np.array(log.actions, np.int8).reshape(-1, games)
        seats = np.array(log.seats, np.int64).reshape(-1, games)
        is_taken = self._actions != NO_ACTION
        self.counts = is_taken.sum(0)
        self.game = np.arange(games).repeat(self.counts)
        steps = np.arange(len(self.game)) - first_entries(self.counts).repeat(self.counts)
        cells = steps * games + self.game

        self.seat = seats.take(cells)
        self.action = self._actions.take(cells).astype(np.int64)
        self.mask = np.array(log.masks, bool).reshape(-1, ACTIONS).take(cells, axis=0)
        rewards, next_steps = _credit(log.rewards, seats, is_taken, self.ended.rules.players)
        self.reward = rewards.take(cells).astype(np.float32)
        self.ahead = np.maximum(next_steps.take(cells) - steps, 0)
        self.terminal = (self.ahead == 0) & self.ended.done.repeat(self.counts)

    def write_observations(self, starts: Array, out: Array) -> None:
        """Replay the games, and write what the seat saw at each decision into `out`, each game from its start on."""
        self._dealt._observe_replay(np.ascontiguousarray(self._actions.T), starts, out)

    def write_states(self, read: Callable[[Games], Array], starts: Array, out: Array) -> None:
        """Replay the games, and write what `read` finds before each decision, as `write_observations` does."""
        games = self._dealt.copy()
        for step, actions in enumerate(self._actions):
            deciding = np.flatnonzero(actions != NO_ACTION)
            found = read(games[deciding])
            out[starts[deciding] + step, : found.shape[1]] = found
            games._apply(actions)


def first_entries(counts: Array) -> Array:
    """Return where each game begins in an array that has `counts` entries for one game after the other."""
    return np.asarray(counts.cumsum() - counts)


def _credit(paid: list[Array], seats: Array, is_taken: Array, players: int) -> tuple[Array, Array]:
    """Return for each step and game what the seat on turn gets until its next decision, and that decision's step.

    Args:
        paid: For each step, (games, players): what it brought each seat.
        seats: (steps, games): who was on turn.
        is_taken: (steps, games): whether the game took that step.
        players: How many seats a game has.
    """
    # An episode is one seat of one game. Steps that a game did not take go to a spare episode.
    spare = seats.shape[1] * players
    episodes = np.where(is_taken, np.arange(0, spare, players) + seats, spare)
    owed = np.zeros(spare + 1)
    upcoming = np.full(spare + 1, NO_DECISION)
    rewards = np.empty(seats.shape)
    next_steps = np.empty(seats.shape, np.int64)
    for step in reversed(range(len(seats))):
        owed[:spare] += paid[step].ravel()
        acting = episodes[step]
        rewards[step] = owed[acting]
        next_steps[step] = upcoming[acting]
        owed[acting] = 0
        upcoming[acting] = step
    # What is still owed came before an episode's first decision, which gets it.
    begun = np.flatnonzero(upcoming[:spare] != NO_DECISION)
    rewards[upcoming[begun], begun // players] += owed[begun]
    return rewards, next_steps
