"""Smaller games in rules files, positions and records."""

import json

import pytest

from fatfish_env import FatFishError, Game, Games, Rules, read_records, write_records
from helpers import advance

SMALLER = [
    Rules.tiny(),
    Rules.small(),
    Rules(3, colours=2, cards_each=4, hand_size=1, rows=1, catch_size=3, licences=2),
    Rules(2, colours=4),
    Rules(2, cards_each=8),
    Rules(2, hand_size=3),
    Rules(2, rows=2),
    Rules(3, cards_each=9, catch_size=4),
]
KEYS_OF_VERSION_1_0 = {"players", "copies", "illegal", "licences", "licence_pool", "licence"}
TINY = "fatfish 1; players 2; copies 1 1 1 0 0 0; colours 3; cards_each 2; hand_size 2; row_count 2; catch_size 3"
DECK = "deck R1 Y1 / G1 G2 / R2 Y2"


@pytest.mark.parametrize("rules", SMALLER, ids=range(len(SMALLER)))
def test_positions_and_records_come_back_with_a_key_that_version_1_0_refuses(rules, rng, tmp_path):
    games = advance(Games(rules, 12, seed=0), rng, 2 * rules.deal_size, mistakes=0.2)
    for game in map(Game.from_games, games):
        again = Game.from_text(game.to_text())
        assert again.rules == rules and (again.full_state() == game.full_state()).all()
    write_records(tmp_path / "games", games.records())
    assert list(read_records(tmp_path / "games")) == games.records()
    assert json.loads((tmp_path / "games").read_bytes().splitlines()[0])["rules"].keys() - KEYS_OF_VERSION_1_0
    assert {field.split()[0] for field in game.to_text().partition("; rows ")[0].split("; ")} - {
        *KEYS_OF_VERSION_1_0,
        *("fatfish", "drawn"),
    }


def test_a_position_lists_only_the_rows_and_parts_that_the_game_has():
    game = Game.from_text(f"{TINY}; {DECK} /; turns 0: R1")
    assert game.to_text() == f"{TINY}; rows R2 R1 / Y2; scores 0 0; {DECK}; turns 0: R1"


def test_a_rules_file_as_people_save_it(save):
    sizes = "colours = 3\ncards-each = 2\nhand_size = 2\nrows = 2\ncatch_size = 3\n"
    assert Rules.load(save(f"players = 2\ncopies = [1, 1, 1, 0, 0, 0]\n{sizes}")) == Rules.tiny()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{TINY}; {DECK}; turns 2: R1", "row must be a whole number from 0 to 1"),
        (f"{TINY}; {DECK}; turns 0: R1@2", "slot must be a whole number from 0 to 1"),
        (f"{TINY}; {DECK}; turns 0: R1 Y1 G1", "1 to 2 cards"),
        (f"{TINY}; {DECK.replace('G1', 'B1')}", "B1"),
        (f"{TINY.replace('row_count', 'rows')}; {DECK}", "goes under row_count"),
        (f"{TINY.replace('catch_size 3', 'catch_size 4')}; {DECK}", "would fit"),
    ],
)
def test_what_the_sizes_rule_out_is_refused(text, message):
    with pytest.raises(FatFishError, match=message):
        Game.from_text(text)
