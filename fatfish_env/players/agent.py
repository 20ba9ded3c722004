"""The one guard through which every part of the project calls an agent, and a plain function as one."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from fatfish_env.actions import ACTIONS, END_TURN
from fatfish_env.contracts import Agent, is_repeatable
from fatfish_env.errors import AgentError, FatFishError, shown
from fatfish_env.games import Game, View
from fatfish_env.turns import Turns
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import flag, integers

_SUM_TOLERANCE = 1e-3
"""How far from 1 an agent's probabilities may add up, which allows for half-precision networks."""
_ANSWERS = {
    "decide": "its actions and a dict of extras",
    "evaluate": "probabilities and values",
    "rate_turns": "turns, win chances and margins",
    "spawn": "an agent",
}


class FunctionAgent:
    """A plain function ``(observation, mask) -> action`` as an agent. It is not asked about finished games.

    `licence_block` fixes whether its observations describe the licences. By default they do if the games have any.
    """

    licence_block: bool | None = None

    def __init__(self, function: Callable[[Array, Array], Any], licence_block: bool | None = None) -> None:
        self.function = function
        if licence_block is not None:
            self.licence_block = flag("licence_block", licence_block, False)

    @property
    def repeatable(self) -> bool:
        """What the function's own attribute of this name says."""
        return is_repeatable(self.function)

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Call the function once for each game."""
        observations = view.observe(licence_block=self.licence_block)
        games = zip(observations, view.action_mask(), view.current_player == view.seat, strict=True)
        actions = [self.function(observation, mask) if on_turn else END_TURN for observation, mask, on_turn in games]
        return integers("its actions", actions, (len(view),), AgentError)


class AgentFailure(AgentError):
    """An agent raised an exception, tried to exit, returned nonsense, crashed or hung.

    Attributes:
        agent: Its name.
        position: Where, as `Game.from_text` reads it; empty if no game was in play. The arena gives the true position.
            Elsewhere the cards that the agent could not see are dealt at random.
        cause: What happened.
        game: The place of that game in the view that the agent was given.
        partial: In the arena, the result of the deals that were finished by then, or None if there were none.
    """

    def __init__(self, agent: str, position: str, cause: str, game: int = 0) -> None:
        super().__init__(agent, position, cause)
        self.agent = agent
        self.position = position
        self.cause = cause
        self.game = game
        self.partial: Any = None

    def __str__(self) -> str:
        return f"agent {self.agent} failed: {self.cause}" + (f". Position: {self.position}" if self.position else "")


def agent_name(agent: object) -> str:
    """Return what to call an agent, or the text that names one, in messages and results."""
    if isinstance(agent, str | os.PathLike):
        return str(os.fspath(agent))
    if isinstance(agent, FunctionAgent):
        agent = agent.function
    name = getattr(agent, "name", None) or getattr(agent, "__name__", None)
    return name if isinstance(name, str) else type(agent).__name__


def ask(agent: Agent, view: View, rng: np.random.Generator) -> Array:
    """Return an agent's actions for a view: ``call(agent, "act", view, rng)``, with less overhead."""
    try:
        actions = agent.act(view, rng)
        games = len(view._states)
        is_plain = games == 1 and type(actions) is np.ndarray and actions.shape == (1,) and actions.dtype.kind == "i"
        return actions if is_plain and 0 <= actions.item() <= END_TURN else _actions(actions, games)
    except KeyboardInterrupt:
        raise
    except BaseException as cause:
        raise _failure(agent, "act", (view, rng), cause) from cause


def call(agent: object, method: str, *arguments: Any) -> Any:
    """Return what an agent's method returns, if that has the form which `Agent` describes. See `guard`."""
    with guard(agent, method, *arguments):
        return _checked_call(agent, method, *arguments)


@contextmanager
def guard(agent: object, method: str, *arguments: Any) -> Iterator[None]:
    """Turn whatever the block raises, `sys.exit` too but not Ctrl-C, into a failure of `agent` in its `method`.

    The agent may be given by name. If the first of the method's `arguments` is a view, the failure has a position.
    """
    try:
        yield
    except KeyboardInterrupt:
        raise
    except BaseException as cause:
        raise _failure(agent, method, arguments, cause) from cause


def _checked_call(agent: object, method: str, *arguments: Any) -> Any:
    answer = getattr(agent, method)(*arguments)
    match method, answer:
        case "act", actions:
            return _actions(actions, len(arguments[0]))
        case "decide", [actions, Mapping() as extras]:
            return _actions(actions, len(arguments[0])), extras
        case "probabilities", probabilities:
            return _probabilities(probabilities, len(arguments[0]))
        case "evaluate", [probabilities, values]:
            return _probabilities(probabilities, len(arguments[0])), _shaped("values", values, len(arguments[0]))
        case "rate_turns", [Turns() as turns, win, margin]:
            if not (np.isfinite(win).all() and np.isfinite(margin).all()):
                raise AgentError("its win chances or margins are NaN or infinite")
            return turns, _shaped("win chances", win, len(turns)), _shaped("margins", margin, len(turns))
        case "spawn", Agent():
            return answer
    if method in _ANSWERS:
        raise AgentError(f"it must return {_ANSWERS[method]}, not {shown(answer)}")
    return answer


def _actions(answer: Any, games: int) -> Array:
    actions = integers("its actions", answer, (games,), AgentError)
    lowest = actions.min(initial=0)
    highest = actions.max(initial=0)
    if lowest < 0 or highest > END_TURN:
        raise AgentError(f"it chose {lowest if lowest < 0 else highest}, which is not an action from 0 to {END_TURN}")
    return actions


def _probabilities(answer: Any, games: int) -> Array:
    probabilities = _shaped("probabilities", np.asarray(answer, np.float64), games, ACTIONS)
    if not ((probabilities >= 0).all() and (abs(probabilities.sum(1) - 1) <= _SUM_TOLERANCE).all()):
        raise AgentError("its probabilities must be at least 0, and add up to 1 in each game")
    return probabilities


def _shaped(what: str, answer: Any, *shape: int) -> Array:
    if np.shape(answer) != shape:
        raise AgentError(f"it must return {what} with the shape {shape}, not {np.shape(answer)}")
    return np.asarray(answer)


def _failure(agent: object, method: str, arguments: tuple[Any, ...], cause: BaseException) -> AgentFailure:
    if isinstance(cause, AgentFailure):  # of an agent that this one consults
        text = f"its agent {cause.agent} failed: {cause.cause}"
    else:
        text = str(cause) if isinstance(cause, FatFishError) else f"{type(cause).__name__}: {cause}".removesuffix(": ")
    if method != "act":
        text = f"in {method}(), {text}"
    if not arguments or not isinstance(view := arguments[0], View) or not len(view):
        return AgentFailure(agent_name(agent), "", text)
    if isinstance(agent, FunctionAgent) and agent.licence_block is None and view.licence_block:
        text += " (if it reads observations without the licence block, give it the option licence_block=false)"
    can_ask_again = method in ("act", "decide", "probabilities", "evaluate", "rate_turns")
    game = _failing_game(agent, method, arguments, type(cause)) if can_ask_again else 0
    if game is None:
        game = 0
        text = f"{text} (in a batch of {len(view)} games, of which this is the first)"
    position = Game.from_games(view[game].sample(np.random.default_rng(0))).to_text()
    return AgentFailure(agent_name(agent), position, text, game)


def _failing_game(agent: object, method: str, arguments: tuple[Any, ...], error: type) -> int | None:
    """Find by bisection a game that causes the same kind of error on its own. Return None if it takes a batch."""
    view, *others = arguments

    def fails(games: Array) -> bool:
        try:
            _checked_call(agent, method, view[games], *others)
        except KeyboardInterrupt:
            raise
        except BaseException as cause:
            return type(cause) is error
        return False

    games: Array | None = np.arange(len(view))
    while games is not None and len(games) > 1:
        games = next(filter(fails, np.array_split(games, 2)), None)
    return None if games is None else int(games[0])
