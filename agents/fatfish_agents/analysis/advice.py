"""`advise`: the whole turns open to a player, best first."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from fatfish_agents.analysis.estimates import columns, interval_around
from fatfish_agents.analysis.situation import Holders, Numbers, complete
from fatfish_agents.analysis.sources import insist_on_rules
from fatfish_agents.runs.progress import progress_bar
from fatfish_agents.search.analysis import Analysis, Sampler, analyse
from fatfish_agents.search.beliefs import generator
from fatfish_agents.search.guides import DEFAULT_AGENT, find_turns, make_guide
from fatfish_agents.search.playouts import Playouts
from fatfish_env import Game, Games, Record, View
from fatfish_env.actions import NO_ACTION
from fatfish_env.cards import Cards, card_text
from fatfish_env.errors import ArgumentError, escaped, shown
from fatfish_env.formats.staging import stage
from fatfish_env.players.agent import agent_name
from fatfish_env.players.registry import AgentLike
from fatfish_env.rules import LicenceNames, RulesLike, resolve_rules
from fatfish_env.turns import Turn
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import below, draw_keys
from fatfish_env.utils.checks import whole_number

FORMAT_VERSION = 1
_MAX_PASTS = 4096


@dataclass(frozen=True, eq=False, repr=False)
class Advice:
    """Ranked turns, and what the ranking rests on.

    Attributes:
        turns: One row for each distinct turn: ``cards``, ``row``, ``actions``, ``same`` (the other orders of its cards
            that are legal and leave the same table), ``catch`` (its worth, if it makes one), and ``margin``,
            ``win_chance`` and ``behind`` (the points it gives up against the first), each with a 95% interval in
            ``_low`` and ``_high``. The best turn comes first, and the others follow by falling margin.
        assumptions: A sentence for everything that was not given.
        hand, rows: The table that was judged. A closed row is ``-``.
    """

    turns: pd.DataFrame
    assumptions: tuple[str, ...]
    hand: str
    rows: tuple[str, ...]
    agent: str
    playouts: int

    def to_text(self, top: int | None = None) -> str:
        """Return the `ranking` with what it rests on."""
        lines = [f"Hand {self.hand}; rows {' / '.join(self.rows)}", "", self.ranking(top), ""]
        lines.append("Margin: your final score less the mean of the others'. Rows count from 0; intervals are 95%.")
        lines.append("Separate playouts chose the first turn, so by chance another can show a higher margin.")
        return "\n".join([*lines, "Assumed:", *(f"- {escaped(note)}" for note in self.assumptions)])

    def ranking(self, top: int | None = None) -> str:
        """Return the first `top` turns, by default all, as a table for the terminal."""
        turns = self.turns.iloc[:top].to_dict("records")
        lines = [f"    {'lay':11}  row  catch  {'margin':>13}  {'win chance':>15}  {'behind':>12}  the same as"]
        for rank, turn in enumerate(turns, 1):
            margin = f"{turn['margin']:+.1f} +-{turn['margin_high'] - turn['margin']:4.1f}"
            chance = f"{turn['win_chance']:.0%} ({100 * turn['win_chance_low']:.0f}-{turn['win_chance_high']:.0%})"
            behind = f"{turn['behind']:.1f} +-{turn['behind_high'] - turn['behind']:4.1f}" if rank > 1 else ""
            catch = "" if pd.isna(turn["catch"]) else f"{turn['catch']:+}"
            cards = turn["cards"] or "(end turn)"
            figures = f"{catch:>5}  {margin:>13}  {chance:>15}  {behind:>12}"
            lines.append(f"{rank:2}  {cards:11}  {turn['row']:3}  {figures}  {', '.join(turn.get('same', ()))}")
        if more := len(self.turns) - len(turns):
            lines.append(f"    and {more} more")
        return "\n".join(line.rstrip() for line in lines)

    def to_dict(self) -> dict[str, Any]:
        """Return everything as plain data, ready for JSON."""
        turns = self.turns.astype(object).where(self.turns.notna(), None).to_dict("records")
        return {"version": FORMAT_VERSION, **vars(self), "turns": turns}

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return f"<pre>{escape(self.to_text(10))}</pre>"


def advise(
    position: Game | View | Record | str | None = None,
    *,
    step: int | None = None,
    hand: Cards | None = None,
    rows: str | Sequence[Cards] | None = None,
    left: Numbers | None = None,
    seen: Cards | None = None,
    scores: Numbers | None = None,
    holders: Holders | None = None,
    players: int | None = None,
    licences: LicenceNames | int | None = None,
    rules: RulesLike = None,
    agent: AgentLike = DEFAULT_AGENT,
    playouts: int = 300,
    seed: int = 0,
    progress: bool = False,
) -> Advice:
    """Rank the turns of the seat on turn, knowing no more than that seat does.

    Give either `position`, or `hand` and `rows` with whatever else is known. In the second form you are seat 0, and
    lists follow the order of play.

    Args:
        position: A game, a view of one game, a position's text, or a record with its `step`.
        step: How many of the record's actions have been taken.
        hand: Your cards, such as ``"R3 B6 G2 G5"``.
        rows: Such as ``"R1 Y4 / B2 / -"``, where the last is closed.
        left: The cards in hand and pile: yours alone, or each seat's.
        seen: Cards that have been caught; any number of them.
        scores: The running scores, licences and the fiasco card included.
        holders: Who holds which licence, such as ``"rainbow=0, heavy_net=2"``.
        players, licences, rules: As in `match`. With a position they must agree with its own.
        agent: Guides `analyse`: it plays all seats after the turn.
        playouts: How many stand behind each turn's figures. Half as many others choose the best turn.
        seed: Fixes the hidden cards and the agent's choices.
        progress: Whether to show a bar on standard error.
    """
    playouts = whole_number("playouts", playouts, 2)
    rng = generator(seed)
    name = agent_name(agent)
    belief: Sampler | None = None
    details: dict[str, Any] = {"left": left, "seen": seen, "scores": scores, "holders": holders}
    if step is not None and not isinstance(position, Record):
        raise ArgumentError("step goes with a record")
    if position is not None:
        if given := [name for name, value in {"hand": hand, "rows": rows, **details}.items() if value is not None]:
            raise ArgumentError(f"a position or record says everything, so leave out {', '.join(given)}")
        view = _view_on_turn(position, step)
        assumptions = [f"The others hold what their turns suggest, if they play roughly like {name}."]
        insist_on_rules(view, rules, players, licences)
    elif hand is None or rows is None:
        raise ArgumentError("advice needs a hand and the rows, or a position, or a record and a step")
    else:
        situation = complete(resolve_rules(rules, players=players, licences=licences), hand, rows, **details, seed=seed)
        pasts = stage(situation, min(playouts, _MAX_PASTS), rng)
        view = pasts[0]
        belief = partial(_sample_any, pasts)
        assumptions = [*situation.assumptions, "The unseen cards lie at random."]
        if players is None and rules is None:
            assumptions.insert(0, f"{view.rules.players} players.")

    with progress_bar("playing out", progress) as update:
        guide = make_guide(agent)
        expected = 1.5 * playouts * len(view.turns().distinct())
        done = 0

        def evaluator(games: Games, seats: Array, rng: np.random.Generator) -> tuple[Array, Array]:
            nonlocal done
            update(done / expected, "")
            done += len(games)
            return Playouts(guide)(games, seats, rng)

        settings: dict[str, Any] = {"playouts": playouts, "belief": belief, "evaluator": evaluator, "win_weight": 0}
        found = analyse(view, guide, candidates=lambda _, turns, __: np.ones(len(turns), bool), seed=rng, **settings)
    assumptions.append(f"{name} plays on for all: {playouts} playouts a turn.")
    table = tuple(card_text(row) or "-" for row in view.rows[0, : view.rules.rows])
    return Advice(_ranked_turns(found), tuple(assumptions), card_text(view.hand[0]), table, name, playouts)


def _sample_any(pasts: View, view: View, rng: np.random.Generator) -> Games:
    """Return a game for each one in a view, each from one of the pasts that were made up for it."""
    return pasts[below(draw_keys(rng, len(view)), 0, len(pasts))].sample(rng)


def _ranked_turns(found: Analysis) -> pd.DataFrame:
    """Return `Advice.turns` for the analysis of one game."""
    legal = found.view.turns()
    entries = find_turns(found.view, found.turns, legal.game, legal.actions)
    rows = []
    for entry in found.order:
        spellings = (Turn.from_turns(legal, index).cards for index in np.flatnonzero(entries == entry).tolist())
        cards, *same = dict.fromkeys(" ".join(map(str, spelling)) for spelling in spellings)
        actions = found.turns.actions[entry]
        row = {
            "cards": cards,
            "row": found.turns.row[entry],
            "actions": tuple(actions[actions != NO_ACTION].tolist()),
            "same": tuple(same),
            "catch": found.turns.worth[entry] if found.turns.catches[entry] else None,
        }
        ends_game = found.turns.count[entry] == found.view.cards_left.sum()
        for name, mean, error, is_certain in (
            ("margin", found.margin[entry], found.margin_error[entry], ends_game),
            ("win_chance", found.win[entry], found.win_error[entry], ends_game),
            ("behind", found.behind[entry], found.behind_error[entry], entry == found.best[0]),
        ):
            interval = interval_around(mean, error, found.playouts[entry], is_rate=name == "win_chance")
            row |= columns(name, mean, (mean, mean) if is_certain else interval)
        rows.append(row)
    return pd.DataFrame(rows).astype({"catch": "Int64"})


def _view_on_turn(position: Game | View | Record | str, step: int | None) -> View:
    if isinstance(position, Record):
        if step is None and position.replay().done:
            raise ArgumentError(f"this record's game is over: give a step from 0 to {len(position.actions) - 1}")
        position = position.replay(step)
    elif isinstance(position, str):
        position = Game.from_text(position)
    view = position.view() if isinstance(position, Game) else position
    if not isinstance(view, View):
        raise ArgumentError(f"a position is a Game, a View, a Record or a position's text, not {shown(position)}")
    if len(view) != 1:
        raise ArgumentError(f"advice is for one game, and this view has {len(view)}")
    if view.done[0]:
        raise ArgumentError("the game is over, so there is no turn to advise on")
    if view.current_player[0] != view.seat[0]:
        raise ArgumentError(f"this is the view of seat {view.seat[0]}, and seat {view.current_player[0]} is on turn")
    return view
