"""Reading a turn as a person or a language model writes it, such as ``R3 B6 on row 1``.

A *statement* is a sentence of nothing but cards, a row and harmless words such as "I play". Only a statement is ever
played, so an unknown way of saying something is refused and not guessed at. Every step takes linear time.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

import numpy as np

from fatfish_env.actions import END_TURN, NO_ACTION, decode_action, encode_action
from fatfish_env.cards import COLOUR_NAMES, COLOURS, Card, cards_of, parse_cards
from fatfish_env.errors import ArgumentError, CardError, IllegalActionError, shown
from fatfish_env.games import View
from fatfish_env.turns import Turn

_VALUES = {"one": "1", "two": "2", "three": "3", "four": "4", "five": "5", "six": "6"}
_COLOUR = "|".join(COLOUR_NAMES)
_CARD = rf"(?<![^\W_])[{COLOURS.lower()}]\d(?![^\W_])"
_CHOICE = "answer|turn|move|action|choice|choose|decision|pick|play|lay|put|place"

# All patterns are for text in lower case. Only a few words make a statement, while any hint of doubt refuses one.
_WORD = re.compile(r"-\d+|row(?=\d)|[^\W_]+")
_FILLER = re.compile(rf"{_CHOICE}|i|will|ll|my|the|final|best|is|so|cards?|and|then|on|onto|to|in|row|boxed|text")
_CARD_IN_WORDS = re.compile(rf"\b({_COLOUR})[ -]?(\d|{'|'.join(_VALUES)})\b")
_LIST_NUMBER = re.compile(r"^[ \t]*\d+[.)][ \t]", re.MULTILINE)
_THOUGHT_TAG = re.compile(r"[<\[](/?)(?:think|thinking|thought|reasoning)[>\]]")
_SENTENCE_END = re.compile(r'(?<=[.!?:])[*_]{0,2}\s|\n|(?<=",)|(?=\b(?:because|since)\b)')
_NAMES_CARDS = re.compile(rf"{_CARD}|\b(?:{_COLOUR}|row ?\d|end (?:the |my )?turn)\b")
_DECLARED_CARDS = re.compile(
    rf"\b(?:i(?: will|.ll)? (?:{_CHOICE})|my (?:{_CHOICE}) is|first|(?:start|begin) with)((?:\W+(?:and\W+)?{_CARD})+)"
)
_ANNOUNCES = re.compile(rf"\b(?:{_CHOICE}|so|therefore)\b")
_LABEL_WORD = re.compile(rf"{_FILLER.pattern}|therefore|here|s|chosen|selected|optimal|legal|should|be|following|this")
_LABEL_STARTS = frozenset(("i", "my", "the", "final", "so", "therefore"))
_IS_FINAL = re.compile(r"\b(?:final|answer|boxed|choose|choice|decision)\b")
_GOES_ON = re.compile(r"\b(?:and|then|also|too|next|followed|plus)\b")
_DOUBTS = re.compile(
    r"\?|~~|n['\u2019]t\b|\b(?:no|not|never|but|however|wait|hm+|actually|instead|or|if|maybe|perhaps|could|might|would|try|"
    r"reject\w*|avoid\w*|consider\w*|alternative\w*|option|example|other|opponent|last|previous|bad|worse|worst|"
    r"against|rather|they|their|seat|second|wrong|illegal|mistake|sorry)\b"
)
_REASON_KEY = re.compile(r"reason|thought|think|expla|analysis|rationale")


class ColourRuleError(IllegalActionError):
    """A turn that breaks the rule of following colour. The message explains how.

    Attributes:
        actions: The turn as far as the game lets it go. Playing them is a mistake, which takes the fiasco card.
    """

    def __init__(self, explanation: str, actions: Sequence[int] = ()) -> None:
        super().__init__(explanation)
        self.actions = list(actions)


def parse_turn(view: View, text: str, *, require_row: bool = False) -> list[int]:
    """Return the actions of a written turn, up to and including the one that ends it.

    Letter case, punctuation and words such as "lay" and "on row" do not matter, so ``r3, b6 1`` will do. Reasoning may
    come first. A text that leaves in doubt which turn it means is refused. A turn that is under way is finished by more
    cards, or by ``end the turn``.

    Args:
        view: The view of one game, of the seat that is on turn.
        text: The cards in the order in which they are laid, and the row: ``"R3 B6 on row 1"``.
        require_row: Insist on the row also where only one is possible, since a text without it may have been cut off.

    Raises:
        FatFishError: If the text is no legal turn. The message says why, in words meant for whoever wrote it.
    """
    legal = legal_turns(view)
    example = next(iter(legal))
    if not isinstance(text, str):
        raise ArgumentError(f"a turn is text, like {example}, not {shown(text)}")
    turn = _named_turn(view, _chosen_statement(_plain_text(text)), require_row, example)
    if turn not in legal:
        raise _breach(view, turn, legal)
    return legal[turn]


def legal_turns(view: View) -> dict[Turn, list[int]]:
    """Return each different way to finish the turn, with its actions, for the view of one game."""
    if not isinstance(view, View) or len(view) != 1:
        raise ArgumentError(f"expected the view of one game, such as game.view() or view[0], not {shown(view)}")
    if view.current_player[0] != view.seat[0]:
        raise ArgumentError("the game is over" if view.done[0] else f"seat {view.seat[0]} is not on turn")
    turns = view.turns()
    legal: dict[Turn, list[int]] = {}
    for index, actions in enumerate(turns.actions):
        legal.setdefault(Turn.from_turns(turns, index), actions[actions != NO_ACTION].tolist())
    return legal


def _plain_text(text: str) -> str:
    """Return what follows a model's thoughts: in lower case, with its cards in notation and JSON as words."""
    *thoughts, text = _THOUGHT_TAG.split(text.lower().removeprefix("\ufeff"))
    if thoughts and thoughts[-1] != "/":
        raise ArgumentError("the answer stops in the middle of its reasoning")
    text = text.strip().strip("`").removeprefix("json").strip()
    text = _CARD_IN_WORDS.sub(lambda card: card[1][0] + _VALUES.get(card[2], card[2]), text)
    if text.startswith("{"):
        with suppress(ValueError, RecursionError):
            return str(json.loads(text, object_pairs_hook=_fields_as_text)).strip()
    return _LIST_NUMBER.sub("", text).strip()


def _fields_as_text(pairs: list[tuple[str, object]]) -> str:
    """Return a JSON object as one sentence. If several fields name cards they may be rivals, so each gets a line."""
    fields = [f"{key} {value}" for key, value in pairs if not _REASON_KEY.search(key)]
    with_cards = [field for field in fields if re.search(_CARD, field)]
    return ("\n" if len(with_cards) > 1 else " ").join(fields)


def _chosen_statement(text: str) -> str:
    """Return the last statement of a text, unless something before or after it casts doubt on it."""
    if "\n" not in text and _is_statement(text):
        return text
    sentences = [sentence.strip() for sentence in _SENTENCE_END.split(text) if _WORD.search(sentence)]
    stated = [place for place, each in enumerate(sentences) if _is_statement(each)]
    if not stated:
        if len(sentences) <= 1 and not _DOUBTS.search(text):
            return text  # Reading it names the word that is no card.
        raise ArgumentError("the answer must end with the turn, on a line of its own and with no other words")

    place = stated[-1]
    lead_ins = ["", *(each if _leads_in(each) else "" for each in sentences)]
    statement = _after_lead_in(lead_ins[place], sentences[place])
    afterwards = " ".join(sentences[place + 1 :])
    if any(pattern.search(afterwards) for pattern in (_NAMES_CARDS, _DOUBTS, _GOES_ON)):
        raise ArgumentError("the answer goes on after its turn: end it with the turn")
    # Only a turn that is marked as the final one overrules others, and only those that are not.
    is_final = [_is_final(lead_in, each) for lead_in, each in zip(lead_ins, sentences, strict=False)]
    claims = [sentences[earlier] for earlier in range(place) if is_final[earlier] or not is_final[place]]
    if _has_rival(statement, claims):
        raise ArgumentError("the answer names more than one turn: give only the one that you choose")
    return statement


def _is_statement(sentence: str) -> bool:
    words = _key_words(sentence)
    cards = [word for word in words if not _is_number(word)]
    is_turn = words == ["end"] or (bool(cards) and all(re.fullmatch(_CARD, word) for word in cards))
    return is_turn and not sentence.endswith(":") and not _DOUBTS.search(sentence)


def _leads_in(sentence: str) -> bool:
    """Return whether a sentence is unfinished, so that the next one may be its end."""
    return not sentence.endswith((".", "!", "?")) and not _is_statement(sentence)


def _after_lead_in(lead_in: str, statement: str) -> str:
    """Return a statement with its label, such as "Row 1:". Refuse one that follows "I rejected:" or "R3 and"."""
    is_label = lead_in.endswith(":")
    joint = _WORD.findall(lead_in)[-2:] + _WORD.findall(statement)[:1]
    if _GOES_ON.search(" ".join(joint)):
        raise ArgumentError("the whole turn must be in one sentence, on one line")
    if is_label and all(map(_is_number, _key_words(lead_in))):
        return f"{lead_in} {statement}"
    is_reasoning = not is_label and _NAMES_CARDS.search(lead_in)
    if (is_label and not _announces(lead_in)) or (_DOUBTS.search(lead_in) and not is_reasoning):
        raise ArgumentError(f"after {shown(lead_in)} it is not clear that this is the turn that you choose")
    return statement


def _announces(label: str) -> bool:
    """Return whether a label ends in words that announce the choice, as "my move is:" does and "weakest move:" not."""
    words = _WORD.findall(label.rpartition(",")[2])
    ending = list(takewhile(_LABEL_WORD.fullmatch, reversed(words)))
    stands_alone = len(ending) == len(words) or not _LABEL_STARTS.isdisjoint(ending)
    return stands_alone and bool(_ANNOUNCES.search(" ".join(ending)))


def _is_final(lead_in: str, sentence: str) -> bool:
    label = "" if _NAMES_CARDS.search(lead_in) else lead_in
    return bool(_IS_FINAL.search(f"{label} {sentence}"))


def _has_rival(statement: str, sentences: list[str]) -> bool:
    """Return whether one of the sentences states another turn, or says that the writer lays other cards."""
    words = _key_words(statement)
    cards = re.findall(_CARD, statement)
    for sentence in sentences:
        without_remark = sentence.partition("(")[0]
        if _is_statement(without_remark) and _key_words(without_remark) != words:
            return True
        declared = _DECLARED_CARDS.search(sentence)
        if declared and not _DOUBTS.search(sentence) and re.findall(_CARD, declared[1]) != cards:
            return True
    return False


def _key_words(sentence: str) -> list[str]:
    return [word for word in _WORD.findall(sentence) if not _FILLER.fullmatch(word)]


def _is_number(word: str) -> bool:
    return word.removeprefix("-").isdecimal()


def _named_turn(view: View, statement: str, require_row: bool, example: Turn) -> Turn:
    """Return the turn that a statement names, if the seat holds the cards and the row has room for them."""
    words = _key_words(statement)
    if words == ["end"] and view.laid[0]:
        return Turn(int(view.turn_row[0]), ())
    cards = [] if words == ["end"] else parse_cards(word for word in words if not _is_number(word))
    if not cards:
        raise CardError(f"name at least one card and a row, like {example}")
    all_words = " ".join(_WORD.findall(statement))
    if re.search(rf"\b(on|onto) (the )?{_CARD}", all_words):
        raise ArgumentError(f"name the row by its number and not by a card, like {example}")
    if all_words.endswith((" and", " then")):
        raise ArgumentError("the turn breaks off: name all its cards, and then the row")

    hand = cards_of(view.hand[0])
    if missing := list(Counter(cards) - Counter(hand)):
        held = hand.count(missing[0])
        raise CardError(f"you hold only {held} {missing[0]}" if held else f"you hold no {missing[0]}")
    rows = [cards_of(row) for row in view.rows[0]]
    possible = [str(view.turn_row[0])] if view.laid[0] else [str(row) for row, lying in enumerate(rows) if lying]
    numbers = [word for word in words if _is_number(word)]
    if not numbers and not require_row:
        numbers = possible
    if len(numbers) != 1 or numbers[0] not in possible:
        raise ArgumentError(f"name one open row after the cards: {' or '.join(possible)}")
    row = int(numbers[0])
    room = view.rules.catch_size - len(rows[row])
    if len(cards) > room:
        raise ArgumentError(f"row {row} has room for only {room} before it is caught")
    return Turn(row, tuple(cards))


def _breach(view: View, turn: Turn, legal: dict[Turn, list[int]]) -> ColourRuleError:
    """Explain the first card of a turn that may not follow."""
    row, cards = turn
    allowed = next(count for count in range(len(cards)) if Turn(row, cards[: count + 1]) not in legal)
    ends: dict[int, Card] = {index: cards_of(lying)[-1] for index, lying in enumerate(view.rows[0]) if cards_of(lying)}
    card = cards[allowed]
    before = cards[allowed - 1] if allowed else ends[row]
    homes = " and ".join(f"row {index}" for index, end in ends.items() if index != row and end.colour == card.colour)
    colour = COLOUR_NAMES[COLOURS.index(card.colour)]
    explanation = (
        f"{card} may not follow {before} on row {row}: {colour} is at the end of {homes},"
        f" so a {colour} card may go only there."
    )
    if allowed and END_TURN not in legal[Turn(row, cards[:allowed])]:
        # The game would end the turn by itself before that card, so another mistake stands in for it.
        return ColourRuleError(explanation, [int(np.flatnonzero(~view.action_mask()[0])[-1])])
    laid = legal[Turn(row, cards[:allowed])][:-1] if allowed else []
    used = [decode_action(action)[0] for action in laid]
    slot = next(slot for slot in np.flatnonzero(view.hand[0] == card.code) if slot not in used)
    return ColourRuleError(explanation, [*laid, encode_action(slot, row)])
