"""A whole game state as one line: the rules, the deal and the turns played.

Reading replays the turns, so the engine decides what is possible.
"""

import re
from itertools import accumulate, pairwise
from typing import Any

from fatfish_env.cards import Card, card_text, parse_card, parse_cards
from fatfish_env.errors import CardError, FormatError, RulesError, error_context, shown
from fatfish_env.formats.reading import check_size, check_version, keyed, spelled
from fatfish_env.formats.retrace import Course, Turn, course_of, follow
from fatfish_env.formats.rules_table import RULES_KEYS, rules_from_table, rules_to_table
from fatfish_env.games import Games
from fatfish_env.rules import DEALT_PER_PLAYER, MAX_MISTAKES, NOBODY, OWN_CARDS, ROWS, SLOTS, Rules
from fatfish_env.utils.checks import whole_number

VERSION = 1

_KEYS = (*RULES_KEYS, "drawn", "rows", "scores", "fiasco", "mistakes", "deck", "turns", "laying")
_CLOSED = "-"


def write_position(game: Games) -> str:
    """Return the position of a batch of one."""
    rules, course, deck = game.rules, course_of(game), game.decks[0]
    table, usual = rules_to_table(rules), rules_to_table(Rules())
    definitions = table.pop("licence", {})
    fields = [(key, _spaced(value)) for key, value in table.items() if key == "players" or value != usual.get(key)]
    for name, definition in definitions.items():
        fields.append(("licence", " ".join([name, *(f"{key}={value}" for key, value in definition.items())])))
    if (on_table := tuple(rules.licence_pool[place].name for place in game.licences[0])) != rules.licences:
        fields.append(("drawn", _spaced(list(on_table))))
    fields.append(("rows", _rows_text(game)))
    fields.append(("scores", _spaced(game.scores[0].tolist())))
    if course.fiasco != NOBODY:
        fields.append(("fiasco", str(course.fiasco)))
    if course.mistakes:
        fields.append(("mistakes", str(course.mistakes)))
    cuts = pairwise(accumulate(_deck_parts(rules), initial=0))
    fields.append(("deck", " / ".join(card_text(deck[low:high]) for low, high in cuts)))
    if course.turns:
        fields.append(("turns", " / ".join(map(_turn_text, course.turns))))
    if course.laying:
        fields.append(("laying", _turn_text(course.laying)))
    return "; ".join(f"{key} {text}".strip() for key, text in [("fatfish", VERSION), *fields])


def read_position(
    text: str, *, engine: str | None = None, reward: str = "margin", licence_block: bool | None = None
) -> Games:
    """Return a batch of one at the position that `text` describes."""
    try:
        fields = _fields(text)
        rules = _rules(fields)
        deck, course = _deck(fields["deck"], rules), _course(fields, rules)
        if isinstance(rules.licences, int) and "drawn" not in fields:
            raise FormatError(f"the key 'drawn' is missing: it names the {rules.licences} licences on the table")
        game = Games.from_decks(
            rules, [deck], licences=fields.get("drawn"), engine=engine, reward=reward, licence_block=licence_block
        )
    except (CardError, FormatError, RulesError) as error:
        raise FormatError(f"cannot read the position: {error}") from None
    try:
        follow(game, course)
        _compare(game, fields)
    except FormatError as error:
        raise FormatError(f"impossible position: {error}") from None
    return game


def _spaced(value: object) -> str:
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)


def _rows_text(game: Games) -> str:
    return " / ".join(card_text(row) or _CLOSED for row in game.rows[0])


def _turn_text(turn: Turn) -> str:
    cards = (str(card) if slot is None else f"{card}@{slot}" for card, slot in zip(turn.cards, turn.slots, strict=True))
    return f"{turn.row}: {' '.join(cards)}"


def _deck_parts(rules: Rules) -> list[int]:
    """Return the sizes of each seat's cards, of the starters and of the reserve."""
    return [*[OWN_CARDS] * rules.players, ROWS, (DEALT_PER_PLAYER - OWN_CARDS) * rules.players - ROWS]


def _fields(text: object) -> dict[str, Any]:
    """Return the text of each field by its key, and under ``licence`` a list of texts."""
    if not isinstance(text, str):
        raise FormatError(f"it must be text, not {shown(text)}")
    check_size("the text", len(text))
    parts = (part.split(None, 1) for part in text.replace("\ufeff", "").replace("\u200b", "").split(";"))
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
    table: dict[str, Any] = {key: _typed(fields[key]) for key in RULES_KEYS if key in fields and key != "licence"}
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
        parts = [parse_cards(part) for part in text.split("/")]
        sizes = [len(part) for part in parts]
        if len(parts) > 1 and sizes != _deck_parts(rules):
            raise FormatError(f"its parts must have {_deck_parts(rules)} cards, not {shown(sizes)}")
    return [card for part in parts for card in part]


def _course(fields: dict[str, Any], rules: Rules) -> Course:
    texts = fields["turns"].split("/") if fields.get("turns") else []
    if len(texts) > OWN_CARDS * rules.players:
        raise FormatError(f"{len(texts)} turns are more than {rules.players} players have cards for")
    turns = []
    for number, text in enumerate(texts):
        with error_context(f"turn {number}"):
            turns.append(_turn(text))
    with error_context("laying"):
        laying = _turn(fields["laying"]) if "laying" in fields else None
    mistakes = _index("mistakes", fields.get("mistakes", "0"), MAX_MISTAKES)
    fiasco = _index("fiasco", fields["fiasco"], rules.players) if "fiasco" in fields else NOBODY
    return Course(turns, laying, mistakes, fiasco)


def _turn(text: str) -> Turn:
    row, _, cards = text.partition(":")
    words = [word.partition("@") for word in _words(cards)]
    if not 1 <= len(words) <= SLOTS:
        raise FormatError(f"write a row and one to four cards, like '2: R3 R5', not {shown(text.strip())}")
    return Turn(
        _index("the row", row.strip(), ROWS),
        [parse_card(card) for card, _, _ in words],
        [_index("a slot", slot, SLOTS) if mark else None for _, mark, slot in words],
    )


def _compare(game: Games, fields: dict[str, Any]) -> None:
    """Check the fields that only repeat what the turns lead to. They give away a text that has lost its end."""
    for key, actual in (("rows", _rows_text(game)), ("scores", _spaced(game.scores[0].tolist()))):
        stated = fields.get(key, actual)
        if [_typed(word) for word in _words(stated.upper().replace("/", " / "))] != list(map(_typed, actual.split())):
            raise FormatError(f"the turns lead to the {key} {actual}, not {shown(stated)}")
