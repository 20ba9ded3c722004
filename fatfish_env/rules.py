"""The settings of a game, as an object and as plain data, and the margin by which scores are compared."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fatfish_env.cards import CATCH as CATCH
from fatfish_env.cards import COLOURS, VALUES
from fatfish_env.cards import OWN_CARDS as OWN_CARDS
from fatfish_env.cards import ROWS as ROWS
from fatfish_env.cards import SLOTS as SLOTS
from fatfish_env.errors import RulesError, error_context, shown
from fatfish_env.formats.reading import file_path, spelled
from fatfish_env.formats.rules_file import LICENCE_KEYS, read_settings, settings_from_table, with_built_in
from fatfish_env.licences import BUILT_IN, MAX_POOL, Licence
from fatfish_env.licences import LicenceNames as LicenceNames
from fatfish_env.licences import find_licences as find_licences
from fatfish_env.migrations import upgrade_rules
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import one_of, whole_number

PRINTED_SIZES = {
    "colours": len(COLOURS),
    "cards_each": OWN_CARDS,
    "hand_size": SLOTS,
    "rows": ROWS,
    "catch_size": CATCH,
}
_LEAST_SIZES = {"colours": 2, "cards_each": 1, "hand_size": 1, "rows": 1, "catch_size": 3}

MIN_PLAYERS, MAX_PLAYERS = 2, 6
CATCHES_PER_PLAYER = OWN_CARDS // (CATCH - 1)
DEALT_PER_PLAYER = OWN_CARDS + CATCHES_PER_PLAYER
MAX_RESERVE = CATCHES_PER_PLAYER * MAX_PLAYERS - ROWS
MAX_MISTAKES = 3
FIASCO_POINTS = 5
NOBODY = NO_ROW = -1
MAX_COPIES = 20
MAX_LICENCES = 6
DEFAULT_COPIES = (3, 3, 4, 4, 3, 3)


@dataclass(frozen=True, init=False, repr=False)
class Rules:
    """The settings of a game, checked and frozen. The defaults are the printed game.

    Args:
        players: 2 to 6.
        copies: How many cards of the values 1 to 6 each colour has, 0 to 20 each.
        illegal: What a mistake brings: the ``fiasco`` card, or ``raise`` for an `IllegalActionError`.
        licences: The names of up to six licences, or how many to draw from the pool with each deal.
            A `Licence` given in place of a name joins the pool, or replaces its namesake there.
        licence_pool: The licences that can be named or drawn; by default the twelve built-in ones.
        colours: 2 to 5: the first so many of ``R Y G B P``.
        cards_each: 1 to 12: a player's hand and pile together.
        hand_size: 1 to 4, and at most `cards_each`.
        rows: 1 to 3.
        catch_size: 3 to 5: the length at which a row is caught.

    Raises:
        RulesError: A setting is out of range, or the sizes do not fit together. The message names sizes that would.
    """

    players: int
    copies: tuple[int, ...]
    illegal: str
    licences: tuple[str, ...] | int
    licence_pool: tuple[Licence, ...]
    colours: int
    cards_each: int
    hand_size: int
    rows: int
    catch_size: int

    def __init__(
        self,
        players: int = 4,
        *,
        copies: Sequence[int] = DEFAULT_COPIES,
        illegal: str = "fiasco",
        licences: LicenceNames | int | None = (),
        licence_pool: LicenceNames = BUILT_IN,
        colours: int = len(COLOURS),
        cards_each: int = OWN_CARDS,
        hand_size: int = SLOTS,
        rows: int = ROWS,
        catch_size: int = CATCH,
    ) -> None:
        players = whole_number("players", players, MIN_PLAYERS, MAX_PLAYERS, RulesError)
        copies = _checked_copies(copies)
        in_play, pool = _checked_licences(licences, licence_pool)
        vars(self).update(
            players=players,
            copies=copies,
            illegal=one_of("setting of illegal", illegal, ("fiasco", "raise"), RulesError),
            licences=in_play,
            licence_pool=pool,
            **_checked_sizes(players, copies, (colours, cards_each, hand_size, rows, catch_size)),
        )

    @classmethod
    def tiny(cls) -> "Rules":
        """Return a game of two players with two cards each, which is solved exactly in seconds."""
        return cls(2, colours=3, copies=(1, 1, 1, 0, 0, 0), cards_each=2, hand_size=2, rows=2, catch_size=3)

    @classmethod
    def small(cls) -> "Rules":
        """Return a game of two players with three cards each, which is solved exactly in minutes."""
        return cls(2, colours=3, copies=(1, 1, 1, 0, 0, 0), cards_each=3, hand_size=2, rows=2, catch_size=4)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Rules":
        """Read house rules from a TOML file."""
        with error_context(path := file_path(path)):
            return cls(**read_settings(path))

    @property
    def licence_count(self) -> int:
        """How many licences lie on the table in each game."""
        return self.licences if isinstance(self.licences, int) else len(self.licences)

    @property
    def catches(self) -> int:
        """How many rows are caught in a whole game. Each has one starter, and the players lay its other cards."""
        return self.players * self.cards_each // (self.catch_size - 1)

    @property
    def reserve_size(self) -> int:
        """How many cards the reserve holds at the start."""
        return self.catches - self.rows

    @property
    def deal_size(self) -> int:
        """How many cards a deal lists: each seat's, then the first starters, then the reserve."""
        return self.players * self.cards_each + self.catches

    @property
    def card_copies(self) -> tuple[int, ...]:
        """How many copies of each of the 30 cards the box holds, by the cards' codes."""
        return self.copies * self.colours + (0,) * VALUES * (len(COLOURS) - self.colours)

    @property
    def has_printed_sizes(self) -> bool:
        """Whether `colours`, `cards_each`, `hand_size`, `rows` and `catch_size` are all as in the printed game."""
        return all(getattr(self, name) == size for name, size in PRINTED_SIZES.items())

    def __repr__(self) -> str:
        usual = vars(Rules()) | {"players": None}
        changed = {name: value for name, value in vars(self).items() if value != usual[name]}
        if "licence_pool" in changed:
            changed["licence_pool"] = tuple(each.name if each in BUILT_IN else each for each in self.licence_pool)
        return f"Rules({_as_keywords(changed)})"

    def __deepcopy__(self, memo: object) -> "Rules":
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgrade_rules(state))


NAMED_RULES = {"tiny": Rules.tiny, "small": Rules.small}
RulesLike = Rules | str | os.PathLike[str] | Mapping[str, Any] | None
"""Rules, a file's path, ``"tiny"`` or ``"small"``, a dict of settings, or None for the printed game."""


def resolve_rules(rules: RulesLike = None, **changes: Any) -> Rules:
    """Return the `Rules` that an argument ``rules=`` stands for, with the changes that are not None.

    A file named ``tiny`` or ``small`` goes before the game of that name.
    """
    if isinstance(rules, Mapping):
        rules = _changed(Rules(), rules)
    elif isinstance(rules, str) and (name := rules.strip().lower()) in NAMED_RULES and not Path(rules).is_file():
        rules = NAMED_RULES[name]()
    elif isinstance(rules, str | os.PathLike):
        rules = Rules.load(rules)
    elif not isinstance(rules, Rules | None):
        raise RulesError(f"rules must be a Rules object, a file's path, 'tiny' or 'small', not {shown(rules)}")
    return _changed(rules or Rules(), changes)


def _changed(rules: Rules, changes: Mapping[str, Any]) -> Rules:
    settings = dict(vars(rules))
    for key, value in changes.items():
        setting = one_of("setting", spelled(str(key)), settings, RulesError)
        if setting in ("licences", "licence_pool") and isinstance(value, list | tuple):
            value = [_licence_from(item) if isinstance(item, Mapping) else item for item in value]
        if value is not None:
            settings[setting] = value
    return Rules(**settings)


def _licence_from(fields: Mapping[str, Any]) -> Licence:
    """Return the licence of which Gymnasium's ``EnvSpec.to_json`` made this dict."""
    try:
        return Licence(**fields)
    except TypeError as error:
        raise RulesError(f"{shown(fields)} is not a licence: {error}") from None


def _checked_licences(
    licences: LicenceNames | int | None, licence_pool: LicenceNames
) -> tuple[tuple[str, ...] | int, tuple[Licence, ...]]:
    """Return the names in play or the number to draw, and the pool."""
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
    return in_play, tuple(pool.values())


def _checked_copies(copies: object) -> tuple[int, ...]:
    if isinstance(copies, np.ndarray):
        copies = copies.tolist()
    if not isinstance(copies, list | tuple) or len(copies) != VALUES:
        raise RulesError(f"copies must be {VALUES} numbers, one for each value, not {shown(copies)}")
    return tuple(whole_number("each of copies", count, 0, MAX_COPIES, RulesError) for count in copies)


def _checked_sizes(players: int, copies: tuple[int, ...], given: tuple[object, ...]) -> dict[str, int]:
    """Return the sizes, given in the order of `PRINTED_SIZES`, by name."""
    sizes = {
        name: whole_number(name, size, _LEAST_SIZES[name], printed, RulesError)
        for (name, printed), size in zip(PRINTED_SIZES.items(), given, strict=True)
    }
    if reason := _misfit(players, copies, **sizes):
        raise RulesError(f"{reason}; {_as_keywords(_nearest_fit(players, copies, sizes))} would fit")
    return sizes


def _misfit(
    players: int, copies: tuple[int, ...], colours: int, cards_each: int, hand_size: int, rows: int, catch_size: int
) -> str | None:
    """Return why these sizes make no game, if they do not."""
    if hand_size > cards_each:
        return f"hand_size={hand_size} is more than cards_each={cards_each}"
    laid = players * cards_each
    most = CATCHES_PER_PLAYER * players
    catches, left_over = divmod(laid, catch_size - 1)
    table = f"{players} players with cards_each={cards_each} and catch_size={catch_size}"
    if left_over:
        return f"{table} lay {laid} cards, which do not make whole catches of a starter and {catch_size - 1} laid cards"
    if catches < rows:
        return f"{table} catch {catches} of the rows, and rows={rows} must all be caught"
    if catches > most:
        return f"{table} make {catches} catches, and the most is {most}"
    if catches - rows > MAX_RESERVE:
        return f"rows={rows} leaves a reserve of {catches - rows} cards, and the most is {MAX_RESERVE}"
    if (cards := colours * sum(copies)) < laid + catches:
        return f"too few cards: copies={copies} makes {cards}, and {players} players need {laid + catches}"
    return None


def _nearest_fit(players: int, copies: tuple[int, ...], sizes: dict[str, int]) -> dict[str, Any]:
    """Return the fewest and smallest changes that make a game, if possible to sizes that were left as printed."""
    every = product(*(range(_LEAST_SIZES[name], printed + 1) for name, printed in PRINTED_SIZES.items()))
    fixes = [
        {name: size for name, size in zip(sizes, option, strict=True) if size != sizes[name]}
        for option in every
        if not _misfit(players, copies, *option)
    ]
    if not fixes:
        return {"copies": DEFAULT_COPIES} | _nearest_fit(players, DEFAULT_COPIES, sizes)

    def cost(fix: dict[str, int]) -> tuple[int, int, int]:
        overruled = sum(sizes[name] != PRINTED_SIZES[name] for name in fix)
        return overruled, len(fix), sum(abs(size - sizes[name]) for name, size in fix.items())

    return min(fixes, key=cost)


def _as_keywords(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in settings.items())


def rules_to_table(rules: Rules, spelt_out: Collection[str] = ()) -> dict[str, Any]:
    """Return the table for `rules`. It defines each licence that is not built in, and those named in `spelt_out`.

    Rules files, positions and records all use its keys. Printed sizes are left out, so the first release, which refuses
    unknown keys, reads the printed game and no other.
    """
    table: dict[str, Any] = {"players": rules.players, "copies": list(rules.copies), "illegal": rules.illegal}
    table["licences"] = rules.licences if isinstance(rules.licences, int) else list(rules.licences)
    table |= {name: size for name, printed in PRINTED_SIZES.items() if (size := getattr(rules, name)) != printed}
    defined = [licence for licence in rules.licence_pool if licence.name in spelt_out or licence not in BUILT_IN]
    if with_built_in(defined) != rules.licence_pool:
        table["licence_pool"] = [licence.name for licence in rules.licence_pool]
    if defined:
        table["licence"] = {
            licence.name: {key: value for key in LICENCE_KEYS[1:] if (value := getattr(licence, key)) is not None}
            for licence in defined
        }
    return table


def rules_from_table(table: dict[str, Any]) -> Rules:
    """Return the rules that a table describes."""
    return Rules(**settings_from_table(table))


def margins(scores: ArrayLike) -> Array:
    """Return each seat's score less the mean of the other seats' scores. The seats are the last axis."""
    scores = np.asarray(scores, np.float64)
    players = scores.shape[-1]
    total = scores @ np.ones(players)  # many times faster than `sum` along so short an axis
    return np.asarray((players * scores - total[..., None]) / (players - 1))
