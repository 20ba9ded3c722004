"""The networks in torch, and the MaskablePPO policy that holds one."""

from typing import Any

import numpy as np
import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from fatfish_agents.networks.checkpoint import Network
from fatfish_agents.networks.shapes import Inputs, layer_sizes
from fatfish_agents.training.optimiser import Muon
from fatfish_env.utils.arrays import Array

_ILLEGAL = -1e8
_OUTPUTS = ("value", "head_out", "actor_out", "critic_out")
_MOMENTS = ("exp_avg", "exp_avg_sq")


def scorer(layers: nn.ModuleDict, table: Tensor, per_action: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
    """A trunk reads the table; one shared head scores each legal action from the trunk and the action's features.

    The head also says what each action adds to the value, so the critic sees what the actor sees.
    """
    games, actions = masks.nonzero(as_tuple=True)
    trunk = layers["trunk_hidden"](layers["trunk_in"](table).relu_()).relu_()
    head = layers["head_in"](per_action).add_(layers["context"](trunk).index_select(0, games)).relu_()
    scores, added = layers["head_out"](layers["head_hidden"](head).relu_()).unbind(1)
    logits = table.new_full(masks.shape, _ILLEGAL).index_put_((games, actions), scores)
    chances = logits.detach().softmax(1)[games, actions]
    return logits, layers["value"](trunk).squeeze(1).index_add(0, games, chances * added)


def mlp(layers: nn.ModuleDict, observations: Tensor, _: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
    """A plain actor and critic on the environment's observation."""
    logits, values = (
        layers[f"{role}_out"](layers[f"{role}_hidden"](layers[f"{role}_in"](observations).tanh()).tanh())
        for role in ("actor", "critic")
    )
    return logits.masked_fill(~masks, _ILLEGAL), values.squeeze(1)


class Policy(MaskableActorCriticPolicy):
    """Either network behind the one method that MaskablePPO's update calls. It builds no slow `Categorical`."""

    def __init__(self, *args: Any, kind: str, width: int, licence_block: bool, seed: int, **kwargs: Any) -> None:
        self.kind, self.width, self.licence_block, self.seed = kind, width, licence_block, seed
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        sizes, generator = layer_sizes(self.kind, self.width, self.licence_block), torch.Generator()
        generator.manual_seed(self.seed % 2**64)
        # Made on the meta device, so that torch's own initialisation does not draw from the global generator.
        layers = nn.ModuleDict({name: nn.Linear(*size, device="meta") for name, size in sizes.items()})
        self.layers = layers.to_empty(device="cpu")
        matrices: list[Tensor] = []
        others: list[Tensor] = []
        for name, weights in self.layers.named_parameters():
            is_output = name.partition(".")[0] in _OUTPUTS
            if weights.ndim == 1:
                nn.init.zeros_(weights)
            else:
                nn.init.orthogonal_(weights, 0.01 if is_output else 1, generator)
            (others if is_output or weights.ndim == 1 else matrices).append(weights)
        self.optimizer = Muon(matrices, others, lr_schedule(1))

    def logits_and_values(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """Run the network."""
        tensors = (torch.as_tensor(array, device=self.device) for array in inputs)
        return (scorer if self.kind == "scorer" else mlp)(self.layers, *tensors)

    def evaluate_actions(
        self, obs: Any, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the values, the log chances of the actions, and the entropies. `obs` are `Inputs`."""
        logits, values = self.logits_and_values(obs)
        log_probs = logits.log_softmax(1)
        return values, log_probs.gather(1, actions[:, None]).squeeze(1), -(log_probs.exp() * log_probs).sum(1)

    def snapshot(self) -> Network:
        """Return a copy of the network as plain arrays."""
        weights = {name: _plain(array) for name, array in self.layers.state_dict().items()}
        return Network(self.kind, self.width, self.licence_block, weights)

    def restore(self, network: Network) -> None:
        """Take over a network's weights."""
        self.layers.load_state_dict({name: torch.tensor(array) for name, array in network.weights.items()})

    def optimiser_state(self) -> tuple[int, tuple[dict[str, Array], dict[str, Array]]]:
        """Return how many updates the optimiser has made, at least one, and its two running averages."""
        states = {name: self.optimizer.state[weights] for name, weights in self.layers.named_parameters()}
        first, second = ({name: _plain(state[key]) for name, state in states.items()} for key in _MOMENTS)
        return int(next(iter(states.values()))["step"]), (first, second)

    def restore_optimiser(self, updates: int, moments: tuple[dict[str, Array], dict[str, Array]]) -> None:
        """Take over what `optimiser_state` returned."""
        for name, weights in self.layers.named_parameters():
            state = {"step": np.float32(updates)} | {key: m[name] for key, m in zip(_MOMENTS, moments, strict=True)}
            self.optimizer.state[weights] = {key: torch.tensor(x, device=weights.device) for key, x in state.items()}


def _plain(tensor: Tensor) -> Array:
    return tensor.cpu().numpy().copy()
