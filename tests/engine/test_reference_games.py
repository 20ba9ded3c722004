"""Games that a separate implementation of the rules played."""

import json

import pytest

from fatfish_env import Game, Rules
from helpers import DATA

FILES = ("reference-games.jsonl", "reference-small-games.jsonl")
GAMES = [json.loads(line) for name in FILES for line in (DATA / name).read_text(encoding="utf-8").splitlines()]


@pytest.mark.parametrize("number", range(len(GAMES)))
def test_replays_exactly(number, engine):
    told = GAMES[number]
    game = Game(Rules(**{key: told[key] for key in vars(Rules()) if key in told}), deck=told["deck"], engine=engine)
    for seat, legal, action, scores in zip(told["seats"], told["legal"], told["actions"], told["scores"], strict=True):
        assert (game.current_player, game.legal_actions()) == (seat, legal)
        game.step(action)
        assert game.scores == scores
    assert game.done
