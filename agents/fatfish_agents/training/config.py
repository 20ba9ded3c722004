"""Every setting of a training run, declared once: its meaning, its range, and its default for each algorithm.

The checks, the stored file and the command's options are all made from these declarations. This module imports nothing
heavy, so that ``fatfish train --help`` answers at once.
"""

from dataclasses import dataclass, field, fields
from types import UnionType
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

if TYPE_CHECKING:
    from fatfish_env import Rules

LEARNERS = {"ppo": "fatfish_agents.training.ppo:PPO", "td": "fatfish_agents.training.td:TD"}
"""The class of each algorithm. `loop.Learner` says what it must have."""
DEFAULT_MINUTES = 5.0
ACTIONS_PER_CARD = 4 / 3
"""About how many actions a seat takes for each card that it lays. It takes at least one."""
SELF, PAST, EXACT = "self", "past", "exact"
"""Where a setting names an agent: the learner, its earlier weights, and the exact best response."""

Schedule = tuple[float, float]
"""The values at the start and at the end of the budget, with a straight line between them."""
Seeds = tuple[int, ...]


class Setting(NamedTuple):
    """The declaration of a field of `Config`. The keys of `defaults` are the algorithms to which it applies."""

    kind: Any
    meaning: str
    limits: tuple[Any, ...]
    defaults: dict[str, Any]


def setting(meaning: str, *limits: float, **defaults: Any) -> Any:
    """Declare a setting with its lowest and highest value, and ``default=`` or else one keyword for each algorithm."""
    if "default" in defaults:
        defaults = dict.fromkeys(LEARNERS, defaults.pop("default")) | defaults
    return field(default=None, metadata={"meaning": meaning, "limits": limits, "defaults": defaults})


@dataclass(frozen=True)
class Config:
    """The settings of a run as plain values, which `checked_config` fills in. Those that do not apply are None."""

    rules: tuple["Rules", ...]
    algorithm: str = setting("How to learn: ppo, or td on the values of whole turns.", default="ppo")
    minutes: float | None = setting("How long to train; the final evaluation comes on top.", 1e-4, 1e6, default=None)
    steps: int | None = setting("Or how many actions to learn from, which repeats exactly.", 1, 2**53, default=None)
    seed: int = setting("Fixes the deals, the first weights and all choices.", 0, default=0)
    seeds: Seeds | None = setting("Train one run for each, and plot their mean.", 0, default=None)
    workers: int = setting("Processes that share the run, or else the seeds.", 1, 1024, default=1)
    points: int = setting("How many points the learning curve has.", 1, 10_000, default=20)
    curve_opponent: str = setting("The agent that the curve is measured against, or exact.", default="greedy")

    policy: str = setting("The network: scorer, mlp, or a torch module such as nets.py:Net?depth=2.", ppo="scorer")
    width: int = setting("The size of the network, unless it is your own.", 1, 1024, ppo=64, td=128)
    licence_block: bool | None = setting("Whether observations have the licence block.", ppo=None)
    start: str | None = setting("Train on from the network of this agent or run.", ppo=None, td=None)

    opponents: str = setting("The league, as NAME=SHARE,...", ppo="self=0.8,past=0.1,heuristic=0.05,greedy=0.05")
    win_weight: float = setting("0 rewards the margin alone, and 1 the win alone.", 0, 1, ppo=0.3)
    rollout: int = setting("Actions that each worker plays between updates.", 1, 2**20, ppo=16_384, td=4096)
    minibatch: int = setting("Actions of each worker in each gradient step.", 2, 2**20, ppo=1024)
    epochs: int = setting("Passes over each rollout.", 1, 1000, ppo=1)
    optimiser: str = setting("muon, adam, adamw?weight_decay=0.1, sgd...", ppo="muon")
    learning_rate: Schedule = setting("The learning rate.", 0, 10, ppo=(4e-3, 1e-4), td=(4e-3, 0.0))
    entropy: Schedule = setting("The weight of the entropy bonus.", 0, 10, ppo=(0.1, 0.02))
    kl: Schedule = setting("The weight of the KL penalty towards the magnet.", 0, 1000, ppo=(0.0, 0.0))
    magnet: str = setting("What kl pulls the policy towards: an agent, or its own past weights.", ppo=PAST)
    gamma: float = setting("The discount from one decision of a seat to its next.", 0, 1, ppo=1.0)
    gae_lambda: float = setting("The lambda of the advantages.", 0, 1, ppo=0.8)
    clip_range: float = setting("PPO's limit on the change of an action's probability.", 1e-6, 1000, ppo=0.2)
    value_weight: float = setting("The weight of the value loss.", 0, 1000, ppo=0.5)
    max_grad_norm: float = setting("The limit on the gradient's norm.", 1e-6, 1e12, ppo=0.5)
    td_lambda: float = setting("How far a target reaches: 0 for the seat's next turn, 1 for the end.", 0, 1, td=0.5)
    temperature: Schedule = setting("Of the softmax over the turns' utilities in self-play.", 0, 100, td=(0.015, 0.005))

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that apply to the run's algorithm, by name."""
        return {name: getattr(self, name) for name, each in SETTINGS.items() if self.algorithm in each.defaults}

    @property
    def distinct_rules(self) -> list["Rules"]:
        """The rules of the run's tables, without repeats."""
        return list(dict.fromkeys(self.rules))

    @property
    def active_magnet(self) -> str | None:
        """The magnet, if there is a penalty that pulls towards it."""
        return self.magnet if self.kl and any(self.kl) else None

    def progress(self, steps: int, seconds: float) -> float:
        """Return the share of the budget that is spent after so many steps and seconds."""
        spent = steps / self.steps if self.steps else seconds / 60 / (self.minutes or DEFAULT_MINUTES)
        return min(spent, 1.0)

    def parts_spent(self, steps: int, seconds: float, parts: int) -> int:
        """Cut the budget into equal parts, and return how many have ended after so many steps and seconds."""
        if self.steps:  # in whole numbers, which do not round
            return min(steps * parts // self.steps, parts)
        return int(self.progress(steps, seconds) * parts)


SETTINGS = {
    each.name: Setting(get_args(each.type)[0] if isinstance(each.type, UnionType) else each.type, **each.metadata)
    for each in fields(Config)
    if each.metadata
}


def scheduled(schedule: Schedule, progress: float) -> float:
    """Return a schedule's value when a share of the budget is spent."""
    start, end = schedule
    return start + (end - start) * progress
