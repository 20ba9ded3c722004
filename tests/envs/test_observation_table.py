"""The observation is what docs/environments.md says."""

import re
from pathlib import Path

import numpy as np

from fatfish_env import Card, Game, Games, Licence, Rules, observation_layout
from fatfish_env.layout import PARTS
from helpers import advance

PAGE = (Path(__file__).parents[2] / "docs" / "environments.md").read_text("utf-8")


def documented_parts():
    """Each part's start, shape and divisors, as the table gives them."""
    parts = {}
    for name, start, shape, divisors in re.findall(
        r"^\| `(\w+)` \| (\d+) \| ([^|]+) \| ([^|]+) \|", PAGE, re.MULTILINE
    ):
        runs = re.findall(r"(\d+)(?: \((\d+) times\))?", divisors)
        divisors = [int(divisor) for divisor, times in runs for _ in range(int(times or 1))]
        parts[name] = int(start), tuple(map(int, re.findall(r"\d+", shape))), divisors
    return parts


def decoded(observation):
    return {
        name: (observation[start : start + np.prod(shape)].reshape(shape) * divisors).tolist()
        for name, (start, shape, divisors) in documented_parts().items()
    }


def cards(cards, places):
    cards = [*cards, *[None] * (places - len(cards))]
    return [[*(card.colour == colour for colour in "RYGBP"), card.value] if card else [0] * 6 for card in cards]


def test_the_table_lists_every_part_with_its_place_shape_and_divisors():
    layout = observation_layout(licence_block=True)
    actual = {name: (layout[name].start, part.shape, np.ravel(part.divisor).tolist()) for name, part in PARTS.items()}
    assert list(documented_parts().items()) == list(actual.items())
    sizes = layout["what_if"].stop, layout["licence_tallies"].stop
    assert "vector of {} numbers, or {} with the licence block".format(*sizes) in PAGE


def test_the_parts_mean_what_the_table_says(rules, rng):
    games = advance(Games(rules, 8, seed=0), rng, 16 * rules.players, mistakes=0.1)
    for index, batch in enumerate(games):
        game, seat = Game.from_games(batch), index % rules.players
        around = np.roll(np.arange(rules.players), -seat)
        by_seat = {
            "on_turn": around == game.current_player,
            "seats": around >= 0,
            "cards_left": batch.cards_left[0, around],
            "scores": batch.scores[0, around],
            "fiasco": around == batch.fiasco[0],
        }
        shown = [*batch.history.card[0], *batch.starters[0], *(card.code for card in game.hand(seat))]
        expected = {name: [*values, *[0] * (6 - rules.players)] for name, values in by_seat.items()} | {
            "hand": cards(game.slots(seat), 4),
            "rows": [cards(row[::-1], 4) for row in game.rows],
            "row_length": [len(row) for row in game.rows],
            "row_worth": [
                2 * sum({card.colour: card.value for card in sorted(row)}.values()) - sum(card.value for card in row)
                for row in game.rows
            ],
            "turn_row": [row == batch.turn_row[0] for row in range(3)],
            "unseen": [rules.copies[Card(code).value - 1] - shown.count(code) for code in range(30)],
            **{name: getattr(batch, name).tolist() for name in ("laid", "mistakes", "reserve")},
        }
        parts = decoded(game.observe(seat, licence_block=True))
        assert {name: parts[name] for name in expected} == expected
        holders = np.array(parts["licence_holders"])[: rules.licence_count, : rules.players]
        np.testing.assert_array_equal(holders, batch.licence_holders[0][:, around])


def test_a_licence_s_parameters_are_in_the_listed_order():
    blues = Licence(
        "blues", kind="roaming", measure="count", colour="B", value=3, at_least=2, record="lowest", points=7
    )
    first, second, *unused = decoded(Game(Rules(licences=[blues, "bone_collector"])).observe())["licences"]
    listed = [{place: number for place, number in enumerate(licence) if number} for licence in (first, second)]
    assert listed == [{1: 1, 7: 1, 16: 1, 18: -1, 19: 3, 20: 2, 21: 5, 22: 7}, {2: 1, 10: 1, 18: 1, 22: 10}]
    assert not np.any(unused)
