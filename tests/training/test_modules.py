"""A user's own torch module in the trainer."""

import json
import random
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import training_helpers
from fatfish_agents import match, train
from fatfish_agents.cli import main
from fatfish_agents.networks.checkpoint import load_network
from fatfish_env import FatFishError, Games, Rules, make_agent
from helpers import advance
from training_helpers import TINY, Awkward, Net, weights


def global_states():
    return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()  # noqa: NPY002


def stop_at_once(metrics, agent):
    return False


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(policy=partial(Net, width=20), out=tmp_path_factory.mktemp("module"), **TINY)


def test_a_stopped_and_resumed_run_equals_an_unbroken_one(run, tmp_path):
    torch.rand(1)
    states = global_states()
    stopped = train(policy=partial(Net, width=20), out=tmp_path, callback=stop_at_once, **TINY)
    assert len(stopped.metrics) == 1
    assert weights(tmp_path) != weights(run.folder)
    with pytest.raises(FatFishError, match="--trust"):
        train(out=tmp_path, resume=True)
    with pytest.raises(FatFishError, match=r"policy changed from 'training_helpers:Net\?width=20"):
        train(out=tmp_path, resume=True, policy=Net)
    train(out=tmp_path, resume=True, trust=True, deals=0, progress=False)
    assert weights(tmp_path) == weights(run.folder)
    assert global_states() == states


@pytest.mark.parametrize("policy", [Awkward, lambda: Net().to(torch.bfloat16)], ids=["awkward", "bfloat16"])
def test_unusual_modules_resume_to_the_same_weights(tmp_path, policy):
    settings = TINY | {"policy": policy, "kl": 0.1}
    whole = train(out=tmp_path / "whole", **settings)
    stopped = train(out=tmp_path / "stopped", callback=stop_at_once, **settings)
    assert weights(stopped.folder) != weights(whole.folder)
    train(out=stopped, resume=True, trust=True, deals=0, progress=False)
    assert weights(stopped.folder) == weights(whole.folder)


class Oracle(nn.Module):
    """Its critic is told the return itself, and the hidden cards."""

    def __init__(self):
        super().__init__()
        self.heads, self.judge = nn.Linear(228, 14), nn.LazyLinear(1)

    def critic_inputs(self, rollout):
        return {"full_state": rollout.full_state, "result": rollout.returns()}

    def critic(self, full_state, result):
        return result + 0.01 * self.judge(full_state).squeeze(1)

    def forward(self, observation):
        outputs = self.heads(observation)
        return outputs[:, :13], outputs[:, 13]


def test_a_critic_sees_hidden_cards_and_its_policy_stays_blind(tmp_path, rng):
    agents = []
    settings = TINY | {"gae_lambda": 1, "points": 4, "callback": lambda _, agent: agents.append(agent)}
    run = train(policy=Oracle, out=tmp_path, **settings)
    assert (run.metrics["explained_variance"] > 0.99).all()
    assert (run.metrics["value_loss"] < 0.01).all()
    first, last = agents[0].module, agents[-1].module
    assert not torch.equal(first.judge.weight, last.judge.weight)
    assert first.heads.bias[13] != last.heads.bias[13]  # The blind value, which `evaluate` returns, learns too.

    games = advance(Games(Rules(2), 20, seed=0), rng, 10)
    twins = games.view().sample(rng)
    assert (games.full_state() != twins.full_state()).any(1).all()
    for own, twin in zip(run.agent.evaluate(games.view()), run.agent.evaluate(twins.view()), strict=True):
        np.testing.assert_array_equal(own, twin)


def test_buffers_are_saved_and_follow_the_seed(run, tmp_path):
    other = train(policy=partial(Net, width=20), out=tmp_path, seed=1, **TINY | {"steps": 50})
    saved, others = (load_network(each.folder).weights for each in (run, other))
    assert (saved["offset"] != others["offset"]).all()
    assert saved["body.1.num_batches_tracked"] >= 3
    np.testing.assert_array_equal(run.agent.module.offset, saved["offset"])


def test_a_checkpoint_needs_trust_and_then_plays_at_any_table(run):
    with pytest.raises(FatFishError, match=r"names the policy training_helpers:Net.*trust=true"):
        make_agent(run)
    assert match(run, "random", players=3, licences=2, deals=5, trust=True, progress=False).mistakes == 0
    view = Games(Rules(2), 5, seed=0).view([0, 0, 1, 0, 1])
    agents = [make_agent(f"{run.folder}?trust=true"), make_agent(run, policy=partial(Net, width=20))]
    (probabilities, values), again = (agent.evaluate(view) for agent in agents)
    np.testing.assert_array_equal(probabilities, again[0])  # so dropout is off
    assert (values != 0).tolist() == [True, True, False, True, False]
    with pytest.raises(FatFishError, match=r"does not fit the policy .* size mismatch"):
        make_agent(run, policy=Net)


@pytest.mark.parametrize("policy", ["os:getcwd", "fatfish_agents.networks.modules:nn.Identity"])
def test_only_our_own_classes_need_no_trust(run, tmp_path, policy):
    (tmp_path / "model.safetensors").write_bytes(weights(run.folder))
    description = json.loads((run.folder / "model.json").read_bytes())
    (tmp_path / "model.json").write_text(json.dumps(description | {"policy": policy}), "ascii")
    with pytest.raises(FatFishError, match="--trust"):
        make_agent(tmp_path)


def test_a_shipped_class_needs_no_trust(tmp_path):
    run = train(policy="fatfish_agents.networks.modules:Scorer?width=4", out=tmp_path, **TINY | {"steps": 50})
    assert make_agent(run).module["head_in"].out_features == 4


def test_a_class_in_a_file_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nets.py").write_text("from training_helpers import Net", "ascii")
    options = "--players 2 --steps 50 --deals 0 --out run --optimiser adamw?weight_decay=0.1"
    assert main(["train", "--policy", "nets.py:Net?width=5", *options.split()]) == 0
    monkeypatch.chdir(tmp_path / "run")
    assert make_agent(tmp_path / "run", trust=True).module.actor.in_features == 5
    moved = (tmp_path / "nets.py").rename(tmp_path / "moved.py")
    with pytest.raises(FatFishError, match="if that has moved, give policy="):
        make_agent(tmp_path / "run", trust=True)
    train(out=tmp_path / "run", resume=True, policy=f"{moved}:Net?width=5", steps=100, deals=0, progress=False)
    assert make_agent(tmp_path / "run", trust=True).module.actor.in_features == 5


def test_a_class_that_was_edited_after_training_is_refused(tmp_path):
    source, folder = tmp_path / "nets.py", tmp_path / "run"
    text = Path(training_helpers.__file__).read_text("utf-8")
    source.write_text(text, "utf-8")
    train(policy=f"{source}:Net", out=folder, callback=stop_at_once, **TINY | {"licences": 2})
    source.write_text(f"{text}# a comment", "utf-8")
    make_agent(folder, trust=True)
    source.write_text(text.replace("ReLU", "Sigmoid"), "utf-8")
    with pytest.raises(FatFishError, match="other outputs than when it was saved"):
        make_agent(folder, trust=True)
    with pytest.raises(FatFishError, match="other outputs than when it was saved"):
        train(out=folder, resume=True, trust=True, callback=stop_at_once, deals=0, progress=False)


def test_champion_takes_the_trust_and_the_win_weight_of_a_run(run):
    name = f"champion?playouts=2&network={run.folder}"
    with pytest.raises(FatFishError, match="--trust"):
        make_agent(name)
    assert make_agent(name, trust=True).win_weight == 0.3
    assert match(name, "random", players=2, deals=1, trust=True, progress=False).games == 2


def test_a_callback_is_called_even_if_it_is_an_empty_list(tmp_path):
    class Points(list):
        def __call__(self, metrics, agent):
            self.append(agent.win_weight)

    train(policy=Net, out=tmp_path, callback=(points := Points()), win_weight=0.1, **TINY | {"steps": 50})
    assert points == [0.1, 0.1]


def test_a_class_that_no_import_finds_travels_with_its_run(tmp_path):
    class Local(nn.Linear):
        def __init__(self):
            super().__init__(228, 14)

        def forward(self, observation):
            outputs = nn.Linear.forward(self, observation)
            return outputs[:, :13], outputs[:, 13]

    run = train(policy=Local, out=tmp_path, **TINY | {"steps": 50})
    with pytest.raises(FatFishError, match=r"Local \(pickled\), which runs code"):
        make_agent(run)
    program = "import fatfish_env, sys; print(fatfish_env.make_agent(sys.argv[1], trust=True).module.bias[0].item())"
    printed = subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True, check=True).stdout
    assert float(printed) == run.agent.module.bias[0].item()


def test_a_module_starts_from_a_run(run, tmp_path):
    brief = TINY | {"steps": 50, "learning_rate": 0}
    with pytest.raises(FatFishError, match="--trust"):
        train(start=run, out=tmp_path / "refused", **brief)
    with pytest.raises(FatFishError, match="unlike this run"):
        train(start="ppo", policy=Net, out=tmp_path / "refused", **brief)
    ways = {"start": run, "trust": True}, {"start": run.agent}, {"start": run, "policy": partial(Net, width=20)}
    for place, way in enumerate(ways):
        started = train(out=tmp_path / str(place), **way, **brief)
        assert torch.equal(started.agent.module.actor.weight, run.agent.module.actor.weight)


class Historian(nn.Module):
    """Reads inputs of a length that changes, and learns in hindsight whether a decision was the seat's last."""

    def __init__(self):
        super().__init__()
        self.cards, self.heads, self.is_last = nn.Embedding(32, 4, padding_idx=0), nn.Linear(4, 14), nn.Linear(1, 1)
        nn.init.zeros_(self.is_last.weight)

    def inputs(self, view):
        left = view.cards_left[np.arange(len(view)), view.seat]
        return {"hand": view.hand[:, : left.max()] + 1, "one_left": (left == 1)[:, None].astype(float)}

    def targets(self, rollout):
        return {"terminal": rollout.terminal}

    def forward(self, hand, one_left, terminal=None):
        outputs = self.heads(self.cards(hand).sum(1))
        loss = None if terminal is None else (self.is_last(one_left).squeeze(1) - terminal.float()).square().mean()
        return outputs[:, :13], outputs[:, 13], loss


def test_an_extra_loss_learns_from_targets(tmp_path):
    settings = {"optimiser": torch.optim.SGD, "learning_rate": 0.4, "epochs": 40, "max_grad_norm": 100, "steps": 500}
    run = train(policy=Historian, out=tmp_path, value_weight=0, **TINY | settings | {"rollout": 1000})
    assert run.agent.module.is_last.weight.item() > 0.5
    assert run.metrics["extra_loss"].iloc[-1] < 0.1


class TokenReader(nn.Module):
    """Takes the mean of the cards shown so far."""

    def __init__(self, fault=None):
        super().__init__()
        self.fault, self.cards = fault, nn.Embedding(31, 14)

    def inputs(self, view):
        tokens, lengths = view.history_tokens()
        return {"cards": tokens[..., 0], "lengths": lengths}

    def forward(self, cards, lengths):
        counts = cards != 30 if self.fault == "padding" else torch.arange(cards.shape[1]) < lengths[:, None]
        outputs = (self.cards(cards) * counts[..., None]).sum(1) / lengths[:, None]
        outputs = outputs - outputs.mean(0) if self.fault == "batch" else outputs
        return outputs[:, :13], outputs[:, 13]


@pytest.mark.parametrize("policy", [Net, TokenReader])
def test_with_unchanged_weights_every_ratio_is_one(tmp_path, policy):
    metrics = train(policy=policy, out=tmp_path, learning_rate=0, clip_range=1e-4, **TINY).metrics
    assert (metrics["clip_fraction"] == 0).all()


def broken(forward=None, inputs=None):
    return type("Broken", (Net,), {name: f for name, f in {"forward": forward, "inputs": inputs}.items() if f})


def changed(change):
    return broken(lambda self, observation: change(*Net.forward(self, observation)))


class Restless(Net):
    def forward(self, observation):
        return super().forward(nn.functional.dropout(observation, 0.1))


class LearnsOnlyInTrainingMode(Net):
    def forward(self, observation):
        logits, values = super().forward(observation)
        return logits, values, values.square().mean() if self.training else None


class Forgetful(Net):
    def __init__(self, size=1.0):
        super().__init__()
        self.unregistered = size * torch.randn(13)

    def forward(self, observation):
        logits, values = super().forward(observation)
        return logits + self.unregistered, values


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (changed(lambda logits, values: (logits[:, :12], values)), r"Broken.* logits must have the shape \(games, 13"),
        (changed(lambda logits, values: (logits, values.view(-1, 1))), r"Broken.* values must have the shape"),
        (changed(lambda logits, values: logits), "Broken.* must return two tensors"),
        (changed(lambda logits, values: (logits * torch.nan, values)), "Broken.* logits are NaN"),
        (changed(lambda logits, values: (logits, values / 0)), "Broken.* values are NaN or infinite"),
        (changed(lambda logits, values: (logits, (0 * values).sqrt())), "Broken.* NaN in .* after one update"),
        (changed(lambda logits, values: (logits.detach(), values.detach())), "Broken.* does not require grad"),
        (changed(lambda logits, values: sys.exit(0)), "Broken.* SystemExit"),
        (broken(inputs=lambda self, view: view.observe()), "Broken.* must return a dict of arrays"),
        (broken(inputs=lambda self, view: {"observation": view.observe().T}), "Broken.* games on the first axis"),
        (broken(inputs=lambda self, view: {"obs": view.observe()}), "Broken.* unexpected keyword argument 'obs'"),
        (Restless, "Restless.* ratios would be wrong"),
        (partial(TokenReader, fault="padding"), "TokenReader.* ratios would be wrong"),
        (partial(TokenReader, fault="batch"), "TokenReader.* ratios would be wrong"),
        (LearnsOnlyInTrainingMode, "extra loss only if self.training"),
        (Forgetful, "Forgetful gives other outputs once it is saved and loaded"),
        (partial(Forgetful, size=3e-4), "Forgetful.* gives other outputs once it is saved and loaded"),
        (type("Broken", (Oracle,), {"critic": lambda self, **_: torch.zeros(3)}), "critic must return a tensor"),
        (dict, "must make a torch.nn.Module"),
        (f"{training_helpers.__file__}:Net?depth=2", "unexpected keyword argument 'depth'"),
    ],
)
def test_a_faulty_module_is_refused_by_name_before_anything_is_written(tmp_path, policy, message):
    with pytest.raises(FatFishError, match=message):
        train(policy=policy, out=tmp_path / "run", **TINY)
    assert not (tmp_path / "run").exists()


def test_a_module_has_no_width(tmp_path):
    with pytest.raises(FatFishError, match="width is for the scorer and the mlp"):
        train(policy=Net, width=8, out=tmp_path, **TINY)


def test_denormals_are_flushed_in_updates_and_nowhere_else(tmp_path):
    if not torch.set_flush_denormal(False):
        pytest.skip("this processor cannot flush denormals")
    seen = set()

    class Watching(Net):
        def forward(self, observation):
            seen.add((torch.is_grad_enabled(), bool(torch.tensor(1e-30) * 1e-10 == 0)))
            return super().forward(observation)

    train(policy=Watching, out=tmp_path, **TINY | {"steps": 50})
    assert {(True, True), (False, False)} <= seen
    assert torch.tensor(1e-30) * 1e-10 > 0
