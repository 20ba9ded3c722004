"""The four forms of a game: many at once, as one seat sees them, one alone, and as a record.

They share a module because each makes the others: `Games.view`, `View.sample`, `Games.records`, `Record.replay`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fatfish_env.actions import ACTIONS, END_TURN, NO_ACTION
from fatfish_env.batch import ONE_NUMBER, ONLY_GAME, Batch, checked_rules
from fatfish_env.batch import Reward as Reward
from fatfish_env.cards import NO_CARD, Card, Cards, cards_of, count_copies
from fatfish_env.deals import deck_cards, licence_names, place_hands
from fatfish_env.engine.state import MASKS, SCORE, take
from fatfish_env.errors import ActionError, ArgumentError, CardError, shown
from fatfish_env.formats.position import read_position, retraced_actions, write_position
from fatfish_env.layout import PADDING_TOKEN
from fatfish_env.licences import Licence, LicenceNames
from fatfish_env.public import PublicState
from fatfish_env.rules import MAX_MISTAKES, MAX_PLAYERS, NOBODY, OWN_CARDS, SLOTS, Rules
from fatfish_env.turns import Turns
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_keys
from fatfish_env.utils.checks import Selection, fits_in_memory, flag, selected, whole_number

MAX_ACTIONS = OWN_CARDS * MAX_PLAYERS * MAX_MISTAKES * SLOTS
"""No game is longer: at worst, each card is a turn of three attempts."""
MAX_NAME = 4096
MAX_SCORE = 10_000

_ACTIONS = frozenset(range(ACTIONS))
_PLAIN_INTEGERS = (int, np.int64)


class Games(Batch):
    """Many games under one set of rules, stepped together.

    Args:
        rules: The rules of every game.
        count: How many games.
        seed: A deal depends only on the seed, the stream, its deal id and its episode. None takes a fresh seed.
        engine: ``"numba"`` (the default) or ``"numpy"``.
        reward: ``"margin"``, ``"score"`` or ``"win"``, or a weighted sum such as ``{"margin": 0.5, "win": 2}``.
        deal_ids: One for each game, by default its index. Games with equal ids get equal deals.
        stream: Any name. Different streams share no deals, which keeps test deals apart from training deals.
        licence_block: Whether observations also describe the licences. By default they do if the rules have any.
    """

    def view(self, seats: ArrayLike | None = None, *, where: Selection | None = None) -> "View":
        """Return what one seat of each game, chosen as in `observe`, may know; `where` picks some games."""
        if where is None:
            return self._view(np.arange(len(self)), self._seats(seats))
        games = selected(where, len(self))
        return self._view(games, self._seats(seats)[games])

    def _view(self, games: Array, seats: Array) -> "View":
        known = self._kernels.hide(self._states, self._packed_rules, games, seats)
        return View(self, known, seats, games, self._episodes[games])

    def records(self, agents: Sequence[str] | Sequence[Sequence[str]] | None = None) -> list["Record"]:
        """Return a record of each game. `agents` names who played each seat: in all games, or in each."""
        line_ups = _line_ups(agents, self.rules.players, len(self))
        pool = [licence.name for licence in self.rules.licence_pool]
        logs = self._logged_actions()
        is_whole = self._episodes >= (0 if self._logged_from is None else self._logged_from)
        columns = zip(*(each.tolist() for each in (self.decks, self.licences, self.steps, self.scores)), strict=True)
        records = []
        for index, (deck, places, steps, scores) in enumerate(columns):
            record = Record.__new__(Record)  # What comes from the engine needs no checks.
            vars(record).update(
                rules=self.rules,
                deck=cards_of(deck),
                licences=tuple(pool[place] for place in places),
                actions=tuple(logs[index, :steps].tolist() if is_whole[index] else retraced_actions(self[index])),
                agents=line_ups[index],
                scores=tuple(scores),
            )
            records.append(record)
        return records


class View(PublicState):
    """A snapshot of some games as one seat of each sees them. `Games.view` makes it.

    The hidden cards are not in it at all, and nothing done to it reaches the games.
    """

    def __init__(self, games: PublicState, known: Array, seats: Array, game_ids: Array, episodes: Array) -> None:
        self._adopt_from(games, known)
        self._seats = seats
        self._game_ids = game_ids
        self._episodes = episodes

    def __getitem__(self, selection: Selection) -> "View":
        """Return the view of some of its games."""
        games = selected(selection, len(self))
        return View(self, take(self._states, games), self._seats[games], self._game_ids[games], self._episodes[games])

    def __iter__(self) -> Iterator["View"]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"<View of {len(self)} games, {self.rules}>"

    @property
    def seat(self) -> Array:
        """Whose view this is."""
        return self._seats.astype(np.int64)

    @property
    def game_id(self) -> Array:
        """Each game's index in the batch that it came from."""
        return self._game_ids.astype(np.int64)

    @property
    def hand(self) -> Array:
        """(games, 4): the card in each of the seat's slots, or NO_CARD."""
        return np.asarray(self._states["hands"][np.arange(len(self)), self._seats], np.int64)

    @property
    def unseen(self) -> Array:
        """(games, 30): the copies of each card that are in other hands, any pile, the reserve or the box."""
        return np.asarray(self._states["face_down"] - count_copies(self.hand))

    @property
    def hand_sizes(self) -> Array:
        """(games, players): how many cards each seat holds."""
        laid = self.laid[:, None] * (self.current_player[:, None] == np.arange(self.rules.players))
        return np.asarray(np.minimum(self.cards_left, self.rules.hand_size - laid))

    def observe(self, *, licence_block: bool | None = None) -> Array:
        """Return float32 (games, size): the observations."""
        block = flag("licence_block", licence_block, self.licence_block)
        return self._kernels.observe(self._states, self._packed_rules, self._seats, block)

    def history_tokens(self, width: int | None = None) -> tuple[Array, Array]:
        """Return every card shown so far as a token, in order, and how many tokens each game has.

        The tokens are int64 (games, width, 8), with the columns of `TOKEN_COLUMNS`. By default `width` is the most
        tokens that a game of the view has, and ``rules.deal_size`` always suffices. A game with more keeps its latest.
        """
        lengths = self.rules.catches - self.reserve + self._states["played"]
        width = int(lengths.max(initial=0)) if width is None else whole_number("width", width, 1)
        fits_in_memory(f"the tokens of {len(self):,} games", len(self) * width * PADDING_TOKEN.nbytes)
        tokens = self._kernels.history_tokens(self._states, self._packed_rules, self._seats, lengths, width)
        return tokens, np.minimum(lengths, width)

    def turns(self) -> Turns:
        """Return every legal way to finish the turn."""
        turns = self._kernels.turns(self._states, self._packed_rules)
        columns = {name: turns[name].astype(np.int64) for name in Turns.__annotations__ if name != "catches"}
        return Turns(catches=columns["length"] == self.rules.catch_size, **columns)

    def observe_after(self, turns: Turns, *, licence_block: bool | None = None) -> Array:
        """Return float32 (turns, size): what the seat sees once it has laid each of its `turns`, before any draw.

        These are the afterstates. The hand is not refilled, a caught row is empty and the reserve is as it was.
        The turn has passed on, and `what_if` is zero. After the game's last turn the scores are final.
        """
        block = flag("licence_block", licence_block, self.licence_block)
        if not isinstance(turns, Turns):
            raise ArgumentError(f"turns must come from view.turns(), not be {shown(turns)}")
        if turns.game.max(initial=-1) >= len(self):
            raise ArgumentError(f"these turns belong to another view: this one has only {len(self)} games")
        states = take(self._states, turns.game)
        reserve = states["reserve"].copy()
        states["reserve"] = 0  # Now no row is restarted. A view's piles are blank, so no hand is refilled either.
        log = np.zeros((len(turns), turns.actions.shape[1]), np.uint8)
        for actions in turns.actions.T.astype(np.int8, order="C"):
            is_legal = states["legal"] >> actions & 1 == 1
            if not is_legal[actions != NO_ACTION].all():
                raise ArgumentError("these turns belong to another view: some of them are not legal in this one")
            self._kernels.step(states, self._packed_rules, log, actions, SCORE)
        if states["laid"].any():
            raise ArgumentError("these turns belong to another view: some of them do not end the turn in this one")
        states["reserve"] = reserve
        states["legal"] = 0
        return self._kernels.observe(states, self._packed_rules, self._seats[turns.game], block)

    def best_actions(self, turns: Turns, values: Array) -> Array:
        """Return for each game the first action of that one of its `turns` with the highest value, or 12 if none."""
        best = turns.best(values)
        actions = np.full(len(self), END_TURN)
        actions[turns.game[best]] = turns.actions[best, 0]
        return actions

    def sample(self, rng: np.random.Generator, *, hands: ArrayLike | None = None) -> Games:
        """Return a complete game for each one in the view, with the unseen cards dealt at random.

        The past is dealt at random too: which cards each seat held at its earlier turns.

        Args:
            rng: Deals the cards.
            hands: (games, players, 4), as `Games.hands`: cards that the other seats are to hold now, in any order.
                NO_CARD leaves a card to chance. The entry for the view's own seat is ignored.
        """
        states = take(self._states, np.arange(len(self)))
        if hands is not None:
            place_hands(states, self.rules, hands, self._seats, self.hand_sizes, self.unseen)
        self._kernels.fill(states, self._packed_rules, self._seats, draw_keys(rng, len(self)))
        if hands is not None:
            states["face_down"] = self._states["face_down"]
            is_stuck = (states["laid"] > 0) & (states["legal"] == 1 << END_TURN)
            if is_stuck.any():
                raise CardError(f"the turn goes on in game {is_stuck.argmax()}, and hands has no card that can follow")
        return Games._from_states(self, states)


class Game:
    """One game. Give `deck` for a chosen deal, with its `licences` if the rules draw them; see `Games` for the rest."""

    def __init__(
        self,
        rules: Rules | None = None,
        *,
        seed: int | None = None,
        deck: Cards | None = None,
        licences: LicenceNames | None = None,
        engine: str | None = None,
        reward: Reward = "margin",
        licence_block: bool | None = None,
    ) -> None:
        rules = Rules() if rules is None else rules
        if deck is not None:
            self._games = Games.from_decks(
                rules, [deck], licences=licences, seed=seed, engine=engine, reward=reward, licence_block=licence_block
            )
        elif licences is not None:
            raise ArgumentError("licences= goes with deck=; to play with licences, use Rules(licences=...)")
        else:
            self._games = Games(rules, 1, seed=seed, engine=engine, reward=reward, licence_block=licence_block)

    @classmethod
    def from_games(cls, games: Games, index: int = 0) -> "Game":
        """Return a copy of one game of a batch."""
        game = cls.__new__(cls)
        game._games = games[whole_number("index", index, 0, len(games) - 1)]
        return game

    @classmethod
    def from_text(
        cls, text: str, *, engine: str | None = None, reward: Reward = "margin", licence_block: bool | None = None
    ) -> "Game":
        """Return the game at a position that `to_text` wrote."""
        deal = partial(Games.from_decks, engine=engine, reward=reward, licence_block=licence_block)
        return cls.from_games(read_position(text, deal))

    def to_text(self) -> str:
        """Return the whole position, hidden cards included, as one line."""
        return write_position(self._games)

    def to_svg(self, seat: int | None = None) -> str:
        """Return a picture of the table as one seat sees it, or with every hand open."""
        from fatfish_env.render.svg import draw_svg  # Most programs draw nothing, and start sooner without it.

        return draw_svg(self, None if seat is None else self._seat(seat))

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def __str__(self) -> str:
        from fatfish_env.render.text import draw_text

        return draw_text(self)

    def to_games(self) -> Games:
        """Return a copy as a batch of one."""
        return self._games.copy()

    def record(self, agents: Sequence[str] | None = None) -> "Record":
        """Return the record of the game so far. `agents` names who played each seat."""
        return self._games.records(agents)[0]

    def copy(self) -> "Game":
        """Return an independent copy."""
        return self.from_games(self._games)

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> "Game":
        return self.copy()

    def __repr__(self) -> str:
        status = "over" if self.done else f"seat {self.current_player} on turn"
        return f"<Game of {self.rules}: {status}, scores {self.scores}>"

    @property
    def rules(self) -> Rules:
        """The rules."""
        return self._games.rules

    @property
    def licence_block(self) -> bool:
        """Whether observations describe the licences."""
        return self._games.licence_block

    @property
    def current_player(self) -> int:
        """The seat on turn, or -1 once the game is over."""
        seat: int = self._games._states["seat"].item()
        return seat

    @property
    def done(self) -> bool:
        """Whether the game has ended."""
        return bool(self._games._states["seat"].item() == NOBODY)

    @property
    def scores(self) -> list[int]:
        """The running score of each seat."""
        return list(self._games._states["scores"][0, : self.rules.players].tolist())

    @property
    def win_shares(self) -> list[float]:
        """Each seat's share of the win; zeros while the game lasts."""
        return list(self._games.win_shares[0].tolist())

    @property
    def rows(self) -> list[list[Card]]:
        """The cards of the three rows. A closed row is empty, and so is one that a smaller game lacks."""
        return [list(cards_of(row)) for row in self._games.rows[0]]

    @property
    def deck(self) -> list[Card]:
        """The deal."""
        return list(cards_of(self._games.decks[0]))

    @property
    def licences(self) -> list[Licence]:
        """The licences on the table."""
        return [self.rules.licence_pool[place] for place in self._games.licences[0]]

    def hand(self, seat: int) -> list[Card]:
        """Return the cards in a seat's hand."""
        return [card for card in self.slots(seat) if card is not None]

    def slots(self, seat: int) -> list[Card | None]:
        """Return what is in each of a seat's four slots. A card laid in this turn leaves a gap."""
        return [None if code == NO_CARD else Card(code) for code in self._games.hands[0, self._seat(seat)]]

    def legal_actions(self) -> list[int]:
        """Return the legal actions in rising order; none once the game is over."""
        legal = 0 if self.done else self._games._states["legal"].item()
        return [action for action in range(ACTIONS) if legal >> action & 1]

    def action_mask(self) -> Array:
        """Return bool (13,): the legal actions. A finished game allows only action 12."""
        mask: Array = MASKS[self._games._states["legal"].item()]
        return mask.copy()

    def step(self, action: int | np.integer | Array) -> Array:
        """Take an action for the seat on turn, and return every seat's reward."""
        if type(action) not in _PLAIN_INTEGERS or not 0 <= action <= END_TURN:
            number = action[()] if isinstance(action, np.ndarray) and action.ndim == 0 else action
            action = whole_number("an action", number, 0, END_TURN, ActionError)
        games = self._games
        if games._states["seat"].item() == NOBODY:
            raise ActionError("the game is over, so it takes no more actions")
        rewards: Array = games._apply(ONE_NUMBER[action])[0]
        return rewards

    def reset(self) -> None:
        """Deal anew: the next episode of this game's seed."""
        self._games.reset(0)

    def observe(self, seat: int | None = None, *, licence_block: bool | None = None) -> Array:
        """Return a seat's observation: by default that of the seat on turn, or of seat 0 at the end."""
        games = self._games
        block = games.licence_block if licence_block is None else flag("licence_block", licence_block, False)
        seats = ONE_NUMBER[seat if type(seat) is int and 0 <= seat < games.rules.players else self._seat(seat)]
        observation: Array = games._kernels.observe(games._states, games._packed_rules, seats, block)[0]
        return observation

    def full_state(self) -> Array:
        """Return `Games.full_state` of this game: hidden cards too, for a critic and never for an agent."""
        return np.asarray(self._games.full_state()[0])

    def view(self, seat: int | None = None) -> View:
        """Return what a seat, chosen as in `observe`, may know, as a batch of one."""
        return self._games._view(ONLY_GAME, ONE_NUMBER[self._seat(seat)])

    def _seat(self, seat: int | None) -> int:
        if seat is None:
            on_turn: int = self._games._states["seat"].item()
            return 0 if on_turn == NOBODY else on_turn
        return whole_number("seat", seat, 0, self.rules.players - 1)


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
        players = checked_rules(self.rules).players
        scores = _listed("scores", self.scores, players)
        vars(self).update(
            deck=tuple(deck_cards(self.rules, self.deck)),
            licences=licence_names(self.rules, self.licences),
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
