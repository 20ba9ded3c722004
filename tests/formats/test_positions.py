"""Positions as text."""

import numpy as np
import pytest

from fatfish_env import FatFishError, Game, Games, Licence, Rules
from helpers import CUSTOM, action_for, advance, arranged, play_turn

DECK = "R2 R3 R3 G6 Y1 Y1 Y1 Y3 Y3 Y3 Y3 Y4 / Y2 Y4 P1 P6 B2 B2 B2 B3 B3 B3 B3 B4 / R1 Y2 B1 / G1 G2 G3"
START = f"fatfish 1; players 2; deck {DECK}"


def assert_same_state(game, other):
    """Compare the engine's whole state, but for the count of steps: a position does not keep spent mistakes."""
    ours, theirs = (each.to_games()._states for each in (game, other))
    assert game.rules == other.rules
    for field in set(ours.dtype.names) - {"steps"}:
        assert np.array_equal(ours[field], theirs[field]), field


@pytest.mark.parametrize("sampled", [False, True])
def test_random_positions_come_back_exactly(rules, rng, sampled):
    games = advance(Games(rules, 16, seed=0), rng, 25 * rules.players, mistakes=0.3)
    if sampled:
        games = games.view(rng.integers(rules.players, size=len(games))).sample(rng)
    for game in map(Game.from_games, games):
        text = game.to_text()
        assert text.isascii() and text.isprintable()
        assert_same_state(Game.from_text(text), game)


@pytest.mark.parametrize(("action", "laying"), [(3, "R3"), (6, "R3@2")])
def test_the_gap_tells_identical_cards_apart(engine, action, laying):
    game = Game.from_text(START, engine=engine)
    game.step(action)
    assert game.to_text().endswith(f"; laying 0: {laying}")
    assert_same_state(Game.from_text(game.to_text(), engine=engine), game)


def test_every_step_through_three_mistakes(engine):
    game = Game.from_text(START, engine=engine)
    for action in (0, 1, 12, 3, 1, 12, 12, 12, 12):
        game.step(action)
        assert_same_state(Game.from_text(game.to_text(), engine=engine), game)
    assert "fiasco 0; mistakes 1; deck" in game.to_text()
    assert game.to_text().endswith("turns 0: R2 / 1: Y2")


@pytest.mark.parametrize(
    "rules",
    [
        Rules(2, illegal="raise", licence_pool=()),
        Rules(2, licences=2, licence_pool=["modest", *CUSTOM[:2], "rainbow"]),
        Rules(2, licences=[Licence("rainbow", kind="instant", measure="worth", at_most=-1, points=0)]),
    ],
)
def test_unusual_rules_come_back(rules):
    game = Game(rules, seed=0)
    assert_same_state(Game.from_text(game.to_text()), game)


def test_named_licences_keep_their_order_on_the_table():
    game = arranged("R1 Y2 B1", rules=Rules(2, licences="rainbow modest"), licences="modest rainbow")
    assert_same_state(Game.from_text(game.to_text()), game)


def test_a_position_as_people_type_it():
    game = Game(Rules(2, licences="two_tone modest"), deck=DECK.replace("/", ""))
    play_turn(game, "R2 R3 R3 G6", 0)
    game.step(action_for(game, "Y2", 1))
    deck = DECK.replace(" / ", " ").replace(" ", ",  ").lower()
    typed = f"\ufeff FatFish  1 ;\r\nLicenses Two_Tone,MODEST; deck {deck};;"
    typed += " turns 0:r2,r3 r3  g6; laying 1 : y2;PLAYERS 2;\n"
    assert_same_state(Game.from_text(typed), game)
    assert_same_state(Game.from_text(game.to_text().upper().replace(" / ", "/")), game)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{START}; turns 0: P1", "turn 0: seat 0 does not hold P1: its hand is R2 R3 R3 G6"),
        (f"{START}; turns 0: R2 / 0: Y2", "turn 1: Y2 may not go on row 0 when the rows are R1 R2 / Y2 / B1"),
        (f"{START}; turns 0: R2 R3 R3 / 0: P1 P6", "P6 cannot follow: the turn ends after P1"),
        (f"{START}; laying 0: R2 R3 R3 G6", "ends by itself"),
        (f"{START}; laying 0: R3@0", "does not hold R3 in slot 0"),
        (f"{START}; turns 3: R2", "row must be"),
        (f"{START}; turns R2", "write a row and 1 to 4 cards"),
        (f"{START}; fiasco 1; turns 0: R2", "seat 1 cannot hold the fiasco card"),
        (f"{START}; fiasco 2", "fiasco must be"),
        (f"{START}; mistakes 1", "must hold the fiasco card"),
        (f"{START}; mistakes 3; fiasco 0", "from 0 to 2"),
        (f"{START}; mistakes 1; fiasco 0; illegal raise", "illegal=raise"),
        (f"{START}; scores 5 0", "lead to the scores 0 0"),
        (f"{START}; rows R1 R2 / Y2 / B1", "lead to the rows R1 / Y2 / B1"),
        (f"{START}; licences 2", "'drawn' is missing"),
        (f"{START}; licences 2; drawn modest", "do not fit"),
        (f"{START}; licence x kind=final kind=final", "twice"),
        (f"{START}; players 2", "twice"),
        (f"{START}; turn 0: R2", "did you mean 'turns'"),
        (START.replace("Y4 /", "Y1 /"), "4 copies of Y1"),
        (START.replace("Y4 /", "/ Y4"), "its parts must have"),
        (START.replace("fatfish 1", "fatfish 2; novelty"), "version 2 is newer"),
        ("fatfish 1; players 2", "'deck' is missing"),
        ("", "must begin with"),
        (None, "must be text"),
        pytest.param(" " * 2**21, "limit is 1 MB", id="large"),
    ],
)
def test_impossible_positions_are_refused_with_the_reason(text, message):
    with pytest.raises(FatFishError, match=message):
        Game.from_text(text)


def test_a_word_processor_s_dashes_are_hyphens():
    assert Game.from_text(f"{START}; mistakes 1; fiasco 0; scores \u22125 0").scores == [-5, 0]


def test_no_turn_follows_the_end_and_none_may_be_missing(rng):
    games = Games(Rules(2), 1, seed=0)
    games.play_out(rng)
    text = Game.from_games(games).to_text()
    with pytest.raises(FatFishError, match="already over"):
        Game.from_text(f"{text} / 0: R1")
    with pytest.raises(FatFishError, match="the turns lead to"):
        Game.from_text(text.rpartition(" / ")[0])
