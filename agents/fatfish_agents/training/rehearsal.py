"""A few games and one update before anything is written, so that what cannot work is refused at once."""

import warnings
from dataclasses import replace

import numpy as np
import torch

from fatfish_agents.exact.tree import AllDeals
from fatfish_agents.networks.architectures import seeded
from fatfish_agents.networks.module_agent import TOLERANCE, finite_arrays, new_probe, read_inputs, run_module
from fatfish_agents.training.curves import measure
from fatfish_agents.training.league import opponent_shares, shares_text
from fatfish_agents.training.learner import SelfPlayPPO
from fatfish_agents.training.plan import Plan
from fatfish_agents.training.settings import EXACT
from fatfish_agents.training.state import State
from fatfish_agents.training.team import Team
from fatfish_env import Games
from fatfish_env.errors import AgentError, ArgumentError, shown
from fatfish_env.players.agent import ask, guard

_GAMES = 3


def rehearse(plan: Plan) -> None:
    """Try the device, the module, the optimiser and the opponents at each table. That also compiles their kernels."""
    try:
        torch.zeros(1, device=plan.device).cpu()
    except Exception as cause:  # torch raises a different error for each kind of device
        raise ArgumentError(f"cannot train on device {shown(plan.device)}: {str(cause).splitlines()[0]}") from None
    settings, rng = plan.settings, np.random.default_rng(0)
    for rules in settings.distinct_rules:
        if settings.curve_opponent == EXACT:
            AllDeals(rules, keeps_trees=False)  # refuses a game that is too large
        games = Games(rules, 1, seed=0, licence_block=settings.licence_block)
        for name in opponent_shares(settings.opponents).keys() & plan.agents.keys():
            if not hasattr(agent := plan.agents[name], "spawn") and not hasattr(agent, "end"):
                ask(agent, games.view(), rng)
    brief = replace(settings, rules=tuple(settings.distinct_rules), minutes=1, steps=None, rollout=1, epochs=1)
    learner = SelfPlayPPO(replace(plan, settings=replace(brief, opponents=shares_text({"self": 1}))), Team())
    state = State()
    learner.advance(state, progress=1)
    with guard(settings.policy, "state_dict"):
        learner.optimiser_state()
    if broken := [name for name, array in state.weights.items() if np.isnan(array).any()]:
        raise AgentError(f"policy {settings.policy} has NaN in {broken[0]} after one update: check its gradients")
    _check_saved_copy(learner, state)
    if not plan.architecture.is_shipped:
        _check_batches(learner, state, rng)
        new_probe(plan.agent(state.weights), settings.rules[0])
    if settings.curve_opponent != EXACT:
        measure(plan, state.weights, 1, Team())


@torch.no_grad()
def _check_batches(learner: SelfPlayPPO, state: State, rng: np.random.Generator) -> None:
    """Warn if a module gives other outputs for a rollout's decisions together than it gave when it made them."""
    policy, module = learner.plan.settings.policy, learner.module.to(learner.device)
    with seeded(0, learner.device):
        inputs, decisions = learner.play(state, 0, np.inf, rng)
        with guard(policy, "forward"):
            logits, values, _ = run_module(module, inputs, decisions["mask"], learner.device)
    log_probs = logits.log_softmax(1).cpu().numpy()[np.arange(len(logits)), decisions["action"]]
    pairs = (log_probs, decisions["log_prob"]), (values.cpu().numpy(), decisions["value"])
    if not all(np.allclose(together, played, TOLERANCE, TOLERANCE) for together, played in pairs):
        warnings.warn(
            f"policy {policy} gives other outputs in an update than in play, so PPO's ratios will be wrong. A game's "
            "outputs must not depend on the other games of its batch (try batch_first=True), on earlier calls, on "
            "targets, or on the zeros that pad its inputs (use the lengths, or history_tokens with a width)",
            stacklevel=1,
        )


@torch.no_grad()
def _check_saved_copy(learner: SelfPlayPPO, state: State) -> None:
    """Refuse a module that its checkpoint would not bring back."""
    plan, module = learner.plan, learner.module.cpu().eval()
    view = Games(plan.settings.rules[0], _GAMES, seed=0).view()
    with guard(plan.settings.policy, "forward", view):
        masks, inputs = view.action_mask(), read_inputs(module, view, bool(plan.settings.licence_block))
        logits, values = finite_arrays(run_module(module, inputs, masks))
        saved_logits, saved_values = plan.agent(state.weights).logits_and_values(view)
    pairs = (logits[masks], saved_logits[masks]), (values, saved_values)
    if not all(np.allclose(live, saved, rtol=1e-3, atol=1e-4) for live, saved in pairs):
        raise AgentError(
            f"policy {plan.settings.policy} gives other outputs once it is saved and loaded: keep its tensors in "
            "parameters or buffers (register_buffer), and draw no random numbers in evaluation mode"
        )
