"""The game's parameters and type, as OpenSpiel wants them."""

from functools import cached_property
from typing import Any

import pyspiel

from fatfish_env.actions import ACTIONS
from fatfish_env.cards import CARDS
from fatfish_env.envs.openspiel.observers import InformationState, Observation
from fatfish_env.envs.openspiel.state import FatFishState
from fatfish_env.errors import ArgumentError
from fatfish_env.game import Game
from fatfish_env.rules import MAX_PLAYERS, MIN_PLAYERS, PRINTED_SIZES, Rules, resolve_rules

_NOT_GIVEN = dict.fromkeys(("players", *PRINTED_SIZES, "drawn_licences"), 0) | dict.fromkeys(
    ("rules", "copies", "licences", "position"), ""
)
GAME_TYPE = pyspiel.GameType(
    short_name="python_fat_fish",
    long_name="Python Fat Fish",
    dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
    chance_mode=pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC,
    information=pyspiel.GameType.Information.IMPERFECT_INFORMATION,
    utility=pyspiel.GameType.Utility.ZERO_SUM,
    reward_model=pyspiel.GameType.RewardModel.TERMINAL,
    max_num_players=MAX_PLAYERS,
    min_num_players=MIN_PLAYERS,
    provides_information_state_string=True,
    provides_information_state_tensor=True,
    provides_observation_string=True,
    provides_observation_tensor=True,
    parameter_specification=_NOT_GIVEN,
)


class FatFishGame(pyspiel.Game):  # type: ignore[misc]
    """What ``pyspiel.load_game("python_fat_fish", params)`` returns.

    Args:
        params: ``players`` and the sizes, as in `Rules`; ``copies`` and ``licences`` as text with spaces;
            ``drawn_licences``, a number; ``rules``, a file or a name, which the others override; or else
            ``position`` alone, the text of a position from which every game starts. 0 and "" mean not given.
    """

    def __init__(self, params: dict[str, Any] | None = None) -> None:
        params = _given(params or {})
        self.position, self.rules = _position(params), _rules(params)
        players = self.rules.players
        info = pyspiel.GameInfo(
            num_distinct_actions=ACTIONS,
            max_chance_outcomes=max(CARDS, len(self.rules.licence_pool)),
            num_players=players,
            min_utility=-1 / players,
            max_utility=1 - 1 / players,
            utility_sum=0.0,
            max_game_length=2 * self.rules.cards_each * players,
        )
        super().__init__(GAME_TYPE, info, params if self.position else params | {"players": players})

    @cached_property
    def rules(self) -> Rules:
        """The rules. An unpickled game has only its parameters, so they are read again."""
        return _rules(_given(self.get_parameters()))

    @cached_property
    def position(self) -> Game | None:
        """Where every game starts, if not with the deal."""
        return _position(_given(self.get_parameters()))

    @classmethod
    def with_rules(cls, rules: Rules) -> "FatFishGame":
        """Return a game of any rules, for use in this process: its parameters cannot spell licences of your own."""
        sizes = {name: getattr(rules, name) for name in ("players", *PRINTED_SIZES)}
        game = cls(sizes | {"copies": " ".join(map(str, rules.copies))})
        game.rules = rules
        return game

    def new_initial_state(self) -> FatFishState:
        """Return the state before the first card is dealt, or at the position."""
        state = FatFishState(self)
        return state if self.position is None else state.begin(self.position.copy())

    def max_chance_nodes_in_history(self) -> int:
        """Return how many cards and licences chance deals."""
        drawn_licences = self.rules.licences if isinstance(self.rules.licences, int) else 0
        return self.rules.deal_size + drawn_licences if self.position is None else 0

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> Observation | InformationState | None:
        """Return an observer of what one seat sees now, or with perfect recall of all that it has seen.

        There is none of the public or the private part alone.
        """
        if params:
            raise ArgumentError("an observer takes no parameters")
        kind = iig_obs_type or pyspiel.IIGObservationType(perfect_recall=False)
        if not kind.public_info or kind.private_info != pyspiel.PrivateInfoType.SINGLE_PLAYER:
            return None
        return InformationState(self.rules) if kind.perfect_recall else Observation(self.rules)


def _given(params: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in params.items() if value != _NOT_GIVEN.get(name)}


def _position(params: dict[str, Any]) -> Game | None:
    if "position" in params and len(params) > 1:
        raise ArgumentError(f"a position has its own rules, so give it alone, and not among {', '.join(params)}")
    return Game.from_text(params["position"]) if "position" in params else None


def _rules(params: dict[str, Any]) -> Rules:
    if position := _position(params):
        return position.rules
    settings = dict(params)
    if "drawn_licences" in settings:
        if "licences" in settings:
            raise ArgumentError("give the names of the licences or drawn_licences, not both")
        settings["licences"] = settings.pop("drawn_licences")
    if "copies" in settings:
        settings["copies"] = [int(word) if word.isdecimal() else word for word in settings["copies"].split()]
    return resolve_rules(settings.pop("rules", None), **settings)
