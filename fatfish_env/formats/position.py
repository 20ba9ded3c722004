"""A whole game state as one line: the rules, the deal and the turns played.

Writing retraces the turns that led to the state. Reading replays them, so the engine decides what is possible.
"""

import re
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from fatfish_env.actions import END_TURN, encode_action
from fatfish_env.cards import NO_CARD, Card, card_text, cards_of, parse_card, parse_cards
from fatfish_env.errors import CardError, FormatError, RulesError, error_context, shown
from fatfish_env.formats.reading import check_size, keyed, spelled
from fatfish_env.formats.rules_file import TABLE_KEYS
from fatfish_env.games import Games, Reward
from fatfish_env.rules import MAX_MISTAKES, NOBODY, Rules, rules_from_table, rules_to_table
from fatfish_env.turns import Turn
from fatfish_env.utils.checks import check_version, whole_number

VERSION = 1

_RULES_KEYS = {key: "row_count" if key == "rows" else key for key in TABLE_KEYS}
"""What a position calls each key of a rules file. Its own ``rows`` are the cards that lie in them."""
_KEYS = (*_RULES_KEYS.values(), "drawn", "rows", "scores", "fiasco", "mistakes", "deck", "turns", "laying")
_CLOSED = "-"
_PLAIN = str.maketrans("\u2013\u2014\u2212", "---", "\ufeff\u200b")
"""Undoes what word processors do to a hyphen, and drops invisible characters."""

NamedSlots = dict[int, int]
"""For some cards of a turn, by their place in it, the slot. Any other comes from the first slot that holds it."""


class TurnLog(NamedTuple):
    """All that play has done to a deal.

    Attributes:
        turns: Every turn that has a card on the table.
        slots: For each of them, the slots that are named.
        is_mid_turn: Whether the last of them is still under way.
        mistakes: How many were made in the turn under way. Earlier ones have no effect but the fiasco card.
        fiasco: The seat that holds the fiasco card, or NOBODY.
    """

    turns: list[Turn]
    slots: list[NamedSlots]
    is_mid_turn: bool
    mistakes: int
    fiasco: int


def turn_log(game: Games) -> TurnLog:
    """Return the log of a batch of one."""
    history = game.history
    laid = [entry for entry in zip(history.turn[0], history.row[0], history.card[0], strict=True) if entry[0] >= 0]
    turns = [
        Turn(int(row), cards_of(card for _, _, card in entries))
        for (_, row), entries in groupby(laid, lambda entry: entry[:2])
    ]
    slots: list[NamedSlots] = [{} for _ in turns]
    if is_mid_turn := bool(game.laid[0]):
        slots[-1] = _slots_of_twins(turns[-1], _hand(game))
    return TurnLog(turns, slots, is_mid_turn, int(game.mistakes[0]), int(game.fiasco[0]))


def _slots_of_twins(turn: Turn, hand: list[int]) -> NamedSlots:
    """Name the slot of each card whose twin in an earlier slot stayed in the hand."""
    before = sorted(hand + [card.code for card in turn.cards])
    named = {}
    for nth, card in enumerate(turn.cards):
        slot = next(slot for slot, code in enumerate(hand) if before[slot] == card.code and code == NO_CARD)
        if slot != before.index(card.code):
            named[nth] = slot
        before[slot] = NO_CARD
    return named


def play_log(game: Games, log: TurnLog) -> list[int]:
    """Play a log on a freshly dealt batch of one, and return the actions. Refuse a log that cannot be played."""
    actions: list[int] = []
    if log.fiasco != NOBODY and game.rules.illegal == "raise":
        raise FormatError("nobody can hold the fiasco card under the rule illegal=raise")
    for number in range(len(log.turns) - log.is_mid_turn):
        if game.current_player[0] == log.fiasco != game.fiasco[0] and not log.mistakes:
            _step(game, END_TURN, actions)  # Before the first card, this is always a mistake.
        with error_context(f"turn {number}"):
            _lay(game, log.turns[number], log.slots[number], actions)
        if game.laid[0]:
            _step(game, END_TURN, actions)
    if log.mistakes and (log.fiasco == NOBODY or log.fiasco != game.current_player[0]):
        raise FormatError("after a mistake in this turn, the seat on turn must hold the fiasco card")
    for _ in range(log.mistakes):
        _step(game, END_TURN, actions)
    if game.fiasco[0] != log.fiasco:
        raise FormatError(f"seat {log.fiasco} cannot hold the fiasco card: it has had no turn to make a mistake in")
    if log.is_mid_turn:
        with error_context("laying"):
            _lay(game, log.turns[-1], log.slots[-1], actions)
            if not game.laid[0]:
                raise FormatError(f"the turn ends by itself after {log.turns[-1].cards[-1]}, so it belongs under turns")
    return actions


def retraced_actions(game: Games) -> list[int]:
    """Return actions that lead from the deal of a batch of one to its state."""
    licences = [game.rules.licence_pool[place] for place in game.licences[0]]
    return play_log(Games.from_decks(game.rules, game.decks, licences=licences, engine=game.engine), turn_log(game))


def _lay(game: Games, turn: Turn, slots: NamedSlots, actions: list[int]) -> None:
    if game.done[0]:
        raise FormatError("the game is already over")
    seat = int(game.current_player[0])
    for nth, card in enumerate(turn.cards):
        if nth and not game.laid[0]:
            raise FormatError(f"{card} cannot follow: the turn ends after {turn.cards[nth - 1]}")
        hand = _hand(game)
        if card.code not in hand:
            raise FormatError(f"seat {seat} does not hold {card}: its hand is {card_text(hand)}")
        slot = slots.get(nth, hand.index(card.code))
        if hand[slot] != card.code:
            raise FormatError(f"seat {seat} does not hold {card} in slot {slot}")
        action = encode_action(slot, turn.row)
        if not game.action_mask()[0, action]:
            rows = " / ".join(card_text(row) or "closed" for row in game.rows[0, : game.rules.rows])
            raise FormatError(f"{card} may not go on row {turn.row} when the rows are {rows}")
        _step(game, action, actions)


def _hand(game: Games) -> list[int]:
    return list(game.hands[0, game.current_player[0]].tolist())


def _step(game: Games, action: int, actions: list[int]) -> None:
    game.step(np.array([action]))
    actions.append(action)


def write_position(game: Games) -> str:
    """Return the position of a batch of one."""
    rules = game.rules
    log = turn_log(game)
    deck = game.decks[0]
    table = rules_to_table(rules)
    usual = rules_to_table(Rules())
    definitions = table.pop("licence", {})
    stated = [key for key, value in table.items() if key == "players" or value != usual.get(key)]
    fields = [(_RULES_KEYS[key], _spaced(table[key])) for key in stated]
    for name, definition in definitions.items():
        fields.append(("licence", " ".join([name, *(f"{key}={value}" for key, value in definition.items())])))
    if (on_table := tuple(rules.licence_pool[place].name for place in game.licences[0])) != rules.licences:
        fields.append(("drawn", _spaced(list(on_table))))
    fields.append(("rows", _rows_text(game)))
    fields.append(("scores", _spaced(game.scores[0].tolist())))
    if log.fiasco != NOBODY:
        fields.append(("fiasco", str(log.fiasco)))
    if log.mistakes:
        fields.append(("mistakes", str(log.mistakes)))
    cuts = pairwise(accumulate(_deck_parts(rules), initial=0))
    fields.append(("deck", " / ".join(card_text(deck[low:high]) for low, high in cuts)))
    turns = list(map(_turn_text, log.turns, log.slots))
    if finished := turns[: len(turns) - log.is_mid_turn]:
        fields.append(("turns", " / ".join(finished)))
    if log.is_mid_turn:
        fields.append(("laying", turns[-1]))
    return "; ".join(f"{key} {text}".strip() for key, text in [("fatfish", VERSION), *fields])


def read_position(
    text: str, *, engine: str | None = None, reward: Reward = "margin", licence_block: bool | None = None
) -> Games:
    """Return a batch of one at the position that `text` describes."""
    try:
        fields = _fields(text)
        rules = _rules(fields)
        deck = _deck(fields["deck"], rules)
        log = _log(fields, rules)
        if isinstance(rules.licences, int) and "drawn" not in fields:
            raise FormatError(f"the key 'drawn' is missing: it names the {rules.licences} licences on the table")
        game = Games.from_decks(
            rules, [deck], licences=fields.get("drawn"), engine=engine, reward=reward, licence_block=licence_block
        )
    except (CardError, FormatError, RulesError) as error:
        raise FormatError(f"cannot read the position: {error}") from None
    try:
        play_log(game, log)
        _compare(game, fields)
    except FormatError as error:
        raise FormatError(f"impossible position: {error}") from None
    return game


def _spaced(value: object) -> str:
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)


def _rows_text(game: Games) -> str:
    return " / ".join(card_text(row) or _CLOSED for row in game.rows[0, : game.rules.rows])


def _turn_text(turn: Turn, slots: NamedSlots) -> str:
    cards = (f"{card}@{slots[nth]}" if nth in slots else str(card) for nth, card in enumerate(turn.cards))
    return f"{turn.row}: {' '.join(cards)}"


def _deck_parts(rules: Rules) -> list[int]:
    """Return the sizes of each seat's cards, of the starters and of the reserve, if there is one."""
    return [size for size in [*[rules.cards_each] * rules.players, rules.rows, rules.reserve_size] if size]


def _fields(text: object) -> dict[str, Any]:
    """Return the text of each field by its key, and under ``licence`` a list of texts."""
    if not isinstance(text, str):
        raise FormatError(f"it must be text, not {shown(text)}")
    check_size("the text", len(text))
    parts = (part.split(None, 1) for part in text.translate(_PLAIN).split(";"))
    pairs = [(part[0], "".join(part[1:]).strip()) for part in parts if part]
    if not pairs or pairs[0][0].lower() != "fatfish":
        raise FormatError(f"it must begin with 'fatfish {VERSION};', not {shown(text)}")
    check_version("position", _typed(pairs.pop(0)[1]), VERSION)
    fields = keyed((pair for pair in pairs if spelled(pair[0]) != "licence"), _KEYS, required=("players", "deck"))
    return fields | {"licence": [value for key, value in pairs if spelled(key) == "licence"]}


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _typed(word: str) -> int | str:
    return int(word) if re.fullmatch(r"[-+]?[0-9]{1,18}", word) else word


def _index(what: str, word: str, count: int) -> int:
    return whole_number(what, _typed(word), 0, count - 1, FormatError)


def _rules(fields: dict[str, Any]) -> Rules:
    if isinstance(_typed(fields.get("rows", "")), int):
        raise FormatError("rows lists the cards in the rows: their number goes under row_count")
    table: dict[str, Any] = {
        key: _typed(fields[own]) for key, own in _RULES_KEYS.items() if own in fields and key != "licence"
    }
    if "copies" in fields:
        table["copies"] = [_typed(word) for word in _words(fields["copies"])]
    return rules_from_table(table | {"licence": [_definition(text) for text in fields["licence"]]})


def _definition(text: str) -> dict[str, Any]:
    name, *settings = _words("=".join(part.strip() for part in text.split("="))) or [""]
    pairs = [("name", name), *(setting.partition("=")[::2] for setting in settings)]
    if len(dict(pairs)) < len(pairs):
        raise FormatError(f"licence {shown(name)} has a key twice")
    return {key: _typed(value) for key, value in pairs}


def _deck(text: str, rules: Rules) -> list[Card]:
    with error_context("deck"):
        parts = [parse_cards(part) for part in text.removesuffix("/").split("/")]
        sizes = [len(part) for part in parts]
        if len(parts) > 1 and sizes != _deck_parts(rules):
            raise FormatError(f"its parts must have {_deck_parts(rules)} cards, not {shown(sizes)}")
    return [card for part in parts for card in part]


def _log(fields: dict[str, Any], rules: Rules) -> TurnLog:
    finished = fields["turns"].split("/") if fields.get("turns") else []
    if len(finished) > rules.cards_each * rules.players:
        raise FormatError(f"{len(finished)} turns are more than {rules.players} players have cards for")
    texts = {f"turn {number}": text for number, text in enumerate(finished)}
    if "laying" in fields:
        texts["laying"] = fields["laying"]
    turns = []
    slots = []
    for where, text in texts.items():
        with error_context(where):
            turn, named = _turn(text, rules)
        turns.append(turn)
        slots.append(named)
    mistakes = _index("mistakes", fields.get("mistakes", "0"), MAX_MISTAKES)
    fiasco = _index("fiasco", fields["fiasco"], rules.players) if "fiasco" in fields else NOBODY
    return TurnLog(turns, slots, "laying" in fields, mistakes, fiasco)


def _turn(text: str, rules: Rules) -> tuple[Turn, NamedSlots]:
    row, _, cards = text.partition(":")
    words = [word.partition("@") for word in _words(cards)]
    if not 1 <= len(words) <= rules.hand_size:
        raise FormatError(f"write a row and 1 to {rules.hand_size} cards, like '0: R3', not {shown(text.strip())}")
    turn = Turn(_index("the row", row.strip(), rules.rows), tuple(parse_card(card) for card, _, _ in words))
    return turn, {nth: _index("a slot", slot, rules.hand_size) for nth, (_, mark, slot) in enumerate(words) if mark}


def _compare(game: Games, fields: dict[str, Any]) -> None:
    """Check the fields that only repeat what the turns lead to. They give away a text that has lost its end."""
    for key, actual in (("rows", _rows_text(game)), ("scores", _spaced(game.scores[0].tolist()))):
        stated = fields.get(key, actual)
        if [_typed(word) for word in _words(stated.upper().replace("/", " / "))] != list(map(_typed, actual.split())):
            raise FormatError(f"the turns lead to the {key} {actual}, not {shown(stated)}")
