"""The examples that need no further library run for a few updates."""

import ast
import importlib.util
import sys
from pathlib import Path

import numpy as np
import optuna
import pytest

import fatfish_agents
import fatfish_env
from fatfish_env import Rollout, Rules, SelfPlayEnv

EXAMPLES = Path(__file__).parents[2] / "examples"
SELF_PLAY = ["selfplay_ppo", "selfplay_gru", "selfplay_dqn", "selfplay_td"]


def example(name, monkeypatch):
    spec = importlib.util.spec_from_file_location(name, EXAMPLES / f"{name}.py")
    monkeypatch.setitem(sys.modules, name, module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize("name", SELF_PLAY)
def test_self_play_ends_with_a_match(name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, "--seconds", "0.3", "--games", "16", "--width", "16", "--deals", "4"])
    example(name, monkeypatch).main()
    printed = capsys.readouterr().out
    assert "steps" in printed
    assert "nan" not in printed
    assert name in printed


@pytest.mark.parametrize(
    "name", [*SELF_PLAY, "optuna_search", "language_model", "language_grpo", "psro", "expert_iteration", "sb3_selfplay"]
)
def test_only_public_names_are_imported(name):
    exported = {package.__name__: package.__all__ for package in (fatfish_env, fatfish_agents)}
    tree = ast.parse((EXAMPLES / f"{name}.py").read_text("utf-8"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and "fatfish" in node.module]
    assert imports
    assert all(alias.name in exported.get(node.module, ()) for node in imports for alias in node.names)


def test_the_replay_buffer_credits_rewards_as_collect_does(monkeypatch, rng):
    env = SelfPlayEnv(1, Rules(3, licences=3), seed=0)
    step, game = env.reset(), env.games.copy()
    buffer = example("selfplay_dqn", monkeypatch).ReplayBuffer(200, step)
    while not step.done[0]:
        actions = env.random_actions(rng)
        before, step = step, env.step(actions)
        buffer.add(before, actions, step)
        game.step(actions)
    rollout = Rollout.from_records(game.records())
    later = np.isin(np.arange(len(rollout)), rollout.next)  # A seat's first line also has what came before it.
    assert buffer.count == len(rollout) == buffer.is_complete.sum()
    np.testing.assert_array_equal(buffer.next[: len(rollout)], rollout.next)
    np.testing.assert_allclose(buffer.reward[: len(rollout)][later], rollout.reward[later], atol=1e-5)


def test_expert_iteration_improves_its_network(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", "--rounds", "1", "--games", "16", "--playouts", "16", "--deals", "20"])
    module = example("expert_iteration", monkeypatch)
    monkeypatch.setattr(module, "UPDATES", 40)
    module.main()
    before, after = (float(line.split("wins ")[1].split("%")[0]) for line in capsys.readouterr().out.splitlines())
    assert after > before


def test_psro_lowers_the_exploitability(monkeypatch):
    rules = Rules(2, colours=3, copies=(1, 1, 0, 0, 0, 0), cards_each=2, hand_size=2, rows=2, catch_size=3)
    values = [value for _, value in example("psro", monkeypatch).psro(rules, rounds=4, deals=300)]
    assert values[-1] < values[0] / 5


def test_optuna_prunes_a_run(monkeypatch):
    class SecondTrial(optuna.pruners.BasePruner):
        def prune(self, study, trial):
            return trial.number == 1

    study = example("optuna_search", monkeypatch).main(trials=2, steps=500, deals=4, pruner=SecondTrial())
    assert [trial.state.name for trial in study.trials] == ["COMPLETE", "PRUNED"]
    assert all(0 <= trial.intermediate_values[0] <= 1 for trial in study.trials)
