"""Reads the settings of `Rules` from a TOML file, or from a table of plain data with the same keys."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

from fatfish_env.errors import FormatError, RulesError, error_context, shown
from fatfish_env.formats.reading import check_size, check_table_version, keyed, read_lines
from fatfish_env.licences import BUILT_IN, MAX_POOL, Licence, find_licences, licence_name

VERSION = 1
TABLE_KEYS = (
    *("players", "copies", "illegal", "licences", "licence_pool", "licence"),
    *("colours", "cards_each", "hand_size", "rows", "catch_size"),
)
"""The settings of `Rules`, and ``licence`` for the definitions of licences by name."""
LICENCE_KEYS = tuple(field.name for field in fields(Licence))

_MAX_DOTS = 100
"""The parser's time and memory grow with the square of a dotted key's length."""
# What word processors and web pages put in place of plain characters. No key or value of ours holds any of them.
_PLAIN = str.maketrans("\u201c\u201d\u201e\u2018\u2019\u2212\u2013\xa0\u202f", '"""\'\'--  ', "\u200b\ufeff")


def read_toml(path: Path) -> dict[str, Any] | None:
    """Return the table in a TOML file as people save and type it, or None if the file is blank."""
    lines = []
    size = 0
    try:
        for line in read_lines(path):
            lines.append(line)
            check_size("the file", size := size + len(line))
            if len(re.findall(r"\.+", line)) > _MAX_DOTS:
                raise FormatError(f"line {len(lines)} is nested too deeply: the limit is {_MAX_DOTS} dots")
    except EOFError:
        raise FormatError("the compressed file is cut off") from None
    return _parse("".join(lines).translate(_PLAIN)) if any(line.strip() for line in lines) else None


def read_settings(path: Path) -> dict[str, Any]:
    """Return the arguments of `Rules` that a TOML file gives."""
    if (table := read_toml(path)) is None:
        raise FormatError("the rules file is blank: for the printed rules, write a setting such as players = 4")
    check_table_version("rules file", table, VERSION)
    settings = keyed(table.items(), (*TABLE_KEYS, "version"))
    settings.pop("version", None)
    return settings_from_table(settings)


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        last_line = len(text.rstrip().splitlines())
        problem = str(error)[-200:].replace("at end of document", f"at line {last_line}, the last")
        hint = '; text needs quotes, like "rainbow"' if problem.startswith("Invalid value") else ""
        raise FormatError(f"not valid TOML: {problem}{hint}") from None


def settings_from_table(table: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of `Rules` that a table gives. The licences that it defines join the pool."""
    settings = keyed(table.items(), TABLE_KEYS)
    pool = with_built_in(_definitions(settings.pop("licence", {})))
    if "licence_pool" in settings:
        with error_context("licence_pool"):
            pool = tuple(find_licences(settings["licence_pool"], pool))
    if isinstance(licences := settings.get("licences"), dict):
        raise RulesError("licences lists names or gives a number: define a licence under [licence.NAME], without the s")
    if isinstance(licences, str | list):
        with error_context("licences"):
            settings["licences"] = find_licences(licences, pool)
    settings["licence_pool"] = pool
    return settings


def with_built_in(licences: Iterable[Licence]) -> tuple[Licence, ...]:
    """Return the built-in licences and these, which replace their namesakes."""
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
        arguments = keyed(pairs, LICENCE_KEYS, required=("name", "kind", "measure", "points"))
    return Licence(**arguments)
