"""Tianshou on the AEC environment: DQN in seat 0 against a random player, with masks.

Under ``illegal="raise"``, one action outside the mask would end the run with an error.
"""

import logging

import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.multiagent.marl import MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.algorithm.random import MARLRandomDiscreteMaskedOffPolicyAlgorithm
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.utils.net.common import Net
from tianshou.utils.torch_utils import policy_within_training_step

import fatfish_env


def make_env() -> PettingZooEnv:
    return PettingZooEnv(fatfish_env.aec_env(players=2, illegal="raise"))


logging.getLogger("tianshou.data.stats").setLevel(logging.ERROR)  # it warns of one return for each seat
torch.manual_seed(0)
env = make_env()
network = Net(state_shape=env.observation_space["observation"].shape, action_shape=13, hidden_sizes=[64, 64])
policy = DiscreteQLearningPolicy(model=network, action_space=env.action_space, eps_training=0.1)
learner = DQN(policy=policy, optim=AdamOptimizerFactory(lr=1e-3), n_step_return_horizon=3, target_update_freq=50)
opponent = MARLRandomDiscreteMaskedOffPolicyAlgorithm(action_space=env.action_space)
table = MultiAgentOffPolicyAlgorithm(algorithms=[learner, opponent], env=env)

buffer = VectorReplayBuffer(10_000, 4)
collector = Collector(table, DummyVectorEnv([make_env] * 4), buffer, exploration_noise=True)
collector.reset()
for update in range(5):
    with policy_within_training_step(table.policy):
        played = collector.collect(n_step=400)
        losses = table.update(buffer, sample_size=256).get_loss_stats_dict()
    print(f"update {update}: {played.n_collected_episodes} games, loss {losses['player_0/loss']:.3f}")
