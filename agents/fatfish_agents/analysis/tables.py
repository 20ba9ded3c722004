"""Games as tidy pandas tables. Every figure is read from the engine during a replay."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from fatfish_env import Game, Games, Rules, View
from fatfish_env.cards import NO_CARD, card_text
from fatfish_env.errors import ArgumentError
from fatfish_env.formats.reading import FilePath
from fatfish_env.formats.records import RecordBatch, batches, records_in
from fatfish_env.games import Record
from fatfish_env.licences import TALLIES
from fatfish_env.rules import CATCH, NOBODY, SLOTS
from fatfish_env.utils.arrays import Array

Columns = dict[str, Array]
Seen = TypeVar("Seen")

_BATCH = 4096
_CARD_COLUMNS = ("cards", "hand")
_SPELLING = np.array([f"{card_text([code])} ".lstrip() for code in range(NO_CARD + 1)], "S3")


class Tables(NamedTuple):
    """Three tables that join on ``game``, the game's place in the source, and on ``seat`` or ``turn``.

    Cards and licences are text, parted by spaces. A turn that is still under way is left out.

    Attributes:
        games: A row for each seat of each game: ``game, seat, agent, players, finished, score, margin, win_share,
            turns, mistakes, fiasco, finish_order`` (0 for the first seat to run out of cards; NaN while it has some),
            ``catches, plus_cards, minus_cards, plus_points, minus_points, licences`` (on the table),
            ``licences_held, licence_points``.
        turns: A row for each turn: ``game, turn, seat, agent, players, row, cards, count, caught, worth`` (of the
            catch, or 0), ``licence_gain, mistakes, score`` (after it); and from before its first card ``hand,
            cards_left, reserve, open_rows, row_length, row_worth, best_catch`` (the highest worth on offer, or NaN)
            and ``must_catch`` (no turn avoids one).
        catches: A row for each catch: ``game, turn, seat, agent, players, row, cards`` (the whole row), ``count``
            (laid by the catcher), ``worth, plus_cards, minus_cards, plus_points, minus_points, licences_won`` (those
            that the seat did not hold before), ``licence_gain``.
    """

    games: pd.DataFrame
    turns: pd.DataFrame
    catches: pd.DataFrame


def tables(
    source: Games | Game | Iterable[Record] | FilePath, agents: Sequence[str] | Sequence[Sequence[str]] | None = None
) -> Tables:
    """Return games as three pandas tables: of seats, of turns and of catches.

    Args:
        source: Records, the path of a file of them, or games.
        agents: With games, who played each seat: in all games, or in each.
    """
    if isinstance(source, Games | Game):
        source = (source.to_games() if isinstance(source, Game) else source).records(agents)
    elif agents is not None:
        raise ArgumentError("agents= goes with games; records name their own agents")
    parts = [_columns(places, records) for places, records in batches(records_in(source), _BATCH)]
    if not parts:  # Any game gives the columns and their types.
        return Tables(*(table.iloc[:0] for table in tables(Games(Rules(), 1, seed=0))))
    return Tables(*(_frame(each) for each in zip(*parts, strict=True)))


def watch_turns(batch: RecordBatch, look: Callable[[View, Array], Seen]) -> tuple[list[Seen], Array]:
    """Play a batch through, and look at each game before its first turn and after every whole one.

    `look` gets the view of some games, and how many turns each has had. Return all that it returned, and
    (games, turns): the mistakes in each whole turn, padded with -1.
    """
    games = batch.games
    every = np.arange(len(games))
    numbers = np.zeros(len(games), np.int64)
    mistakes = np.full((len(games), games.rules.players * games.rules.cards_each + 1), -1, np.int8)
    seen = [look(games.view(), numbers.copy())]
    steps = batch.steps()
    for actions in batch.actions.T:
        made = games.mistakes + ~games.action_mask()[every, actions]
        acts, _ = next(steps)
        ends = acts & (games.laid == 0) & (games.mistakes == 0)
        mistakes[ends, numbers[ends]] = made[ends]
        numbers += ends
        seen.append(look(games.view(where=ends), numbers[ends]))
    next(steps, None)  # This compares the scores with the records.
    return seen, mistakes


def _standing(view: View, numbers: Array) -> Columns:
    """Return what the tables need to know of games that are between two turns."""
    turns = view.turns()
    best = np.full(len(view), np.nan, np.float32)
    np.fmax.at(best, turns.game[turns.catches], turns.worth[turns.catches].astype(np.float32))
    small = ("seat", "hand", "cards_left", "reserve", "row_worths", "scores", "tallies")
    return {name: getattr(view, name).astype(np.int16) for name in small} | {
        "game": view.game_id,
        "turn": numbers,
        "holders": view.licence_holders,
        "row_lengths": (view.rows != NO_CARD).sum(2),
        "best_catch": best,
        "must_catch": np.bincount(turns.game[~turns.catches], minlength=len(view)) == 0,
    }


def _columns(places: Array, records: list[Record]) -> tuple[Columns, Columns, Columns]:
    """Return the three tables for records with equal rules, which have these places in the source."""
    batch = RecordBatch(records)
    games = batch.games
    rules = games.rules
    names: dict[str, str] = {}  # so that equal names share one string
    agents = np.array([[names.setdefault(name, name) for name in record.agents] for record in records], object)
    standings, mistakes = watch_turns(batch, _standing)
    seen = _joined(standings)
    after = np.flatnonzero(seen["turn"])
    before = after - 1
    game, turn, seat = (seen[name][before] for name in ("game", "turn", "seat"))
    change = dict(zip(TALLIES, (seen["tallies"][after, seat] - seen["tallies"][before, seat]).T, strict=True))
    caught = change.pop("catches") > 0
    worth = change["plus_points"] - change["minus_points"]

    history = games.history
    cards_left = seen["cards_left"][before, seat]
    count = cards_left - seen["cards_left"][after, seat]
    first = (rules.cards_each - seen["cards_left"][before]).sum(1)
    row = history.row[game, first]
    entries = np.minimum(first[:, None] + np.arange(SLOTS), history.card.shape[1] - 1)
    laid = np.where(np.arange(SLOTS) < count[:, None], history.card[game[:, None], entries], NO_CARD).astype(np.int8)

    is_final = np.array([licence.kind == "final" for licence in rules.licence_pool], bool)
    on_table = games.licences[game]
    is_new = seen["holders"][after, :, seat] & ~seen["holders"][before, :, seat]
    won, gain = _licences(rules, on_table, is_new & ~is_final[on_table])

    who = {"game": places[game], "turn": turn, "seat": seat, "agent": agents[game, seat]}
    who |= {"players": np.full(len(game), rules.players), "row": row}
    turns = who | {"cards": laid, "count": count, "caught": caught, "worth": worth, "licence_gain": gain}
    turns |= {"mistakes": mistakes[game, turn], "score": seen["scores"][after, seat]}
    turns |= {"hand": seen["hand"][before].astype(np.int8), "cards_left": cards_left}
    turns |= {"reserve": seen["reserve"][before], "open_rows": (seen["row_lengths"][before] > 0).sum(1)}
    turns |= {"row_length": seen["row_lengths"][before, row], "row_worth": seen["row_worths"][before, row]}
    turns |= {name: seen[name][before] for name in ("best_catch", "must_catch")}

    made = games.catches()
    catches = {name: values[caught] for name, values in who.items()}
    catches["cards"] = np.full((caught.sum(), CATCH), NO_CARD, np.int8)  # one width for games of all sizes
    catches["cards"][:, : rules.catch_size] = made.cards[made.seat != NOBODY]
    rest = {"count": count, "worth": worth, **change, "licences_won": won, "licence_gain": gain}
    catches |= {name: values[caught] for name, values in rest.items()}
    seats = _seats(games, places, agents, game * rules.players + seat, turns["mistakes"])
    return _narrow(seats), _narrow(turns), _narrow(catches)


def _seats(games: Games, places: Array, agents: Array, owners: Array, mistakes: Array) -> Columns:
    """Return the table of games. For each whole turn, `owners` has its seat's row there, and `mistakes` their count."""
    players = games.rules.players
    scores = games.scores
    done = games.done
    on_table = games.licences
    seats = np.arange(players)
    open_mistakes = games.mistakes[:, None] * (games.current_player[:, None] == seats)
    has_cards = (games.history.seat[..., None] == seats).cumsum(1, dtype=np.int8) < games.rules.cards_each
    holds = games.licence_holders.transpose(0, 2, 1).reshape(scores.size, games.rules.licence_count)
    held, points = _licences(games.rules, on_table.repeat(players, 0), holds)
    grids = {
        "game": places[:, None],
        "seat": seats,
        "agent": agents,
        "players": np.array(players),
        "finished": done[:, None],
        "score": scores,
        "margin": games.margins,
        "win_share": np.where(done[:, None], games.win_shares, np.nan),
        "turns": np.bincount(owners, minlength=scores.size).reshape(scores.shape),
        "mistakes": np.bincount(owners, mistakes, scores.size).astype(int).reshape(scores.shape) + open_mistakes,
        "fiasco": games.fiasco[:, None] == seats,
        "finish_order": np.where(games.cards_left == 0, has_cards.sum(1).argsort(1).argsort(1), np.nan),
        **dict(zip(TALLIES, np.moveaxis(games.tallies, 2, 0), strict=True)),
        "licences": _licences(games.rules, on_table, np.ones(on_table.shape, bool))[0][:, None],
    }
    columns = {name: np.broadcast_to(values, scores.shape).ravel() for name, values in grids.items()}
    return columns | {"licences_held": held, "licence_points": points}


def _licences(rules: Rules, places: Array, chosen: Array) -> tuple[Array, Array]:
    """Return, for each row of `places` in the pool, the names and the points of the chosen licences."""
    sets, inverse = np.unique((chosen.astype(np.uint64) << places.astype(np.uint64)).sum(1), return_inverse=True)
    members = [[each for bit, each in enumerate(rules.licence_pool) if bits >> bit & 1] for bits in sets.tolist()]
    names = np.array([" ".join(licence.name for licence in licences) for licences in members], object)
    return names[inverse], np.array([sum(licence.points for licence in licences) for licences in members], int)[inverse]


def _narrow(columns: Columns) -> Columns:
    """Give all whole numbers one type, wide enough for users' arithmetic."""
    return {
        name: values.astype(np.int32) if values.dtype.kind == "i" and name not in _CARD_COLUMNS else values
        for name, values in columns.items()
    }


def _joined(parts: Sequence[Columns]) -> Columns:
    """Return the parts one after another, and then ordered by game."""
    game = np.concatenate([part["game"] for part in parts])
    order = np.argsort(game, kind="stable") if (np.diff(game) < 0).any() else slice(None)
    return {name: np.concatenate([part.pop(name) for part in parts])[order] for name in list(parts[0])}


def _frame(parts: Sequence[Columns]) -> pd.DataFrame:
    columns = _joined(parts)
    return pd.DataFrame(columns | {name: _text(columns[name]) for name in _CARD_COLUMNS if name in columns}, copy=False)


def _text(cards: Array) -> Array:
    """Return the notation of each row of codes. Equal rows share one string."""
    shape = (NO_CARD + 1,) * cards.shape[1]
    inverse, distinct = pd.factorize(np.ravel_multi_index(tuple(cards.T), shape))
    width = _SPELLING.itemsize * len(shape)
    spelt = _SPELLING[np.column_stack(np.unravel_index(distinct, shape))].view(f"S{width}")[:, 0]
    return np.asarray(np.strings.rstrip(spelt).astype(str).astype(object)[inverse])
