"""Decks, licences and hands that a user gives: checked against the rules, and turned into the engines' arrays."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fatfish_env.cards import CARDS, NO_CARD, Card, Cards, count_copies, parse_cards
from fatfish_env.engine.state import DECK, NO_LICENCE
from fatfish_env.errors import CardError, RulesError, shown
from fatfish_env.licences import Licence, LicenceNames, find_licences
from fatfish_env.rules import MAX_LICENCES, SLOTS, Rules
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import indices


def deck_cards(rules: Rules, deck: Cards, name: str = "the deck") -> list[Card]:
    """Return the cards of a deck, if they are as many as a deal has."""
    cards = parse_cards(deck)
    if len(cards) != rules.deal_size:
        raise CardError(f"{name} has {len(cards)} cards, and {rules.players} players need exactly {rules.deal_size}")
    return cards


def deck_codes(rules: Rules, decks: Iterable[Cards]) -> Array:
    """Return int8 (games, DECK) for decks that the box of `rules` can give."""
    if isinstance(decks, str) or not isinstance(decks, Iterable):
        raise CardError(f"decks must be a list with one deck for each game, not {shown(decks)}")
    listed: Any = decks
    if not _are_codes(listed, rules.deal_size):
        listed = [[card.code for card in deck_cards(rules, deck, f"deck {nth}")] for nth, deck in enumerate(decks)]
    if len(listed) == 0:
        raise CardError("decks must hold at least one deck")
    codes = np.full((len(listed), DECK), NO_CARD, np.int8)
    codes[:, : rules.deal_size] = listed
    counts = count_copies(codes[:, : rules.deal_size])
    if len(too_many := np.argwhere(counts > rules.card_copies)):
        deck, code = too_many[0]
        in_box = rules.card_copies[code]
        raise CardError(f"deck {deck} has {counts[deck, code]} copies of {Card(code)}, and the box holds {in_box}")
    return codes


def licence_names(rules: Rules, licences: LicenceNames) -> tuple[str, ...]:
    """Return the names of the licences on one table, if the rules can lay them out."""
    if isinstance(licences, list | tuple) and set(map(type, licences)) <= {str}:  # the quick ways, for files of records
        names = tuple(licences)
        if names == rules.licences:
            return names
        if len({licence.name for licence in rules.licence_pool} & set(names)) == len(names) == rules.licences:
            return names
    found = find_licences(licences, rules.licence_pool)
    names = tuple(licence.name for licence in found)
    if len(names) != rules.licence_count or not (isinstance(rules.licences, int) or set(names) == set(rules.licences)):
        raise RulesError(f"the licences {list(names)} do not fit the rules, which have licences={rules.licences!r}")
    for licence in found:
        if licence not in rules.licence_pool:
            raise RulesError(f"licence {licence.name!r} is not in the rules' licence_pool")
    return names


def licence_places(rules: Rules, licences: LicenceNames | Iterable[LicenceNames] | None, count: int) -> Array:
    """Return int8 (games, MAX_LICENCES) for the licences of each game, or for one list that all games share."""
    if licences is None:
        if isinstance(rules.licences, int):
            raise RulesError(f"these rules draw {rules.licences} licences with each deal: name them in licences=")
        licences = rules.licences
    lists: list[Any] = [licences]
    if isinstance(licences, Iterable) and not isinstance(licences, str):
        lists = list(licences)
        if all(isinstance(item, str | Licence) for item in lists):
            lists = [lists]
    if len(lists) not in (1, count):
        raise RulesError(f"licences has {len(lists)} lists for {count} decks")
    pool = [licence.name for licence in rules.licence_pool]
    places = np.full((count, MAX_LICENCES), NO_LICENCE, np.int8)
    places[:, : rules.licence_count] = [[pool.index(name) for name in licence_names(rules, each)] for each in lists]
    return places


def place_hands(states: Array, rules: Rules, hands: ArrayLike, viewers: Array, sizes: Array, unseen: Array) -> None:
    """Write the other seats' given cards into a view's decks, and take them out of the cards that are to be dealt."""
    cards = np.sort(indices("hands", hands, (len(states), rules.players, SLOTS), NO_CARD, CardError)).astype(np.int64)
    cards[np.arange(len(states)), viewers] = NO_CARD
    if len(too_many := np.argwhere((cards != NO_CARD).sum(2) > sizes)):
        game, seat = too_many[0]
        raise CardError(f"hands gives seat {seat} of game {game} more than its {sizes[game, seat]} cards")
    given = np.nonzero(cards != NO_CARD)
    games, seats, slots = given
    copies = count_copies(cards)
    if len(too_many := np.argwhere(copies > unseen)):
        game, card = too_many[0]
        raise CardError(f"hands has more copies of {Card(card)} in game {game} than are unseen")
    states["deck"][games, rules.cards_each * (seats + 1) - states["left"][games, seats] + slots] = cards[given]
    states["face_down"] -= copies


def _are_codes(decks: object, size: int) -> bool:
    """Return whether `decks` is already an array of valid codes, which needs no parsing."""
    if not isinstance(decks, np.ndarray) or decks.dtype.kind not in "iu" or decks.shape[1:] != (size,):
        return False
    return bool(((decks >= 0) & (decks < CARDS)).all())
