"""Rules as plain data. Rules files, positions and records all spell them with these keys."""

from collections.abc import Collection
from typing import Any

from fatfish_env.formats.rules_file import LICENCE_KEYS, settings_from_table, with_built_in
from fatfish_env.licences import BUILT_IN
from fatfish_env.rules import PRINTED_SIZES, Rules


def rules_to_table(rules: Rules, spelt_out: Collection[str] = ()) -> dict[str, Any]:
    """Return the table for `rules`. It defines each licence that is not built in, and those named in `spelt_out`.

    Printed sizes are left out. So version 1.0, which refuses unknown keys, reads the printed game and no other.
    """
    table: dict[str, Any] = {"players": rules.players, "copies": list(rules.copies), "illegal": rules.illegal}
    table["licences"] = rules.licences if isinstance(rules.licences, int) else list(rules.licences)
    table |= {name: size for name, printed in PRINTED_SIZES.items() if (size := getattr(rules, name)) != printed}
    defined = [licence for licence in rules.licence_pool if licence.name in spelt_out or licence not in BUILT_IN]
    if with_built_in(defined) != rules.licence_pool:
        table["licence_pool"] = [licence.name for licence in rules.licence_pool]
    if defined:
        table["licence"] = {
            licence.name: {key: value for key in LICENCE_KEYS[1:] if (value := getattr(licence, key)) is not None}
            for licence in defined
        }
    return table


def rules_from_table(table: dict[str, Any]) -> Rules:
    """Return the rules that a table describes."""
    return Rules(**settings_from_table(table))
