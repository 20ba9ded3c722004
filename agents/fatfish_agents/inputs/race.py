"""Features of `ppo-v2` for the race to win: who is due to make each catch, and how the seat stands against them.

A seat is due if it would lay the catching card, were every seat to lay one card a turn from now on.
"""

from pathlib import Path

from fatfish_agents.inputs.columns import group
from fatfish_agents.inputs.prospects import squash
from fatfish_env.engine.compiled import Compiler, Struct, int64, seat_after
from fatfish_env.rules import NOBODY, ROWS

inner = Compiler(*(Path(__file__).with_name(f"{name}.py") for name in ("race", "columns", "prospects"))).inner

DUE = group(
    "is_own",  # whether it is this seat
    "lead",  # over the seat that is due; over the best other seat, if it is this one
    "lead_after",  # the same once the row is caught, steep near 0
    "is_best",  # whether it is the best other seat
)
RACE = group(
    ("rows", DUE, ROWS),  # if all cards went on this row
    ("last", DUE),  # for the game's last card, and the open row with the least worth
    "last_alone",  # how many cards that seat is due to lay after all others have finished
    "lead_without_last",  # over the best seat but that one
    "lead",  # over the best other seat
    "close_lead",
    "finished_lead",  # over the best seat that has no cards left
    "place",  # how many seats are ahead
    "last_card",  # whether the seat has no cards left
)
_FAR_BEHIND = -1000


@inner
def write_race(out: Struct, table: Struct, rules: Struct, rows: tuple[int, int, int]) -> None:
    """Write the `RACE` for the seat on turn, if its turn ends now. `rows` is their order in the features."""
    score, best, finished, ahead = table.scores[table.seat], _best_other(table, rules, NOBODY), _FAR_BEHIND, 0
    last, most, second_most = int64(table.seat), 0, 0
    for place in range(1, rules.players + 1):
        seat = seat_after(rules, table.seat, place)
        left = int64(table.left[seat])
        ahead += table.scores[seat] > score
        if left == 0 and seat != table.seat:
            finished = max(finished, table.scores[seat])
        if left >= most:
            last, most, second_most = seat, left, most
        else:
            second_most = max(second_most, left)
    least_worth = -_FAR_BEHIND
    for place, row in enumerate(rows):
        if table.length[row]:
            due = _due_after(table, rules, rules.catch_size - table.length[row])
            _write_due(out.rows[place], table, due, best, int64(table.worth[row]))
            least_worth = min(least_worth, table.worth[row])
    if table.reserve <= 1 and most > 0:
        _write_due(out.last, table, last, best, least_worth * (table.reserve == 0))
        out.last_alone = min(most - second_most, 4) / 2
        out.lead_without_last = squash((score - _best_other(table, rules, last)) / 4)
    out.lead, out.close_lead = max(min((score - best) / 12, 2), -2), squash((score - best) / 3)
    out.finished_lead = squash((score - finished) / 4) - 1
    out.place = min(ahead, 3) / 2
    out.last_card = table.left[table.seat] == 0


@inner
def _best_other(table: Struct, rules: Struct, skipped: int) -> int:
    best = _FAR_BEHIND
    for seat in range(rules.players):
        if seat != table.seat and seat != skipped:
            best = max(best, table.scores[seat])
    return best


@inner
def _due_after(table: Struct, rules: Struct, cards: int) -> int:
    """Return the seat that is due to lay the last of so many cards."""
    for laid_each in range(cards):
        for place in range(1, rules.players + 1):
            seat = seat_after(rules, table.seat, place)
            cards -= table.left[seat] > laid_each
            if cards == 0:
                return int64(seat)
    return int64(table.seat)


@inner
def _write_due(out: Struct, table: Struct, due: int, best: int, worth: int) -> None:
    is_own = due == table.seat
    lead = table.scores[table.seat] - (best if is_own else table.scores[due])
    out.is_own, out.is_best = is_own, not is_own and table.scores[due] == best
    out.lead, out.lead_after = squash(lead / 10), squash((lead + (worth if is_own else -worth)) / 4)
