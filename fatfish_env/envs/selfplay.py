"""Self-play for any algorithm: every seat of many games, with one call a step."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fatfish_env.actions import NO_ACTION
from fatfish_env.engine import load_engine
from fatfish_env.engine.state import Outputs
from fatfish_env.envs.common import NOT_RESET, ManyGames
from fatfish_env.errors import ActionError
from fatfish_env.games import Games, View
from fatfish_env.layout import observation_size
from fatfish_env.rules import RulesLike
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_keys
from fatfish_env.utils.checks import flag


@dataclass(frozen=True)
class Step:
    """What `SelfPlayEnv.reset` and `SelfPlayEnv.step` return. Where `done`, the first three are of the next deal.

    Attributes:
        observation: float32 (games, size): what the seat now on turn sees.
        action_mask: bool (games, 13): its legal actions.
        seat: int64 (games,): which seat that is.
        rewards: float32 (games, players): what the action just taken brought each seat, by the seats' numbers.
        done: bool (games,): whether that action ended the game.
        final_scores: int32 (games, players): the scores of the game that it ended, and otherwise zeros.
    """

    observation: Array
    action_mask: Array
    seat: Array
    rewards: Array
    done: Array
    final_scores: Array


class SelfPlayEnv(ManyGames):
    """Many games in which every seat is yours. A game that ends is dealt anew in the same step.

    Args:
        seed: The deals are those of ``Games(rules, num_envs, seed=seed)``. None takes a fresh one at `reset`.
        copy: With False, every step overwrites the arrays that the last one returned, which is faster.
        options: ``reward``, ``engine``, ``licence_block``, ``render_mode`` and the fields of `Rules`.

    Attributes:
        games: The games under way, hidden cards included. Read or copy them, and play only through `step`.
        single_observation_space, single_action_space: The Gymnasium spaces of one game.
    """

    def __init__(
        self, num_envs: int, rules: RulesLike = None, *, seed: int | None = None, copy: bool = True, **options: Any
    ) -> None:
        self._copy = flag("copy", copy, True)
        super().__init__(num_envs, rules, seed, **options)
        self._is_seeded = seed is not None
        self._outputs: Outputs | None = None

    def __repr__(self) -> str:
        return f"<SelfPlayEnv: {self.num_envs} of {self.rules}>"

    def reset(self, *, seed: int | None = None) -> Step:
        """Start all games: with a seed from that seed's first deals, and otherwise from their next ones."""
        if seed is not None or not self._is_seeded:
            self.games = Games(self.rules, self.num_envs, seed=seed, **self._options)
            self._is_seeded = True
        elif self._outputs is not None:
            self.games.reset()
        return self._advance(np.full(self.num_envs, NO_ACTION, np.int8))

    def step(self, actions: ArrayLike) -> Step:
        """Take one action, 0 to 12, in each game for the seat on turn. After an error no game has changed."""
        self._last_outputs()
        return self._advance(self.games._checked_actions(actions, None))

    def random_actions(self, rng: np.random.Generator) -> Array:
        """Return a uniformly chosen legal action for each game."""
        legal = self._last_outputs().legal
        return load_engine(self.games.engine).random_actions(legal, draw_keys(rng, 1)[0])

    def view(self) -> View:
        """Return what the seats on turn may know, which is what agents and `View.history_tokens` need."""
        return self.games.view()

    def render(self) -> tuple[Any, ...]:
        """Draw each table as `render_mode` says, and as its seat on turn sees it."""
        return self._draw_each(self.games.current_player)

    def close(self) -> None:
        """Do nothing: the environment holds only memory."""

    def _last_outputs(self) -> Outputs:
        if self._outputs is None:
            raise ActionError(NOT_RESET)
        return self._outputs

    def _advance(self, actions: Array) -> Step:
        out = self._outputs
        if self._copy or out is None or not out.observation.flags.writeable:  # as after unpickling from shared memory
            out = Outputs.empty(len(actions), observation_size(self.games.licence_block), self.games.rules.players)
        self.games._advance(actions, out)
        self._outputs = out
        if self.render_mode == "human":
            self.render()
        return Step(out.observation, out.action_mask, out.seat, out.rewards, out.done, out.final_scores)
