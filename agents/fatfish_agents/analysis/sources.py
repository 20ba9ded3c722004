"""Games that a user points to: finding one in a file, and checking the rules that they name beside it."""

import os

from fatfish_env import ArgumentError, Record, View, read_records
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
    sizes = ["copies", *PRINTED_SIZES]
    problems = [
        f"{name}={getattr(own, name)}, not {getattr(wanted, name)}"
        for name in (sizes if players is None else ["players", *sizes])
        if getattr(own, name) != getattr(wanted, name)
    ]
    if not licences_fit:
        problems.append(f"other licences ({', '.join(sorted(licence.name for licence in on_table)) or 'none'})")
    if problems:
        raise ArgumentError(f"this game brings its own rules, and they have {problems[0]}")
