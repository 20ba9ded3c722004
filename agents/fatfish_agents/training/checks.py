"""From plain values to a checked `Config`. Arguments, config files and stored runs all pass through here."""

from collections.abc import Mapping
from typing import Any

from fatfish_agents.training.config import DEFAULT_MINUTES, LEARNERS, PAST, SELF, SETTINGS, Config, Schedule, Seeds
from fatfish_env import Rules
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.rules import resolve_rules
from fatfish_env.utils.checks import flag, one_of, real_number, whole_number


def checked_config(rules: tuple[Rules, ...], chosen: Mapping[str, Any]) -> Config:
    """Return the config with the chosen settings, and for the others the defaults of its algorithm."""
    algorithm = one_of("algorithm", chosen.get("algorithm", "ppo"), LEARNERS)
    values: dict[str, Any] = {name: each.defaults.get(algorithm) for name, each in SETTINGS.items()}
    for name, value in chosen.items():
        if algorithm not in SETTINGS[name].defaults:
            raise ArgumentError(f"{name} is for the algorithm {' or '.join(SETTINGS[name].defaults)}, not {algorithm}")
        if value is not None:
            values[name] = _checked_value(name, value)
    values["algorithm"] = algorithm
    if not rules:
        raise ArgumentError("a run needs at least one table: players, licences and rules must not be empty lists")
    if values["minutes"] and values["steps"]:
        raise ArgumentError("give minutes or steps, not both")
    if not values["minutes"] and not values["steps"]:
        values["minutes"] = DEFAULT_MINUTES
    if values["opponents"] is not None:
        values["opponents"] = shares_text(opponent_shares(values["opponents"]))
    if values["policy"] is not None and values["licence_block"] is None:
        values["licence_block"] = values["policy"] == "scorer" or any(table.licence_count for table in rules)
    if values["policy"] == "scorer" and not values["licence_block"]:
        raise ArgumentError("the scorer always reads the licences, so licence_block cannot be False")
    return Config(rules, **values)


def _checked_value(name: str, value: Any) -> Any:
    kind, _, limits, _ = SETTINGS[name]
    if kind is int:
        return whole_number(name, value, *limits)
    if kind is float:
        return real_number(name, value, *limits)
    if kind is bool:
        return flag(name, value, False)
    if kind == Schedule:
        if len(ends := listed(value)) not in (1, 2):
            raise ArgumentError(f"{name} must be one number, or two for its start and end, not {shown(value)}")
        return real_number(name, ends[0], *limits), real_number(name, ends[-1], *limits)
    if kind == Seeds:
        if not isinstance(value, list | tuple | range) or not value:
            raise ArgumentError(f"{name} must be a list such as 0,1,2, not {shown(value)}")
        if len(seeds := {whole_number(f"each of {name}", seed, *limits) for seed in value}) < len(value):
            raise ArgumentError(f"{name} lists a seed twice: {shown(value)}")
        return tuple(sorted(seeds))
    if not isinstance(value, str):
        raise ArgumentError(f"{name} must be text, not {shown(value)}")
    return value


def mixed_rules(rules: Any = None, players: Any = None, licences: Any = None) -> tuple[Rules, ...]:
    """Return every combination. A list is a mix, except that a list of licences' names is one choice."""
    is_mix = isinstance(licences, list | tuple) and any(isinstance(item, int | list | tuple) for item in licences)
    return tuple(
        resolve_rules(base, players=count, licences=choice)
        for base in listed(rules)
        for count in listed(players)
        for choice in (licences if is_mix else [licences])
    )


def listed(value: Any) -> list[Any]:
    """Return the items of a list, a tuple or a range, and any other value as the only item."""
    return list(value) if isinstance(value, list | tuple | range) else [value]


def opponent_shares(mix: str) -> dict[str, float]:
    """Read ``"self=0.8,greedy=0.2"``. Shares are relative, and a name without one counts 1."""
    shares: dict[str, float] = {}
    for part in filter(str.strip, mix.split(",")):
        name, share = _name_and_share(part.strip())
        name = name.lower() if name.lower() in (SELF, PAST) else name
        if name.isdecimal() and shares:
            raise ArgumentError(f"{shown(mix)} looks like it has a decimal comma: write shares as in self=0.8")
        if name in shares:
            raise ArgumentError(f"opponent {shown(name)} is listed twice")
        shares[name] = real_number(f"the share of {shown(name)}", share, 0, 1e9)
    if not sum(shares.values()):
        raise ArgumentError("opponents needs at least one share above 0, such as self=1")
    return shares


def shares_text(shares: Mapping[str, float]) -> str:
    """Return the text that `opponent_shares` reads."""
    return ",".join(f"{name}={share}" for name, share in shares.items())


def _name_and_share(text: str) -> tuple[str, float]:
    name, mark, share = text.rpartition("=")
    ends_in_option = "?" in name and "=" not in name.replace("&", "?").rpartition("?")[2]
    if not mark or ends_in_option:
        return text, 1.0
    try:
        return name.strip(), float(share)
    except ValueError:
        raise ArgumentError(f"the share of opponent {shown(name)} must be a number, not {shown(share)}") from None
