"""Turns as people and language models write them."""

from itertools import permutations

import pytest

from fatfish_env import FatFishError, Game, Games, Rules
from fatfish_env.cards import card_text
from fatfish_env.formats.turns import ColourRuleError, parse_turn
from helpers import action_for, advance, arranged, play_turn


def table():
    return arranged("R1 Y4 B2", "R3 G2 B6 B6", "P1 P2 P5 P6")


@pytest.mark.parametrize(
    "text",
    [
        "B6 B6 2",
        "b6,b6 on row 2",
        "2: B6 b6",
        "1. B6 B6 on row2",
        "\ufeff B6  B6 @2\r",
        "I play **B6** and `B6` on row 2.",
        '- "B6-B6" > 2',
    ],
)
def test_a_turn_can_be_written_in_many_ways(text):
    assert parse_turn(table().view(), text) == [8, 11, 12]


@pytest.mark.parametrize(
    ("text", "reason"),
    [("X9 1", "not a card"), ("P1 0", "hold no P1"), ("G2 G2 0", "only 1 G2"), (None, "is text")]
    + [(text, "at least one card and a row, like R3 on row 0") for text in ("", "1", "end the turn")]
    + [(text, "one open row") for text in ("G2", "G2 3", "G2 0 1", "G2 -1", "G2 1.0")]
    + [(text, "red is at the end of row 0,") for text in ("R3 2", "B6 R3 2", "B6 B6 G2 R3 2")],
)
def test_errors_say_what_is_wrong(text, reason):
    with pytest.raises(FatFishError, match=reason):
        parse_turn(table().view(), text)


FIRST_TURN = Game(Rules(players=2), seed=0).view()  # The hand is R2 G2 G6 B1, and the rows are G3, Y1 and Y1.


@pytest.mark.parametrize(
    "text",
    [
        "Final answer: G6 on row 0",
        '{"move": "G6 on row 0"}',
        '{"move": "G6 on row 0", "turn": "G6 on row 0"}',
        '{"answer": {"thought": "not G2", "cards": ["G6"], "row": 0}}',
        r"\boxed{G6 on row 0}",
        "<think>hm</think>G6 on row 0",
        "I will play G6 on row 0",
        "I'll play the green six on row 0.",
        "G2 on row 0\n</think>\n\n<answer>G6 on row 0</answer>",
        '```json\n{\n "reasoning": "G2 on row 0 is not good.",\n "cards": ["G6"],\n "row": 0\n}\n```',
        "G2 on row 0 is not good, and if I play R2 I lose.\r\n\r\nG6 on row 0\r\n",
        "G2 on row 0 is not good\nG6 on row 0",
        "Options:\n1. G2 on row 0\n2. G6 on row 0\n\n**Final answer:**\n$\\boxed{\\text{G6 on row 0}}$",
        "G2 on row 0\nR2 on row 1\nHere is my final answer:\nG6 on row 0",
        "G2 on row 0: too low\nG6 on row 0: high\n\nMy turn: G6 on row 0",
        "I play G6 on row 0 to keep G2.\nG6 on row 0",
        "I play G6 on row 0 because it is high. Good luck!",
        "Row 0:\nG6",
        "After some thought my chosen move is: G6 on row 0",
        "The optimal turn is:\nG6 on row 0",
    ],
)
def test_a_clear_answer_is_read_whatever_surrounds_it(text):
    assert parse_turn(FIRST_TURN, text, require_row=True) == parse_turn(FIRST_TURN, "G6 0")


@pytest.mark.parametrize(
    "text",
    [
        "<think>I could try\nG2 on row 0\nbut",
        "<think>hm</think>G6 on row 0<think>\nG2 on row 0",
        "I could try\nG2 on row 0",
        "G2 on row 0\nbut",
        "My turn is G6 on row 0.\nI rejected:\nG2 on row 0",
        "G6 is high, so that is what I lay on row 0.\nThe runner-up:\nG2 on row 0",
        "My turn is G6 on row 0 for its worth.\nG2 on row 0",
        "G6 on row 0\nG2 on row 0",
        "G6 on row 0\nG6 on row 1",
        "Answer: G6 on row 0\nAnswer: G2 on row 0",
        "G6 on row 0. G2 on row 0.",
        "Your legal turns:\nR2 on row 0",
        "G6 looks strong. Weakest move: G2 on row 0",
        "So the move that loses is:\nG2 on row 0",
        "G6 wins.\nNext best move:\nG2 on row 0",
        "I decided against\nG2 on row 0",
        "Seat 1 played: G2 on row 0",
        "Seat 1's best move: G2 on row 0",
        "G6 on row 0 (the highest)\nG2 on row 0",
        'Here it is. {"move": "G6 on row 0", "spare move": "G2 on row 0"}',
        "G2 on row 0?",
        "~~G2 on row 0~~",
        "I won't play G2 on row 0",
        "G6 or G2 on row 0",
        "Final answer: G2 on row 0\nWait, G6 is better",
        # These would play a part of a turn, or a card too many.
        "G6 on row 0\nthen the green 2",
        "G6 on row 0\nand the low green one behind it",
        "I play green 6\nG2 on row 0",
        "First goes G6.\nThen G2 on row 0",
        "Start with G6.\nG2 on row 0",
        "G6 followed by\nG2 on row 0",
        "G6 on row 0, then",
        "G6 on G2 in row 0",
        '{"move": "G6 on row 0", "alternative": "G2"}',
        '{"move": "G6 on row 0", "move": "G2 on row 0"}',
        '{"move": "G6", "turn": "green two on row 0"}',
        '{"answer": {"move": "G6", "move": "G2", "row": 0}}',
        '{"cards": ["G6"], "row": 1, "row": 0}',
        '{"move": "G6 on row 0", "spare move": "G2 on row 0"}',
    ],
)
def test_an_answer_that_leaves_doubt_is_refused(text):
    with pytest.raises(FatFishError):
        parse_turn(FIRST_TURN, text)


def test_a_colour_in_words_counts_as_a_card():
    assert parse_turn(FIRST_TURN, "G6 and green 2 on row 0") == parse_turn(FIRST_TURN, "G6 G2 0")


def test_cards_beyond_the_catch_are_refused():
    game = arranged("R1 Y4 B2", "R2", "R3 R4 R5 R6")
    play_turn(game, "R2", 0)
    with pytest.raises(FatFishError, match="room for only 3"):
        parse_turn(game.view(), "R3 R4 R5 R6 0")


def test_a_turn_that_is_under_way_keeps_its_row_or_is_ended():
    game = table()
    game.step(action_for(game, "B6", 2))
    assert parse_turn(game.view(), "B6") == [11, 12]
    with pytest.raises(FatFishError, match="one open row"):
        parse_turn(game.view(), "B6", require_row=True)
    assert parse_turn(game.view(), "End the turn.") == [12]
    with pytest.raises(FatFishError, match=r"row after the cards: 2$"):
        parse_turn(game.view(), "G2 1")


def test_only_the_view_of_one_seat_on_turn_is_taken():
    for view, reason in ((table().view(1), "not on turn"), (Games(Rules(), 2).view(), "one game"), (table(), "view")):
        with pytest.raises(FatFishError, match=reason):
            parse_turn(view, "R3 0")


def is_legal(game, cards, row):
    """Whether the game lets the seat on turn lay these cards one after another."""
    game = game.copy()
    for place, card in enumerate(cards):
        if (place and not game.view().laid[0]) or action_for(game, card, row) not in game.legal_actions():
            return False
        game.step(action_for(game, card, row))
    return True


@pytest.mark.parametrize("rules", [Rules(2), Rules.small()], ids=["printed", "small"])
def test_every_order_of_cards_is_laid_if_it_is_legal_and_is_a_mistake_otherwise(rules, rng):
    batch, outcomes = advance(Games(rules, 8, seed=0), rng, 2 * rules.cards_each), set()
    for game in (Game.from_games(batch, index) for index in range(len(batch)) if not batch.done[index]):
        view, seat = game.view(), game.current_player
        hand, laid = list(map(str, game.hand(seat))), (view.history.seat >= 0).sum()
        rows = [view.turn_row[0]] if view.laid[0] else [row for row, lying in enumerate(game.rows) if lying]
        for row in rows:
            room = rules.catch_size - len(game.rows[row])
            for cards in (cards for count in range(1, room + 1) for cards in permutations(hand, count)):
                try:
                    actions, is_accepted = parse_turn(view, f"{' '.join(cards)} {row}"), True
                except ColourRuleError as error:
                    actions, is_accepted = error.actions, False
                after = game.copy()
                for action in actions:
                    after.step(action)
                seen = after.view(seat)
                assert is_accepted == is_legal(game, cards, row)
                assert (seen.laid[0], seen.fiasco[0]) == (0, -1 if is_accepted else seat)
                if is_accepted:
                    assert card_text(seen.history.card[0, laid:]) == " ".join(cards)
                    assert seen.history.row[0, laid] == row
                outcomes.add(is_accepted)
    assert outcomes == {True, False}
