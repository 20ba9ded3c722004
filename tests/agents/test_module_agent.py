"""Any torch module as an agent: its state survives a checkpoint, and an edit of its class is noticed."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from fatfish_agents.networks.architectures import named_architecture
from fatfish_agents.networks.checkpoint import save_network
from fatfish_agents.networks.module_agent import (
    ModuleAgent,
    as_tensors,
    load_weights,
    new_probe,
    run_module,
    weights_of,
)
from fatfish_agents.networks.player import Network
from fatfish_env import FatFishError, Games, Rules, make_agent


class Net(nn.Module):
    def __init__(self, dtype=torch.float32):
        super().__init__()
        self.layer = nn.Linear(228, 14, dtype=dtype)

    def forward(self, observation):
        outputs = self.layer(observation)
        return outputs[:, :13], outputs[:, 13]


class Scaled(Net):
    extra = None

    def forward(self, observation):
        return super().forward(observation * self.extra["scale"] + self.extra["shift"])

    def get_extra_state(self):
        return self.extra

    def set_extra_state(self, state):
        self.extra = state


class WithUnusedHead(Net):
    def __init__(self):
        super().__init__()
        self.head = nn.Sequential(nn.LazyLinear(3), nn.LazyBatchNorm1d())


def save(module, folder, policy=Net):
    architecture = named_architecture(policy)
    network = Network(architecture.name, 0, False, weights_of(module))
    probe = new_probe(ModuleAgent(network, architecture, "new"), Rules(2))
    save_network(network := replace(network, probe=probe), folder)
    return network


@pytest.mark.parametrize(
    "policy", [*(partial(Net, dtype) for dtype in (torch.bfloat16, torch.half, torch.double)), Scaled, WithUnusedHead]
)
def test_a_checkpoint_plays_exactly_as_its_module(tmp_path, policy):
    module, view = policy(), Games(Rules(2), 5, seed=0).view()
    module.extra = {"scale": 2.5, "shift": torch.ones(228)}
    save(module, tmp_path, policy)
    expected, values = module(torch.tensor(view.observe(), dtype=module.layer.weight.dtype))
    logits, found_values = make_agent(tmp_path, policy=policy).logits_and_values(view)
    legal = view.action_mask()
    assert logits[legal].tolist() == expected.float()[legal].tolist()
    assert found_values.tolist() == values.float().tolist()


def test_a_lazy_layer_that_has_run_is_kept():
    used, fresh = WithUnusedHead(), WithUnusedHead()
    used.head(torch.randn(4, 7))
    load_weights(fresh, weights_of(used))
    assert torch.equal(fresh.head[0].weight, used.head[0].weight)
    with pytest.raises(FatFishError, match="Missing key"):
        load_weights(used, weights_of(WithUnusedHead()))


def test_extra_state_that_could_run_code_is_refused():
    (module := Scaled()).extra = Path("anything")
    with pytest.raises(FatFishError, match="get_extra_state must return tensors and plain Python data"):
        load_weights(Scaled(), weights_of(module))


def test_inputs_go_to_the_device_of_the_module():
    inputs = {"observation": np.zeros((2, 228), np.float32)}
    assert run_module(Net().to("meta"), inputs, np.ones((2, 13), bool)).logits.is_meta


def test_only_a_module_of_one_precision_gets_its_numbers_in_that():
    inputs = {"numbers": np.zeros(2, np.float32), "cards": np.zeros(2, np.int64)}
    mixed = nn.Sequential(Net(torch.bfloat16), Net())
    assert [each.dtype for each in as_tensors(mixed[0], inputs).values()] == [torch.bfloat16, torch.int64]
    assert as_tensors(mixed, inputs)["numbers"].dtype == torch.float32


class EditedForTheLastCard(Net):
    def inputs(self, view):
        return {"observation": view.observe() * np.where(view.cards_left.sum(1) == 1, 2, 1)[:, None]}


class Halved(Net):
    def forward(self, observation):
        return super().forward(observation / 2)


@pytest.mark.parametrize(("edited", "size"), [(EditedForTheLastCard, 1), (Halved, 1), (Halved, 1e-3)])
def test_an_edit_is_refused_even_if_it_shows_rarely_or_in_small_outputs(tmp_path, edited, size):
    module = named_architecture(Net).build(seed=0)
    load_weights(module, {name: array * size for name, array in weights_of(module).items()})
    save(module, tmp_path)
    with pytest.raises(FatFishError, match="other outputs than when it was saved"):
        make_agent(tmp_path, policy=edited)


@pytest.mark.parametrize("change", [{"outputs": []}, {"outputs": "x"}, {"actions": 3}, {"actions": [99]}])
def test_a_damaged_probe_is_refused(tmp_path, change):
    network = save(Net(), tmp_path)
    save_network(replace(network, probe=json.dumps(json.loads(network.probe) | change)), tmp_path)
    with pytest.raises(FatFishError, match=r"is damaged|action"):
        make_agent(tmp_path, policy=Net)
