"""Deals that a user gives: checked against the rules, and turned into the engines' arrays."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fatfish_env.cards import CARDS, NO_CARD, Card, Cards, parse_cards
from fatfish_env.engine.state import DECK, NO_LICENCE, pack_rules
from fatfish_env.errors import CardError, RulesError, shown
from fatfish_env.licences import Licence, LicenceNames, find_licences
from fatfish_env.rules import MAX_LICENCES, Rules
from fatfish_env.utils.arrays import Array


def deck_codes(rules: Rules, decks: Iterable[Cards]) -> Array:
    """Return int8 (games, DECK) for decks that the box of `rules` can give."""
    if isinstance(decks, str) or not isinstance(decks, Iterable):
        raise CardError(f"decks must be a list with one deck for each game, not {shown(decks)}")
    size = rules.deal_size
    listed: Any = decks
    if not _are_codes(listed, size):
        listed = [[card.code for card in parse_cards(deck)] for deck in decks]
        for index, deck in enumerate(listed):
            if len(deck) != size:
                where = _which(index, len(listed))
                raise CardError(f"{where} has {len(deck)} cards, and {rules.players} players need exactly {size}")
    if len(listed) == 0:
        raise CardError("decks must hold at least one deck")
    codes = np.full((len(listed), DECK), NO_CARD, np.int8)
    codes[:, :size] = listed

    cells = codes[:, :size] + CARDS * np.arange(len(codes))[:, None]
    counts = np.bincount(cells.ravel(), minlength=CARDS * len(codes))
    copies = pack_rules(rules)["copies"][0]
    too_many = np.argwhere(counts.reshape(-1, CARDS) > copies)
    if len(too_many):
        index, code = too_many[0]
        count = counts[CARDS * index + code]
        where = _which(index, len(codes))
        raise CardError(f"{where} has {count} copies of {Card(code)}, and the box holds {copies[code]}")
    return codes


def licence_places(rules: Rules, licences: LicenceNames | Iterable[LicenceNames] | None, count: int) -> Array:
    """Return int8 (games, MAX_LICENCES) for the licences of each game, or for one list that all games share."""
    if licences is None:
        if isinstance(rules.licences, int):
            raise RulesError(f"these rules draw {rules.licences} licences with each deal: name them in licences=")
        licences = rules.licences
    if not isinstance(licences, Iterable):
        raise RulesError(f"licences must list the names for each deck, not be {shown(licences)}")
    lists: list[Any] = [licences] if isinstance(licences, str) else list(licences)
    if all(isinstance(item, str | Licence) for item in lists):
        lists = [licences if isinstance(licences, str) else lists]
    elif len(lists) != count:
        raise RulesError(f"licences has {len(lists)} lists for {count} decks")
    places = np.full((count, MAX_LICENCES), NO_LICENCE, np.int8)
    places[:, : rules.licence_count] = [_places(rules, names) for names in lists]
    return places


def _places(rules: Rules, names: LicenceNames) -> list[int]:
    found = find_licences(names, rules.licence_pool)
    given = [licence.name for licence in found]
    if len(found) != rules.licence_count or not (isinstance(rules.licences, int) or set(given) == set(rules.licences)):
        raise RulesError(f"the licences {given} do not fit the rules, which have licences={rules.licences!r}")
    pool = {licence.name: place for place, licence in enumerate(rules.licence_pool)}
    for licence in found:
        if licence.name not in pool or rules.licence_pool[pool[licence.name]] != licence:
            raise RulesError(f"licence {licence.name!r} is not in the rules' licence_pool")
    return [pool[name] for name in given]


def _are_codes(decks: object, size: int) -> bool:
    """Return whether `decks` is already an array of valid codes, which needs no parsing."""
    if not isinstance(decks, np.ndarray) or decks.dtype.kind not in "iu" or decks.shape[1:] != (size,):
        return False
    return bool(((decks >= 0) & (decks < CARDS)).all())


def _which(index: int, count: int) -> str:
    return "the deck" if count == 1 else f"deck {index}"
