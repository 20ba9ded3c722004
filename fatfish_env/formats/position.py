"""A whole game state as one line: the rules, the deal and the turns played.

Reading replays the turns, so the engine decides what is possible.
"""

import re
from itertools import accumulate, pairwise
from typing import Any

from fatfish_env.cards import Card, card_text, parse_card, parse_cards
from fatfish_env.errors import CardError, FormatError, RulesError, error_context, shown
from fatfish_env.formats.notation import Turn
from fatfish_env.formats.reading import check_size, keyed, spelled
from fatfish_env.formats.retrace import NamedSlots, TurnLog, play_log, turn_log
from fatfish_env.formats.rules_file import TABLE_KEYS
from fatfish_env.games import Games, Reward
from fatfish_env.rules import MAX_MISTAKES, NOBODY, Rules, rules_from_table, rules_to_table
from fatfish_env.utils.checks import check_version, whole_number

VERSION = 1

_RULES_KEYS = {key: "row_count" if key == "rows" else key for key in TABLE_KEYS}
"""What a position calls each key of a rules file. Its own ``rows`` are the cards that lie in them."""
_KEYS = (*_RULES_KEYS.values(), "drawn", "rows", "scores", "fiasco", "mistakes", "deck", "turns", "laying")
_CLOSED = "-"
_PLAIN = str.maketrans("\u2013\u2014\u2212", "---", "\ufeff\u200b")
"""Undoes what word processors do to a hyphen, and drops invisible characters."""


def write_position(game: Games) -> str:
    """Return the position of a batch of one."""
    rules, log, deck = game.rules, turn_log(game), game.decks[0]
    table, usual = rules_to_table(rules), rules_to_table(Rules())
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
        deck, log = _deck(fields["deck"], rules), _log(fields, rules)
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
    turns, slots = [], []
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
