"""The analysis tables."""

import numpy as np
import pandas as pd
import pytest

from fatfish_agents.analysis.tables import tables
from fatfish_env import FatFishError, Games, Rules, read_records
from helpers import DATA, advance, arranged, play_turn


def test_a_short_game_line_by_line():
    rules = Rules(2, licences="two_tone two_sixes modest")
    game = arranged("R1 Y2 B1", "R2 R3 R6 G6", "Y2 Y4 P1 P6", reserve="B2", rules=rules)
    play_turn(game, "R2 R3 R6", 0)
    game.step(12)
    play_turn(game, "P6", 0)
    game.step(game.legal_actions()[0])
    assert game.to_games().laid[0] == 1
    games, turns, catches = tables(game, ["ann", "bo"])

    who = {"game": 0, "turn": 1, "seat": 1, "agent": "bo", "players": 2, "row": 0}
    assert len(turns) == 2
    assert turns.iloc[0][["cards", "count", "caught", "best_catch"]].tolist() == ["R2 R3 R6", 3, False, 6]
    assert turns.iloc[1].to_dict() == (
        who
        | {"cards": "P6", "count": 1, "caught": True, "worth": 6, "licence_gain": 10, "mistakes": 1, "score": 11}
        | {"hand": "Y2 Y4 P1 P6", "cards_left": 12, "reserve": 3, "open_rows": 3, "row_length": 4, "row_worth": 0}
        | {"best_catch": 6, "must_catch": False}
    )
    assert catches.to_dict("records") == [
        who
        | {"cards": "R1 R2 R3 R6 P6", "count": 1, "worth": 6, "plus_cards": 2, "minus_cards": 3, "plus_points": 12}
        | {"minus_points": 6, "licences_won": "two_tone two_sixes", "licence_gain": 10}
    ]
    columns = ["agent", "finished", "margin", "turns", "mistakes", "fiasco", "licences_held"]
    assert games[columns].to_numpy().tolist() == [
        ["ann", False, -11, 1, 0, False, ""],
        ["bo", False, 11, 1, 1, True, "two_tone two_sixes"],
    ]


def test_the_tables_add_up(rules, rng):
    played = advance(Games(rules, 30, seed=0), rng, 60, mistakes=0.4)
    played.play_out(rng)
    games, turns, catches = tables(played)
    assert games.score.tolist() == played.scores.ravel().tolist()
    assert (games.score == games.plus_points - games.minus_points + games.licence_points - 5 * games.fiasco).all()

    by_seat = turns.groupby(["game", "seat"])
    assert (by_seat["count"].sum() == 12).all()
    assert by_seat.worth.sum().tolist() == (games.plus_points - games.minus_points).tolist()
    assert by_seat.mistakes.sum().tolist() == games.mistakes.tolist()
    assert by_seat.size().tolist() == games.turns.tolist()
    assert (by_seat.turn.max().groupby("game").rank() - 1).tolist() == games.finish_order.tolist()
    assert (turns.turn == turns.groupby("game").cumcount()).all()
    assert (turns.caught == (turns.row_length + turns["count"] == 5)).all()
    assert (turns.worth <= turns.best_catch)[turns.caught].all()
    assert turns.caught[turns.must_catch].all() and turns.must_catch.any()

    assert len(catches) == 30 * 3 * rules.players
    totals = [sum(int(card[1]) for card in cards.split()) for cards in catches.cards]
    assert np.array_equal(totals, catches.plus_points + catches.minus_points)


def test_mixed_records_keep_their_order():
    path = DATA / "v1" / "records.jsonl"
    first, second, _ = read_records(path)
    games, turns, _ = tables([first, second, first])
    assert games.game.tolist() == [0, 0, 1, 1, 1, 2, 2]
    pd.testing.assert_frame_equal(*(turns[turns.game == n].drop(columns="game").reset_index(drop=True) for n in (0, 2)))
    assert tables(path).games.score.tolist() == [57, 0, 53, 27, 0, 9, 0]
    with pytest.raises(FatFishError, match="agents"):
        tables(path, ["a", "b"])


def test_no_games_give_empty_tables_with_all_columns():
    for empty, full in zip(tables([]), tables(DATA / "v1" / "records.jsonl"), strict=True):
        assert (len(empty), list(empty)) == (0, list(full))
