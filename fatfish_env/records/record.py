"""The record of one game."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fatfish_env.actions import ACTIONS, END_TURN
from fatfish_env.cards import Card, cards_of, parse_cards
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.formats.retrace import retraced_actions
from fatfish_env.game import Game
from fatfish_env.games import Games
from fatfish_env.licences import find_licences
from fatfish_env.rules import MAX_MISTAKES, MAX_PLAYERS, OWN_CARDS, SLOTS, Rules
from fatfish_env.utils.checks import whole_number

MAX_ACTIONS = OWN_CARDS * MAX_PLAYERS * MAX_MISTAKES * SLOTS
"""No game is longer: at worst, each card is a turn of three attempts."""
MAX_NAME = 4096
MAX_SCORE = 10_000

_ACTIONS = frozenset(range(ACTIONS))


@dataclass(frozen=True, repr=False)
class Record:
    """One game, finished or not.

    Attributes:
        rules: The rules.
        deck: The deal.
        licences: The names of the licences on the table.
        actions: Every action, mistakes included.
        agents: Who played each seat; empty text where that is not known.
        scores: Each seat's running score after the last action.
    """

    rules: Rules
    deck: tuple[Card, ...]
    licences: tuple[str, ...]
    actions: tuple[int, ...]
    agents: tuple[str, ...]
    scores: tuple[int, ...]

    def __post_init__(self) -> None:
        """Check each field on its own. Whether they agree shows in a replay."""
        if not isinstance(self.rules, Rules):
            raise ArgumentError(f"rules must be a Rules object, not {shown(self.rules)}")
        players, deck = self.rules.players, tuple(parse_cards(self.deck))
        if len(deck) != (dealt := self.rules.deal_size):
            raise ArgumentError(f"the deck has {len(deck)} cards, and {players} players need exactly {dealt}")
        scores = _listed("scores", self.scores, players)
        vars(self).update(
            deck=deck,
            licences=_licence_names(self.licences, self.rules),
            actions=_actions(self.actions),
            agents=_agent_names(self.agents, players),
            scores=tuple(whole_number("each of scores", score, -MAX_SCORE, MAX_SCORE) for score in scores),
        )

    def __repr__(self) -> str:
        return f"<Record of {self.rules}: {len(self.actions)} actions by {self.agents}, scores {self.scores}>"

    def replay(self, steps: int | None = None, *, engine: str | None = None) -> Game:
        """Return the game after its first `steps` actions, by default after all."""
        steps = len(self.actions) if steps is None else whole_number("steps", steps, 0, len(self.actions))
        game = Game(self.rules, deck=self.deck, licences=self.licences, engine=engine)
        for action in self.actions[:steps]:
            game.step(action)
        return game


def make_records(games: Games, agents: Sequence[str] | Sequence[Sequence[str]] | None = None) -> list[Record]:
    """Return a record of each game. `agents` names who played each seat: in all games, or in each."""
    line_ups = _line_ups(agents, games.rules.players, len(games))
    pool = [licence.name for licence in games.rules.licence_pool]
    logs, is_whole = games._logged_actions()
    columns = zip(*(each.tolist() for each in (games.decks, games.licences, games.steps, games.scores)), strict=True)
    records = []
    for index, (deck, places, steps, scores) in enumerate(columns):
        record = Record.__new__(Record)  # What comes from the engine needs no checks.
        vars(record).update(
            rules=games.rules,
            deck=cards_of(deck),
            licences=tuple(pool[place] for place in places),
            actions=tuple(logs[index, :steps].tolist() if is_whole[index] else retraced_actions(games[index])),
            agents=line_ups[index],
            scores=tuple(scores),
        )
        records.append(record)
    return records


def _line_ups(agents: object, players: int, count: int) -> list[tuple[str, ...]]:
    names = None if agents is None else _listed("agents", agents)
    if not names or not isinstance(names[0], list | tuple | np.ndarray):
        return [_agent_names(names, players)] * count
    if len(names) != count:
        raise ArgumentError(f"agents has {len(names)} lists for {count} games")
    return [_agent_names(each, players) for each in names]


def _listed(what: str, values: object, seats: int | None = None) -> Sequence[Any]:
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if not isinstance(values, list | tuple):
        raise ArgumentError(f"{what} must be a list, not {shown(values)}")
    if seats is not None and len(values) != seats:
        raise ArgumentError(f"{what} must have one entry for each of {seats} seats, not {len(values)}")
    return values


def _agent_names(agents: object, players: int) -> tuple[str, ...]:
    names = ("",) * players if agents is None else _listed("agents", agents, players)
    for name in names:
        if not isinstance(name, str) or len(name) > MAX_NAME:
            raise ArgumentError(f"each of agents must be a name of up to {MAX_NAME} characters, not {shown(name)}")
    return tuple(map(str, names))


def _actions(actions: object) -> tuple[int, ...]:
    values = _listed("actions", actions)
    if len(values) > MAX_ACTIONS:
        raise ArgumentError(f"no game has more than {MAX_ACTIONS} actions, and this has {len(values)}")
    if set(map(type, values)) == {int} and _ACTIONS.issuperset(values):
        return tuple(values)
    return tuple(whole_number("each of actions", value, 0, END_TURN) for value in values)


def _licence_names(licences: Any, rules: Rules) -> tuple[str, ...]:
    if isinstance(licences, list | tuple) and tuple(licences) == rules.licences:
        return tuple(licences)
    names = tuple(licence.name for licence in find_licences(licences, rules.licence_pool))
    if len(names) != rules.licence_count:
        raise ArgumentError(f"the licences {list(names)} do not fit the rules, which have licences={rules.licences!r}")
    return names
