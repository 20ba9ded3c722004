"""A record as one line of JSON."""

import json
import re
from functools import lru_cache
from typing import Any

from fatfish_env.cards import card_text
from fatfish_env.errors import FormatError, error_context, shown
from fatfish_env.formats.reading import MAX_NESTING, check_size, check_version, keyed, open_brackets, spelled
from fatfish_env.formats.rules_table import rules_from_table, rules_to_table
from fatfish_env.licences import BUILT_IN
from fatfish_env.records.record import Record
from fatfish_env.rules import Rules

VERSION = 1

_KEYS = ("version", "rules", "deck", "licences", "actions", "agents", "scores")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?')
_CACHED_RULES = 1024
"""Enough for every choice of six among the built-in licences."""
_LONGEST_CACHED = 2**14

_compact = json.JSONEncoder(separators=(",", ":")).encode


def record_line(record: Record) -> str:
    """Return a record's line, in ASCII and with its line end."""
    play = {
        "deck": card_text([card.code for card in record.deck]),
        "licences": record.licences,
        "actions": record.actions,
        "agents": record.agents,
        "scores": record.scores,
    }
    return (
        f'{{"version":{VERSION},"rules":{_rules_json(record.rules, frozenset(record.licences))},{_compact(play)[1:]}\n'
    )


@lru_cache(_CACHED_RULES)
def _rules_json(rules: Rules, on_table: frozenset[str]) -> str:
    table = rules_to_table(rules, on_table)
    # Tools reorder JSON keys, so the order of two or more added licences must not rest on them.
    if len(rules.licence_pool) > len(BUILT_IN) + 1:
        table["licence_pool"] = [licence.name for licence in rules.licence_pool]
    return _compact(table)


def parse_record(line: str) -> Record:
    """Return the record on a line, not yet checked by a replay."""
    check_size("the line", len(line.removesuffix("\n")))
    if line.count("[") + line.count("{") > MAX_NESTING:
        open_brackets(_STRING.sub("", line))
    try:
        table = _decode(line.strip())
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        raise FormatError(f"each line must be one game as a JSON object: {problem}") from None
    except FormatError:
        raise
    except ValueError:
        raise FormatError("a number has too many digits") from None
    if not isinstance(table, dict):
        raise FormatError(f"each line must be one game as a JSON object, not {shown(table)}")
    for key, value in table.items():  # first, since a later version may have other keys
        if key == "version" or (key not in _KEYS and spelled(key) == "version"):
            check_version("record", value, VERSION)
    fields = keyed(table.items(), _KEYS, required=_KEYS)
    del fields["version"]
    return Record(_rules(fields.pop("rules")), **fields)


def is_cut_off(line: str) -> bool:
    """Return whether a file's last line is only the start of a record. After a crash, zeros may pad it."""
    text = line.strip().rstrip("\0")
    if line.endswith("\n") and '"rules"' not in text:  # Only an editor ends such a line, so ask for more likeness.
        return False
    try:
        check_size("the line", len(line))
        return not text or (text.startswith("{") and open_brackets(_STRING.sub("", text)) > 0)
    except FormatError:
        return False


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    return table if len(table) == len(pairs) else keyed(pairs, table)


_decode = json.JSONDecoder(object_pairs_hook=_without_repeats).decode


def _rules(table: object) -> Rules:
    if not isinstance(table, dict):
        raise FormatError(f"rules must be a JSON object, not {shown(table)}")
    text = _compact(table)
    return _parse_rules(text) if len(text) <= _LONGEST_CACHED else _parse_rules.__wrapped__(text)


@lru_cache(_CACHED_RULES)
def _parse_rules(text: str) -> Rules:
    with error_context("rules"):
        return _shared(rules_from_table(json.loads(text)))


@lru_cache(_CACHED_RULES)
def _shared(rules: Rules) -> Rules:
    """Return one object for equal rules, which makes comparing them quick."""
    return rules
