"""The sizes of a game as settings of `Rules`."""

import dataclasses
import json
import re
from itertools import product

import pytest

from fatfish_env import Game, Rules, RulesError
from fatfish_env.formats.rules_file import TABLE_KEYS
from fatfish_env.rules import resolve_rules, rules_from_table, rules_to_table
from helpers import CUSTOM, play_turn

TINY = {"players": 2, "colours": 3, "copies": (1, 1, 1, 0, 0, 0), "cards_each": 2, "hand_size": 2, "rows": 2}


def test_the_named_games_and_what_follows_from_their_sizes():
    assert Rules.tiny() == Rules(**TINY, catch_size=3) == eval(repr(Rules.tiny()))
    assert Rules.small() == Rules(**TINY | {"cards_each": 3}, catch_size=4)
    derived = [(each.catches, each.reserve_size, each.deal_size) for each in (Rules.tiny(), Rules.small(), Rules(4))]
    assert derived == [(2, 0, 6), (2, 0, 8), (12, 9, 60)]
    assert (Rules().has_printed_sizes, Rules(hand_size=3).has_printed_sizes) == (True, False)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"cards_each": 2}, "hand_size=4 is more than cards_each=2; hand_size=2, rows=2 would"),
        ({"players": 3, "cards_each": 11}, "33 cards, which do not make whole catches"),
        ({"players": 2, "cards_each": 4}, "catch 2 of the rows, and rows=3"),
        ({"catch_size": 4}, "16 catches, and the most is 12"),
        ({"players": 6, "rows": 2}, "reserve of 16 cards"),
        ({"colours": 2}, "makes 40, and 4 players need 60"),
        ({"copies": (0,) * 6, "cards_each": 3}, "hand_size=4 is more"),
    ],
)
def test_sizes_that_do_not_fit_are_refused_with_some_that_do(settings, reason):
    with pytest.raises(RulesError, match=reason) as caught:
        Rules(**settings)
    Rules(**settings | eval(f"dict({re.search('; (.*) would fit$', str(caught.value))[1]})"))


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [("colours", 2, 5), ("cards_each", 1, 12), ("hand_size", 1, 4), ("rows", 1, 3), ("catch_size", 3, 5)],
)
def test_each_size_has_its_range(name, least, most):
    for size in (least - 1, most + 1, 3.0, "3", True, None):
        with pytest.raises(RulesError, match=f"{name} must be a whole number from {least} to {most}"):
            Rules(**{name: size})


def test_every_game_that_fits_is_played_to_its_last_card(rng):
    for players, each, rows, size in product(range(2, 7), range(1, 13), (1, 2, 3), (3, 4, 5)):
        catches = players * each / (size - 1)
        if catches.is_integer() and rows <= catches <= min(3 * players, rows + 15):
            rules = Rules(players, cards_each=each, hand_size=1 + (each - 1) % 4, rows=rows, catch_size=size)
            games = Game(rules, seed=0).to_games()
            games.play_out(rng)
            assert (games.tallies[0, :, 0].sum(), games.cards_left.sum(), games.reserve[0]) == (catches, 0, 0)


def test_a_licence_is_won_by_a_total_that_five_cards_cannot_have(engine):
    game = Game(resolve_rules("tiny", licences="light_net"), deck="Y1 G1 R2 R3 R1 Y2", engine=engine)
    play_turn(game, "G1", 0)
    play_turn(game, "R2", 0)
    assert game.scores == [0, 2 + 10]


def test_a_name_stands_for_its_game_unless_a_file_has_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "small").mkdir()
    assert (resolve_rules("Tiny"), resolve_rules("small")) == (Rules.tiny(), Rules.small())
    (tmp_path / "tiny").write_text("players = 3\ncolors = 4\nhand-size = 2\nrows = 2", encoding="utf-8")
    assert resolve_rules("tiny") == Rules(3, colours=4, hand_size=2, rows=2)


def test_a_table_holds_only_the_sizes_that_differ(rules):
    assert set(TABLE_KEYS) == {*vars(rules), "licence"}
    assert rules_from_table(table := rules_to_table(rules)) == rules
    assert ("cards_each" in table) == (rules.cards_each != 12)
    assert list(rules_to_table(Rules())) == ["players", "copies", "illegal", "licences"]


def test_rules_and_licences_come_back_from_the_dicts_of_gymnasiums_json(rules):
    assert resolve_rules(json.loads(json.dumps(dataclasses.asdict(rules)))) == rules
    assert resolve_rules(licences=[dataclasses.asdict(CUSTOM[0])]) == Rules(licences=CUSTOM[:1])
    with pytest.raises(RulesError, match="is not a licence"):
        resolve_rules(licences=[{"name": "half"}])
