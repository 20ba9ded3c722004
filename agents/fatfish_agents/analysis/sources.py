"""Games that a user points to: in a file of records, or as a position."""

import os

from fatfish_env import Game, Record, View, read_records
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.rules import PRINTED_SIZES, LicenceNames, RulesLike, resolve_rules
from fatfish_env.utils.checks import whole_number


def nth_record(path: str | os.PathLike[str], index: int) -> Record:
    """Return one record of a file, counted from 0. The file is read no further."""
    index = whole_number("game", index, 0)
    count = 0
    for count, record in enumerate(read_records(path), 1):
        if count > index:
            return record
    holds = f"games 0 to {count - 1}" if count else "no games"
    raise ArgumentError(f"there is no game {index}: {os.fspath(path)} holds {holds}")


def game_from(position: Game | Record | str, step: int | None = None) -> Game:
    """Return a game as it is, from a position's text, or from a record after `step` actions."""
    if isinstance(position, Record):
        return position.replay(None if step is None else whole_number("step", step, 0, len(position.actions)))
    if isinstance(position, str):
        return Game.from_text(position)
    if not isinstance(position, Game):
        raise ArgumentError(f"a position is a Game, a View, a Record or a position's text, not {shown(position)}")
    return position


def insist_on_rules(view: View, rules: RulesLike, players: int | None, licences: LicenceNames | int | None) -> None:
    """Refuse rules that the user names beside a game, unless the game is played under them."""
    if rules is None and players is None and licences is None:
        return
    own = view.rules
    wanted = resolve_rules(own if rules is None else rules, players=players, licences=licences)
    on_table = {own.licence_pool[place] for place in view.licences[0]}
    if isinstance(wanted.licences, int):
        licences_fit = wanted.licences == len(on_table) and on_table <= set(wanted.licence_pool)
    else:
        licences_fit = on_table == {licence for licence in wanted.licence_pool if licence.name in wanted.licences}
    names = ", ".join(sorted(licence.name for licence in on_table)) or "none"
    for fits, problem in (
        (players is None or wanted.players == own.players, f"{own.players} players, not {wanted.players}"),
        *(
            (getattr(wanted, name) == getattr(own, name), f"{name}={getattr(own, name)}, not {getattr(wanted, name)}")
            for name in ("copies", *PRINTED_SIZES)
        ),
        (licences_fit, f"other licences ({names})"),
    ):
        if not fits:
            raise ArgumentError(f"this game brings its own rules, and they have {problem}")
