"""What `Rules`, `Licence` and cards accept and refuse."""

import pickle

import numpy as np
import pytest

from fatfish_env import Card, FatFishError, Licence, Rules
from fatfish_env.cards import parse_cards
from fatfish_env.errors import shown
from fatfish_env.licences import BUILT_IN
from fatfish_env.rules import resolve_rules
from helpers import CUSTOM

CONDITION = {"kind": "roaming", "measure": "total", "at_least": 20, "points": 5}
FINAL = {"kind": "final", "measure": "catches", "goes_to": "most", "points": 5}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        *(({"players": bad}, "players must be a whole number from 2 to 6") for bad in (1, 7, 2.0, True, "3", None)),
        ({"copies": (3, 3)}, "6 numbers"),
        ({"copies": (21, 3, 3, 3, 3, 3)}, "from 0 to 20"),
        ({"players": 6, "copies": (2,) * 6}, "makes 60, and 6 players need 90"),
        ({"illegal": "fiasko"}, "did you mean 'fiasco'"),
        ({"licences": 7}, "from 0 to 6"),
        ({"licences": np.array(7)}, "from 0 to 6"),
        ({"licences": 3, "licence_pool": "rainbow modest"}, "from 0 to 2"),
        ({"licences": "rainbw"}, "did you mean 'rainbow'"),
        ({"licences": "modest, Modest"}, "twice"),
        ({"licences": {"modest", "rainbow"}}, "a list of names"),
        ({"licences": BUILT_IN[:7]}, "at most 6"),
        ({"licence_pool": [Licence(f"n{n}", **FINAL) for n in range(65)]}, "at most 64"),
    ],
)
def test_bad_rules_are_refused(settings, message):
    with pytest.raises(FatFishError, match=message):
        Rules(**settings)


def test_equal_rules_are_equal_however_they_are_given():
    rules = Rules(3, licences=("rainbow", "modest"))
    typed = Rules(np.int64(3), copies=[3, 3, 4, 4, 3, 3], illegal=" Fiasco", licences="RAINBOW,  modest")
    assert (
        len({rules, typed, pickle.loads(pickle.dumps(rules)), resolve_rules(players=3, licenses=rules.licences)}) == 1
    )
    assert Rules(licences=0) == Rules(licences=None) == Rules()
    with pytest.raises(AttributeError):
        rules.players = 4


def test_rules_print_as_the_code_that_makes_them(rules):
    assert eval(repr(rules)) == rules


def test_a_custom_licence_joins_the_pool_or_replaces_its_namesake():
    assert Rules(licences=CUSTOM).licence_pool == (*BUILT_IN, *CUSTOM)
    own = Licence("rainbow", **FINAL)
    assert Rules(licences=[own]).licence_pool == (*BUILT_IN[:2], own, *BUILT_IN[3:])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (CONDITION | {"kind": "romaing"}, "did you mean 'roaming'"),
        (CONDITION | {"points": 101}, "from 0 to 100"),
        (CONDITION | {"points": -1}, "from 0 to 100"),
        (CONDITION | {"measure": "catches"}, "unknown measure"),
        (CONDITION | {"at_least": None}, "needs at_least"),
        (CONDITION | {"at_least": 31}, "runs from 5 to 30"),
        (CONDITION | {"at_most": 19}, "no catch meets"),
        (CONDITION | {"colour": "red"}, "only for the measure count"),
        (CONDITION | {"goes_to": "most"}, "only for a final"),
        (CONDITION | {"kind": "instant", "record": "highest"}, "only for a roaming"),
        (CONDITION | {"measure": "count", "at_least": 1}, "a colour, a value or both"),
        (CONDITION | {"measure": "count", "at_least": 1, "value": 7}, "from 1 to 6"),
        (FINAL | {"goes_to": None}, "needs goes_to"),
        (FINAL | {"at_least": 1}, "not for a final"),
    ],
)
def test_bad_licences_are_refused_by_name(fields, message):
    with pytest.raises(FatFishError, match=f"licence 'mine': .*{message}"):
        Licence("mine", **fields)


@pytest.mark.parametrize("name", ["", "3x", "two words", "a;b", "<b>", "x" * 41, None])
def test_a_licence_name_is_one_word(name):
    with pytest.raises(FatFishError, match="name"):
        Licence(name, **FINAL)


def test_names_ignore_case_spelling_and_how_accents_are_stored():
    licence = Licence("Caf\xe9", kind="Instant", measure="Colors", at_most=2, points=1)
    assert (licence.name, licence.kind, licence.measure) == ("caf\xe9", "instant", "colours")
    assert Rules(licences="CAFE\u0301", licence_pool=[licence]).licences == ("caf\xe9",)


def test_cards_as_people_type_them():
    assert parse_cards("\ufeffr1,Y6 ,\tp6\r\n") == parse_cards([0, "y6", Card(29)]) == [Card(0), Card(11), Card(29)]


@pytest.mark.parametrize("cards", ["R7", "R", "3R", "R3B6", [30], [1.0], 5, b"R3", {"R3": 1}, np.array(3)])
def test_what_is_no_card_is_refused(cards):
    with pytest.raises(FatFishError):
        parse_cards(cards)


@pytest.mark.parametrize("value", [[16**5000], "x\n" * 10**5, [[["x" * 99] * 9] * 9] * 9], ids=["int", "text", "list"])
def test_a_message_shows_any_value_briefly(value):
    assert len(shown(value)) < 400
