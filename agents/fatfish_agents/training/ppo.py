"""PPO (Schulman et al., 2017) on the whole games that `collect` plays. The update is sb3-contrib's, unchanged.

The penalty towards a magnet is that of magnetic mirror descent (Sokota et al., 2023).
"""

import inspect
import math
from collections import Counter
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from torch import nn

from fatfish_agents.networks.architectures import seeded
from fatfish_agents.networks.checkpoint import save_network
from fatfish_agents.networks.module_agent import (
    ModuleAgent,
    checked_arrays,
    finite_arrays,
    load_weights,
    new_probe,
    per_legal_action,
    read_inputs,
    run_module,
    weights_of,
)
from fatfish_agents.networks.player import POLICIES, WIN_SCALE, Network, NetworkAgent, PolicyAgent, Weights
from fatfish_agents.training.config import ACTIONS_PER_CARD, PAST, SELF, scheduled
from fatfish_agents.training.group import ProcessGroup
from fatfish_agents.training.league import LEARNER, League, opponent_shares
from fatfish_agents.training.loop import Iteration
from fatfish_agents.training.optimiser import optimiser_arrays, optimiser_factory, restore_optimiser, trained_parameters
from fatfish_agents.training.run import Run
from fatfish_agents.training.state import State
from fatfish_agents.training.updates import ArrayLog, Arrays, DecisionBuffer, Decisions, Heads, Policy, rows
from fatfish_env import Agent, Games, Rollout, View, collect
from fatfish_env.actions import ACTIONS
from fatfish_env.contracts import Evaluating, Stochastic, has_memory
from fatfish_env.errors import AgentError, error_context, shown
from fatfish_env.players.agent import call, guard
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_actions

_MAGNET_FLOOR = 1e-4
"""The least probability that a magnet counts as giving an action. At 0 the divergence would be infinite."""
_DRY_RUN_RATIO_ERROR, _RATIO_ERROR = 1e-3, 0.02
"""The mean distance of the log-ratios from 0 that rounding may explain. Trained logits are larger, and round more."""
_STATISTICS = ("value_loss", "explained_variance", "approx_kl", "clip_fraction", "learning_rate")


class PPO:
    """The `Learner` that trains any torch module against a league."""

    def __init__(self, run: Run, group: ProcessGroup) -> None:
        assert run.architecture is not None
        self.run = run
        self.config = config = run.config
        self.group = group
        self.architecture = run.architecture
        self.device = torch.device(run.device)
        self.module = run.architecture.build(config.seed)
        self._inputs = ArrayLog()
        if run.start is not None:
            with error_context(f"start {shown(config.start)} is unlike this run's policy"):
                load_weights(self.module, run.start)
        self.heads = Heads(self.module.to(self.device), self.device, config.value_weight)
        self._initialise_parameters()
        with guard(f"{config.policy} with the optimiser {config.optimiser}", "__init__"):
            self.optimiser = optimiser_factory(config.optimiser)(self.module, config.learning_rate[0])

        self.sb3 = MaskablePPO(
            Policy,
            env=None,  # type: ignore[arg-type]
            learning_rate=lambda remaining: scheduled(config.learning_rate, 1 - remaining),
            n_steps=1,
            n_epochs=1,  # The buffer holds the minibatches of all epochs.
            clip_range=config.clip_range,
            vf_coef=config.value_weight,
            max_grad_norm=config.max_grad_norm,
            rollout_buffer_class=DecisionBuffer,
            policy_kwargs={"heads": group.averaging_gradients(self.heads), "optimiser": self.optimiser},
            device=self.device,
            _init_setup_model=False,
        )
        self.sb3.observation_space = spaces.Box(-np.inf, np.inf, (1,))  # unused: the module reads what it likes
        self.sb3.action_space = spaces.Discrete(ACTIONS)
        self.sb3.n_envs = 1
        self.sb3._setup_model()
        self.sb3.set_logger(Logger(None, []))

    def _initialise_parameters(self) -> None:
        """Let lazy layers take their sizes, also those that only an update calls, and lay all parameters out alike."""
        if any(map(nn.parameter.is_lazy, self.module.parameters())):
            with seeded(self.config.seed, self.device), torch.no_grad():
                decisions = self._play_trial(magnet=None)
                with guard(self.config.policy, "forward"):
                    self.heads(decisions)
        for name, parameter in self.module.named_parameters():
            if nn.parameter.is_lazy(parameter):
                raise AgentError(f"policy {self.config.policy} never calls its lazy layer {name}: give it its sizes")
            parameter.data = parameter.data.contiguous()  # Fused Adam ignores strides.
        if not trained_parameters(self.module):
            raise AgentError(f"policy {self.config.policy} has no parameters to train")

    def iterate(self, iteration: Iteration) -> tuple[int, dict[str, float]]:
        """Play one rollout and learn from it."""
        rng = iteration.rng
        with seeded(int(rng.integers(2**32)), self.device):
            shares = opponent_shares(self.config.opponents)
            opponents = dict(self.run.agents)
            if iteration.snapshots and PAST in shares:
                snapshot = iteration.snapshots[rng.integers(len(iteration.snapshots))]
                opponents[PAST] = self.agent(snapshot, sampling=True)
            league = League(self._explorer(self._magnet(iteration.snapshots)), shares, opponents)
            games = self._games_per_table(league, iteration.steps_left)
            decisions = self._play(league, games, iteration.first_deal, rng)

            used = np.arange(len(decisions.columns["action"]))
            if len(used) > iteration.steps_left:
                used = rng.permutation(used)[: int(iteration.steps_left)]
            counts = self.group.gather(len(used))
            whole_minibatches = sum(counts) // (self.group.size * self.config.minibatch)
            steps_per_epoch = max(min(whole_minibatches, min(counts) // 2), 1)  # alike for all workers
            epochs = (np.array_split(rng.permutation(used), steps_per_epoch) for _ in range(self.config.epochs))
            minibatches = [minibatch for epoch in epochs for minibatch in epoch]
            return len(used), self._update(decisions, minibatches, iteration.progress, _RATIO_ERROR)

    def _magnet(self, snapshots: list[Weights]) -> Agent | None:
        if (name := self.config.active_magnet) is None:
            return None
        magnet = self.agent(snapshots[-1]) if name == PAST else self.run.agents[name]
        if has_memory(magnet) or not isinstance(magnet, Evaluating | Stochastic):
            raise AgentError(f"the magnet {shown(name)} must have evaluate(view) or probabilities(view), and no memory")
        return magnet

    def _explorer(self, magnet: Agent | None) -> "Explorer":
        return Explorer(self.heads, self.config.policy, bool(self.config.licence_block), magnet, self._inputs)

    def _games_per_table(self, league: League, steps_left: float) -> int:
        """Return the games of a usual rollout or, for the last one, enough to spend what is left of the budget."""
        tables = self.config.rules
        cards = sum(rules.players * rules.cards_each for rules in tables)
        own_cards = sum(league.learner_seats(rules.players) * rules.cards_each for rules in tables)
        usual = math.ceil(self.config.rollout / (ACTIONS_PER_CARD * cards))
        is_last = steps_left < 2 * usual * own_cards
        return max(math.ceil(steps_left / own_cards) if is_last else usual, 2)

    def _play_trial(self, magnet: Agent | None) -> Decisions:
        return self._play(League(self._explorer(magnet), {SELF: 1}, {}), 2, 0, np.random.default_rng(0))

    def _play(self, league: League, games_per_table: int, first_deal: int, rng: np.random.Generator) -> Decisions:
        """Play whole games at each table, and return the learner's decisions in the order in which it made them."""
        config = self.config
        columns = ArrayLog()
        targets = ArrayLog()
        critic_inputs = ArrayLog()
        for rules, repeats in Counter(config.rules).items():
            games = games_per_table * repeats
            rollout = collect(
                league.agents,
                rules,
                games,
                line_ups=league.line_ups(games, rules.players, rng),
                reward={"margin": 1 - config.win_weight, "win": WIN_SCALE * config.win_weight},
                seed=config.seed,
                stream="train",
                first_deal=first_deal,
                rng=rng,
                licence_block=config.licence_block,
            )
            first_deal += games
            own_rows = np.flatnonzero(rollout.agent == LEARNER)
            own = rollout[own_rows]
            targets.append(rows(self._hindsight("targets", rollout), own_rows))
            hidden = rows(self._hindsight("critic_inputs", rollout) or self._default_critic_inputs(rollout), own_rows)
            critic_inputs.append(hidden)
            extras = {name: own.extras[name] for name in league.agents[LEARNER].extras}
            if hidden:
                extras["value"] = self._critic_values(hidden, len(own))
            advantages = own.advantages(extras["value"], config.gamma, config.gae_lambda)
            outcome = {"advantage": advantages, "return": extras["value"] + advantages}
            columns.append(extras | outcome | {"mask": own.mask, "action": own.action})
        order = np.argsort(columns.arrays()["index"])  # from the order of the games to that of the inputs
        inputs = self._inputs.arrays() | rows(targets.arrays(), order)
        return Decisions(inputs, rows(critic_inputs.arrays(), order), rows(columns.arrays(), order))

    def _hindsight(self, name: str, rollout: Rollout) -> Arrays:
        """Return the arrays of the module's `targets` or `critic_inputs`, or none if it lacks that method."""
        if (method := getattr(self.module, name, None)) is None:
            return {}
        with guard(self.config.policy, name):
            return checked_arrays(f"{name}(rollout)", method(rollout), len(rollout))

    def _default_critic_inputs(self, rollout: Rollout) -> Arrays:
        """Return the full state if a method `critic` asks for it. A mere layer with that name does not."""
        critic = getattr(self.module, "critic", None)
        asks = inspect.ismethod(critic) and "full_state" in inspect.signature(critic).parameters
        return {"full_state": rollout.full_state} if asks else {}

    @torch.no_grad()
    def _critic_values(self, hidden: Arrays, count: int) -> Array:
        parts = np.array_split(np.arange(count), max(count // self.config.minibatch, 1))
        with guard(self.config.policy, "critic"):
            return torch.cat([self.heads.critic_values(rows(hidden, part)) for part in parts]).cpu().numpy()

    def _update(
        self, decisions: Decisions, minibatches: list[Array], progress: float, ratio_error: float
    ) -> dict[str, float]:
        policy: Any = self.sb3.policy
        buffer: Any = self.sb3.rollout_buffer
        buffer.fill(decisions, per_legal_action(self.module), minibatches)
        policy.begin_update(scheduled(self.config.kl, progress), ratio_error)
        self.sb3.ent_coef = scheduled(self.config.entropy, progress)
        self.sb3._current_progress_remaining = 1 - progress
        with self.group.noticing_loss(), guard(self.config.policy, "update"):
            self.sb3.train()
            self.heads.update_running_statistics(next(buffer.get()).observations)
        if self.group.size > 1 and self.module.state_dict().keys() - dict(self.module.named_parameters()).keys():
            load_weights(self.module, self.group.broadcast(self.weights()))  # for the buffers and any extra state
        logged = self.sb3.logger.name_to_value
        statistics = {"entropy": -float(logged["train/entropy_loss"])}
        statistics |= {name: float(logged[f"train/{name}"]) for name in _STATISTICS}
        return statistics | {name: fmean(values) for name, values in policy.statistics.items()}

    def weights(self) -> Weights:
        """Return a copy of the module's parameters and buffers."""
        return weights_of(self.module)

    def optimiser_state(self) -> dict[str, Weights]:
        """Return what the optimiser remembers of each parameter, by that parameter's name."""
        return optimiser_arrays(self.optimiser, self.module)

    def restore(self, state: State) -> None:
        """Take over the weights and the optimiser's state."""
        load_weights(self.module, state.weights)
        restore_optimiser(self.optimiser, self.module, state.optimiser)

    def agent(self, weights: Weights, sampling: bool = False) -> PolicyAgent:
        """Return the agent that takes the likeliest action, as a checkpoint does, or one that draws its actions."""
        network = self._network(weights)
        name = str(self.run.folder)
        agent: PolicyAgent
        if network.policy in POLICIES:
            agent = NetworkAgent(network, name, temperature=float(sampling))
        else:
            agent = ModuleAgent(network, self.architecture, name, temperature=float(sampling))
        agent.win_weight = self.config.win_weight
        return agent

    def save_checkpoint(self, weights: Weights) -> None:
        """Write the run's checkpoint with these weights."""
        probe = "" if self.architecture.is_shipped else new_probe(self.agent(weights), self.config.rules[0])
        save_network(replace(self._network(weights), probe=probe), self.run.folder)

    def _network(self, weights: Weights) -> Network:
        width = self.config.width if self.config.policy in POLICIES else 0
        return Network(self.config.policy, width, bool(self.config.licence_block), weights)

    def dry_run(self) -> None:
        """Make one update, and refuse a module that would train wrongly, or that its checkpoint would not restore."""
        name = self.config.policy
        with seeded(0, self.device):
            decisions = self._play_trial(self._magnet([self.weights()]))
            self._update(decisions, [np.arange(len(decisions.columns["action"]))], 1, _DRY_RUN_RATIO_ERROR)
            with guard(name, "state_dict"):
                self.optimiser_state()
                weights = self.weights()
            if broken := [key for key, array in weights.items() if np.isnan(array).any()]:
                raise AgentError(f"policy {name} has NaN in {broken[0]} after one update: check its gradients")
            with guard(name, "forward"):
                self.heads.refuse_loss_of_training_mode(decisions)
            self._refuse_unsaved_state()

    @torch.no_grad()
    def _refuse_unsaved_state(self) -> None:
        view = Games(self.config.rules[0], 3, seed=0).view()
        masks = view.action_mask()
        saved = self.agent(self.weights())
        self.module.to(next(saved.module.parameters()).device if isinstance(saved, ModuleAgent) else "cpu")
        with guard(self.config.policy, "forward", view):
            inputs = read_inputs(self.module, view, bool(self.config.licence_block))
            logits, values = finite_arrays(run_module(self.module, inputs, masks))
            saved_logits, saved_values = saved.logits_and_values(view)
        pairs = (logits[masks], saved_logits[masks]), (values, saved_values)
        if not all(np.allclose(live, restored, rtol=1e-3, atol=1e-4) for live, restored in pairs):
            raise AgentError(
                f"policy {self.config.policy} gives other outputs once it is saved and loaded: keep its tensors in "
                "parameters or buffers (register_buffer), and draw no random numbers in evaluation mode"
            )
        if not self.architecture.is_shipped:
            new_probe(saved, self.config.rules[0])


class Explorer:
    """The learner as `collect` seats it. It draws actions from the policy, and logs the module's inputs.

    Attributes:
        extras: The names of what `decide` returns with the actions. ``index`` is a decision's place in the log.
    """

    def __init__(self, heads: Heads, name: str, licence_block: bool, magnet: Agent | None, log: ArrayLog) -> None:
        self.name = name
        self.extras = ["index", "log_prob", "value"] if magnet is None else ["index", "log_prob", "value", "magnet"]
        self._heads = heads
        self._licence_block = licence_block
        self._magnet = magnet
        self._log = log
        self._count = 0
        log.clear()

    @torch.no_grad()
    def decide(self, view: View, rng: np.random.Generator) -> tuple[Array, Arrays]:
        """Return the actions and their extras."""
        module = self._heads.module
        masks = view.action_mask()
        inputs = read_inputs(module, view, self._licence_block)
        for name in per_legal_action(module):
            if len(inputs[name]) != np.count_nonzero(masks):
                raise AgentError(f"its input {name!r} must have one row for each legal action")
        outputs = run_module(module, inputs, masks, self._heads.device)
        log_probs, values = finite_arrays(outputs._replace(logits=outputs.logits.T.log_softmax(0).T))
        actions = draw_actions(log_probs, rng)
        games = np.arange(len(view))
        extras = {"index": self._count + games, "log_prob": log_probs[games, actions], "value": values}
        if self._magnet is not None:
            extras["magnet"] = _log_policy(self._magnet, view)
        self._log.append(inputs)
        self._count += len(view)
        return actions, extras

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return the actions alone."""
        return self.decide(view, rng)[0]


def _log_policy(agent: Agent, view: View) -> Array:
    """Return the log of a network's policy, whatever its temperature, or else of an agent's probabilities."""
    policy = call(agent, "evaluate", view)[0] if isinstance(agent, Evaluating) else call(agent, "probabilities", view)
    return np.asarray(np.log(np.maximum(policy, _MAGNET_FLOOR)), np.float32)
