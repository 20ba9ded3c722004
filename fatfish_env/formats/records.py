"""The record of a game: made from play, and replayed one at a time or in batches."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from fatfish_env.actions import ACTIONS, END_TURN, NO_ACTION
from fatfish_env.cards import Card, cards_of, parse_cards
from fatfish_env.errors import ArgumentError, FormatError, shown
from fatfish_env.formats.position import retraced_actions
from fatfish_env.game import Game
from fatfish_env.games import Games, Reward
from fatfish_env.licences import find_licences
from fatfish_env.rules import MAX_MISTAKES, MAX_PLAYERS, OWN_CARDS, SLOTS, Rules
from fatfish_env.utils.arrays import Array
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
        players = self.rules.players
        deck = tuple(parse_cards(self.deck))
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


def each_record(records: Iterable[Record] | Record) -> Iterator[Record]:
    """Yield one record or many, and refuse anything else."""
    if isinstance(records, str | bytes) or not isinstance(records, Record | Iterable):
        raise ArgumentError(f"expected records, such as games.records(), not {shown(records)}")
    for record in [records] if isinstance(records, Record) else records:
        if not isinstance(record, Record):
            raise ArgumentError(f"expected a Record, such as game.record(), not {shown(record)}")
        yield record


def batches(records: Iterable[Record] | Record, size: int) -> Iterator[tuple[Array, list[Record]]]:
    """Take `size` records at a time, and yield those with equal rules together, with their places among all."""
    stream = enumerate(each_record(records))
    while chunk := list(islice(stream, size)):
        groups: dict[Rules, list[tuple[int, Record]]] = {}
        last_rules = None
        for place, record in chunk:
            if record.rules is not last_rules:  # Hashing rules is slow, and most neighbours share theirs.
                last_rules = record.rules
                group = groups.setdefault(record.rules, [])
            group.append((place, record))
        for group in groups.values():
            yield np.array([place for place, _ in group]), [record for _, record in group]


class RecordBatch:
    """Records with equal rules, dealt as a batch of `games` that `steps` plays through."""

    def __init__(
        self,
        records: Sequence[Record],
        *,
        engine: str | None = None,
        reward: Reward = "margin",
        licence_block: bool | None = None,
    ) -> None:
        codes = bytes([card.code for record in records for card in record.deck])
        licences = [record.licences for record in records]
        self.games = Games.from_decks(
            records[0].rules,
            np.frombuffer(codes, np.int8).reshape(len(records), -1),
            licences=licences[0] if len(set(licences)) == 1 else licences,
            engine=engine,
            reward=reward,
            licence_block=licence_block,
        )
        self._scores = np.array([record.scores for record in records])
        lengths = np.array([len(record.actions) for record in records])
        self.actions = np.full((len(records), lengths.max()), NO_ACTION, np.int8)
        """(games, steps), padded with NO_ACTION."""
        taken = np.frombuffer(b"".join(bytes(record.actions) for record in records), np.int8)
        self.actions[np.arange(lengths.max()) < lengths[:, None]] = taken

    def steps(self) -> Iterator[tuple[Array, Array]]:
        """Take one step at a time, and yield the mask of the games that took it and their rewards.

        At the end, compare the scores with the records.
        """
        for step, actions in enumerate(self.actions.T):
            acts = actions != NO_ACTION
            if (acts & self.games.done).any():
                raise FormatError(f"the game is over after {step} actions, but more follow")
            yield acts, self.games.step(actions, where=acts)
        scores = self.games.scores
        differs = (scores != self._scores).any(1)
        if differs.any():
            game = differs.argmax()
            raise FormatError(
                f"the scores are {self._scores[game].tolist()}, but the actions give {scores[game].tolist()}"
            )

    def finish(self) -> Games:
        """Take all steps, and return the games."""
        for _ in self.steps():
            pass
        return self.games
