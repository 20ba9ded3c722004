"""Self-play PPO in JAX, in one file: games and learner are one compiled program, which runs on all devices found.

    pip install -e ".[jax]"
    python examples/selfplay_jax.py                   # trains, then plays a match against greedy
    python examples/selfplay_jax.py --players 4 --licences 2

Each device plays its own games, and the devices average their gradients. To try that on a CPU, set the environment
variable JAX_NUM_CPU_DEVICES=2.
"""

import argparse
import time
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.example_libraries import optimizers
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from fatfish_agents import match
from fatfish_env import jax_env


@dataclass
class Args:
    players: int = 2
    licences: int = 0
    seed: int = 1
    updates: int = 300  # the learning rate and the entropy bonus fall over these
    games: int = 256  # played by each device between updates
    minibatches: int = 16
    width: int = 128
    learning_rate: float = 3e-3
    gae_lambda: float = 0.5
    clip_coef: float = 0.2
    ent_coef: float = 0.08
    vf_coef: float = 0.5
    max_grad_norm: float = 0.5
    deals: int = 2000  # of the final match


class Decisions(NamedTuple):
    """The steps of whole games. Each array starts with the axes (steps, games)."""

    observation: jax.Array
    mask: jax.Array
    seat: jax.Array
    action: jax.Array
    log_prob: jax.Array
    value: jax.Array
    rewards: jax.Array  # of every seat
    is_live: jax.Array  # false after a game's end


def new_network(key, env, width):
    """Return the weights and biases of an MLP, whose outputs are the logits and the value."""
    shapes = pairwise([*env.observation_shape, width, width, env.num_actions + 1])
    layers = zip(jax.random.split(key, 3), shapes, (2**0.5, 2**0.5, 0.01), strict=True)
    return [(jax.nn.initializers.orthogonal(gain)(key, shape), jnp.zeros(shape[1])) for key, shape, gain in layers]


def forward(network, observation, mask):
    """Return the log-probabilities of the actions, and the values."""
    hidden = observation
    for weights, biases in network[:-1]:
        hidden = jax.nn.relu(hidden @ weights + biases)
    weights, biases = network[-1]
    outputs = hidden @ weights + biases
    return jax.nn.log_softmax(jnp.where(mask, outputs[:, :-1], -1e8)), outputs[:, -1]


def of_actions(log_probs, actions):
    return jnp.take_along_axis(log_probs, actions[:, None], axis=1)[:, 0]


def play(env, network, key, games):
    """Play whole games with the network in every seat."""

    def step(state, key):
        observation, mask = state.observation, state.legal_action_mask
        log_probs, value = forward(network, observation, mask)
        action = jax.random.categorical(key, log_probs)
        log_prob = of_actions(log_probs, action)
        after = jax.vmap(env.step)(state, action)
        seat = state.current_player
        return after, Decisions(observation, mask, seat, action, log_prob, value, after.rewards, ~state.terminated)

    dealing, choosing = jax.random.split(key)
    state = jax.vmap(env.init)(jax.random.split(dealing, games))
    most_steps = 2 * env.rules.cards_each * env.num_players  # A card takes one step, and at most one to end its turn.
    return jax.lax.scan(step, state, jax.random.split(choosing, most_steps))[1]


def advantages_of(decisions, gae_lambda):
    """Return generalised advantages. They run along each seat's own decisions, with all its rewards between them."""

    def look_back(returns, now):
        returns += now.rewards  # (games, players): each seat's lambda-return from here on
        decides = (now.seat[:, None] == jnp.arange(returns.shape[1])) & now.is_live[:, None]
        advantage = jnp.where(decides, returns - now.value[:, None], 0)
        return returns - (1 - gae_lambda) * advantage, advantage.sum(1)

    return jax.lax.scan(look_back, jnp.zeros_like(decisions.rewards[0]), decisions, reverse=True)[1]


def ppo_loss(network, batch, advantage, args, remaining):
    mean = partial(jnp.mean, where=batch.is_live)
    log_probs, value = forward(network, batch.observation, batch.mask)
    value_loss = mean((value - (batch.value + advantage)) ** 2)
    advantage = (advantage - mean(advantage)) / (jnp.std(advantage, where=batch.is_live) + 1e-8)
    ratio = jnp.exp(of_actions(log_probs, batch.action) - batch.log_prob)
    clipped = ratio.clip(1 - args.clip_coef, 1 + args.clip_coef)
    policy_loss = -mean(jnp.minimum(advantage * ratio, advantage * clipped))
    entropy = -mean((jnp.exp(log_probs) * log_probs).sum(1))
    loss = policy_loss + args.vf_coef * value_loss - args.ent_coef * remaining * entropy
    return loss, {"value_loss": value_loss, "entropy": entropy}


def train(env, args):
    """Yield some metrics and the network after each update."""
    if args.games % args.minibatches:
        raise SystemExit(f"--games must be a multiple of --minibatches, which is {args.minibatches}")
    gradient_steps = args.updates * args.minibatches
    adam = optimizers.adam(lambda step: args.learning_rate * (1 - step / gradient_steps), eps=1e-5)
    first_key, key = jax.random.split(jax.random.key(args.seed))

    def learn(optimizer, minibatch):
        step, batch, advantage = minibatch
        network = adam.params_fn(optimizer)
        found = jax.grad(ppo_loss, has_aux=True)(network, batch, advantage, args, 1 - step / gradient_steps)
        gradients, metrics = jax.lax.pmean(found, "devices")
        return adam.update_fn(step, optimizers.clip_grads(gradients, args.max_grad_norm), optimizer), metrics

    def in_minibatches(array):
        """Give each minibatch whole games, so that none holds only steps after the end."""
        return array.swapaxes(0, 1).reshape(args.minibatches, -1, *array.shape[2:])

    def update(optimizer, number):
        own_key = jax.random.fold_in(jax.random.fold_in(key, number), jax.lax.axis_index("devices"))
        decisions = play(env, adam.params_fn(optimizer), own_key, args.games)
        batches, advantages = jax.tree.map(in_minibatches, (decisions, advantages_of(decisions, args.gae_lambda)))
        steps = number * args.minibatches + jnp.arange(args.minibatches)
        optimizer, metrics = jax.lax.scan(learn, optimizer, (steps, batches, advantages))
        return optimizer, jax.tree.map(jnp.mean, metrics), jax.lax.psum(decisions.is_live.sum(), "devices")

    mesh = Mesh(np.array(jax.devices()), "devices")
    everywhere = PartitionSpec()  # Every device holds the whole network.
    update = jax.jit(jax.shard_map(update, mesh=mesh, in_specs=everywhere, out_specs=everywhere, check_vma=False))
    optimizer = jax.device_put(adam.init_fn(new_network(first_key, env, args.width)), NamedSharding(mesh, everywhere))
    steps = 0
    for number in range(args.updates):
        optimizer, metrics, new_steps = update(optimizer, number)
        steps += int(new_steps)
        yield {"steps": steps} | jax.tree.map(float, metrics), adam.params_fn(optimizer)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in vars(Args()).items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=type(default), default=default, help=f"[{default}]")
    args = Args(**vars(parser.parse_args()))
    env = jax_env(players=args.players, licences=args.licences)

    print(f"training on {jax.device_count()} {jax.default_backend()} device(s)")
    for number, (metrics, network) in enumerate(train(env, args), 1):  # noqa: B007, since the last network plays
        if number % 50 == 0 or number == args.updates:
            metrics["processor seconds"] = time.process_time()
            print(", ".join(f"{name} {round(value, 3):,}" for name, value in metrics.items()), flush=True)

    network = jax.device_get(network)
    agent = env.agent(lambda *inputs: forward(network, *inputs)[0], deterministic=True, name="selfplay_jax")
    print(match(agent, "greedy", rules=env.rules, deals=args.deals, seed=args.seed, progress=False))


if __name__ == "__main__":
    main()
