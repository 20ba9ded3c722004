"""Print the leaderboard of the standard suite as Markdown.

python benchmarks/leaderboard.py [AGENT[@DEALS] ...]

AGENT@DEALS plays only the first DEALS deals of each table, which is how the slow agents fit in.
"""

import os
import sys
import time

from fatfish_agents import tournament

ENTRANTS = (
    *("random@16", "greedy", "heuristic", "ppo", "ppo-v2", "search?playouts=200@40", "ismcts@3"),
    *("champion?playouts=100@24", "champion?playouts=100&network=ppo-v2@4"),
)


def play(entrant):
    agent, _, deals = entrant.partition("@")
    began = time.perf_counter()
    options = {"deals": int(deals) if deals else None, "workers": os.cpu_count() or 1, "progress": False}
    result = tournament(agent, standard=True, **options)
    print(f"{agent}: {result.win_rate:.1%} in {time.perf_counter() - began:.0f} s", file=sys.stderr, flush=True)
    assert not result.unpinned, f"{result.unpinned} differ from the suite's pins"
    return result


def main(entrants):
    results = sorted(map(play, entrants), key=lambda result: -result.win_rate)
    opponents = list(results[0].table.index.unique("opponent"))
    header = ["Agent", results[0].suite, "95% interval", *(f"vs `{name}`" for name in opponents), "Deals a table"]
    rows = [header, ["---"] * len(header)]
    for result in results:
        rates, (low, high) = result.table.win_rate.groupby("opponent").mean(), result.win_rate_interval
        deals = "all" if result.complete else f"first {result.table.deals.max()}"
        summary = [f"`{result.agent}`", f"**{result.win_rate:.1%}**", f"{low:.1%} to {high:.1%}"]
        rows.append([*summary, *(f"{rates[name]:.1%}" for name in opponents), deals])
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    main(sys.argv[1:] or ENTRANTS)
