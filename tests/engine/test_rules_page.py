"""The worked examples of the rules, and their sentences one by one."""

import pytest

from fatfish_env import Rules
from helpers import action_for, arranged, play_turn

MANY_COPIES = Rules(2, copies=(6,) * 6)


def names(cards):
    return " ".join(map(str, cards))


@pytest.mark.parametrize(
    ("starters", "cards", "is_legal"),
    [
        ("R1 Y1 B1", "B2 B3", True),
        ("R1 Y1 B1", "G2", True),
        ("R1 Y1 B1", "B2 R2", False),
        ("R1 Y1 B1", "G2 B2", True),
        ("R1 Y1 B1", "R2", False),
        ("R1 B4 B1", "B2", True),
        ("R1 B4 B1", "G2 B2", False),
    ],
)
def test_following_colour_on_the_blue_row(engine, starters, cards, is_legal):
    game = arranged(starters, "B2 B3 G2 R2", engine=engine)
    *earlier, last = cards.split()
    for card in earlier:
        game.step(action_for(game, card, 2))
    assert (game.current_player == 0 and action_for(game, last, 2) in game.legal_actions()) == is_legal


def test_a_card_goes_on_either_row_of_its_colour_and_a_new_colour_anywhere(engine):
    game = arranged("R1 B4 B1", "R2 G2 B2 P1", engine=engine)
    assert game.legal_actions() == [0, 3, 4, 5, 7, 8, 9, 10, 11]


def test_a_turn_stays_on_one_row_and_slots_keep_their_places(engine):
    game = arranged("R1 Y1 B1", "P3 G2 G1 P1 R6 R5", engine=engine)
    assert names(game.slots(0)) == "G1 G2 P1 P3"
    game.step(action_for(game, "G2", 1))
    assert names(game.slots(0)) == "G1 None P1 P3"
    assert game.legal_actions() == [1, 7, 10, 12]
    play_turn(game, "P3", 1)
    assert (names(game.slots(0)), game.current_player) == ("R5 R6 G1 P1", 1)


def test_the_turn_ends_by_itself_when_no_card_may_follow(engine):
    game = arranged("R1 Y1 B1", "B2 R2 R3 Y2", engine=engine)
    game.step(action_for(game, "B2", 2))
    assert game.current_player == 1


@pytest.mark.parametrize(
    ("row", "plus", "minus", "worth"),
    [
        ("R3 Y6 G1 B2 P4", (3, 6, 1, 2, 4), (), 16),
        ("R3 R5 G2 R5 G6", (5, 6), (3, 5, 2), 1),
        ("B6 B6 B1 B2 B4", (6, 6), (1, 2, 4), 5),
        ("Y6 Y6 Y5 P1 P1", (6, 1), (6, 5, 1), -5),
    ],
)
def test_what_a_catch_is_worth(engine, row, plus, minus, worth):
    starter, cards = row.split(" ", 1)
    others = f"{starter[0]}2 {starter[0]}2" if row.count(starter[0]) == 1 else "B1 B1" if "B" not in row else "R1 R1"
    game = arranged(f"{starter} {others}", cards, reserve="G4", rules=MANY_COPIES, engine=engine)
    play_turn(game, cards, 0)
    assert (game.scores, game.current_player, names(game.rows[0])) == ([worth, 0], 1, "G4")
    assert game.view().tallies[0, 0].tolist() == [1, len(plus), len(minus), sum(plus), sum(minus)]


def test_a_catch_ends_the_turn_though_cards_could_follow(engine):
    game = arranged("G1 R1 Y1", "G2 G3 G4 P1", "G5 G6 B1 B2", engine=engine)
    play_turn(game, "G2 G3 G4", 0)
    game.step(action_for(game, "G5", 0))
    assert (game.current_player, game.scores) == (0, [0, 3])


def test_rows_close_once_the_reserve_is_empty_and_finished_seats_are_skipped(engine):
    game = arranged("R1 R1 R1", *["R1 " * 9 + "R2 " * 3, "R2 " * 12], reserve="R1 R1 R1", **reds(engine))
    open_rows, seats = [], []
    while not game.done:
        seats.append(seat := game.current_player)
        legal = game.legal_actions()
        game.step(legal[-1] if seat == 1 else legal[0])  # seat 1 lays one card a turn, seat 0 all that it can
        open_rows.append(sum(map(bool, game.rows)))
        closed = [row for row in range(3) if not game.rows[row]]
        assert not [action for action in game.legal_actions() if action < 12 and action % 3 in closed]
    assert list(dict.fromkeys(open_rows)) == [3, 2, 1, 0]
    assert seats[-10:] == [1] * 10
    assert (game.current_player, game.legal_actions(), game.action_mask().nonzero()[0].tolist()) == (-1, [], [12])


def reds(engine):
    return {"rules": Rules(2, copies=(20, 20, 0, 0, 0, 0)), "engine": engine}


def test_a_mistake_takes_the_turn_back_and_brings_the_fiasco_card(engine):
    game = arranged("R1 Y1 B1", "B2 B6 G2 R2", engine=engine)
    before = game.view(1)
    game.step(action_for(game, "B6", 2))
    game.step(action_for(game, "G2", 2))
    assert game.view(1).unseen.sum() == before.unseen.sum() - 2
    game.step(action_for(game, "R2", 2))
    after = game.view(1)
    assert (game.current_player, game.scores, after.fiasco[0], after.mistakes[0]) == (0, [-5, 0], 0, 1)
    assert (names(game.slots(0)), names(game.rows[2])) == ("R2 G2 B2 B6", "B1")
    assert (after.unseen == before.unseen).all()
    assert (after.history.card == before.history.card).all()
    for field in ("worth", "highest", "end", "left"):
        assert (after._states[field] == before._states[field]).all()


@pytest.mark.parametrize("actions", [[12], [1], [8, 8], [8, 3]], ids=["pass", "colour", "gap", "other row"])
def test_each_kind_of_mistake(engine, actions):
    game = arranged("R1 Y1 B1", "R2 G2 B2 B6", engine=engine)
    for action in actions:
        game.step(action)
    assert (game.scores, game.current_player, len(game.hand(0))) == ([-5, 0], 0, 4)


def test_only_the_last_holder_of_the_fiasco_card_loses_points(engine):
    game = arranged("R1 Y1 B1", "R2 G2 B2 B6", engine=engine)
    game.step(12)
    game.step(12)
    assert game.scores == [-5, 0]
    play_turn(game, "G2", 0)
    assert game.view().mistakes[0] == 0
    assert game.step(12).tolist() == [1, -1]
    assert game.scores == [0, -5]


def test_the_third_mistake_plays_the_lowest_legal_action_and_ends_the_turn(engine):
    game = arranged("R1 Y1 B1", "Y2 Y3 G2 B6", engine=engine)
    for action in (12, 12, action_for(game, "B6", 2), 0):
        assert game.current_player == 0
        game.step(action)
    assert ([names(row) for row in game.rows], game.current_player) == (["R1", "Y1 Y2", "B1"], 1)


def test_the_forced_card_can_catch_and_win_a_licence(engine):
    rules = Rules(2, licences=["one_kind"])
    game = arranged("G1 B1 B2", "G2 G3 G4 P1", "G5 P2 P3 P4", rules=rules, engine=engine)
    play_turn(game, "G2 G3 G4", 0)
    for _ in range(3):
        game.step(12)
    assert (game.scores, game.current_player) == ([0, 3 + 10 - 5], 0)
