"""Language models as players: a view as a prompt, and an agent that asks for its turns in words."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from fatfish_env import END_TURN, NO_CARD, AgentError, ArgumentError, FatFishError, Rules, View, decode_action
from fatfish_env.actions import NO_ACTION
from fatfish_env.cards import COLOUR_NAMES, COLOURS, card_text
from fatfish_env.errors import shown
from fatfish_env.formats.turns import legal_turns, parse_turn
from fatfish_env.licences import TALLIES
from fatfish_env.rules import FIASCO_POINTS
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import flag, whole_number


def describe(view: View, legal_turns: bool = True) -> str:
    """Return a prompt for the view of one game: the rules, the turns so far, the table and the legal turns.

    With ``legal_turns=False`` a model must work them out from the rules. A seat off turn is asked for no turn.
    """
    if not isinstance(view, View) or len(view) != 1:
        raise ArgumentError(f"describe takes the view of one game, such as game.view() or view[0], not {shown(view)}")
    request = _request(view, flag("legal_turns", legal_turns, True))
    parts = (_rules(view.rules), _licences(view), _history(view), _table(view), request)
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _rules(rules: Rules) -> list[str]:
    colours = ", ".join(f"{COLOURS[colour]} {COLOUR_NAMES[colour]}" for colour in range(rules.colours))
    copies = ", ".join(f"{count} of value {value}" for value, count in enumerate(rules.copies, 1) if count)
    return [
        f"You are playing the card game Fat Fish, with {rules.players} players. The highest score wins.",
        "Rules:",
        f"- A card is a colour ({colours}) and a value. Each colour has {copies}. Not all cards are dealt.",
        f"- Each player has {rules.cards_each} cards, and refills their hand to {rules.hand_size} after each turn.",
        "- On your turn, lay one or more cards from your hand, in any order, at the end of one row. You may not pass.",
        "- If a card's colour is at the end of some row, it may go only on such a row. Otherwise it may go on any row."
        " This holds for each card as you lay it.",
        f"- Whoever brings a row to {rules.catch_size} cards catches it, and their turn ends. The highest card of each"
        " colour is plus, and the others are minus; if all have one colour, the highest two are plus."
        " The worth of the catch, plus less minus, is added to the catcher's score.",
        "- A card from the reserve then starts a new row there. Once the reserve is empty, the row stays closed.",
        "- A player without cards is skipped. The game ends when all cards are laid.",
    ]


def _licences(view: View) -> list[str]:
    lines = []
    for place, index in enumerate(view.licences[0]):
        licence = view.rules.licence_pool[index]
        holders = np.flatnonzero(view.licence_holders[0, place])
        line = f"- {licence.name}, {licence.points} points: {licence.sentence}"
        if len(holders):
            line += f" Held by {' and '.join(_called(seat, view) for seat in holders.tolist())}."
            if licence.record:
                line += f" The figure to beat is {view.licence_figures[0, place]}."
        lines.append(line)
    return ["Licences, which add their points to the holder's score:", *lines] if lines else []


def _history(view: View) -> list[str]:
    history = view.history
    laid = np.flatnonzero(history.turn[0] >= 0)  # The cards of a described table belong to no turn.
    worths = view.catches().worth[0, history.catches[0].cumsum() - 1]
    lines = [f"Starters so far: {card_text(view.starters[0])}"]
    if len(laid):
        lines.append("Turns so far:")
    for _, group in groupby(laid, lambda place: history.turn[0, place]):
        places = list(group)
        seat = history.seat[0, places[0]]
        row = history.row[0, places[0]]
        catch = f", catching it for {worths[places[-1]]}" if history.catches[0, places[-1]] else ""
        lines.append(f"- {_called(seat, view)}: {card_text(history.card[0, places])} on row {row}{catch}")
    return lines


def _table(view: View) -> list[str]:
    lines = ["The table:"]
    for row in range(view.rules.rows):
        cards = card_text(view.rows[0, row])
        lines.append(f"- row {row}: {cards} (worth {view.row_worths[0, row]})" if cards else f"- row {row}: closed")
    lines.append(f"- cards in the reserve: {view.reserve[0]}")
    for seat in range(view.rules.players):
        figures = {"score": view.scores[0, seat], "cards left": view.cards_left[0, seat]}
        if view.rules.licence_count:  # Final licences compare these.
            figures |= dict(zip(TALLIES, view.tallies[0, seat], strict=True))
        listed = ", ".join(f"{name.replace('_', ' ')} {figure}" for name, figure in figures.items())
        if seat == view.fiasco[0]:
            listed += f"; holds the fiasco card for a mistake, which costs {FIASCO_POINTS}"
        lines.append(f"- {_called(seat, view)}: {listed}")
    return [*lines, f"Your hand: {card_text(view.hand[0]) or 'empty'}"]


def _request(view: View, lists_turns: bool) -> list[str]:
    if view.current_player[0] != view.seat[0]:
        return ["The game is over." if view.done[0] else f"It is the turn of seat {view.current_player[0]}."]
    begun = f"You have begun your turn on row {view.turn_row[0]}. " if view.laid[0] else ""
    if not lists_turns:
        or_end = ', or as "end the turn"' if view.laid[0] else ""
        return [
            f"{begun}Choose your turn. End your answer with it, on a line of its own: "
            f"the cards in the order in which you lay them and the row, as in CARD CARD on row NUMBER{or_end}."
        ]
    return [
        f"{begun}Your legal turns:",
        *map(str, legal_turns(view)),
        "Choose one of these turns. End your answer with it, written as above, on a line of its own.",
    ]


def _called(seat: int, view: View) -> str:
    return f"seat {seat} (you)" if seat == view.seat[0] else f"seat {seat}"


@dataclass(eq=False, repr=False)
class TextAgent:
    """Plays by asking a function, such as a language model, once for each turn.

    `answer` gets `describe`'s prompt and returns text or None, which `parse_turn` reads. If it is `batched`, it takes
    and returns lists. An unclear or illegal answer is asked for again up to `retries` times, and then replaced by a
    random turn. `reported_counts` says how often that happened.
    """

    answer: Callable[[Any], Any]
    _: KW_ONLY
    retries: int = 2
    batched: bool = False
    legal_turns: bool = True
    name: str = "text"
    repeatable = False

    def __post_init__(self) -> None:
        if not callable(self.answer):
            raise ArgumentError(f"TextAgent needs a function from a prompt to an answer, not {shown(self.answer)}")
        self.retries = whole_number("retries", self.retries, 0)
        self.batched = flag("batched", self.batched, False)
        self.legal_turns = flag("legal_turns", self.legal_turns, True)
        self.reported_counts = {"turns": 0, "retries": 0, "random turns": 0}
        # The later actions of the turns under way, by game, row and what is left of the hand.
        self._planned: dict[tuple[int, ...], int] = {}

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return one action for each game: the next of the turn that was chosen, or the first of a new one."""
        actions = np.full(len(view), END_TURN)
        masks = view.action_mask()
        keys = np.column_stack([view.game_id, view.turn_row, view.hand]).tolist()
        undecided = {}
        for game in np.flatnonzero(view.current_player == view.seat).tolist():
            planned = self._planned.pop(tuple(keys[game]), None)
            if planned is not None and masks[game, planned]:
                actions[game] = planned
            else:
                undecided[game] = view[game]
        for game, turn in self._choose_turns(undecided, rng).items():
            actions[game] = turn[0]
            self._plan(undecided[game], turn)
        return actions

    def _plan(self, view: View, turn: list[int]) -> None:
        """Note each later action of a turn under the position in which it is due."""
        hand = view.hand[0].tolist()
        for action, following in pairwise(turn):
            slot, row = decode_action(action)
            hand[slot] = NO_CARD
            self._planned[(int(view.game_id[0]), row, *hand)] = following

    def _choose_turns(self, views: dict[int, View], rng: np.random.Generator) -> dict[int, list[int]]:
        """Return the actions of one legal turn for each view of one game."""
        turns = {}
        prompts = {game: describe(view, self.legal_turns) for game, view in views.items()}
        for attempt in range(1 + self.retries):
            if attempt:
                self.reported_counts["retries"] += len(prompts)
            for game, answer in zip(list(prompts), self._ask(list(prompts.values())), strict=True):
                try:
                    turns[game] = parse_turn(views[game], answer, require_row=True)
                    del prompts[game]
                except FatFishError as error:
                    reason = str(error).removesuffix(".")
                    prompts[game] += f"\n\nYour answer {shown(answer)} is not a legal turn: {reason}. Choose again."
        self.reported_counts["turns"] += len(views)
        self.reported_counts["random turns"] += len(prompts)
        return turns | {game: _random_turn(views[game], rng) for game in prompts}

    def _ask(self, prompts: list[str]) -> list[str]:
        """Return the model's answers. None, which a chat API gives for a refusal, counts as an empty one."""
        answers = self.answer(prompts) if self.batched and prompts else [self.answer(prompt) for prompt in prompts]
        if not isinstance(answers, list | tuple) or len(answers) != len(prompts):
            raise AgentError(f"a batched function must return a list of {len(prompts)} answers, not {shown(answers)}")
        for answer in answers:
            if not isinstance(answer, str | None):
                raise AgentError(f"the answer to a prompt must be text, not {shown(answer)}")
        return [answer or "" for answer in answers]


def _random_turn(view: View, rng: np.random.Generator) -> list[int]:
    """Draw a turn action by action, as `random` does. An even draw among whole turns favours long ones, and loses."""
    turns = view.turns().actions
    for step in range(turns.shape[1]):
        turns = turns[turns[:, step] == rng.choice(np.unique(turns[:, step]))]
    return [action for action in turns[0].tolist() if action != NO_ACTION]
