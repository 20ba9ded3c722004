"""PPO (Schulman et al., 2017) on the whole games that `collect` plays.

The penalty towards a magnet is that of magnetic mirror descent (Sokota et al., 2023).
"""

import inspect
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from fatfish_agents.networks import module_agent
from fatfish_agents.networks.architectures import seeded
from fatfish_agents.networks.module_agent import ModuleAgent, load_weights, per_legal_action, weights_of
from fatfish_agents.networks.player import POLICIES, WIN_SCALE, Network, NetworkAgent, PolicyAgent, Weights
from fatfish_agents.training.config import ACTIONS_PER_CARD, PAST, SELF, scheduled
from fatfish_agents.training.group import ProcessGroup
from fatfish_agents.training.loop import Iteration, Learner
from fatfish_agents.training.optimiser import flushing_denormals, make_optimiser, optimiser_arrays, trained_parameters
from fatfish_agents.training.run import Run
from fatfish_agents.training.updates import ArrayLog, Arrays, Decisions, Heads, Policy, rows, update
from fatfish_env import Agent, Rollout, View, collect
from fatfish_env.contracts import Evaluating, Stochastic, has_memory
from fatfish_env.errors import AgentError, shown
from fatfish_env.players.agent import call, guard
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_actions

LEARNER = 0
"""The learner's index in a line-up."""
_MAGNET_FLOOR = 1e-4
"""The least probability that a magnet counts as giving an action. At 0 the divergence would be infinite."""
_DRY_RUN_RATIO_ERROR, _RATIO_ERROR = 1e-3, 0.02
"""The mean distance of the log-ratios from 0 that rounding may explain. Trained logits are larger, and round more."""
_RELOADING_ERROR = 1e-4
"""By what share rounding may change the outputs of a module that is saved and loaded, on one device and one batch."""


class League:
    """Seats the games of one rollout, of which each name in `shares` gets its share.

    The learner takes all seats against `self`, or an opponent that is missing, as `past` is at first. Otherwise it
    takes one seat, chosen at random.
    """

    def __init__(self, learner: Agent, shares: dict[str, float], opponents: Mapping[str, Agent]) -> None:
        present = [name for name in shares if name in opponents]
        self.agents: list[Any] = [learner, *(opponents[name] for name in present)]
        self._indices = [1 + present.index(name) if name in present else LEARNER for name in shares]
        self._probabilities = np.array(list(shares.values())) / sum(shares.values())

    def line_ups(self, games: int, players: int, rng: np.random.Generator) -> Array:
        """Return (games, players): for each seat, the index of its agent in `agents`."""
        line_ups = np.repeat(rng.choice(self._indices, (games, 1), p=self._probabilities), players, axis=1)
        line_ups[np.arange(games), rng.integers(players, size=games)] = LEARNER
        return line_ups

    def learner_seats(self, players: int) -> float:
        """Return how many seats the learner takes in a game, on average."""
        return float(self._probabilities @ np.where(np.array(self._indices) == LEARNER, players, 1))


class PPO(Learner):
    """Trains any torch module against a league."""

    def __init__(self, run: Run, group: ProcessGroup) -> None:
        super().__init__(run, group)
        assert run.architecture is not None
        config = run.config
        self.architecture = run.architecture
        self.device = torch.device(run.device)
        self.module = run.architecture.build(config.seed)
        self._inputs = ArrayLog()
        self.heads = Heads(self.module.to(self.device), self.device, config.value_weight)
        self._initialise_parameters()
        with guard(f"{config.policy} with the optimiser {config.optimiser}", "__init__"):
            self.optimiser = make_optimiser(config.optimiser, self.module, config.learning_rate[0])
        self._shared_heads = group.averaging_gradients(self.heads)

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
            opponents = dict(self.run.agents)
            if iteration.snapshots and PAST in self.run.shares:
                snapshot = iteration.snapshots[rng.integers(len(iteration.snapshots))]
                opponents[PAST] = self.agent(snapshot, sampling=True)
            league = League(self._explorer(self._magnet(iteration.snapshots)), self.run.shares, opponents)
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
        self._inputs.clear()
        return Explorer(self.config.policy, self.heads, bool(self.config.licence_block), magnet, self._inputs)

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
            extras = {name: own.extras[name] for name in ("index", "log_prob", "value")}
            if league.agents[LEARNER].magnet is not None:
                extras["magnet"] = own.extras["magnet"]
            if hidden:
                extras["value"] = self._critic_values(hidden, len(own))
            advantages = own.advantages(extras["value"], config.gamma, config.gae_lambda)
            outcome = {"advantage": advantages, "return": extras["value"] + advantages}
            columns.append(extras | outcome | {"mask": own.mask, "action": own.action})
        order = np.argsort(columns.arrays()["index"])  # from the order of the games to that of the inputs
        inputs = self._inputs.arrays() | rows(targets.arrays(), order)
        ragged = per_legal_action(self.module)
        return Decisions(inputs, rows(critic_inputs.arrays(), order), rows(columns.arrays(), order), ragged)

    def _hindsight(self, name: str, rollout: Rollout) -> Arrays:
        """Return the arrays of the module's `targets` or `critic_inputs`, or none if it lacks that method."""
        if (method := getattr(self.module, name, None)) is None:
            return {}
        with guard(self.config.policy, name):
            return module_agent.checked_arrays(f"{name}(rollout)", method(rollout), len(rollout))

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
        policy = Policy(self._shared_heads, self.optimiser, scheduled(self.config.kl, progress), ratio_error)
        with guard(self.config.policy, "update"), flushing_denormals():
            statistics = update(self.config, progress, policy, decisions, minibatches)
            self.heads.update_running_statistics(next(decisions.minibatches(minibatches)))
        if self.group.size > 1 and self.module.state_dict().keys() - dict(self.module.named_parameters()).keys():
            load_weights(self.module, self.group.broadcast(weights_of(self.module)))  # for buffers and extra state
        return statistics

    def agent(self, weights: Weights, sampling: bool = False) -> PolicyAgent:
        """Return the agent that takes the likeliest action, as a checkpoint does, or one that draws its actions."""
        config = self.config
        width = config.width if config.policy in POLICIES else 0
        network = Network(config.policy, width, bool(config.licence_block), weights)
        agent: PolicyAgent
        if config.policy in POLICIES:
            agent = NetworkAgent(network, str(self.run.folder), temperature=float(sampling))
        else:
            agent = ModuleAgent(network, self.architecture, str(self.run.folder), temperature=float(sampling))
        agent.win_weight = config.win_weight
        return agent

    def dry_run(self) -> None:
        """Make one update, and refuse a module that would train wrongly, or that its checkpoint would not restore."""
        name = self.config.policy
        with seeded(0, self.device):
            decisions = self._play_trial(self._magnet([weights_of(self.module)]))
            self._update(decisions, [np.arange(len(decisions.columns["action"]))], 1, _DRY_RUN_RATIO_ERROR)
            with guard(name, "state_dict"):
                optimiser_arrays(self.optimiser, self.module)
                weights = weights_of(self.module)
            if broken := [key for key, array in weights.items() if np.isnan(array).any()]:
                raise AgentError(f"policy {name} has NaN in {broken[0]} after one update: check its gradients")
            with guard(name, "forward"):
                self.heads.refuse_loss_of_training_mode(decisions)
            if isinstance(agent := self.agent(weights_of(self.module)), ModuleAgent):
                probe = module_agent.new_probe(agent, self.config.rules[0])
                # The trained module takes the place of the one that was loaded from the weights.
                agent.module = self.module.to(next(agent.module.parameters()).device)
                if not module_agent.agrees_with(agent, probe, _RELOADING_ERROR):
                    raise AgentError(
                        f"policy {name} gives other outputs once it is saved and loaded: keep its tensors in "
                        "parameters or buffers (register_buffer), and draw no random numbers in evaluation mode"
                    )


@dataclass(eq=False)
class Explorer:
    """The learner as `collect` seats it. It draws actions from the policy, and keeps the module's inputs in `log`."""

    name: str
    heads: Heads
    licence_block: bool
    magnet: Agent | None
    log: ArrayLog
    decisions: int = 0

    @torch.no_grad()
    def decide(self, view: View, rng: np.random.Generator) -> tuple[Array, Arrays]:
        """Return the actions and their extras, of which ``index`` is the decision's place in the log."""
        module = self.heads.module
        masks = view.action_mask()
        inputs = module_agent.read_inputs(module, view, self.licence_block)
        for name in per_legal_action(module):
            if len(inputs[name]) != np.count_nonzero(masks):
                raise AgentError(f"its input {name!r} must have one row for each legal action")
        outputs = module_agent.run_module(module, inputs, masks, self.heads.device)
        log_probs, values = module_agent.finite_arrays(outputs._replace(logits=outputs.logits.T.log_softmax(0).T))
        actions = draw_actions(log_probs, rng)
        games = np.arange(len(view))
        extras = {"index": self.decisions + games, "log_prob": log_probs[games, actions], "value": values}
        if self.magnet is not None:
            extras["magnet"] = _log_policy(self.magnet, view)
        self.log.append(inputs)
        self.decisions += len(view)
        return actions, extras

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return the actions alone."""
        return self.decide(view, rng)[0]


def _log_policy(agent: Agent, view: View) -> Array:
    """Return the log of a network's policy, whatever its temperature, or else of an agent's probabilities."""
    policy = call(agent, "evaluate", view)[0] if isinstance(agent, Evaluating) else call(agent, "probabilities", view)
    return np.asarray(np.log(np.maximum(policy, _MAGNET_FLOOR)), np.float32)
