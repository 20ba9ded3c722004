"""An agent that asks for its turns in words."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from fatfish_agents.language.prompts import describe
from fatfish_env import END_TURN, NO_CARD, AgentError, ArgumentError, FatFishError, View, decode_action
from fatfish_env.cards import COLOURS
from fatfish_env.errors import shown
from fatfish_env.formats.turns import legal_turns, parse_turn
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import flag, whole_number

_NAMES_A_TURN = re.compile(rf"(?<![a-z\d])[{COLOURS}]\d|\bend (the |my )?turn\b", re.IGNORECASE)


class TextAgent:
    """Plays by asking a function, such as a language model, once for each turn.

    The prompt is `describe`'s, and `parse_turn` reads the answer's last line that names a card, so a model may reason
    before it. An answer that is no legal turn is asked for again with the reason, and in the end replaced by a random
    legal turn. So the agent never takes the fiasco card.

    Args:
        answer: A function from a prompt to an answer.
        retries: How often to ask again in one turn.
        batched: Whether `answer` takes a list of prompts and returns a list of answers, for many games at once.
        name: What results call the agent.

    Attributes:
        reported_counts: How many ``turns`` it has played, with how many ``retries``, and how many were
            ``random turns``. A match reports them.
    """

    repeatable = False

    def __init__(
        self, answer: Callable[[Any], Any], *, retries: int = 2, batched: bool = False, name: str = "text"
    ) -> None:
        if not callable(answer):
            raise ArgumentError(f"TextAgent needs a function from a prompt to an answer, not {shown(answer)}")
        self.answer, self.name = answer, name
        self.retries, self.batched = whole_number("retries", retries, 0), flag("batched", batched, False)
        self.reported_counts = {"turns": 0, "retries": 0, "random turns": 0}
        # The later actions of the turns under way, by game, row and what is left of the hand.
        self._planned: dict[tuple[int, ...], int] = {}

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return one action for each game: the next of the turn that was chosen, or the first of a new one."""
        actions, masks, undecided = np.full(len(view), END_TURN), view.action_mask(), []
        keys = np.column_stack([view.game_id, view.turn_row, view.hand]).tolist()
        for game in np.flatnonzero(view.current_player == view.seat).tolist():
            planned = self._planned.pop(tuple(keys[game]), None)
            if planned is not None and masks[game, planned]:
                actions[game] = planned
            else:
                undecided.append(game)
        views = [view[game] for game in undecided]
        for game, single, turn in zip(undecided, views, self._choose_turns(views, rng), strict=True):
            actions[game] = turn[0]
            self._plan(single, turn)
        return actions

    def _plan(self, view: View, turn: list[int]) -> None:
        """Note each later action of a turn under the position in which it is due."""
        hand = view.hand[0].tolist()
        for action, following in pairwise(turn):
            slot, row = decode_action(action)
            hand[slot] = NO_CARD
            self._planned[(int(view.game_id[0]), row, *hand)] = following

    def _choose_turns(self, views: list[View], rng: np.random.Generator) -> list[list[int]]:
        """Return the actions of one legal turn for each view of one game."""
        turns: dict[int, list[int]] = {}
        prompts = dict(enumerate(map(describe, views)))
        for attempt in range(1 + self.retries):
            if attempt:
                self.reported_counts["retries"] += len(prompts)
            for game, answer in zip(list(prompts), self._ask(list(prompts.values())), strict=True):
                line = _last_turn_line(answer)
                try:
                    turns[game] = parse_turn(views[game], line)
                    del prompts[game]
                except FatFishError as error:
                    reason = str(error).removesuffix(".")
                    prompts[game] += f"\n\nYour answer {shown(line)} is not a legal turn: {reason}. Choose again."
        for game in prompts:
            legal = list(legal_turns(views[game]).values())
            turns[game] = legal[rng.integers(len(legal))]
        self.reported_counts["turns"] += len(views)
        self.reported_counts["random turns"] += len(prompts)
        return [turns[game] for game in range(len(views))]

    def _ask(self, prompts: list[str]) -> list[str]:
        answers = self.answer(prompts) if self.batched and prompts else [self.answer(prompt) for prompt in prompts]
        if not isinstance(answers, list | tuple) or len(answers) != len(prompts):
            raise AgentError(f"a batched function must return a list of {len(prompts)} answers, not {shown(answers)}")
        for answer in answers:
            if not isinstance(answer, str):
                raise AgentError(f"the answer to a prompt must be text, not {shown(answer)}")
        return list(answers)


def _last_turn_line(answer: str) -> str:
    """Return the last line that names a card or ends the turn, and without such a line the whole answer."""
    return next(filter(_NAMES_A_TURN.search, reversed(answer.splitlines())), answer).strip()
