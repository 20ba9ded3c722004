"""Players and sums that the tests of all environments share."""

from typing import Any, NamedTuple

import numpy as np

ID = "fatfish_env:FatFish-v0"


class Step(NamedTuple):
    observation: np.ndarray
    reward: float
    info: dict[str, Any]


def episode(env, seed, mistakes=0.0):
    """Reset a single environment and play to the end. The first entry is the reset."""
    rng = np.random.default_rng(0)
    observation, info = env.reset(seed=seed)
    steps, terminated = [Step(observation, 0.0, info)], False
    while not terminated:
        action = rng.integers(13) if rng.random() < mistakes else legal_actions(info["action_mask"], rng)
        observation, reward, terminated, truncated, info = env.step(action)
        assert not truncated
        steps.append(Step(observation, reward, info))
    return steps


def legal_actions(masks, rng):
    return (rng.random(masks.shape) * masks).argmax(-1)


def expected_return(scores, seat, reward):
    """What a seat's rewards must sum to, worked out from the scores alone."""
    scores = np.asarray(scores)
    wins = scores == scores.max()
    return {
        "margin": (scores[seat] - np.delete(scores, seat).mean()) / 10,
        "score": scores[seat] / 10,
        "win": wins[seat] / wins.sum() - 1 / len(scores),
    }[reward]


def first_legal(observation, mask):
    """An opponent that leaves nothing to chance."""
    return mask.argmax()


class Diarist:
    """An agent with memory, which notes how it is called."""

    def __init__(self):
        self.spawned, self.seats, self.ended, self.largest_batch = [], set(), [], 0

    def spawn(self):
        self.spawned.append(Diarist())
        return self.spawned[-1]

    def act(self, view, rng):
        assert (view.seat == view.current_player).all()
        self.seats |= set(view.seat.tolist())
        self.largest_batch = max(self.largest_batch, len(view))
        return view.action_mask().argmax(1)

    def end(self, view):
        assert view.done.all()
        self.ended += zip(view.game_id.tolist(), view.episode.tolist(), strict=True)
