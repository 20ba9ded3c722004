"""The usual evaluator of the search: playing on, with an agent in every seat."""

from dataclasses import dataclass

import numpy as np

from fatfish_agents.search.guides import Guide, PolicyGuide, RatingGuide, take_turns
from fatfish_env import Agent, Games, IllegalActionError
from fatfish_env.actions import NO_ACTION
from fatfish_env.players.agent import AgentFailure, agent_name
from fatfish_env.players.seating import Seating
from fatfish_env.rules import NOBODY
from fatfish_env.utils.arrays import Array

_LATE_CARDS = 6
"""With so many cards still to be laid, or fewer, a playout runs to the end. Earlier, going on adds mostly noise."""


@dataclass(frozen=True)
class Playouts:
    """Plays each game on until the searching seat is on turn again, and takes the guide's value of that position.

    Late in the game, or if the guide has no values, it plays to the end and takes the result.

    Attributes:
        guide: Plays the searching seat, and values its turns.
        opponent: Plays the other seats; by default the guide does.
    """

    guide: Guide
    opponent: Agent | None = None

    def __call__(self, games: Games, seats: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return the win chance and the final margin of one seat of each game."""
        every = np.arange(len(games))
        guide = self.guide if isinstance(self.guide, RatingGuide | PolicyGuide) else None
        seating = Seating([self.guide.agent] if self.opponent is None else [self.guide.agent, self.opponent])
        line_up = np.full((len(games), games.rules.players), NOBODY if guide else 0)
        if self.opponent is not None:
            line_up[np.arange(games.rules.players) != seats[:, None]] = 1

        win, margin = np.zeros((2, len(games)))
        is_valued = np.zeros(len(games), bool)
        _play_seated(seating, games, line_up, rng)
        while guide and len(live := np.flatnonzero(~is_valued & ~games.done)):
            part = games[live]
            chosen, win[live], margin[live] = guide.choose(part)
            is_back = (part.current_player == seats[live]) & (part.laid == 0)
            is_valued[live] = is_back & (part.cards_left.sum(1) > _LATE_CARDS)

            actions = np.full((len(games), chosen.shape[1]), NO_ACTION)
            actions[live] = chosen
            actions[is_valued] = NO_ACTION
            line_up[is_valued] = NOBODY
            take_turns(games, actions)
            _play_seated(seating, games, line_up, rng)
        seating.end(games, line_up, games.done)

        win = np.where(is_valued, win.clip(0, 1), games.win_shares[every, seats])
        margin = np.where(is_valued, margin, games.margins[every, seats])
        return win, margin


def _play_seated(seating: Seating, games: Games, line_up: Array, rng: np.random.Generator) -> None:
    """Let the seated agents play until a seat of the guide is on turn."""
    if (line_up == NOBODY).all():
        return
    try:
        seating.play(games, line_up, rng)
    except IllegalActionError as mistake:  # under rules that allow none
        raise AgentFailure(agent_name(seating.agents[-1]), "", f"in a playout, {mistake}") from None
