"""Play shipped agents through the standard suite, store their results in leaderboard/, and renew the table in the docs.

python benchmarks/leaderboard.py [AGENT[@DEALS] ...]

AGENT@DEALS plays only the first DEALS deals of each table, which is how the slow agents fit in. With no agent, only the
table is renewed, from the files as they are.
"""

import re
import sys
from pathlib import Path

from fatfish_agents import tournament
from fatfish_agents.arena.display import as_json
from fatfish_agents.arena.leaderboard import leaderboard
from fatfish_env.utils.machine import cpu_count

FOLDER = Path(__file__).parents[1] / "leaderboard"
PAGE = Path(__file__).parents[1] / "docs" / "arena.md"


def play(entrant):
    agent, _, deals = entrant.partition("@")
    result = tournament(agent, standard=True, deals=int(deals) if deals else None, workers=cpu_count())
    name = re.sub(r"\W+", "-", agent)
    (FOLDER / f"{name}.json").write_bytes(as_json(result.to_dict()))


def main(entrants):
    for entrant in entrants:
        play(entrant)
    table = leaderboard(FOLDER)
    page = re.sub(
        r"^\| Agent \| standard-v1 .*\n(\|.*\n)+", lambda _: table + "\n", PAGE.read_text("utf-8"), flags=re.M
    )
    PAGE.write_text(page, "utf-8")
    print(table)


if __name__ == "__main__":
    main(sys.argv[1:])
