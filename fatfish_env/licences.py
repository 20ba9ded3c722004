"""Licences as data. The engines evaluate any `Licence`, so a new one needs no code."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass

from fatfish_env.cards import CATCH, COLOUR_NAMES, COLOURS, SLOTS, VALUES, Card
from fatfish_env.errors import RulesError, shown
from fatfish_env.formats.reading import spelled
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import one_of, whole_number

KINDS = ("instant", "roaming", "final")
MIN_WORTH = VALUES - (CATCH - 2) * VALUES
MAX_WORTH = CATCH * VALUES
"""Bounds on the worth of any row or catch. The worst is a row of four 6s of one colour."""
CATCH_MEASURES = {
    "worth": (MIN_WORTH, MAX_WORTH),
    "total": (CATCH, CATCH * VALUES),
    "colours": (1, len(COLOURS)),
    "laid": (1, SLOTS),
    "count": (0, CATCH),
}
"""What a condition can measure in a catch, with bounds on what a catch of five cards can show."""
TALLIES = ("catches", "plus_cards", "minus_cards", "plus_points", "minus_points")
"""What a final licence can compare between the seats."""
MAX_POINTS = 100
MAX_BOUND = 100
MAX_POOL = 64


@dataclass(frozen=True, repr=False)
class Licence:
    """Points for whoever holds this licence at the end.

    Attributes:
        name: Up to 40 letters, digits, ``_`` or ``-``, starting with a letter; stored in lower case.
        kind: ``instant`` (the first catch that meets the condition keeps it), ``roaming`` (each such catch
            takes it) or ``final`` (decided when the game ends).
        measure: One of `CATCH_MEASURES`, or for a final licence one of `TALLIES`.
        points: 0 to 100.
        at_least, at_most: Inclusive bounds on the measure of the catch.
        colour, value: Which cards the measure ``count`` counts.
        record: ``highest`` or ``lowest``: a roaming licence moves only to a catch that beats its figure.
        goes_to: ``most`` or ``fewest``, for a final licence.
    """

    name: str
    _: KW_ONLY
    kind: str
    measure: str
    points: int
    at_least: int | None = None
    at_most: int | None = None
    colour: str | None = None
    value: int | None = None
    record: str | None = None
    goes_to: str | None = None

    def __post_init__(self) -> None:
        self._set("name", licence_name(self.name))
        try:
            self._set("kind", one_of("kind", self.kind, KINDS, RulesError))
            self._set("points", whole_number("points", self.points, 0, MAX_POINTS, RulesError))
            if self.kind == "final":
                self._check_comparison()
            else:
                self._check_condition()
            self._check_counted_cards()
        except RulesError as error:
            raise RulesError(f"licence {self.name!r}: {error}") from None

    def __repr__(self) -> str:
        given = (f"{key}={value!r}" for key, value in vars(self).items() if key != "name" and value is not None)
        return f"Licence({self.name!r}, {', '.join(given)})"

    def __str__(self) -> str:
        """Say in words what wins the licence, such as ``total 21 or more``."""
        if self.kind == "final":
            return f"{self.goes_to} {self.measure.replace('_', ' ')}"
        what = self.measure
        if what == "count":
            colour = "" if self.colour is None else f" {COLOUR_NAMES[COLOURS.index(self.colour)]}"
            what = f"count of{colour} {'cards' if self.value is None else f'{self.value}s'}"
        low, high = self.at_least, self.at_most
        if low is None:
            bounds = "" if high is None else f"{high} or less"
        else:
            bounds = f"{low} or more" if high is None else str(low) if low == high else f"{low} to {high}"
        return " ".join(filter(None, (self.record, what, bounds)))

    @property
    def sentence(self) -> str:
        """How the licence is won and kept, in a full sentence for a player."""
        if self.kind == "final":
            tally = self.measure.replace("_", " ")
            return f"Goes at the end to whoever has the {self.goes_to} {tally}; tied players each score it."
        if self.kind == "instant":
            return f"Goes for good to the first player who {self._feat()}."
        if self.record is None:
            return f"Goes to the latest player who {self._feat()}, so it can change hands."
        most = "most" if self.record == "highest" else "fewest"
        best = {
            "worth": f"{self.record} worth",
            "total": f"{self.record} sum of values",
            "laid": f"{most} cards laid in its turn",
        }.get(self.measure, f"{most} {self._counted(plural=True)}")
        if self.at_least is None and self.at_most is None:
            return f"Goes to whoever made the catch with the {best} so far; a tie does not take it."
        return f"Goes to the first player who {self._feat()}, then to whoever beats that for the {best}."

    def counts(self, card: Card) -> bool:
        """Return whether the measure is ``count``, and this card is one that it counts."""
        return self.measure == "count" and self.colour in (None, card.colour) and self.value in (None, card.value)

    def leaders(self, tallies: Array) -> list[int]:
        """Return the seats that would score a final licence if the game ended now.

        Args:
            tallies: One game's ``view.tallies``, (players, 5).
        """
        figures = tallies[:, TALLIES.index(self.measure)].tolist()
        best = max(figures) if self.goes_to == "most" else min(figures)
        return [seat for seat, figure in enumerate(figures) if figure == best]

    def _feat(self) -> str:
        """Return what a player must do, such as ``makes a catch worth exactly 0``."""
        low, high = self.at_least, self.at_most
        if low == high:
            amount = f"exactly {low}"
        elif low is None:
            amount = f"at most {high}"
        else:
            amount = f"at least {low}" if high is None else f"{low} to {high}"
        if self.measure == "worth":
            return f"makes a catch worth {amount}"
        if self.measure == "total":
            return f"makes a catch whose values add up to {amount}"
        things = f"{amount} {self._counted(plural=(low if high is None else high) != 1)}"
        return f"lays {things} in a turn to make a catch" if self.measure == "laid" else f"makes a catch with {things}"

    def _counted(self, plural: bool) -> str:
        """Return what the measure counts, such as ``red cards of value 6``."""
        noun = "colour" if self.measure == "colours" else "card"
        if plural:
            noun += "s"
        colour = "" if self.colour is None else f"{COLOUR_NAMES[COLOURS.index(self.colour)]} "
        return f"{colour}{noun}" + ("" if self.value is None else f" of value {self.value}")

    def _set(self, field: str, value: object) -> None:
        object.__setattr__(self, field, value)

    def _forbid(self, reason: str, *fields: str) -> None:
        for field in fields:
            if getattr(self, field) is not None:
                raise RulesError(f"{field} is {reason}")

    def _check_comparison(self) -> None:
        self._set("measure", one_of("measure", _respelt(self.measure), TALLIES, RulesError))
        self._forbid("not for a final licence", "at_least", "at_most", "record")
        if self.goes_to is None:
            raise RulesError("a final licence needs goes_to: most or fewest")
        self._set("goes_to", one_of("goes_to", self.goes_to, ("most", "fewest"), RulesError))

    def _check_condition(self) -> None:
        self._set("measure", one_of("measure", _respelt(self.measure), CATCH_MEASURES, RulesError))
        self._forbid("only for a final licence", "goes_to")
        if self.kind == "instant":
            self._forbid("only for a roaming licence", "record")
        if self.record is not None:
            self._set("record", one_of("record", self.record, ("highest", "lowest"), RulesError))
        elif self.at_least is None and self.at_most is None:
            raise RulesError("a condition needs at_least, at_most or both")
        for field in ("at_least", "at_most"):
            if (bound := getattr(self, field)) is not None:
                self._set(field, whole_number(field, bound, -MAX_BOUND, MAX_BOUND, RulesError))
        low, high = self.bounds
        if low > high:
            least, most = CATCH_MEASURES[self.measure]
            raise RulesError(f"no catch meets at_least and at_most: {self.measure} runs from {least} to {most}")

    def _check_counted_cards(self) -> None:
        if self.measure != "count":
            self._forbid("only for the measure count", "colour", "value")
        elif self.colour is None and self.value is None:
            raise RulesError("the measure count needs a colour, a value or both")
        if self.colour is not None:
            name = one_of("colour", self.colour, (*COLOUR_NAMES, *COLOURS.lower()), RulesError)
            self._set("colour", name[0].upper())
        if self.value is not None:
            self._set("value", whole_number("value", self.value, 1, VALUES, RulesError))

    @property
    def bounds(self) -> tuple[int, int]:
        """The condition's inclusive bounds, within what a catch can show; zeros for a final licence."""
        low, high = CATCH_MEASURES.get(self.measure, (0, 0))
        return (
            low if self.at_least is None else max(low, self.at_least),
            high if self.at_most is None else min(high, self.at_most),
        )


LicenceNames = str | Iterable[str | Licence]
"""Several licences: text such as ``"rainbow, modest"``, or names and `Licence` objects one by one."""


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


def _respelt(measure: object) -> object:
    return spelled(measure) if isinstance(measure, str) else measure


def folded(name: str) -> str:
    """Return a name in lower case, with each accent joined to its letter: systems differ in how they store them."""
    return unicodedata.normalize("NFC", name.strip().lower())


def licence_name(name: object) -> str:
    """Return a licence's name in its stored form."""
    if isinstance(name, str) and re.fullmatch(r"[^\W\d_][\w-]{0,39}", stored := folded(name)):
        return stored
    raise RulesError(f"a licence's name is a letter and up to 39 letters, digits, _ or -, not {shown(name)}")


BUILT_IN = (
    Licence("break_even", kind="instant", measure="worth", at_least=0, at_most=0, points=10),
    Licence("two_tone", kind="instant", measure="colours", at_least=2, at_most=2, points=5),
    Licence("rainbow", kind="instant", measure="colours", at_least=5, at_most=5, points=5),
    Licence("one_kind", kind="instant", measure="colours", at_least=1, at_most=1, points=10),
    Licence("heavy_net", kind="roaming", measure="total", at_least=21, points=10),
    Licence("light_net", kind="roaming", measure="total", at_most=14, points=10),
    Licence("long_cast", kind="roaming", measure="laid", at_least=4, at_most=4, points=5),
    Licence("two_sixes", kind="roaming", measure="count", value=6, at_least=2, points=5),
    Licence("modest", kind="final", measure="plus_cards", goes_to="fewest", points=10),
    Licence("bone_collector", kind="final", measure="minus_cards", goes_to="most", points=10),
    Licence("busy_angler", kind="final", measure="catches", goes_to="most", points=5),
    Licence("clean_hands", kind="final", measure="minus_points", goes_to="fewest", points=5),
)
