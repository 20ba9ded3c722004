"""A game as the plain data that the page draws. Given a viewer, it holds nothing which that seat may not know."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from fatfish_agents.analysis.judge import COSTLY_POINTS, MARGIN_NOTE, Verdict
from fatfish_agents.analysis.story import PlayedTurn
from fatfish_agents.play.adviser import HINTED_TURNS, Hint
from fatfish_env import Card, Game, Licence, Rules, View
from fatfish_env.cards import COLOURS, NO_CARD, cards_of
from fatfish_env.formats.notation import Turn
from fatfish_env.licences import TALLIES
from fatfish_env.public import is_plus
from fatfish_env.render.visible import printable, visible_table
from fatfish_env.rules import FIASCO_POINTS

Data = dict[str, Any]

_HINT_COLUMNS = [f"{figure}{end}" for figure in ("win_chance", "margin") for end in ("", "_low", "_high")]


class Timeline:
    """The frames and turns of a game that only grows, as `viewer` sees them, or with None with every hand open.

    Each is worked out once. `counts_steps` says whether the turns begin at the deal, so that their steps are known.
    """

    def __init__(self, viewer: int | None, counts_steps: bool = True) -> None:
        self.viewer = viewer
        self._counts_steps = counts_steps and viewer is None  # The count tells who ended a turn by choice.
        self._known: list[tuple[Data, Data, dict[Turn, Data]]] = []

    def data(
        self, game: Game, turns: Sequence[PlayedTurn], verdicts: Sequence[Verdict | None], names: Sequence[str]
    ) -> Data:
        """Return the whole game. `verdicts` may be fewer than `turns`, and must be ones that the viewer may read."""
        for turn in turns[len(self._known) :]:
            choices = legal_choices(turn.before.view())
            played = choices[turn.turn] if turn.cards else {"cards": [], "catches": False}
            self._known.append((_frame(turn.before, self.viewer), played, choices))
        steps = accumulate((len(turn.actions) for turn in turns), initial=0)
        told = []
        for number, (turn, (_, played, choices), step) in enumerate(zip(turns, self._known, steps, strict=False)):
            verdict = verdicts[number] if number < len(verdicts) else None
            told.append(
                {
                    **played,
                    "seat": turn.seat,
                    "told": turn.told(),
                    "step": step if self._counts_steps else None,
                    "verdict": verdict and _verdict(verdict, choices),
                }
            )
        return {
            "rules": rules_data(game.rules),
            "names": [printable(name) for name in names],
            "viewer": self.viewer,
            "licences": [licence_data(licence) for licence in game.licences],
            "frames": [*(frame for frame, _, _ in self._known), _frame(game, self.viewer)],
            "turns": told,
            "margin_note": MARGIN_NOTE,
        }


def rules_data(rules: Rules) -> Data:
    """Return the sizes that the page needs to draw the table and to explain the rules."""
    sizes = {name: getattr(rules, name) for name in ("copies", "cards_each", "hand_size", "rows", "catch_size")}
    return {**sizes, "colours": COLOURS[: rules.colours], "fiasco_points": FIASCO_POINTS}


def licence_data(licence: Licence) -> Data:
    """Return what is printed on a licence."""
    return {"name": licence.name, "kind": licence.kind, "points": licence.points, "sentence": licence.sentence}


def review_data(judge: str, playouts: int, done: float = 1, failure: str | None = None) -> Data:
    """Return what a review rests on, and how far it has come."""
    method = {"judge": printable(judge), "playouts": playouts, "costly_points": COSTLY_POINTS}
    return {**method, "done": done, "failure": failure}


def legal_choices(view: View) -> dict[Turn, Data]:
    """Return each legal turn of the view's seat with what it would do to its row, the shortest first."""
    legal, choices = view.turns(), {}
    for index in range(len(legal)):
        turn, catches = Turn.from_turns(legal, index), bool(legal.catches[index])
        choices[turn] = {
            "cards": _names(turn.cards),
            "row": turn.row,
            "worth": int(legal.worth[index]),
            "catches": catches,
            "plus": is_plus(legal.cards[index]).tolist() if catches else None,
            "licence_gain": int(legal.licence_gain[index]),
        }
    return choices


def hint_data(hint: Hint, view: View) -> Data:
    """Return the best turns of a hint, and each network's favourite if that is not among them."""
    favourites = (int(np.argmax(opinion.turns)) for opinion in hint.opinions)
    places = sorted({*range(len(hint.turns))[:HINTED_TURNS], *favourites})
    choices, figures = legal_choices(view), hint.advice.turns[_HINT_COLUMNS].to_dict("records")
    networks = [
        {
            "name": printable(opinion.name),
            "value": opinion.value,
            "turns": [opinion.turns[place] for place in places],
            "first_cards": [
                {"card": str(turn.cards[0]), "row": turn.row, "probability": probability}
                for turn, probability in opinion.first_cards.items()
            ],
        }
        for opinion in hint.opinions
    ]
    turns = [choices[hint.turns[place]] | figures[place] for place in places]
    return {"turns": turns, "networks": networks, "network_failures": hint.failures}


def _verdict(verdict: Verdict, choices: dict[Turn, Data]) -> Data:
    better = verdict.better and choices[verdict.better]
    return {"text": str(verdict), "cost": verdict.cost, "is_costly": verdict.is_costly, "better": better}


def _frame(game: Game, viewer: int | None) -> Data:
    table, view = visible_table(game, viewer), game.view(viewer)
    seats = [
        {
            "hand": _names(player.hand),
            "pile": player.pile,
            "score": player.score,
            "plus": player.plus,
            "minus": -player.minus,
            "licences": sum(each.licence.points for each in table.licences if seat in each.holders),
            "fiasco": -FIASCO_POINTS * (seat == table.fiasco),
            "wins": player.wins,
        }
        for seat, player in enumerate(table.seats)
    ]
    return {
        "on_turn": None if game.done else game.current_player,
        "seats": seats,
        "rows": [{"cards": _names(row.cards), "worth": row.worth} for row in table.rows[: game.rules.rows]],
        "reserve": table.reserve,
        "licences": [_standing(each.licence, each.holders, view, place) for place, each in enumerate(table.licences)],
        "unseen": dict(zip(_names(cards_of(range(NO_CARD))), view.unseen[0].tolist(), strict=True)),
    }


def _standing(licence: Licence, holders: Sequence[int], view: View, place: int) -> Data:
    """Return who holds a licence, who would get a final one now, and the figure that they have for it."""
    leaders, figure = [], None
    if licence.kind == "final":
        leaders = licence.leaders(view.tallies[0])
        figure = int(view.tallies[0, leaders[0], TALLIES.index(licence.measure)])
    elif licence.record and holders:
        figure = int(view.licence_figures[0, place])
    return {"holders": holders, "leaders": leaders, "figure": figure}


def _names(cards: Iterable[Card | None]) -> list[str | None]:
    return [None if card is None else str(card) for card in cards]
