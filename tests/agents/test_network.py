"""The network as a player: its symmetries, its two forward passes, and its checkpoints."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

from fatfish_agents import match
from fatfish_agents.networks.checkpoint import MODELS, load_network
from fatfish_agents.networks.inference import score
from fatfish_agents.networks.player import NetworkAgent, draw_actions
from fatfish_env import FatFishError, Games, Rules, make_agent
from helpers import advance, some_actions


def test_swapping_colours_and_rows_changes_nothing(rng):
    rules, agent = Rules(3, licences=("rainbow", "two_tone", "heavy_net", "light_net", "modest")), make_agent("ppo")
    games = Games(rules, 60, seed=0)
    recoloured = np.append((6 * np.array([3, 0, 4, 2, 1])[:, None] + np.arange(6)).ravel(), 30)
    decks = recoloured[games.decks]
    decks[:, 36:39] = np.roll(decks[:, 36:39], 1, axis=1)
    twins, every = Games.from_decks(rules, decks), np.arange(60)
    while not games.done.all():
        (logits, values), (twin_logits, twin_values) = (score(agent.layers, each.view()) for each in (games, twins))
        np.testing.assert_array_equal(np.sort(logits), np.sort(twin_logits))
        np.testing.assert_allclose(values, twin_values, atol=1e-5)
        actions = some_actions(games, rng)
        cards = recoloured[games.view().hand[every, actions // 3 % 4]]
        slots = (twins.view().hand == cards[:, None]).argmax(1)
        games.step(actions)
        twins.step(np.where(actions == 12, 12, 3 * slots + (actions + 1) % 3))


def test_a_game_scores_alike_in_any_batch(rng):
    view, agent = advance(Games(Rules(4, licences=3), 200, seed=0), rng, 50).view(), make_agent("ppo")
    np.testing.assert_array_equal(agent.logits(view)[[7, 150]], agent.logits(view[[7, 150]]))


def test_draws_follow_the_softmax(rng):
    logits = np.full((20_000, 13), -np.inf)
    logits[:, [1, 5, 12]] = np.log([0.1, 0.6, 0.3])
    shares = np.bincount(draw_actions(logits, rng)) / 20_000
    np.testing.assert_allclose(shares, np.exp(logits[0]), atol=0.012)


@pytest.mark.parametrize(("players", "licences", "floor"), [(2, 0, 0.82), (4, 0, 0.55), (6, 3, 0.4)])
def test_the_shipped_network_is_strong(players, licences, floor):
    result = match("ppo", "greedy", players=players, licences=licences, deals=400, progress=False)
    assert result.win_rate_interval[0] > floor


def test_playing_imports_no_torch():
    program = "import fatfish_agents as a, sys; a.match('ppo', deals=1, players=2); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
    assert sum(path.stat().st_size for path in (MODELS / "ppo-v1").iterdir()) < 5_000_000


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(MODELS / "ppo-v1", tmp_path / "a run é")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_description_saved_by_an_editor(folder, encoding):
    path = folder / "model.json"
    path.write_text(path.read_text("utf-8").replace("licence", "license"), encoding, newline="\r\n")
    assert isinstance(make_agent(str(path)), NetworkAgent)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "version 3 is newer"),
        ({"format": "other"}, "its format is not fatfish-checkpoint"),
        ({"width": 10**9}, "width must be a whole number from 1 to 1024"),
        ({"width": 8}, "is damaged: .* must be"),
        ({"policy": "mlp"}, "is missing"),
        ({"widht": 3}, "did you mean 'width'"),
        ({"licence_block": "yes"}, "true or false"),
    ],
)
def test_a_wrong_description_is_refused(folder, change, message):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | change), "utf-8")
    with pytest.raises(FatFishError, match=message):
        make_agent(folder)


def test_damaged_weights_are_refused(folder):
    path, weights = folder / "model.safetensors", load_network(folder).weights
    huge = json.dumps({"value.bias": {"dtype": "F32", "shape": [2**40], "data_offsets": [0, 2**42]}}).encode()
    wordy = json.dumps({"value.bias": {"dtype": "a\n" * 5000, "shape": [1], "data_offsets": [0, 4]}}).encode()
    damaged = {
        len(wordy).to_bytes(8, "little") + wordy: r"is damaged: .{20,200}$",
        path.read_bytes()[:-9]: "is damaged",
        b"": "is damaged",
        len(huge).to_bytes(8, "little") + huge: "is damaged",
        safetensors.numpy.save(weights | {"value.bias": np.float32([np.nan])}): "NaN",
        safetensors.numpy.save(weights | {"value.bias": np.float64([0])}): "is float64",
    }
    for content, message in damaged.items():
        path.write_bytes(content)
        with pytest.raises(FatFishError, match=message):
            make_agent(folder)
    path.unlink()
    with pytest.raises(FatFishError, match="is missing"):
        make_agent(folder)
