"""What the environments share in which the learner plays one seat: its seat, its opponents and the first seed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.utils import seeding

from fatfish_env.contracts import Agent
from fatfish_env.errors import ArgumentError
from fatfish_env.games import Games
from fatfish_env.migrations import upgrade_opponents
from fatfish_env.players.registry import AgentLike, make_agent
from fatfish_env.players.seating import Seating
from fatfish_env.rules import NOBODY
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import LICENCE_COUNTER, below, draw_keys, mix, mix_one
from fatfish_env.utils.checks import whole_number

OpponentsLike = AgentLike | Sequence[AgentLike]
"""One agent for all the other seats, or one for each, in playing order after the learner."""

_DRAWN = -1
_SEAT_COUNTER = 2 * LICENCE_COUNTER
"""Beyond the counters that a deal uses, so that the seat tells nothing of the cards."""


class Opponents:
    """Who sits where in each game of a batch, now and from its next deal on.

    Attributes:
        seating: Asks the opponents for their actions.
        seats: (games,): the learner's seat.
        line_up: (games, players): as `Seating` reads it.
    """

    def __init__(self, opponents: OpponentsLike, seat: int | None, games: Games) -> None:
        self.seating = Seating([])
        self.seats = np.zeros(len(games), np.int64)
        self.line_up = np.full((len(games), games.rules.players), NOBODY)
        self._next_seats = self.seats.copy()
        self._next_line_up = self.line_up.copy()  # with the learner at seat 0
        self.choose_seats([seat], slice(None))
        self.choose_agents([opponents], slice(None))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgrade_opponents(state))

    def choose_seats(self, seats: Sequence[int | None], games: Array | slice) -> None:
        """Set the learner's seat for some games' next deals: one for all or one for each, with None to draw it."""
        last = self.line_up.shape[1] - 1
        self._next_seats[games] = [_DRAWN if seat is None else whole_number("seat", seat, 0, last) for seat in seats]

    def choose_agents(self, choices: Sequence[OpponentsLike], games: Array | slice) -> None:
        """Set the opponents for some games' next deals: one choice for all or one for each."""
        others = self.line_up.shape[1] - 1
        wanted = [entry for choice in choices for entry in _one_for_each(choice, others)]
        distinct = {_identity(entry): entry for entry in wanted}  # Each plays all its seats in one batch.
        seated = {_identity(agent): place for place, agent in enumerate(self.seating.agents)}
        new = {identity: make_agent(entry) for identity, entry in distinct.items() if identity not in seated}
        places = seated | {identity: place for place, identity in enumerate(new, len(self.seating.agents))}
        self.seating = self.seating.with_more(new.values())
        self._next_line_up[games, 1:] = np.reshape([places[_identity(entry)] for entry in wanted], (-1, others))
        self._drop_unused()

    def next_agents(self, game: int) -> list[Agent]:
        """Return the opponents of a game's next deal, in playing order after the learner."""
        return [self.seating.agents[place] for place in self._next_line_up[game, 1:]]

    def next_seat(self, game: int) -> int | None:
        """Return the learner's seat in a game's next deal, or None if it is drawn."""
        return None if self._next_seats[game] == _DRAWN else int(self._next_seats[game])

    def forget(self) -> None:
        """Have agents with memory spawned anew, so that a seed fixes what they do."""
        self.seating = Seating(self.seating.agents)

    def sit_down(self, games: Games, chosen: Array, seats: Array | None = None) -> None:
        """Seat everyone in the chosen games, which have just been dealt. `seats` overrides the learner's."""
        if seats is None:
            wanted = self._next_seats[chosen]
            seats = np.where(wanted == _DRAWN, _drawn_seats(games, chosen), wanted)
        # The places before the learner's are negative, and so count from the end.
        places = np.arange(games.rules.players) - seats[:, None]
        self.seats[chosen] = seats
        self.line_up[chosen] = self._next_line_up[chosen[:, None], places]

    def _drop_unused(self) -> None:
        """Let go of the agents that no game has or will have, so that a long self-play run does not collect them."""
        places = np.concatenate([self._next_line_up, self.line_up])
        used = list(dict.fromkeys(places[places != NOBODY].tolist()))
        new_places = np.full(len(self.seating.agents) + 1, NOBODY)  # The last one is where NOBODY, -1, leads.
        new_places[used] = range(len(used))
        self.line_up = new_places[self.line_up]
        self._next_line_up = new_places[self._next_line_up]
        self.seating = self.seating.only(used)


def first_seed(env: Any) -> int:
    """Seed a Gymnasium environment that was given no seed, so that its ``np_random_seed`` repeats what follows."""
    if env.np_random_seed == -1:  # The user has set a generator, whose seed is unknown.
        return int(draw_keys(env.np_random, 1)[0])
    env._np_random, seed = seeding.np_random(env.np_random_seed)
    return seed


def _drawn_seats(games: Games, chosen: Array) -> Array:
    """Return a seat for each chosen game. Like its deal, it depends only on seed, index and episode."""
    if len(games) == 1:  # Plain integers are ten times quicker than arrays of one.
        key = mix_one(mix_one(int(games._key), games._deal_ids.item()), games._episodes.item())
        return np.array([(mix_one(key, _SEAT_COUNTER) >> 32) * games.rules.players >> 32])
    keys = mix(mix(np.array([games._key]), games._deal_ids[chosen]), games._episodes[chosen])
    return below(keys, _SEAT_COUNTER, games.rules.players)


def _one_for_each(opponents: OpponentsLike, count: int) -> list[AgentLike]:
    if isinstance(opponents, str) or not isinstance(opponents, Sequence):
        return [opponents] * count
    if len(opponents) not in (1, count):
        raise ArgumentError(f"opponents must be one agent, or {count}: one for each other seat, not {len(opponents)}")
    return list(opponents) * (count // len(opponents))


def _identity(entry: AgentLike) -> str | int:
    return entry if isinstance(entry, str) else id(entry)
