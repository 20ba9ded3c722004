"""Distinct turns and their afterstates agree with really playing each turn, and show no hidden card."""

from dataclasses import replace

import numpy as np
import pytest

from fatfish_env import NO_CARD, Games, observation_layout
from fatfish_env.errors import ArgumentError
from fatfish_env.layout import CARD_NUMBERS, DIVISORS
from helpers import MANY_RULES, SMALL_RULES, advance, midgame

pytestmark = pytest.mark.parametrize("rules", [*MANY_RULES[:4], *SMALL_RULES], ids=range(7))


@pytest.fixture
def games(rules, engine, rng):
    games = advance(Games(rules, 150, seed=3, engine=engine), rng, midgame(rules), mistakes=0.05)
    assert games.done.any() and (games.laid.any() or rules.hand_size == 1)
    return games


def played(games, turns):
    """The games after each turn, and the cards that its seat kept."""
    after, every = games[turns.game], np.arange(len(turns))
    kept = games.view().hand[turns.game]
    for actions in turns.actions.T:
        after.step(actions, where=actions >= 0)
        lays = (actions >= 0) & (actions < 12)
        kept[every[lays], actions[lays] // 3] = NO_CARD
    return after, np.sort(kept)


def test_distinct_keeps_the_first_turn_of_each_outcome(games):
    turns = games.view().turns()
    after, kept = played(games, turns)
    first = {}
    for index, (rows, scores) in enumerate(zip(after.rows, after.scores, strict=True)):
        table = [(sorted(row), [card // 6 for card in row if card != NO_CARD][-1:]) for row in rows.tolist()]
        first.setdefault(str((turns.game[index], table, kept[index].tolist(), scores, turns.row[index])), index)
    expected, distinct = list(first.values()), turns.distinct()
    for name, column in vars(turns).items():
        np.testing.assert_array_equal(getattr(distinct, name), column[expected])


def test_an_afterstate_is_the_played_turn_without_its_draws(games):
    view = games.view()
    turns = view.turns()
    after, kept = played(games, turns)
    real, parts = after.observe(view.seat[turns.game], licence_block=True), observation_layout(licence_block=True)
    expected = {name: real[:, part] for name, part in parts.items()}
    expected["hand"][:] = CARD_NUMBERS[kept].reshape(len(turns), -1)
    expected["what_if"][:] = 0
    expected["unseen"][:] = view.unseen[turns.game] / DIVISORS[parts["unseen"]]
    expected["reserve"][:] = view.reserve[turns.game, None] / DIVISORS[parts["reserve"]]
    for index in np.flatnonzero(turns.catches):
        for name in ("rows", "row_length", "row_worth"):
            expected[name][index].reshape(3, -1)[turns.row[index]] = 0
    assert after.done.any()
    np.testing.assert_array_equal(view.observe_after(turns, licence_block=True), real)


def test_hidden_cards_change_no_afterstate(games, rng):
    view = games.view()
    twins = view.sample(rng)
    assert (twins.decks != games.decks).any()
    other = twins.view()
    np.testing.assert_array_equal(view.observe_after(view.turns()), other.observe_after(other.turns()))


def test_a_seat_off_turn_has_no_afterstates(rules, engine):
    view = Games(rules, 2, seed=0, engine=engine).view(1)
    assert view.observe_after(view.turns().distinct()).shape == (0, view.observe().shape[1])


def test_the_turns_of_another_view_are_refused(games):
    view = games.view()
    turns = view.turns()
    with pytest.raises(ArgumentError, match="only 3 games"):
        view[:3].observe_after(turns)
    with pytest.raises(ArgumentError, match="not legal"):
        view[::-1].observe_after(turns)
    with pytest.raises(ArgumentError, match=r"must come from view\.turns"):
        view.observe_after(turns.actions)
    if (turns.actions == 12).any():
        with pytest.raises(ArgumentError, match="do not end"):
            view.observe_after(replace(turns, actions=np.where(turns.actions == 12, -1, turns.actions)))


def test_turns_may_be_taken_in_any_order_or_one_by_one(games, rng):
    view = games.view()
    turns = view.turns()
    values = rng.random(len(turns))
    order = rng.permutation(len(turns))
    np.testing.assert_array_equal(order[turns[order].best(values[order])], turns.best(values))
    np.testing.assert_array_equal([view.observe_after(turn)[0] for turn in turns[:3]], view.observe_after(turns)[:3])
