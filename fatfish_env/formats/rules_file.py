"""House rules in a TOML file."""

import re
import tomllib
from typing import Any

from fatfish_env.errors import FormatError, error_context
from fatfish_env.formats.reading import (
    MAX_NESTING,
    FilePath,
    check_size,
    check_version,
    file_path,
    keyed,
    open_brackets,
    read_lines,
    spelled,
)
from fatfish_env.formats.rules_table import RULES_KEYS, rules_from_table
from fatfish_env.rules import Rules

VERSION = 1

_STRING_OR_COMMENT = re.compile(
    r'"""(?:[^"\\]|\\[\s\S]|"(?!""))*+"{0,5}|"(?:[^"\\\n]|\\.)*+"?|' r"'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*+'?|#.*"
)
# What word processors and web pages put in place of plain characters. No key or value of ours holds any of them.
_PLAIN = str.maketrans("\u201c\u201d\u201e\u2018\u2019\u2212\u2013\xa0\u202f", '"""\'\'--  ', "\u200b\ufeff")


def load_rules(path: FilePath) -> Rules:
    """Return the rules in a TOML file."""
    path = file_path(path)
    with error_context(path):
        lines, size = [], 0
        try:
            for line in read_lines(path):
                lines.append(line)
                check_size("the rules file", size := size + len(line))
        except EOFError:
            raise FormatError("the compressed file is cut off") from None
        table = _parse("".join(lines).translate(_PLAIN))
        for key, value in table.items():  # first, since a later version may have other keys
            if spelled(key) == "version":
                check_version("rules file", value, VERSION)
        settings = keyed(table.items(), (*RULES_KEYS, "version"))
        settings.pop("version", None)
        return rules_from_table(settings)


def _parse(text: str) -> dict[str, Any]:
    # The parser recurses into brackets, and its time grows with the square of a dotted key's length.
    bare = _STRING_OR_COMMENT.sub(lambda found: "\n" * found[0].count("\n"), text)
    open_brackets(bare)
    for number, line in enumerate(bare.split("\n"), 1):
        if line.count(".") > MAX_NESTING:
            raise FormatError(f"line {number} is nested too deeply: the limit is {MAX_NESTING} levels")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        last_line = f"at line {text.rstrip().count(chr(10)) + 1}, the last"
        hint = '; text needs quotes, like "rainbow"' if str(error).startswith("Invalid value") else ""
        raise FormatError(
            f"not valid TOML: {str(error)[-200:].replace('at end of document', last_line)}{hint}"
        ) from None
    except ValueError:
        raise FormatError("a number has too many digits") from None
