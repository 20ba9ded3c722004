"""Every setting of a training run, as the plain values that its folder stores."""

from dataclasses import dataclass, fields

from fatfish_agents.networks.player import MAX_WIDTH
from fatfish_agents.training.league import opponent_shares, shares_text
from fatfish_env import Rules
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.utils.checks import flag, real_number, whole_number

DEFAULT_MINUTES = 5.0
EXACT = "exact"
"""As the curve's opponent: the exact best response."""


@dataclass(frozen=True)
class Settings:
    """What decides a run's weights; `train` describes each. A pair of numbers is a linear schedule over the budget.

    The defaults also fill in what an older run's folder does not state.
    """

    rules: tuple[Rules, ...]
    minutes: float | None = None
    steps: int | None = None
    seed: int = 0
    opponents: str = "self=0.8,past=0.1,heuristic=0.05,greedy=0.05"
    curve_opponent: str = "greedy"
    policy: str = "scorer"
    width: int = 64
    licence_block: bool | None = None
    start: str | None = None
    rollout: int = 16_384
    minibatch: int = 1024
    epochs: int = 1
    optimiser: str = "muon"
    learning_rate: tuple[float, float] = (4e-3, 1e-4)
    entropy: tuple[float, float] = (0.1, 0.02)
    gamma: float = 1.0
    gae_lambda: float = 0.8
    clip_range: float = 0.2
    value_weight: float = 0.5
    max_grad_norm: float = 0.5
    win_weight: float = 0.3

    def __post_init__(self) -> None:
        if self.minutes is not None and self.steps is not None:
            raise ArgumentError("give minutes or steps, not both")
        if not self.rules:
            raise ArgumentError("a run needs at least one table: players, licences and rules must not be empty lists")
        for name in ("opponents", "curve_opponent", "policy", "optimiser", "start"):
            if not isinstance(text := getattr(self, name), str) and (name, text) != ("start", None):
                raise ArgumentError(f"{name} must be text, not {shown(text)}")
        has_licences = any(rules.licence_count for rules in self.rules)
        checked = {
            "seed": whole_number("seed", self.seed, 0),
            "opponents": shares_text(opponent_shares(self.opponents)),
            "width": whole_number("width", self.width, 1, MAX_WIDTH),
            "licence_block": flag("licence_block", self.licence_block, has_licences or self.policy == "scorer"),
            "rollout": whole_number("rollout", self.rollout, 1, 2**20),
            "minibatch": whole_number("minibatch", self.minibatch, 2, 2**20),
            "epochs": whole_number("epochs", self.epochs, 1, 1000),
            "learning_rate": _schedule("learning_rate", self.learning_rate),
            "entropy": _schedule("entropy", self.entropy),
            "gamma": real_number("gamma", self.gamma, 0, 1),
            "gae_lambda": real_number("gae_lambda", self.gae_lambda, 0, 1),
            "clip_range": real_number("clip_range", self.clip_range, 1e-6, 1000),
            "value_weight": real_number("value_weight", self.value_weight, 0, 1000),
            "max_grad_norm": real_number("max_grad_norm", self.max_grad_norm, 1e-6, 1e12),
            "win_weight": real_number("win_weight", self.win_weight, 0, 1),
        }
        if self.steps is not None:
            checked["steps"] = whole_number("steps", self.steps, 1, 2**53)
        else:
            minutes = DEFAULT_MINUTES if self.minutes is None else self.minutes
            checked["minutes"] = real_number("minutes", minutes, 1e-4, 1e6)
        if self.policy == "scorer" and not checked["licence_block"]:
            raise ArgumentError("the scorer always reads the licences, so licence_block cannot be False")
        vars(self).update(checked)

    @property
    def distinct_rules(self) -> list[Rules]:
        """The run's tables without repeats."""
        return list(dict.fromkeys(self.rules))

    def progress(self, steps: int, seconds: float) -> float:
        """Return the share of the budget that is spent."""
        return min(steps / self.steps if self.steps else seconds / 60 / (self.minutes or DEFAULT_MINUTES), 1.0)


NAMES = tuple(field.name for field in fields(Settings) if field.name != "rules")


def scheduled(schedule: tuple[float, float], progress: float) -> float:
    """Return a schedule's value when a share of the budget is spent."""
    return schedule[0] + (schedule[1] - schedule[0]) * progress


def _schedule(what: str, value: object) -> tuple[float, float]:
    ends = value if isinstance(value, list | tuple) else [value]
    if len(ends) not in (1, 2):
        raise ArgumentError(f"{what} must be one number, or two for its start and end, not {shown(value)}")
    return real_number(what, ends[0], 0, 10), real_number(what, ends[-1], 0, 10)
