"""TorchRL on the Gymnasium environment: PPO against `greedy`, with masks.

Under ``illegal="raise"``, one action outside the mask would end the run with an error.
"""

import gymnasium
import torch
from tensordict.nn import TensorDictModule
from torchrl.data import Binary, Composite
from torchrl.envs import DTypeCastTransform, ExplorationType, GymWrapper, default_info_dict_reader, set_exploration_type
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

torch.manual_seed(0)
env = GymWrapper(gymnasium.make("fatfish_env:FatFish-v0", players=2, illegal="raise"), categorical_action_encoding=True)
env.set_info_dict_reader(default_info_dict_reader(["action_mask"], spec=Composite(action_mask=Binary(13))))
env = env.append_transform(DTypeCastTransform(torch.int8, torch.bool, in_keys=["action_mask"]))
env.set_seed(0)

(size,) = env.observation_spec["observation"].shape
actor = ProbabilisticActor(
    TensorDictModule(MLP(size, 13, num_cells=[64, 64]), in_keys=["observation"], out_keys=["logits"]),
    in_keys={"logits": "logits", "mask": "action_mask"},
    distribution_class=MaskedCategorical,
    return_log_prob=True,
)
critic = ValueOperator(MLP(size, 1, num_cells=[64, 64]), in_keys=["observation"])
add_advantages = GAE(gamma=1.0, lmbda=0.8, value_network=critic)
ppo = ClipPPOLoss(actor, critic)
optimiser = torch.optim.Adam(ppo.parameters(), lr=1e-3)

for update in range(5):
    with torch.no_grad(), set_exploration_type(ExplorationType.RANDOM):
        batch = add_advantages(env.rollout(256, actor, break_when_any_done=False))
    losses = ppo(batch)
    loss = losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    print(f"update {update}: {batch['next', 'terminated'].sum()} games, loss {loss.item():.3f}")
