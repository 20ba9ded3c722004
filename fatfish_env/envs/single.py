"""``FatFish-v0``: one seat of one game, as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np

from fatfish_env.actions import ACTIONS
from fatfish_env.batch import ONLY_GAME
from fatfish_env.envs.common import METADATA, NOT_RESET, OneGame, checked_seed
from fatfish_env.envs.opponents import Opponents, OpponentsLike, first_seed
from fatfish_env.errors import ActionError, ArgumentError
from fatfish_env.games import Game
from fatfish_env.rules import RulesLike
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import flag


class FatFishEnv(OneGame, gymnasium.Env[Array, Any]):
    """The learner plays one seat, and the opponents play inside `reset` and `step`.

    Args:
        opponents: One agent, or one for each other seat in playing order after the learner.
        seat: The learner's seat; by default it is drawn with each episode.
        same_info_keys: Put ``scores`` and ``win_share`` in every info, not only in the last, as Minari needs.
        options: ``reward``, ``engine``, ``licence_block``, ``render_mode`` and the fields of `Rules`.
    """

    metadata = METADATA.copy()
    same_info_keys = False

    def __init__(
        self,
        rules: RulesLike = None,
        *,
        opponents: OpponentsLike = "greedy",
        seat: int | None = None,
        same_info_keys: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(rules, **options)
        self.same_info_keys = flag("same_info_keys", same_info_keys, False)
        self.observation_space = self._observation_box()
        self.action_space = gymnasium.spaces.Discrete(ACTIONS)
        self._opponents = Opponents(opponents, seat, self._batch)
        self._awaits_action = False
        self._owed = 0.0  # what the opponents' moves before the learner's first one brought it

    @property
    def seat(self) -> int:
        """The learner's seat in the game under way. A seat, or None to draw one, can be set for the next deals."""
        return int(self._opponents.seats.item())

    @seat.setter
    def seat(self, seat: int | None) -> None:
        self._opponents.choose_seats([seat], ONLY_GAME)

    @property
    def opponents(self) -> OpponentsLike:
        """The agents of the next deal, in playing order after the learner. Setting it calls `set_opponents`."""
        return self._opponents.next_agents(0)

    @opponents.setter
    def opponents(self, opponents: OpponentsLike) -> None:
        self.set_opponents(opponents)

    def set_opponents(self, opponents: OpponentsLike) -> None:
        """Play against other opponents from the next deal on. The game under way keeps those that it has."""
        self._opponents.choose_agents([opponents], ONLY_GAME)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        """Deal anew or start from ``options["position"]``, and play until the learner is on turn.

        A position is a text that `Game.to_text` wrote. The learner takes the seat on turn, unless its seat is fixed.
        """
        seed = checked_seed(seed)
        position = self._position(options)
        seats = None if position is None else np.array([self._seat_in(position)])
        if seed is None and not self._is_seeded:
            seed = first_seed(self)
        else:
            super().reset(seed=seed)
        # A position has no episode number of its own, by which an opponent with memory could tell it from a deal.
        if seed is not None or position is not None or self._set_aside is not None:
            self._opponents.forget()
        self._deal(seed, position)
        self._opponents.sit_down(self._batch, ONLY_GAME, seats)
        self._owed = self._play_opponents(self.seat)
        return self._observe(self.seat)

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """Take an action, and play until the learner is on turn again or the game is over."""
        if not self._awaits_action:
            raise ActionError(NOT_RESET)
        seat = self.seat
        reward = self.game.step(action).item(seat) + self._owed + self._play_opponents(seat)
        self._owed = 0.0
        observation, info = self._observe(seat)
        if not self._awaits_action:
            self._opponents.seating.end(self._batch, self._opponents.line_up, np.ones(1, bool))
        return observation, reward, not self._awaits_action, False, info

    def action_masks(self) -> Array:
        """Return bool (13,): the legal actions. A finished game allows only action 12."""
        return self.game.action_mask()

    def render(self) -> Any:
        """Draw the table as `render_mode` says, and as the learner sees it."""
        return self._draw(self.game, self.seat)

    def _seat_in(self, position: Game) -> int:
        if (seat := self._opponents.next_seat(0)) is None:
            return position.current_player
        if not position.hand(seat):
            raise ArgumentError(f"the learner's seat, {seat}, has no card left to lay in this position")
        return seat

    def _play_opponents(self, seat: int) -> float:
        """Let the opponents play until the learner is on turn or the game is over, and return the learner's reward."""
        games = self.game._games
        opponents = self._opponents
        on_turn = games._states["seat"]  # It follows the game.
        if on_turn.item() == seat:
            self._awaits_action = True
            return 0.0
        self._awaits_action = False  # if an opponent raises, the learner must not go on in its seat
        rewards = opponents.seating.play(games, opponents.line_up, self.np_random)
        self._awaits_action = on_turn.item() == seat
        return float(rewards.item(seat))

    def _observe(self, seat: int) -> tuple[Array, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        info = {"action_mask": self.game.action_mask().view(np.int8), "seat": seat}
        if self.same_info_keys or not self._awaits_action:
            info |= self._result(self.game.win_shares[seat])
        return self.game.observe(seat), info
