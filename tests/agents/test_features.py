"""The scorer's features: their values, their names and their secrecy."""

import hashlib
import re
from pathlib import Path

import numpy as np
import pytest

from fatfish_agents import features
from fatfish_agents.inputs.features import scorer_inputs
from fatfish_env import FatFishError, Games, Rules, encode_action
from helpers import MANY_RULES, SMALL_RULES, advance, arranged, midgame
from twins import twins


def test_every_value_is_the_one_that_stored_checkpoints_were_trained_on():
    digest = hashlib.sha256()
    for rules in MANY_RULES:
        games = advance(Games(rules, 300, seed=0), np.random.default_rng(0), 17 * rules.players, 0.02)
        for array in scorer_inputs(games.view()):
            digest.update(array.tobytes())
    assert digest.hexdigest()[:16] == "6dcaab8009b42bb4"


def test_columns_hold_what_their_names_say():
    game = arranged("R3 Y2 B1", "R5 G6 G1 P4")
    found = features(game.to_games().view())
    table = dict(zip(found.table_columns, found.table[0], strict=True))
    assert [table[f"rows[{place}].worth"] * 8 for place in range(3)] == [3, 2, 1]
    assert sorted(table[f"hand[{place}].value"] * 4 for place in range(4)) == [1, 4, 5, 6]
    assert (table["seats.players[0]"], table["seats.own_count"]) == (1, 12 / 8)
    red_five = dict(zip(found.action_columns, found.actions[0, encode_action(0, 0)], strict=True))
    assert (red_five["row.length[1]"], red_five["row.worth"], red_five["card.gain"]) == (1, 2 / 8, -1 / 4)
    assert (red_five["card.matches_end"], red_five["after.hand_highest"]) == (1, 6 / 4)
    assert (red_five["plan.catches"], red_five["plan.appeal"]) == (1, pytest.approx((11 - 2 * 4) / 5))


@pytest.mark.parametrize("rules", [MANY_RULES[1], *SMALL_RULES], ids=str)
def test_only_legal_actions_of_a_seat_on_turn_have_features(rules, rng):
    view = advance(Games(rules, 100, seed=0), rng, midgame(rules)).view(0)
    (table, actions, mask), on_turn = features(view), view.current_player == 0
    assert (table.shape, actions.shape) == ((100, 128), (100, 13, 72))
    assert np.isfinite(table).all()
    assert np.isfinite(actions).all()
    np.testing.assert_array_equal(table.any(1), on_turn)
    np.testing.assert_array_equal(actions.any(2), mask & on_turn[:, None])


@pytest.mark.parametrize("rules", SMALL_RULES, ids=str)
def test_a_small_game_has_its_own_catches(rules, rng):
    view = advance(Games(rules, 200, seed=0), rng, midgame(rules)).view()
    found, turns = features(view), view.turns()
    single = turns.count == 1
    chosen = found.actions[turns.game[single], turns.actions[single, 0]]
    made, worth = (chosen[:, found.action_columns.index(f"catch.{name}")] for name in ("made", "worth"))
    assert made.any()
    np.testing.assert_array_equal(made, turns.catches[single])
    np.testing.assert_allclose(6 * worth, (turns.catches * turns.worth)[single], atol=1e-5)


def test_hidden_cards_change_nothing(rng):
    for first, second in zip(*(features(games.view()) for games in twins(Rules(3, licences=3), rng)), strict=True):
        np.testing.assert_array_equal(first, second)


def test_games_are_refused_since_they_show_every_hand():
    with pytest.raises(FatFishError, match="needs a View"):
        features(Games(Rules(2), 1, seed=0))


def test_the_docs_name_every_column():
    found = features(Games(Rules(2), 1, seed=0).view())
    page = (Path(__file__).parents[2] / "docs" / "features.md").read_text("utf-8")
    parts = {part for name in found.table_columns + found.action_columns for part in re.findall(r"[a-z_]+", name)}
    assert parts - set(re.findall(r"`([a-z_]+)[`\[]", page)) == set()
