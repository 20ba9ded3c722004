"""The settings of a game."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fatfish_env.cards import COLOURS, VALUES
from fatfish_env.errors import RulesError, shown
from fatfish_env.licences import BUILT_IN, Licence, folded
from fatfish_env.utils.checks import one_of, whole_number

MIN_PLAYERS, MAX_PLAYERS = 2, 6
SLOTS = 4
ROWS = 3
CATCH = 5
"""The length at which a row is caught."""
OWN_CARDS = 12
DEALT_PER_PLAYER = 15
MAX_MISTAKES = 3
FIASCO_POINTS = 5
NOBODY = NO_ROW = -1
MAX_COPIES = 20
MAX_LICENCES = 6
MAX_POOL = 64
DEFAULT_COPIES = (3, 3, 4, 4, 3, 3)

LicenceNames = str | Iterable[str | Licence]
"""Several licences: text such as ``"rainbow, modest"``, or names and `Licence` objects one by one."""


@dataclass(frozen=True, init=False, repr=False)
class Rules:
    """Frozen, validated rules.

    Attributes:
        players: 2 to 6.
        copies: How many cards of the values 1 to 6 each colour has, 0 to 20 each.
        illegal: What a mistake brings: the ``fiasco`` card, or ``raise`` for an `IllegalActionError`.
        licences: The names of up to six licences, or how many to draw from the pool with each deal.
            A `Licence` given in place of a name joins the pool, or replaces its namesake there.
        licence_pool: The licences that can be named or drawn; by default the twelve built-in ones.
    """

    players: int
    copies: tuple[int, ...]
    illegal: str
    licences: tuple[str, ...] | int
    licence_pool: tuple[Licence, ...]

    def __init__(
        self,
        players: int = 4,
        *,
        copies: Sequence[int] = DEFAULT_COPIES,
        illegal: str = "fiasco",
        licences: LicenceNames | int | None = (),
        licence_pool: LicenceNames = BUILT_IN,
    ) -> None:
        players = whole_number("players", players, MIN_PLAYERS, MAX_PLAYERS, RulesError)
        pool = {licence.name: licence for licence in find_licences(licence_pool, BUILT_IN)}
        in_play: tuple[str, ...] | int
        if isinstance(licences, np.ndarray):
            licences = licences.tolist()
        if isinstance(licences, Iterable | None):
            named = find_licences(() if licences is None else licences, pool.values())
            pool |= {licence.name: licence for licence in named}
            in_play = tuple(licence.name for licence in named)
            if len(named) > MAX_LICENCES:
                raise RulesError(f"a game has at most {MAX_LICENCES} licences, not {len(named)}")
        else:
            in_play = whole_number("licences to draw", licences, 0, min(MAX_LICENCES, len(pool)), RulesError) or ()
        if len(pool) > MAX_POOL:
            raise RulesError(f"licence_pool holds at most {MAX_POOL} licences, not {len(pool)}")
        vars(self).update(
            players=players,
            copies=_checked_copies(copies, players),
            illegal=one_of("setting of illegal", illegal, ("fiasco", "raise"), RulesError),
            licences=in_play,
            licence_pool=tuple(pool.values()),
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Rules":
        """Read house rules from a TOML file."""
        from fatfish_env.formats.rules_file import load_rules

        return load_rules(path)

    @property
    def licence_count(self) -> int:
        """How many licences lie on the table in each game."""
        return self.licences if isinstance(self.licences, int) else len(self.licences)

    def __repr__(self) -> str:
        usual = {"copies": DEFAULT_COPIES, "illegal": "fiasco", "licences": (), "licence_pool": BUILT_IN}
        changed = {name: value for name, value in vars(self).items() if value != usual.get(name)}
        if "licence_pool" in changed:
            changed["licence_pool"] = tuple(each.name if each in BUILT_IN else each for each in self.licence_pool)
        return f"Rules({', '.join(f'{name}={value!r}' for name, value in changed.items())})"


def resolve_rules(rules: Rules | str | os.PathLike[str] | None = None, **changes: Any) -> Rules:
    """Return `rules`, which may be a file's path or None for the usual ones, with the changes that are not None."""
    if isinstance(rules, str | os.PathLike):
        rules = Rules.load(rules)
    elif not isinstance(rules, Rules | None):
        raise RulesError(f"rules must be a Rules object or a file's path, not {shown(rules)}")
    fields = dict(vars(rules or Rules()))
    for key, value in changes.items():
        field = one_of("setting", key.replace("license", "licence"), fields, RulesError)
        if value is not None:
            fields[field] = value
    return Rules(**fields)


def find_licences(licences: LicenceNames, pool: Iterable[Licence]) -> list[Licence]:
    """Return `licences` with each name looked up in `pool`. None may appear twice."""
    if isinstance(licences, str):
        licences = licences.replace(",", " ").split()
    if not isinstance(licences, Iterable) or isinstance(licences, set | frozenset | dict):
        raise RulesError(f"licences must be a list of names, not {shown(licences)}")
    known = {licence.name: licence for licence in pool}
    found: dict[str, Licence] = {}
    for item in licences:
        name = folded(item) if isinstance(item, str) else item
        licence = name if isinstance(name, Licence) else known[one_of("licence", name, known, RulesError)]
        if licence.name in found:
            raise RulesError(f"licence {licence.name!r} is listed twice")
        found[licence.name] = licence
    return list(found.values())


def _checked_copies(copies: object, players: int) -> tuple[int, ...]:
    if isinstance(copies, np.ndarray):
        copies = copies.tolist()
    if not isinstance(copies, list | tuple) or len(copies) != VALUES:
        raise RulesError(f"copies must be {VALUES} numbers, one for each value, not {shown(copies)}")
    counts = tuple(whole_number("each of copies", count, 0, MAX_COPIES, RulesError) for count in copies)
    cards, needed = len(COLOURS) * sum(counts), DEALT_PER_PLAYER * players
    if cards < needed:
        raise RulesError(f"too few cards: copies={counts} makes {cards}, and {players} players need {needed}")
    return counts
