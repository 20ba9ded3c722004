"""Games that a separate implementation of the rules played."""

import json

import pytest

from fatfish_env import Game, Rules
from helpers import DATA

GAMES = [json.loads(line) for line in (DATA / "reference-games.jsonl").read_text(encoding="utf-8").splitlines()]


@pytest.mark.parametrize("number", range(len(GAMES)))
def test_replays_exactly(number, engine):
    told = GAMES[number]
    game = Game(Rules(told["players"], licences=told["licences"]), deck=told["deck"], engine=engine)
    for seat, legal, action, scores in zip(told["seats"], told["legal"], told["actions"], told["scores"], strict=True):
        assert (game.current_player, game.legal_actions()) == (seat, legal)
        game.step(action)
        assert game.scores == scores
    assert game.done
