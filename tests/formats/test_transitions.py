"""Transitions for offline learning, against a plain replay."""

import numpy as np
import pytest

from fatfish_env import Game, Games, Rules, read_records, transitions
from helpers import DATA, advance

COLUMNS = ("game", "seat", "observation", "mask", "action", "reward", "terminal")


def decisions_of(record, reward):
    game = Game(record.rules, deck=record.deck, licences=record.licences, reward=reward)
    decisions, rewards = [], []
    for action in record.actions:
        decisions.append([game.current_player, game.observe(), game.action_mask(), action])
        rewards.append(game.step(action))
    seats = [decision[0] for decision in decisions]
    for step, seat in enumerate(seats):
        start = step if seat in seats[:step] else 0
        stop = seats.index(seat, step + 1) if seat in seats[step + 1 :] else None
        decisions[step] += [sum(each[seat] for each in rewards[start:stop]), stop is None and game.done]
    return decisions


@pytest.mark.parametrize("reward", ["margin", "score", "win"])
def test_transitions_agree_with_a_plain_replay(rng, reward):
    batches = [advance(Games(rules, 6, seed=0), rng, 120, mistakes=0.1) for rules in (Rules(2), Rules(3, licences=4))]
    records = [*Games(Rules(5), 1).records(), *(record for games in batches for record in games.records())]
    found = {}
    for batch in transitions(records, games_per_batch=4, reward=reward):
        for game, *decision in zip(*(getattr(batch, name) for name in COLUMNS), strict=True):
            found.setdefault(game, []).append(decision)
    assert {decision[-1] for decisions in found.values() for decision in decisions} == {True, False}
    for place, record in enumerate(records):
        for actual, expected in zip(found.get(place, []), decisions_of(record, reward), strict=True):
            np.testing.assert_allclose(np.hstack(actual), np.hstack(expected), atol=1e-5)


def test_a_file_gives_one_width_on_request_and_rewards_sum_to_the_scores():
    path = DATA / "v1" / "records.jsonl"
    batches = list(transitions(path, reward="score", licence_block=True))
    assert len({batch.observation.shape[1] for batch in batches}) == 1
    for batch, record in zip(batches, read_records(path), strict=True):
        assert 10 * np.bincount(batch.seat, batch.reward) == pytest.approx(record.scores, abs=1e-4)
