"""What the environments of one game share: dealing it, or setting it up from a position."""

from typing import Any

import numpy as np
from gymnasium import spaces

from fatfish_env.actions import ACTIONS
from fatfish_env.envs.common import EnvSettings, checked_seed, draw, reset_options, result_info
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.full_state import full_state_bounds
from fatfish_env.game import Game
from fatfish_env.games import Games, Reward
from fatfish_env.rules import RulesLike, resolve_rules
from fatfish_env.utils.arrays import Array


class OneGame(EnvSettings):
    """An environment that plays one game at a time.

    Attributes:
        game: The game under way, hidden cards included.
    """

    _set_aside: Game | None = None
    """While a position is played, the dealt game from which the seed's deals go on."""
    _is_seeded = True
    """False until the first reset. Copies that are made before it must each draw a seed of their own."""

    def __init__(
        self,
        rules: RulesLike = None,
        *,
        reward: Reward = "margin",
        engine: str | None = None,
        licence_block: bool | None = None,
        render_mode: str | None = None,
        **rule_fields: Any,
    ) -> None:
        self.rules = resolve_rules(rules, **rule_fields)
        self.render_mode = render_mode
        self._options = {"engine": engine, "reward": reward, "licence_block": licence_block}
        self.game = Game(self.rules, **self._options)
        self._is_seeded = False

    @property
    def _batch(self) -> Games:
        return self.game._games

    def _position(self, options: object) -> Game | None:
        """Return the game at the position among the options of `reset`, if there is one."""
        if options is None or (text := reset_options(options, ["position"]).get("position")) is None:
            return None
        game = Game.from_text(text, **self._options)
        for name, own in vars(self.rules).items():
            if (its := getattr(game.rules, name)) != own:
                raise ArgumentError(
                    f"the position has {name}={shown(its)}, and the environment {name}={shown(own)}: "
                    "make the environment with rules=Game.from_text(text).rules"
                )
        if game.done:
            raise ArgumentError("the game of this position is over")
        return game

    def _deal(self, seed: int | None, position: Game | None) -> None:
        """Start a seed's first deal, or without one the next deal. A position is played in place of that deal."""
        if seed is None and self._is_seeded:
            dealt = self._set_aside or self.game
            dealt.reset()
        else:
            dealt = Game(self.rules, seed=seed, **self._options)
        self._is_seeded = True
        self.game = dealt if position is None else position
        self._set_aside = None if position is None else dealt


class EverySeat(OneGame):
    """What PettingZoo's two interfaces share. The seats are the agents ``player_0``, ``player_1`` and so on."""

    observation_spaces: dict[str, Any]

    def __init__(self, rules: RulesLike = None, **options: Any) -> None:
        super().__init__(rules, **options)
        self._seats = {f"player_{seat}": seat for seat in range(self.rules.players)}
        self.possible_agents = list(self._seats)
        self.agents: list[str] = []
        self.observation_spaces = {agent: self._new_observation_space() for agent in self._seats}
        self.action_spaces: dict[str, spaces.Space[Any]] = {agent: spaces.Discrete(ACTIONS) for agent in self._seats}
        self.state_space = spaces.Box(*full_state_bounds(self.game.licence_block), dtype=np.float32)

    def observation_space(self, agent: str) -> Any:
        """Return the space of an agent's observations."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """Return the space of the 13 actions."""
        return self.action_spaces[agent]

    def state(self) -> Array:
        """Return the full state, hidden cards included: for a critic, and never for an agent."""
        return self.game.full_state()

    def render(self) -> Any:
        """Draw the table, with every hand open, as `render_mode` says."""
        return draw(self.game, None, self.render_mode)

    def close(self) -> None:
        """Do nothing: there is no window to close."""

    def _new_observation_space(self) -> spaces.Space[Any]:
        raise NotImplementedError

    def _begin(self, seed: int | None, options: object) -> None:
        self._deal(checked_seed(seed), self._position(options))
        self.agents = list(self.possible_agents)

    def _results(self) -> dict[str, dict[str, Any]]:
        shares = zip(self.possible_agents, self.game.win_shares, strict=True)
        return {agent: result_info(np.array(self.game.scores), share) for agent, share in shares}
