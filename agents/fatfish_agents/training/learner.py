"""MaskablePPO on the whole games that `collect` plays. The update itself is sb3-contrib's, unchanged."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from threadpoolctl import threadpool_limits

from fatfish_agents.networks.architectures import seeded
from fatfish_agents.networks.module_agent import (
    checked_arrays,
    load_weights,
    one_torch_thread,
    per_legal_action,
    weights_of,
)
from fatfish_agents.networks.player import WIN_SCALE
from fatfish_agents.runs.processes import WorkerError
from fatfish_agents.training.buffer import ArrayLog, Arrays, DecisionBuffer
from fatfish_agents.training.league import LEARNER, PAST, League, opponent_shares
from fatfish_agents.training.optimiser import trained_parameters
from fatfish_agents.training.plan import Plan
from fatfish_agents.training.policy import Explorer, ModulePolicy
from fatfish_agents.training.settings import scheduled
from fatfish_agents.training.state import State
from fatfish_agents.training.team import Team
from fatfish_env import Games
from fatfish_env.actions import ACTIONS
from fatfish_env.errors import AgentError, FormatError, error_context, shown
from fatfish_env.players.agent import AgentFailure, call, guard
from fatfish_env.players.collecting import collect
from fatfish_env.utils.arrays import Array

_ACTIONS_PER_CARD = 4 / 3
"""About how many actions a seat takes for each card that it lays. It takes at least one."""
_DEALS_PER_ROLLOUT = 2**24
"""The deal ids that each rollout has to itself."""
_STATISTICS = ("value_loss", "explained_variance", "approx_kl", "clip_fraction", "learning_rate")


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep torch and BLAS to one thread. More gain little on so small a network, and they change how sums round."""
    with one_torch_thread(), threadpool_limits(1, "blas"):
        yield


class SelfPlayPPO(MaskablePPO):
    """Learns from rollouts of whole games, in place of a `VecEnv`. Each member of the `team` has one."""

    policy: ModulePolicy
    rollout_buffer: DecisionBuffer

    def __init__(self, plan: Plan, team: Team) -> None:
        self.plan, self.team, settings = plan, team, plan.settings
        self.module, self._inputs = _new_module(plan), ArrayLog()
        with guard(f"{settings.policy} with the optimiser {settings.optimiser}", "__init__"):
            optimiser = plan.optimiser(self.module, settings.learning_rate[0])
        super().__init__(
            ModulePolicy,
            env=None,  # type: ignore[arg-type]
            learning_rate=lambda remaining: scheduled(settings.learning_rate, 1 - remaining),
            n_steps=1,
            n_epochs=1,  # The buffer holds the minibatches of all epochs.
            clip_range=settings.clip_range,
            vf_coef=settings.value_weight,
            max_grad_norm=settings.max_grad_norm if team.size == 1 else math.inf,
            rollout_buffer_class=DecisionBuffer,
            policy_kwargs={"module": self.module, "optimiser": optimiser},
            device=plan.device,
            _init_setup_model=False,
        )
        self.observation_space = spaces.Box(-np.inf, np.inf, (1,))  # unused: the module reads what it likes
        self.action_space, self.n_envs = spaces.Discrete(ACTIONS), 1
        self._setup_model()
        self.set_logger(Logger(None, []))
        if team.size > 1:
            # A hook of torch's would run twice for a subclass's step, once the process has made one of its base class.
            optimiser.step = partial(self._shared_step, optimiser.step)  # type: ignore[method-assign,assignment]

    def advance(self, state: State, progress: float) -> dict[str, float]:
        """Play one rollout and learn from it. Update the state's counters and weights, and return the statistics."""
        settings, counters, team = self.plan.settings, state.counters, self.team
        # All chance comes from the seed and the rollout's number, so a resumed run repeats an unbroken one.
        number = counters.rollouts + team.rank
        rng = np.random.default_rng([settings.seed, number])
        left = (
            math.inf if settings.steps is None else max((settings.steps - counters.steps + team.rank) // team.size, 2)
        )
        with seeded(int(rng.integers(2**32)), self.device):
            inputs, decisions = self.play(state, number, left, rng)
            played = len(decisions["action"])
            used = np.arange(played) if played <= left else rng.permutation(played)[: int(left)]
            counts = team.gather(len(used))
            whole_minibatches = sum(counts) // (team.size * settings.minibatch)
            steps_per_epoch = max(min(whole_minibatches, min(counts) // 2), 1)  # alike for all members
            epochs = (np.array_split(rng.permutation(used), steps_per_epoch) for _ in range(settings.epochs))
            minibatches = [minibatch for epoch in epochs for minibatch in epoch]
            self.rollout_buffer.fill(inputs, per_legal_action(self.module), decisions, minibatches)
            statistics = self._update(progress)
        team.copy_from_leader(list(self.module.buffers()))
        counters.steps, counters.rollouts = counters.steps + sum(counts), counters.rollouts + team.size
        state.weights = weights_of(self.module)
        return statistics

    def play(self, state: State, number: int, steps_left: float, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        """Return the module's inputs at each of the learner's decisions, and what came of those decisions."""
        settings = self.plan.settings
        explorer = Explorer(self.module, settings, self.device, self._inputs)
        shares, opponents = opponent_shares(settings.opponents), dict(self.plan.agents)
        if state.snapshots and PAST in shares:
            opponents[PAST] = self.plan.agent(state.snapshots[rng.integers(len(state.snapshots))], PAST, temperature=1)
        league = League(explorer, shares, opponents)
        count, first_deal = self._games_per_table(league, steps_left), number * _DEALS_PER_ROLLOUT
        decisions, targets = ArrayLog(), ArrayLog()
        for rules, repeats in Counter(settings.rules).items():
            rollout = collect(
                league.agents,
                rules,
                count * repeats,
                line_ups=league.line_ups(count * repeats, rules.players, rng),
                reward={"margin": 1 - settings.win_weight, "win": WIN_SCALE * settings.win_weight},
                seed=settings.seed,
                stream="train",
                first_deal=first_deal,
                rng=rng,
                licence_block=settings.licence_block,
            )
            first_deal += count * repeats
            lines = np.flatnonzero(rollout.agent == LEARNER)
            own = rollout[lines]
            columns = {name: own.extras[name] for name in ("index", "log_prob", "value")}
            advantages = own.advantages(columns["value"], settings.gamma, settings.gae_lambda)
            decisions.append(columns | {"mask": own.mask, "action": own.action, "advantage": advantages})
            targets.append(_selected(self._targets(rollout), lines))
        columns = decisions.arrays()
        order = np.empty_like(columns["index"])
        order[columns["index"]] = np.arange(len(order))  # from the order of the games to that of the inputs
        return self._inputs.arrays() | _selected(targets.arrays(), order), _selected(columns, order)

    def _games_per_table(self, league: League, steps_left: float) -> int:
        """Return the games of a usual rollout or, for the last one, enough to spend what is left of the budget."""
        tables = self.plan.settings.rules
        cards = sum(rules.players * rules.cards_each for rules in tables)
        own_cards = sum(league.learner_seats(rules.players) * rules.cards_each for rules in tables)
        usual = math.ceil(self.plan.settings.rollout / (_ACTIONS_PER_CARD * cards))
        is_last = steps_left < 2 * usual * own_cards
        return max(math.ceil(steps_left / own_cards) if is_last else usual, 2)

    def _targets(self, rollout: Any) -> Arrays:
        if (targets := getattr(self.module, "targets", None)) is None:
            return {}
        with guard(self.plan.settings.policy, "targets"):
            return checked_arrays("targets(rollout)", targets(rollout), len(rollout))

    def _update(self, progress: float) -> dict[str, float]:
        self._current_progress_remaining, self.ent_coef = 1 - progress, scheduled(self.plan.settings.entropy, progress)
        self.policy.extra_losses.clear()
        try:
            with guard(self.plan.settings.policy, "update"):
                self.train()
        except AgentFailure as failure:
            raise failure.__cause__ if isinstance(failure.__cause__, WorkerError) else failure from failure.__cause__
        logged = self.logger.name_to_value
        statistics = {"entropy": -float(logged["train/entropy_loss"])}
        statistics |= {name: float(logged[f"train/{name}"]) for name in _STATISTICS}
        return statistics | ({"extra_loss": fmean(self.policy.extra_losses)} if self.policy.extra_losses else {})

    def _shared_step(self, step: Callable[[], object]) -> None:
        """Step along the mean of the team's gradients. That is clipped here, in place of MaskablePPO's clipping."""
        parameters = trained_parameters(self.module)
        gradients = [torch.zeros_like(weights) if weights.grad is None else weights.grad for weights in parameters]
        mean = self.team.mean(torch.nn.utils.parameters_to_vector([gradient.contiguous() for gradient in gradients]))
        mean *= (self.plan.settings.max_grad_norm / (mean.norm() + 1e-6)).clamp(max=1)
        for weights, gradient in zip(parameters, torch.split(mean, [each.numel() for each in parameters]), strict=True):
            weights.grad = gradient.view(weights.shape).to(weights.dtype)
        step()

    def optimiser_state(self) -> dict[str, dict[str, Array]]:
        """Return what the optimiser remembers of each parameter, by that parameter's name."""
        states = self.policy.optimizer.state
        return {
            name: {key: _array(value) for key, value in states[weights].items() if value is not None}
            for name, weights in self.module.named_parameters()
            if weights in states
        }

    def restore(self, state: State) -> None:
        """Take over the weights and the optimiser's state."""
        load_weights(self.module, state.weights)
        optimiser, parameters = self.policy.optimizer, dict(self.module.named_parameters())
        listed = [weights for group in optimiser.param_groups for weights in group["params"]]
        places = {weights: place for place, weights in enumerate(listed)}
        restored = {}
        for name, arrays in state.optimiser.items():
            if parameters.get(name) not in places:
                raise FormatError(f"the optimiser has a state for {shown(name)}, which is no trained parameter")
            restored[places[parameters[name]]] = {key: torch.tensor(array) for key, array in arrays.items()}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": restored})


def _new_module(plan: Plan) -> torch.nn.Module:
    """Return the run's module on its device, with its first weights."""
    settings = plan.settings
    module = plan.architecture.build(settings.seed)
    if plan.start is not None:
        with error_context(f"start {settings.start} is unlike this run's policy"):
            load_weights(module, plan.start)
    explorer = Explorer(module, settings, torch.device("cpu"), ArrayLog())
    with seeded(settings.seed):  # Lazy layers take their sizes, and draw their weights, at the first call.
        call(explorer, "decide", Games(settings.rules[0], 2, seed=0).view(), np.random.default_rng(0))
    if not trained_parameters(module):
        raise AgentError(f"policy {settings.policy} has no parameters to train")
    return module.to(plan.device)


def _selected(arrays: Arrays, lines: Array) -> Arrays:
    return {name: array.take(lines, 0) for name, array in arrays.items()}


def _array(value: Any) -> Array:
    return value.cpu().numpy().copy() if torch.is_tensor(value) else np.array(value, np.float32)
