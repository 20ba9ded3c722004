"""Every setting of a training run."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

from fatfish_agents.networks.shapes import MAX_WIDTH, POLICIES
from fatfish_agents.requirements import real_number
from fatfish_env import Rules
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.players.agent import agent_name
from fatfish_env.utils.checks import one_of, whole_number

SELF, PAST = "self", "past"
DEFAULT_MINUTES = 5.0


@dataclass(frozen=True)
class Settings:
    """What decides a run's weights. A pair of numbers is a schedule, linear from the start to the end."""

    rules: tuple[Rules, ...]
    """The tables to train at; each gets as many games of a rollout, so a repeat counts twice."""
    minutes: float | None = None
    """Stop after this much training. Without `steps` either, five minutes."""
    steps: int | None = None
    """Stop after this many of the learner's actions. Only this budget makes a run repeatable."""
    seed: int = 0
    opponents: str = "self=0.8,past=0.1,heuristic=0.05,greedy=0.05"
    """The league: the share of games against `self`, `past` snapshots and any agents."""
    policy: str = "scorer"
    """`scorer`, or `mlp` for a plain network on the observation."""
    width: int = 64
    """Units in each layer of the scorer's head; the trunk and the MLP have twice as many."""
    start: str | None = None
    """`ppo` or a run's folder, whose network is trained on in place of a new one."""
    rollout: int = 16_384
    """About how many actions are played, in whole games, between updates."""
    minibatch: int = 1024
    learning_rate: tuple[float, float] = (4e-3, 1e-4)
    entropy: tuple[float, float] = (0.1, 0.02)
    """The weight of the entropy bonus."""
    gae_lambda: float = 0.8
    win_weight: float = 0.3
    """The reward is this share of the `win` reward, scaled to a like size, and the rest `margin`."""

    def __post_init__(self) -> None:
        if self.minutes is not None and self.steps is not None:
            raise ArgumentError("give minutes or steps, not both")
        if not self.rules:
            raise ArgumentError("a run needs at least one table: players, licences and rules must not be empty lists")
        checked = {
            "seed": whole_number("seed", self.seed, 0),
            "opponents": ",".join(f"{name}={share}" for name, share in opponent_shares(self.opponents).items()),
            "policy": one_of("policy", self.policy, POLICIES),
            "width": whole_number("width", self.width, 1, MAX_WIDTH),
            "start": None if self.start is None else agent_name(self.start),
            "rollout": whole_number("rollout", self.rollout, 1, 2**20),
            "minibatch": whole_number("minibatch", self.minibatch, 2, 2**20),
            "learning_rate": _schedule("learning_rate", self.learning_rate),
            "entropy": _schedule("entropy", self.entropy),
            "gae_lambda": real_number("gae_lambda", self.gae_lambda, 0, 1),
            "win_weight": real_number("win_weight", self.win_weight, 0, 1),
        }
        if self.steps is not None:
            checked["steps"] = whole_number("steps", self.steps, 1, 2**53)
        else:
            checked["minutes"] = real_number(
                "minutes", DEFAULT_MINUTES if self.minutes is None else self.minutes, 1e-4, 1e6
            )
        vars(self).update(checked)

    @property
    def licence_block(self) -> bool:
        """Whether the network reads the licences. The scorer always can."""
        return self.policy == "scorer" or any(rules.licence_count for rules in self.rules)

    def progress(self, steps: int, seconds: float) -> float:
        """Return the share of the budget that is spent."""
        return min(steps / self.steps if self.steps else seconds / 60 / (self.minutes or DEFAULT_MINUTES), 1.0)


NAMES = tuple(field.name for field in fields(Settings) if field.name != "rules")


def scheduled(schedule: tuple[float, float], progress: float) -> float:
    """Return a schedule's value when a share of the budget is spent."""
    return schedule[0] + (schedule[1] - schedule[0]) * progress


def opponent_shares(mix: str | Mapping[str, float]) -> dict[str, float]:
    """Read ``"self=0.8,greedy=0.2"``. Shares are relative, and a name without one counts 1."""
    if not isinstance(mix, str | Mapping):
        raise ArgumentError(f'opponents must be text such as "self=0.8,greedy=0.2", or a dict, not {shown(mix)}')
    pairs = [_name_and_share(part) for part in mix.split(",") if part.strip()] if isinstance(mix, str) else mix.items()
    shares: dict[str, float] = {}
    for given, share in pairs:
        name = agent_name(given).strip()
        name = name.lower() if name.lower() in (SELF, PAST) else name
        if name in shares or "," in name:
            raise ArgumentError(f"opponent {shown(name)} {'is listed twice' if name in shares else 'has a comma'}")
        shares[name] = real_number(f"the share of {name}", share, 0, 1e9)
    if not sum(shares.values()):
        raise ArgumentError("opponents needs at least one share above 0, such as self=1")
    return shares


def _name_and_share(text: str) -> tuple[str, float]:
    name, mark, share = text.rpartition("=")
    ends_in_option = "?" in name and "=" not in name.replace("&", "?").rpartition("?")[2]
    if not mark or ends_in_option:
        return text, 1.0
    try:
        return name, float(share)
    except ValueError:
        raise ArgumentError(f"the share of opponent {shown(name)} must be a number, not {shown(share)}") from None


def _schedule(what: str, value: object) -> tuple[float, float]:
    ends = value if isinstance(value, list | tuple) else [value]
    if len(ends) not in (1, 2):
        raise ArgumentError(f"{what} must be one number, or two for its start and end, not {shown(value)}")
    return real_number(what, ends[0], 0, 10), real_number(what, ends[-1], 0, 10)
