"""A deal depends on the seed, the stream, its id and its episode, and on nothing else."""

import numpy as np
from scipy.stats import chisquare

from fatfish_env import Game, Games, Rules
from fatfish_env.cards import card_text
from helpers import advance

FIRST_DEAL = "G6 B1 G2 R2 B1 R3 B3 G2 R5 G4 R2 G5 R6 G4 Y4 G3 P6 Y6 B2 G6 G1 G3 R4 P5 G3 Y1 Y1 B4 B6 G1"
RULES = Rules(2, licences=2)


def deals(games):
    return [tuple(deal) for deal in np.hstack([games.decks, games.licences]).tolist()]


def test_pinned_deals(engine):
    game = Game(RULES, seed=0, engine=engine)
    assert card_text(game.to_games().decks[0]) == FIRST_DEAL
    assert [licence.name for licence in game.licences] == ["busy_angler", "bone_collector"]
    games = Games(Rules(6), deal_ids=[2**62], seed=2**70, stream="match", engine=engine)
    games.reset()
    assert card_text(games.decks[0, -12:]) == "R1 Y6 G4 B1 B4 P3 P3 P2 B1 G3 P6 G5"


def test_deals_ignore_the_batch_and_what_was_played(engine, rng):
    large, chosen = Games(RULES, 50, seed=7, engine=engine), Games(RULES, deal_ids=[49, 3, 3], seed=7)
    for _ in range(3):
        assert deals(chosen) == [deals(large)[index] for index in (49, 3, 3)]
        advance(large, rng, 10, 0.2).reset()
        for index in range(3):
            chosen.reset(index)
    assert chosen.episode.tolist() == [3, 3, 3]


def test_a_reset_deals_only_the_chosen_games(engine):
    games = Games(RULES, 4, seed=0, engine=engine)
    before = deals(games)
    games.reset([1, 3, 1])
    assert [old == new for old, new in zip(before, deals(games), strict=True)] == [True, False, True, False]
    assert games.episode.tolist() == [0, 1, 0, 1]


def test_seeds_streams_ids_and_episodes_share_no_deals(engine):
    seen = []
    for seed, stream in ((0, "play"), (1, "play"), (2**64, "play"), (0, "train"), (None, "play"), (None, "play")):
        games = Games(Rules(2), 300, seed=seed, stream=stream, engine=engine)
        for _ in range(3):
            seen += deals(games)
            games.reset()
    assert len(set(seen)) == len(seen)


def test_licences_leave_the_cards_of_a_deal_alone(engine):
    assert (Games(RULES, 9, seed=1, engine=engine).decks == Games(Rules(2), 9, seed=1, engine=engine).decks).all()


def test_every_card_is_as_likely_in_every_place(engine):
    decks = Games(Rules(6), 5000, seed=0, engine=engine).decks
    expected = np.tile(Rules().copies, 5) * 50
    chances = [chisquare(np.bincount(column, minlength=30), expected).pvalue for column in decks.T]
    assert min(chances) > 1e-5
    assert 0.35 < np.mean(chances) < 0.65
