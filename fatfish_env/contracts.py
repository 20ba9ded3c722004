"""What an agent must have, and each thing that it may have besides. Ask with ``isinstance(agent, Spawning)``.

In the shapes, *games* is the number of games in the view, and 13 is the number of actions. An agent inherits from none
of these classes: having the member is enough.
"""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np

from fatfish_env.games import View
from fatfish_env.turns import Turns
from fatfish_env.utils.arrays import Array


class _Contract(type(Protocol)):  # type: ignore[misc]
    """Lets `isinstance` see what a wrapper forwards by ``__getattr__``, which from Python 3.12 on it would not."""

    def __instancecheck__(cls, thing: object) -> bool:
        if Protocol not in cls.__bases__:  # a user's class that inherits from a contract
            return bool(super().__instancecheck__(thing))
        return all(getattr(thing, name, None) is not None for name in vars(cls) if not name.startswith("_"))


@runtime_checkable
class Agent(Protocol, metaclass=_Contract):
    """Anything with `act` is an agent. It may also have any of the following.

    - ``spawn()`` returns a fresh agent, and is called once for each seat that an agent with memory plays.
    - ``end(view)`` is called with a seat's view of the games that have just finished.
    - ``decide(view, rng)`` returns the actions and a dict of further arrays, which `collect` keeps.
    - ``probabilities(view)`` returns (games, 13): how likely `act` is to choose each action.
    - ``evaluate(view)`` returns a network's policy, (games, 13), and its values, (games,).
    - ``rate_turns(view)`` returns the `Turns` that it considers, and the win chance and final margin after each.
    - ``reported_counts`` is a dict of running totals, such as repeated requests, which the arena reports.
    - ``weights`` is a dict of NumPy arrays, whose hash names the agent's weights in results.
    - ``repeatable = False`` says that the same view and `rng` may give other actions, as under a time budget.
    - ``batched = True`` says that a call costs much more than a game in it, so it should get many games at once.
    """

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return one action for each game of the view: integers (games,) from 0 to 12."""


@runtime_checkable
class Spawning(Protocol, metaclass=_Contract):
    """An agent with memory, of which each seat needs a copy of its own."""

    def spawn(self) -> Agent:
        """Return a fresh agent that will play one seat in all games of a batch."""


@runtime_checkable
class Ending(Protocol, metaclass=_Contract):
    """An agent that is told when its games are over."""

    def end(self, view: View) -> None:
        """Take note of one seat's view of the games that have just finished."""


@runtime_checkable
class Deciding(Protocol, metaclass=_Contract):
    """An agent that returns more than its actions, for `collect` to keep."""

    def decide(self, view: View, rng: np.random.Generator) -> tuple[Array, Mapping[str, Any]]:
        """Return the actions (games,), and arrays (games, ...) by name, such as log-probabilities and values."""


@runtime_checkable
class Stochastic(Protocol, metaclass=_Contract):
    """An agent that states how it chooses."""

    def probabilities(self, view: View) -> Array:
        """Return (games, 13): how likely `act` is to choose each action. They add up to 1 in each game."""


@runtime_checkable
class Evaluating(Protocol, metaclass=_Contract):
    """An agent with a policy over single actions, and a value of the position."""

    def evaluate(self, view: View) -> tuple[Array, Array]:
        """Return the policy (games, 13), and the values (games,): the return that the view's seat still expects."""


@runtime_checkable
class TurnRating(Protocol, metaclass=_Contract):
    """An agent that values the table after each whole turn."""

    def rate_turns(self, view: View) -> tuple[Turns, Array, Array]:
        """Return the distinct turns of all games, and after each the seat's win chance and final margin, (turns,)."""


@runtime_checkable
class Counting(Protocol, metaclass=_Contract):
    """An agent with running totals of its own, such as repeated requests, which the arena reports."""

    @property
    def reported_counts(self) -> Mapping[str, int]:
        """The totals so far, by name."""


def has_memory(agent: object) -> bool:
    """Return whether an agent's choice may depend on the views that it was shown before."""
    return isinstance(agent, Spawning | Ending)


def is_batched(agent: object) -> bool:
    """Return whether an agent says, by ``batched``, that it should get as many games at once as possible."""
    return bool(getattr(agent, "batched", False))


def is_repeatable(agent: object) -> bool:
    """Return whether the same view and generator give the same actions. An agent denies it by ``repeatable``."""
    return bool(getattr(agent, "repeatable", True))
