"""Rules as plain data. Rules files, positions and records all spell them with these keys."""

from collections.abc import Collection, Iterable
from dataclasses import fields
from typing import Any

from fatfish_env.errors import RulesError, error_context, shown
from fatfish_env.formats.reading import keyed
from fatfish_env.licences import BUILT_IN, Licence, licence_name
from fatfish_env.rules import MAX_POOL, Rules, find_licences

RULES_KEYS = (*(field.name for field in fields(Rules)), "licence")
"""The fields of `Rules`, and ``licence`` for the definitions of licences by name."""
_LICENCE_KEYS = tuple(field.name for field in fields(Licence))


def rules_to_table(rules: Rules, spelt_out: Collection[str] = ()) -> dict[str, Any]:
    """Return the table for `rules`. It defines each licence that is not built in, and those named in `spelt_out`."""
    table: dict[str, Any] = {"players": rules.players, "copies": list(rules.copies), "illegal": rules.illegal}
    table["licences"] = rules.licences if isinstance(rules.licences, int) else list(rules.licences)
    defined = [licence for licence in rules.licence_pool if licence.name in spelt_out or licence not in BUILT_IN]
    if _with_built_in(defined) != rules.licence_pool:
        table["licence_pool"] = [licence.name for licence in rules.licence_pool]
    if defined:
        table["licence"] = {
            licence.name: {key: value for key in _LICENCE_KEYS[1:] if (value := getattr(licence, key)) is not None}
            for licence in defined
        }
    return table


def rules_from_table(table: dict[str, Any]) -> Rules:
    """Return the rules that a table describes. The licences that it defines join the pool."""
    settings = keyed(table.items(), RULES_KEYS)
    pool = _with_built_in(_definitions(settings.pop("licence", {})))
    if "licence_pool" in settings:
        with error_context("licence_pool"):
            pool = tuple(find_licences(settings["licence_pool"], pool))
    if isinstance(licences := settings.get("licences"), dict):
        raise RulesError("licences lists names or gives a number: define a licence under [licence.NAME], without the s")
    if isinstance(licences, str | list):
        with error_context("licences"):
            settings["licences"] = find_licences(licences, pool)
    settings["licence_pool"] = pool
    return Rules(**settings)


def _with_built_in(licences: Iterable[Licence]) -> tuple[Licence, ...]:
    return tuple({licence.name: licence for licence in (*BUILT_IN, *licences)}.values())


def _definitions(tables: object) -> list[Licence]:
    """Return the licences in a table of tables by name, or in a list of tables that hold their names."""
    named: list[tuple[str | None, Any]]
    if isinstance(tables, dict):
        named = list(tables.items())
    else:
        named = [(None, table) for table in (tables if isinstance(tables, list) else [tables])]
    if len(named) > MAX_POOL:
        raise RulesError(f"at most {MAX_POOL} licences can be defined, not {len(named)}")
    return find_licences([_definition(name, table) for name, table in named], ())


def _definition(name: str | None, table: object) -> Licence:
    if not isinstance(table, dict):
        raise RulesError(
            f"licence holds tables such as [licence.big_catch], not {shown(table)}: "
            "to choose licences, did you mean 'licences'?"
        )
    pairs = [*table.items()] if name is None else [("name", licence_name(name)), *table.items()]
    with error_context(f"licence {shown(dict(pairs).get('name', 'table'))}"):
        arguments = keyed(pairs, _LICENCE_KEYS, required=("name", "kind", "measure", "points"))
    return Licence(**arguments)
