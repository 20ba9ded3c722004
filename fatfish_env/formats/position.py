"""A whole game state as one line: the rules, the deal and the turns played.

Writing retraces the turns that led to the state. Reading replays them, so the engine decides what is possible.
Every `game` here is a batch of one.
"""

import re
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any, TypeVar

from fatfish_env.actions import END_TURN, encode_action
from fatfish_env.batch import Batch
from fatfish_env.cards import NO_CARD, Card, card_text, parse_card, parse_cards
from fatfish_env.errors import CardError, FormatError, RulesError, error_context, shown
from fatfish_env.formats.reading import check_size, keyed, spelled
from fatfish_env.formats.rules_file import TABLE_KEYS
from fatfish_env.rules import MAX_MISTAKES, NOBODY, Rules, rules_from_table, rules_to_table
from fatfish_env.utils.checks import check_version, whole_number

VERSION = 1

_RULES_KEYS = {key: "row_count" if key == "rows" else key for key in TABLE_KEYS}
"""What a position calls each key of a rules file. Its own ``rows`` are the cards that lie in them."""
_KEYS = (*_RULES_KEYS.values(), "drawn", "rows", "scores", "fiasco", "mistakes", "deck", "turns", "laying")
_PLAIN = str.maketrans("\u2013\u2014\u2212", "---", "\ufeff\u200b")
"""Undoes what word processors do to a hyphen, and drops invisible characters."""

Dealt = TypeVar("Dealt", bound=Batch)


def write_position(game: Batch) -> str:
    """Return the position of a game."""
    table = rules_to_table(game.rules)
    usual = rules_to_table(Rules()) | {"players": None}
    definitions = table.pop("licence", {})
    fields = [(_RULES_KEYS[key], _spaced(value)) for key, value in table.items() if value != usual.get(key)]
    for name, definition in definitions.items():
        fields.append(("licence", " ".join([name, *(f"{key}={value}" for key, value in definition.items())])))
    on_table = [game.rules.licence_pool[place].name for place in game.licences[0]]
    if tuple(on_table) != game.rules.licences:
        fields.append(("drawn", _spaced(on_table)))
    fields += [*_outcome(game).items(), *_play(game).items()]
    return "; ".join(f"{key} {text}".strip() for key, text in [("fatfish", VERSION), *fields])


def read_position(text: str, from_decks: Callable[..., Dealt]) -> Dealt:
    """Return the game at the position that `text` describes. `from_decks` deals it, as `Games.from_decks` does."""
    try:
        fields = _fields(text)
        rules = _rules(fields)
        if isinstance(rules.licences, int) and "drawn" not in fields:
            raise FormatError(f"the key 'drawn' is missing: it names the {rules.licences} licences on the table")
        game = from_decks(rules, [_deck(fields["deck"], rules)], licences=fields.get("drawn"))
        _replay(game, fields)
        for key, actual in _outcome(game).items():  # These give away a text that has lost its end.
            stated = fields.get(key, actual)
            if _values(stated.upper().replace("/", " / ")) != _values(actual):
                raise FormatError(f"the turns lead to the {key} {actual}, not {shown(stated)}")
    except (CardError, FormatError, RulesError) as error:
        raise FormatError(f"cannot read the position: {error}") from None
    return game


def retraced_actions(game: Batch) -> list[int]:
    """Return actions that lead from the deal of a game to its state."""
    again = game.rewound()
    _replay(again, _play(game))
    return list(again._logged_actions()[0, : again.steps[0]].tolist())


def _outcome(game: Batch) -> dict[str, str]:
    """Return the fields that only repeat what the turns lead to."""
    rows = " / ".join(card_text(row) or "-" for row in game.rows[0, : game.rules.rows])
    return {"rows": rows, "scores": _spaced(game.scores[0].tolist())}


def _play(game: Batch) -> dict[str, str]:
    """Return the fields of the deal, and of all that play has done to it."""
    history = game.history
    turns = []
    for number in sorted(set(history.turn[history.turn >= 0])):
        is_laid = history.turn == number
        turns.append(f"{history.row[is_laid][0]}: {card_text(history.card[is_laid])}")
    cuts = pairwise(accumulate(_deck_parts(game.rules), initial=0))
    fields = {
        "fiasco": "" if game.fiasco[0] == NOBODY else str(game.fiasco[0]),
        "mistakes": str(game.mistakes[0] or ""),
        "deck": " / ".join(card_text(game.decks[0, low:high]) for low, high in cuts),
        "turns": " / ".join(turns[:-1] if game.laid[0] else turns),
        "laying": _laying(game, history.card[is_laid].tolist()) if game.laid[0] else "",
    }
    return {key: text for key, text in fields.items() if text}


def _laying(game: Batch, laid: list[int]) -> str:
    """Return the turn under way. It names the slot of each card whose twin in an earlier slot stayed in the hand."""
    hand = _hand(game)
    before = sorted(hand + laid)
    words = []
    for card in laid:
        slot = next(slot for slot, code in enumerate(hand) if before[slot] == card and code == NO_CARD)
        words.append(str(Card(card)) if slot == before.index(card) else f"{Card(card)}@{slot}")
        before[slot] = NO_CARD
    return f"{game.turn_row[0]}: {' '.join(words)}"


def _replay(game: Batch, fields: dict[str, str]) -> None:
    """Play what the fields say on a freshly dealt game. Before a turn's first card, END_TURN is always a mistake."""
    mistakes = _index("mistakes", fields.get("mistakes", "0"), MAX_MISTAKES)
    fiasco = _index("fiasco", fields["fiasco"], game.rules.players) if "fiasco" in fields else NOBODY
    if fiasco != NOBODY and game.rules.illegal == "raise":
        raise FormatError("nobody can hold the fiasco card under the rule illegal=raise")
    for number, turn in enumerate(fields["turns"].split("/") if fields.get("turns") else []):
        if game.current_player[0] == fiasco != game.fiasco[0] and not mistakes:
            game.step([END_TURN])
        with error_context(f"turn {number}"):
            _lay(game, turn)
        if game.laid[0]:
            game.step([END_TURN])
    if mistakes and (fiasco == NOBODY or fiasco != game.current_player[0]):
        raise FormatError("after a mistake in this turn, the seat on turn must hold the fiasco card")
    for _ in range(mistakes):
        game.step([END_TURN])
    if game.fiasco[0] != fiasco:
        raise FormatError(f"seat {fiasco} cannot hold the fiasco card: it has had no turn to make a mistake in")
    if "laying" in fields:
        with error_context("laying"):
            _lay(game, fields["laying"])
            if not game.laid[0]:
                raise FormatError("the turn ends by itself after its last card, so it belongs under turns")


def _lay(game: Batch, turn: str) -> None:
    """Lay the cards of a turn such as ``0: R2 R3@2``. One without a slot comes from the first that holds it."""
    rules = game.rules
    row_text, _, cards = turn.partition(":")
    words = cards.replace(",", " ").split()
    if not 1 <= len(words) <= rules.hand_size:
        raise FormatError(f"write a row and 1 to {rules.hand_size} cards, like '0: R3', not {shown(turn.strip())}")
    if game.done[0]:
        raise FormatError("the game is already over")
    row = _index("the row", row_text.strip(), rules.rows)
    seat = game.current_player[0]
    for nth, word in enumerate(words):
        name, has_slot, slot_text = word.partition("@")
        card = parse_card(name)
        hand = _hand(game)
        if nth and not game.laid[0]:
            raise FormatError(f"{card} cannot follow: the turn ends after {words[nth - 1]}")
        if card.code not in hand:
            raise FormatError(f"seat {seat} does not hold {card}: its hand is {card_text(hand)}")
        slot = _index("a slot", slot_text, rules.hand_size) if has_slot else hand.index(card.code)
        if hand[slot] != card.code:
            raise FormatError(f"seat {seat} does not hold {card} in slot {slot}")
        action = encode_action(slot, row)
        if not game.action_mask()[0, action]:
            raise FormatError(f"{card} may not go on row {row} when the rows are {_outcome(game)['rows']}")
        game.step([action])


def _hand(game: Batch) -> list[int]:
    return list(game.hands[0, game.current_player[0]].tolist())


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


def _rules(fields: dict[str, Any]) -> Rules:
    if isinstance(_typed(fields.get("rows", "")), int):
        raise FormatError("rows lists the cards in the rows: their number goes under row_count")
    table = {key: _typed(fields[own]) for key, own in _RULES_KEYS.items() if own in fields and key != "licence"}
    if "copies" in fields:
        table["copies"] = _values(fields["copies"])
    return rules_from_table(table | {"licence": [_definition(text) for text in fields["licence"]]})


def _definition(text: str) -> dict[str, Any]:
    """Return the table of a licence that is written as ``NAME key=value ...``."""
    name, *settings = "=".join(part.strip() for part in text.split("=")).replace(",", " ").split() or [""]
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


def _deck_parts(rules: Rules) -> list[int]:
    """Return the sizes of each seat's cards, of the starters and of the reserve, if there is one."""
    return [size for size in [*[rules.cards_each] * rules.players, rules.rows, rules.reserve_size] if size]


def _spaced(value: object) -> str:
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)


def _typed(word: str) -> Any:
    return int(word) if re.fullmatch(r"[-+]?[0-9]{1,18}", word) else word


def _values(text: str) -> list[int | str]:
    return [_typed(word) for word in text.replace(",", " ").split()]


def _index(what: str, word: str, count: int) -> int:
    return whole_number(what, _typed(word), 0, count - 1, FormatError)
