"""How well the agents play, on deals that no training or tuning has used.

python benchmarks/strength.py [scripted] [ppo] [ppo-v2] [td] [search] [champion]
"""

import sys

from fatfish_agents import match

SEED = 2027
MATCHES = {
    # agent, opponent, players, licences, games
    "scripted": [
        *(("greedy", "random", players, 0, 24_000) for players in (2, 4, 6)),
        *(("heuristic", "greedy", players, 0, 24_000) for players in (2, 4)),
        ("heuristic", "heuristic?licences=false", 4, 3, 24_000),
    ],
    "ppo": [
        ("ppo", opponent, players, licences, 24_000)
        for opponent in ("greedy", "heuristic")
        for players, licences in ((2, 0), (4, 0), (6, 0), (4, 3))
    ],
    "ppo-v2": [
        *(("ppo-v2", "ppo", players, 0, 48_000) for players in (2, 4)),
        *(("ppo-v2", "ppo", players, licences, 24_000) for players, licences in ((3, 0), (6, 0), (2, 3), (4, 3))),
        *(("ppo-v2", "heuristic", players, 0, 24_000) for players in (2, 4)),
    ],
    "td": [
        *(("td", "ppo", players, 0, 48_000) for players in (2, 4)),
        *(("td", "ppo", players, licences, 24_000) for players, licences in ((3, 0), (6, 0), (2, 3), (4, 3))),
        *(("td", "ppo-v2", players, 0, 24_000) for players in (2, 3, 4, 6)),
        *(("td", "ppo-v2", players, 3, 12_000) for players in (2, 4)),
        *(("td", "heuristic", players, 0, 24_000) for players in (2, 4)),
    ],
    "search": [("search", "heuristic", 2, 0, 2000), ("search", "heuristic", 4, 0, 3000)],
    "champion": [("champion", "ppo", players, 0, 1000) for players in (2, 4)],
}


COLUMNS = ((2, 0), (3, 0), (4, 0), (6, 0), (2, 3), (4, 3))  # players, licences


def main(groups):
    print("| Agent | Against a table of | 2 players | 3 | 4 | 6 | 2, with licences | 4, with licences |")
    print("|---|---" + "|--:" * len(COLUMNS) + "|")
    for group in groups or MATCHES:
        rows = {}
        for agent, opponent, players, licences, games in MATCHES[group]:
            result = match(agent, opponent, players=players, licences=licences, deals=games // players, seed=SEED)
            low, high = result.win_rate_interval
            cells = rows.setdefault((agent, opponent), dict.fromkeys(COLUMNS, ""))
            cells[players, licences] = f"{100 * result.win_rate:.1f} ±{50 * (high - low):.1f}"
        for (agent, opponent), cells in rows.items():
            print(f"| `{agent}` | `{opponent}` |", " | ".join(cells.values()), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
