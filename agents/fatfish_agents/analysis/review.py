"""`review`: what each turn of some recorded games lost against the best one, and a summary for each agent."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fatfish_agents.analysis.tables import watch_turns
from fatfish_agents.arena.display import as_csv
from fatfish_agents.arena.statistics import mean_interval
from fatfish_agents.runs.workers import run_tasks
from fatfish_agents.search.analysis import analyse, favourites
from fatfish_agents.search.beliefs import PastTurns
from fatfish_agents.search.guides import DEFAULT_AGENT, Guide, actions_for, find_turns, make_guide
from fatfish_env import Games, Record, Rules, View
from fatfish_env.cards import cards_of
from fatfish_env.errors import AgentError, ArgumentError, error_context, escaped, shown
from fatfish_env.formats.reading import FilePath
from fatfish_env.formats.records import RecordBatch, batches, records_in
from fatfish_env.players.agent import agent_name
from fatfish_env.players.registry import AgentLike
from fatfish_env.rules import MAX_PLAYERS
from fatfish_env.turns import Turn, Turns
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import whole_number
from fatfish_env.utils.files import replacing

Source = FilePath | Iterable[Record] | Record

FORMAT_VERSION = 1
_GAMES_AT_ONCE = 512
_NO_ROWS = pd.DataFrame(
    dict.fromkeys(["game", "number", "seat"], pd.Series(dtype=int))
    | dict.fromkeys(["agent", "turn", "best"], pd.Series(dtype=str))
    | dict.fromkeys(["loss", "loss_error", "win_loss", "win", "margin"], pd.Series(dtype=float))
    | {"mistakes": pd.Series(dtype=int), "finished": pd.Series(dtype=bool)}
)
_TOO_HIGH = (
    "Points lost rank agents well, but run too high: the judge's own errors count as losses,\n"
    "so an equal of the judge loses a few points a game. Only one that plays just like it loses none."
)


def review(
    source: Source,
    judge: AgentLike = DEFAULT_AGENT,
    *,
    playouts: int = 0,
    seats: int | Collection[int] | None = None,
    seed: int = 0,
    workers: int = 1,
) -> pd.DataFrame:
    """Compare each whole turn of some games with the best one, from what its seat knew, and return a row for each.

    The columns are ``game`` (its place in the source), ``number`` (of the turn in its game), ``seat``, ``agent``,
    ``turn``, ``best``, ``loss`` (the points of margin that `best` would have gained) with its standard error
    ``loss_error``, ``win_loss`` (the same in win chance), ``win`` and ``margin`` (to expect after the turn played),
    ``mistakes`` and ``finished`` (whether its game is). A turn with mistakes is judged by the cards that stayed.

    Args:
        source: Records, or the path of a file of them.
        judge: Guides `analyse`. With no playouts it needs `rate_turns` or `evaluate`.
        playouts: As in `analyse`. With 0 the judge's own opinion counts, and there are no errors.
        seats: The seats to judge; by default all.
        seed: Fixes the playouts.
        workers: How many processes share the games. The result is the same.
    """
    pieces = review_turns(source, judge, playouts=playouts, seats=seats, seed=seed, workers=workers)
    return pd.concat([_NO_ROWS, *pieces]).sort_values(["game", "number"], ignore_index=True)


def review_turns(
    source: Source,
    judge: AgentLike = DEFAULT_AGENT,
    *,
    playouts: int = 0,
    seats: int | Collection[int] | None = None,
    seed: int = 0,
    workers: int = 1,
) -> Iterator[pd.DataFrame]:
    """Yield the rows of `review` as they are ready, so that memory does not grow with the source.

    With playouts each piece is one turn, and otherwise some hundred games. Workers finish games in any order.
    """
    listed = range(MAX_PLAYERS) if seats is None else seats if isinstance(seats, Collection) else [seats]
    judged = [whole_number("seat", seat, 0, MAX_PLAYERS - 1) for seat in listed]
    reviewer = _Reviewer(make_guide(judge), playouts, judged, whole_number("seed", seed, 0))
    analyse(Games(Rules(), 1, seed=0).view(where=[]), reviewer.judge, playouts=playouts)  # only to check the arguments
    tasks = batches(records_in(source), 1 if playouts else _GAMES_AT_ONCE)
    if whole_number("workers", workers, 1) == 1:
        return (piece for task in tasks for piece in (reviewer.pieces(*task) if playouts else reviewer(task)))
    return (piece for _, pieces in run_tasks(reviewer, tasks, workers=workers) for piece in pieces)


def written_to(path: Path, pieces: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Yield the pieces of a review, and write them as CSV. The file appears once it is whole."""
    with ExitStack() as stack:
        with error_context(f"cannot write {path}"):
            stream = stack.enter_context(replacing(path))
        stream.write(",".join(_NO_ROWS.columns).encode() + b"\n")
        for piece in pieces:
            stream.write(as_csv(piece.set_index("game")).partition(b"\n")[2])
            yield piece


@dataclass(frozen=True)
class _Reviewer:
    judge: Guide
    playouts: int
    seats: list[int]
    seed: int

    def __call__(self, task: tuple[Array, list[Record]]) -> list[pd.DataFrame]:
        """Return the rows of `pieces` as one table, unless there are none."""
        pieces = list(self.pieces(*task))
        return [pd.concat(pieces).sort_values(["game", "number"], ignore_index=True)] if pieces else []

    def pieces(self, places: Array, records: list[Record]) -> Iterator[pd.DataFrame]:
        """Yield the rows for records with equal rules, which have these places in the source, a turn at a time."""
        batch = RecordBatch(records)
        starts, mistakes = watch_turns(batch, lambda view, numbers: (view, numbers))
        past = PastTurns.of(batch.games)
        agents = np.array([record.agents for record in records], object)
        for start, start_numbers in starts:
            is_judged = (mistakes[start.game_id, start_numbers] >= 0) & np.isin(start.seat, self.seats)
            if not is_judged.any():
                continue
            view = start[is_judged]
            games = view.game_id
            numbers = start_numbers[is_judged]
            rows = past.row[games, numbers]
            cards = past.cards[games, numbers]
            part = {
                "game": places[games],
                "number": numbers,
                "seat": view.seat,
                "agent": agents[games, view.seat],
                "turn": [str(Turn(row, cards_of(laid[laid >= 0]))) for row, laid in zip(rows, cards, strict=True)],
                **self._verdicts(view, actions_for(view.hand, rows, cards), int(numbers[0])),
                "mistakes": mistakes[games, numbers].astype(int),
                "finished": batch.games.done[games],
            }
            yield pd.DataFrame(part)

    def _verdicts(self, view: View, actions: Array, number: int) -> dict[str, Any]:
        """Judge one turn in each game. A search has its own generator, so that no other turn's hand affects it."""

        def candidates(part: View, turns: Turns, utilities: Array) -> Array:
            is_candidate = favourites(part, turns, utilities)
            if self.playouts:  # The view then has one game.
                is_candidate[find_turns(part, turns, np.arange(1), actions)] = True
            return is_candidate

        rng = np.random.default_rng([self.seed, number])
        found = analyse(view, self.judge, playouts=self.playouts, candidates=candidates, seed=rng)
        played = find_turns(view, found.turns, np.arange(len(view)), actions)
        if (played < 0).any():
            raise AgentError(f"{agent_name(self.judge.agent)} cannot judge: its rate_turns leaves out legal turns")
        # The best turn may give up points for a better chance of the win. Fresh playouts stay unclipped, and unbiased.
        least = -np.inf if self.playouts else 0
        return {
            "best": [str(Turn.from_turns(found.turns, best)) for best in found.best],
            "loss": np.maximum(found.behind[played], least),
            "loss_error": found.behind_error[played],
            "win_loss": np.maximum(found.win[found.best] - found.win[played], least),
            "win": found.win[played],
            "margin": found.margin[played],
        }


@dataclass(frozen=True, eq=False, repr=False)
class ReviewSummary:
    """What each agent lost in a review. It prints as text.

    Attributes:
        agents: A row for each agent, the best first: its finished ``games``, its ``unfinished`` ones, its ``turns``
            and ``mistakes`` in both, and ``points_lost`` in a finished game, with a 95% interval in ``_low`` and
            ``_high``. Several seats of one game count as their mean. The fiasco card is no part of the points lost.
        worst: The rows of each agent's worst turns.
    """

    agents: pd.DataFrame
    worst: pd.DataFrame

    def to_dict(self) -> dict[str, Any]:
        """Return what ``fatfish review --json`` prints."""
        tables = {"agents": self.agents.reset_index(), "worst": self.worst}
        finite = {name: table.replace([np.inf, -np.inf], np.nan) for name, table in tables.items()}
        plain = {name: table.astype(object).where(table.notna(), None) for name, table in finite.items()}
        return {"version": FORMAT_VERSION} | {name: table.to_dict("records") for name, table in plain.items()}

    def __repr__(self) -> str:
        if self.agents.empty:
            return "There is no turn to review: these games have no whole turn, or none of the chosen seats."
        lines = []
        for name, agent in self.agents.to_dict("index").items():
            lines.append(f"{escaped(str(name)) or '(no name)'} {_told(agent)}")
            for turn in self.worst[self.worst["agent"] == name].to_dict("records"):
                place = f"game {turn['game']}, turn {turn['number'] + 1}, seat {turn['seat']}"
                lines.append(f"  {turn['loss']:5.1f}  {place}: {turn['turn']}, where {turn['best']} is best")
        return "\n".join([*lines, "", "Intervals are 95%. Games and seats count from 0, and turns from 1.", _TOO_HIGH])


def _told(agent: dict[Any, Any]) -> str:
    """Return an agent's row of a summary in words."""
    interval = f" ({agent['points_lost_low']:.1f} to {agent['points_lost_high']:.1f})" if agent["games"] > 1 else ""
    lost = f"loses {agent['points_lost']:.1f}{interval} points a game" if agent["games"] else "has no finished game"
    counts = [f"Games: {agent['games']:,}", f"turns: {agent['turns']:,}"]
    if agent["unfinished"]:
        counts.append(f"unfinished games, which that figure leaves out: {agent['unfinished']:,}")
    if agent["mistakes"]:
        counts.append(f"mistakes, whose fiasco card comes on top: {agent['mistakes']:,}")
    return f"{lost}. {'; '.join(counts)}."


def summarise_review(rows: pd.DataFrame | Iterable[pd.DataFrame], worst: int = 3) -> ReviewSummary:
    """Return each agent's points lost in a game, and its `worst` turns, from what `review` or `review_turns` gives."""
    worst = whole_number("worst", worst, 0)
    counts = ["games", "unfinished", "turns", "mistakes"]
    sums = pd.DataFrame(columns=[*counts, "total", "squares"], dtype=float)
    worst_rows = _NO_ROWS
    for _, same_games in groupby(_filled_pieces(rows), lambda piece: piece["game"].iloc[0]):
        part = pd.concat(same_games)
        by_game = part.groupby(["agent", "game"])
        finished = by_game["finished"].all()
        lost = finished * by_game["loss"].sum() / by_game["seat"].nunique()
        per_game = pd.DataFrame({"games": finished, "unfinished": ~finished, "total": lost, "squares": lost**2})
        per_game = per_game.assign(turns=by_game.size(), mistakes=by_game["mistakes"].sum())
        sums = sums.add(per_game.groupby("agent").sum(), fill_value=0)
        ranked = pd.concat([worst_rows, part[part["loss"] > 0]]).sort_values(["game", "number"])
        worst_rows = ranked.sort_values("loss", ascending=False, kind="stable").groupby("agent").head(worst)

    agents = sums[counts].astype(int).rename_axis("agent")
    moments = sums[["games", "total", "squares"]].itertuples(index=False)
    intervals = np.reshape([mean_interval(*each) for each in moments], (-1, 2))
    agents["points_lost"] = sums["total"] / sums["games"]
    agents[["points_lost_low", "points_lost_high"]] = intervals
    return ReviewSummary(agents.sort_values("points_lost"), worst_rows.reset_index(drop=True))


def _filled_pieces(rows: pd.DataFrame | Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    for piece in rows if isinstance(rows, Iterable) and not isinstance(rows, pd.DataFrame | str) else [rows]:
        if not isinstance(piece, pd.DataFrame) or not set(_NO_ROWS) <= set(piece):
            raise ArgumentError(f"a summary needs the rows that review(records) returns, not {shown(piece)}")
        if len(piece):
            yield piece
